//! Fills in a server's form, a field at a time.

use crossterm::event::{KeyCode, KeyEvent};
use serde_json::{Map, Value};

use super::dialog;
use super::editor::Editor;
use super::screen::Frame;
use super::style::{ACCENT, BAD, BOLD, CAUTION, DIM, PLAIN};
use super::text;
use stratum_protocol::{Filled, Form};

pub struct Filling {
    form: Form,
    /// `None` until the user has agreed to answer.
    field: Option<usize>,
    content: Map<String, Value>,
    pub editor: Editor,
    complaint: Option<String>,
}

impl Filling {
    pub fn new(form: Form) -> Self {
        Self { form, field: None, content: Map::new(), editor: Editor::default(), complaint: None }
    }

    pub fn takes_text(&self) -> bool {
        self.field.is_some()
    }

    /// Returns the answer once it is whole.
    pub fn key(&mut self, key: KeyEvent) -> Option<Filled> {
        let next = match (self.field, key.code) {
            (None, KeyCode::Char('y' | 'Y' | 's' | 'S')) => 0,
            (None, KeyCode::Char('n' | 'N')) => return Some(None),
            (None, _) => return None,
            (Some(index), KeyCode::Enter) => {
                let field = &self.form.fields[index];
                let value = field
                    .parse(&self.editor.text())
                    .map_err(|why| self.complaint = Some(why))
                    .ok()?;
                self.content.extend(value.map(|value| (field.name.clone(), value)));
                index + 1
            }
            _ => {
                self.editor.key(key);
                return None;
            }
        };
        (self.field, self.editor, self.complaint) = (Some(next), Editor::default(), None);
        (next == self.form.fields.len()).then(|| Some(std::mem::take(&mut self.content)))
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let mark = ("? ", CAUTION.bold());
        let Some(field) = self.field.and_then(|index| self.form.fields.get(index)) else {
            let keys = [
                mark,
                ("Answer it?   ", BOLD),
                ("y", ACCENT.bold()),
                (" yes   ", PLAIN),
                ("n", ACCENT.bold()),
                (" no", PLAIN),
            ];
            return Frame { rows: vec![text::row(keys)], caret: None };
        };
        let prompt = text::clip(text::row([mark, (field.title(), BOLD)]), width / 2)
            + text::span(": ", BOLD);
        let mut frame = dialog::field(prompt, &self.editor, "", width, height);
        frame.rows.extend(text::hanging(("  ", PLAIN), &field.help(), DIM, width));
        frame.rows.extend(text::hanging(
            ("  ", PLAIN),
            self.complaint.as_deref().unwrap_or_default(),
            BAD,
            width,
        ));
        frame
    }
}
