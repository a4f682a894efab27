//! Answers a question of the model's: with one of its options, or in other words.

use crossterm::event::{KeyCode, KeyEvent};
use stratum_protocol::Reply;

use super::dialog;
use super::editor::Editor;
use super::screen::Frame;
use super::style::{ACCENT, BOLD, CAUTION, DIM, PLAIN, USER};
use super::text::{self, Row};

pub struct Answering {
    options: Vec<String>,
    selected: usize,
    pub editor: Editor,
}

impl Answering {
    pub fn new(options: Vec<String>) -> Self {
        Self { options, selected: 0, editor: Editor::default() }
    }

    pub fn heading(question: &str, width: usize) -> Vec<Row> {
        text::hanging(("? ", CAUTION.bold()), question, BOLD, width)
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Reply> {
        let count = self.options.len().max(1);
        match key.code {
            KeyCode::Enter if self.editor.is_empty() => {
                return Some(Reply::Open(self.options.get(self.selected).cloned()));
            }
            KeyCode::Enter => return Some(Reply::to_open(&self.editor.take(), &self.options)),
            KeyCode::Up => self.selected = (self.selected + count - 1) % count,
            KeyCode::Down => self.selected = (self.selected + 1) % count,
            _ => self.editor.key(key),
        }
        None
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let options = self.options.iter().enumerate().flat_map(|(index, option)| {
            let is_selected = index == self.selected && self.editor.is_empty();
            let (mark, style) = if is_selected { ("▸", ACCENT.bold()) } else { (" ", PLAIN) };
            text::hanging(
                (&format!("{mark} {}. ", index + 1), if is_selected { style } else { DIM }),
                option,
                style,
                width,
            )
        });
        let options: Vec<_> = options.collect();
        let hint = if options.is_empty() {
            "Your answer, or Enter to leave it to the model"
        } else {
            "Enter chooses, or type your own answer"
        };
        let room = height.saturating_sub(options.len());
        dialog::field(text::row([("› ", USER)]), &self.editor, hint, width, room).below(options)
    }
}
