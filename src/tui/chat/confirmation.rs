//! Shows a confirmation so that its command or diff ends up in the transcript once.
//!
//! It stays in the live area, and the call's own block follows it. One that does not fit there goes to the
//! scrollback, where all of it can be read, and the block then leaves it out.

use stratum_protocol::{Confirmation, Detail};

use super::Chat;
use crate::tui::dialog;
use crate::tui::text::Row;

/// For the prompt, the draft and the bar.
const ROWS_BELOW: usize = 8;

pub struct Pending {
    question: Confirmation,
    /// The rows, with the width that they were made for.
    drawn: Option<(usize, Vec<Row>)>,
}

impl Pending {
    pub fn new(question: Confirmation) -> Self {
        Self { question, drawn: None }
    }
}

impl Chat {
    pub(super) fn confirmation_rows(&mut self, height: usize) -> Vec<Row> {
        let width = self.transcript.width;
        let Some(Pending { question, drawn }) = &mut self.confirmation else { return Vec::new() };
        drawn.take_if(|(drawn_for, _)| *drawn_for != width);
        let rows =
            drawn.get_or_insert_with(|| (width, dialog::question(question, width))).1.clone();
        // A subagent's call has no block of its own.
        if question.subagent.is_none() && rows.len() + self.queued.len() + ROWS_BELOW <= height {
            return [vec![Row::default()], rows].concat();
        }
        match (
            &question.detail,
            self.transcript.tools.first_mut().filter(|_| question.subagent.is_none()),
        ) {
            (Detail::Diff(_), Some(tool)) => tool.was_previewed = true,
            (Detail::Command(_), Some(tool)) => tool.subject.clear(),
            _ => {}
        }
        self.confirmation = None;
        self.transcript.question(rows);
        Vec::new()
    }
}
