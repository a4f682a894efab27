//! What takes the keyboard from the draft for a moment: a confirmation, a form, a plan or a picker.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;

use super::editor::Editor;
use super::form::Filling;
use super::menu::Menu;
use super::plan::Reviewing;
use super::screen::Frame;
use super::style::{ACCENT, BOLD, CAUTION, DIM, PLAIN};
use super::text::{self, Row};
use super::tool;
use crate::agent::Review;
use crate::term;
use stratum_hub::bus::{Answer, Detail, Filled, Question};
use stratum_hub::policy::Reach;

pub enum Dialog {
    Confirm(Reach),
    /// The answer is no, and may have a word for the model.
    Comment(Editor),
    Form(Filling),
    Review(Reviewing),
    Pick {
        what: Picked,
        menu: Menu,
        filter: Editor,
    },
}

#[derive(Clone, Copy)]
pub enum Picked {
    Model,
    Provider,
    Session,
    History,
    Subagent,
}

pub enum Decision {
    Answer(Answer),
    Fill(Filled),
    Review(Review),
    Pick(Picked, String),
    Close,
}

impl Dialog {
    pub fn pick(what: Picked, menu: Menu) -> Self {
        Self::Pick { what, menu, filter: Editor::default() }
    }

    /// Returns whether it had an earlier page.
    pub fn back(&mut self) -> bool {
        if let Self::Review(reviewing) = self { reviewing.back() } else { false }
    }

    /// The agent waits for it.
    pub fn is_question(&self) -> bool {
        !matches!(self, Self::Pick { .. })
    }

    pub fn key(&mut self, key: KeyEvent, width: usize) -> Option<Decision> {
        match (&mut *self, key.code) {
            (Self::Confirm(reach), _) => match letter(key)? {
                'y' | 's' => return Some(Decision::Answer(Answer::Yes)),
                'a' if *reach == Reach::Always => return Some(Decision::Answer(Answer::Always)),
                '!' if *reach == Reach::Once => return Some(Decision::Answer(Answer::Yes)),
                '!' => return Some(Decision::Answer(Answer::YesToAll)),
                'n' => *self = Self::Comment(Editor::default()),
                _ => {}
            },
            (Self::Review(reviewing), _) => return reviewing.key(key, width).map(Decision::Review),
            (Self::Form(filling), _) => return filling.key(key).map(Decision::Fill),
            (Self::Comment(editor), KeyCode::Enter) => {
                // The "o" of a typed "no" is no comment.
                let comment = Some(editor.take().trim().to_owned())
                    .filter(|words| !matches!(&**words, "" | "o"));
                return Some(Decision::Answer(Answer::No { comment }));
            }
            (Self::Comment(editor), _) => editor.key(key),
            (Self::Pick { what, menu, filter }, KeyCode::Enter) => {
                // A server may have models that it does not list.
                let unlisted =
                    (matches!(what, Picked::Model) && !filter.is_empty()).then(|| filter.text());
                let value = menu.selected().map(|choice| choice.value.clone()).or(unlisted);
                return Some(value.map_or(Decision::Close, |value| Decision::Pick(*what, value)));
            }
            (Self::Pick { menu, filter, .. }, _) => {
                if !menu.key(key) {
                    filter.key(key);
                    menu.narrow(&filter.text());
                }
            }
        }
        None
    }

    /// Returns whether it has a place for text.
    pub fn paste(&mut self, text: &str) -> bool {
        match self {
            Self::Form(filling) if filling.takes_text() => filling.editor.insert(text),
            Self::Confirm(_) | Self::Form(_) => return false,
            Self::Review(reviewing) => {
                return reviewing.editor().map(|editor| editor.insert(text)).is_some();
            }
            Self::Comment(editor) => editor.insert(text),
            Self::Pick { menu, filter, .. } => {
                filter.insert(text.trim());
                menu.narrow(&filter.text());
            }
        }
        true
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        match self {
            Self::Confirm(Reach::Always) => choices(
                "Allow?",
                &[("y", "yes"), ("n", "no"), ("a", "always"), ("!", "yes for the session")],
            ),
            Self::Confirm(Reach::Once) => choices("Allow?", &[("y", "yes"), ("n", "no")]),
            Self::Confirm(Reach::Session) => {
                choices("Allow?", &[("y", "yes"), ("n", "no"), ("!", "yes for the session")])
            }
            Self::Review(reviewing) => reviewing.frame(width, height),
            Self::Form(filling) => filling.frame(width, height),
            Self::Comment(editor) => {
                let prompt = text::row([("? ", CAUTION.bold()), ("No. ", BOLD)]);
                field(prompt, editor, "Tell the model why, or just press Enter", width, height)
            }
            Self::Pick { what, menu, filter } => {
                let title = match what {
                    Picked::Model => "Model: ",
                    Picked::Provider => "Provider: ",
                    Picked::Session => "Session: ",
                    Picked::History => "History: ",
                    Picked::Subagent => "Subagent: ",
                };
                let prompt = text::row([("? ", ACCENT.bold()), (title, BOLD)]);
                let mut frame = field(
                    prompt,
                    filter,
                    "type to narrow, Enter to choose, Esc to leave",
                    width,
                    1,
                );
                frame.rows.extend(menu.rows(height));
                frame
            }
        }
    }
}

/// The plain character that was typed, in lower case.
pub fn letter(key: KeyEvent) -> Option<char> {
    let char = key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())?;
    Some(char.to_ascii_lowercase())
}

/// A question that one key answers.
pub fn choices(question: &str, keys: &[(&str, &str)]) -> Frame {
    let keys = keys.iter().flat_map(|(key, meaning)| {
        text::row([("   ", PLAIN), (key, ACCENT.bold()), (&format!(" {meaning}"), PLAIN)])
    });
    let row =
        text::row([("? ", CAUTION.bold()), (question, BOLD)]).into_iter().chain(keys).collect();
    Frame { rows: vec![row], caret: None }
}

/// An editor behind a prompt. `hint` fills it while it is empty.
pub fn field(prompt: Row, editor: &Editor, hint: &str, width: usize, height: usize) -> Frame {
    let (mut rows, caret) = editor.view(width.saturating_sub(prompt.width()), height);
    if editor.is_empty() {
        rows = vec![text::row([(hint, DIM)])];
    }
    let indent = Row::raw(" ".repeat(prompt.width()));
    let prefixes = [&prompt].into_iter().chain(std::iter::repeat(&indent));
    Frame {
        rows: prefixes.zip(rows).map(|(prefix, row)| text::prefixed(prefix, row)).collect(),
        caret: Some(Position::new(caret.x.saturating_add(prompt.width() as u16), caret.y)),
    }
}

/// It goes to the scrollback, where all of it can be read however long it is.
pub fn question(question: &Question, width: usize) -> Vec<Row> {
    let (tool, Question { reason, detail, .. }) = (&question.asker(), question);
    let head =
        text::row([(tool, BOLD), (&format!(" asks because {}", term::exact(reason)), PLAIN)]);
    let mut rows = text::wrap(&head, &text::row([("? ", CAUTION.bold())]), &Row::raw("  "), width);
    match detail {
        Detail::Diff(diff) if diff.starts_with("--- ") => rows.extend(tool::diff(diff, width)),
        Detail::Diff(exact) | Detail::Command(exact) | Detail::Arguments(exact) => {
            rows.extend(
                term::exact(exact)
                    .lines()
                    .flat_map(|line| tool::guttered(text::row([(line, ACCENT)]), width)),
            );
        }
    }
    rows
}
