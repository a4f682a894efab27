//! A plan as a checklist, and the dialog that approves it.

use crossterm::event::{KeyCode, KeyEvent};
use stratum_protocol::plan::{Plan, Status, Step};

use super::dialog;
use super::editor::Editor;
use super::screen::Frame;
use super::style::{ACCENT, BOLD, CAUTION, DIM, GOOD, PLAIN};
use super::text::{self, Row};
use stratum_protocol::Review;

/// Of the live checklist, around the step in hand.
const LIVE_STEPS: usize = 6;

pub struct Reviewing {
    lines: String,
    writing: Option<(Writing, Editor)>,
}

#[derive(Clone, Copy)]
enum Writing {
    Steps,
    Comment,
}

impl Reviewing {
    pub fn new(plan: &Plan) -> Self {
        let lines = plan
            .steps
            .iter()
            .zip(1..)
            .map(|(step, number)| format!("{number}. {}", step.as_line()));
        Self { lines: lines.collect::<Vec<_>>().join("\n"), writing: None }
    }

    pub fn editor(&mut self) -> Option<&mut Editor> {
        self.writing.as_mut().map(|(_, editor)| editor)
    }

    /// Returns whether there was an editor to leave.
    pub fn back(&mut self) -> bool {
        self.writing.take().is_some()
    }

    pub fn key(&mut self, key: KeyEvent, width: usize) -> Option<Review> {
        let Some((writing, editor)) = &mut self.writing else {
            let mut editor = Editor::default();
            match dialog::letter(key)? {
                'y' | 's' => return Some(Review::Approve),
                'n' => return Some(Review::Reject),
                'c' => self.writing = Some((Writing::Comment, editor)),
                'e' => {
                    editor.set(&self.lines);
                    self.writing = Some((Writing::Steps, editor));
                }
                _ => {}
            }
            return None;
        };
        match (key.code, *writing) {
            (KeyCode::Enter, _) if !key.modifiers.is_empty() => editor.insert("\n"),
            (KeyCode::Enter, _) if editor.text().trim().is_empty() => {}
            (KeyCode::Enter, Writing::Steps) => return Some(Review::Edit(editor.take())),
            (KeyCode::Enter, Writing::Comment) => return Some(Review::Revise(editor.take())),
            (KeyCode::Up, _) => drop(editor.climb(-1, width - 2)),
            (KeyCode::Down, _) => drop(editor.climb(1, width - 2)),
            _ => editor.key(key),
        }
        None
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        let Some((writing, editor)) = &self.writing else {
            return dialog::choices(
                "Carry it out?",
                &[("y", "yes"), ("e", "edit"), ("c", "comment"), ("n", "no")],
            );
        };
        let prompt = text::row([("? ", CAUTION.bold())]);
        let (hint, help) = match writing {
            Writing::Steps => {
                ("A step on each line", "  Enter saves · Ctrl-J new step · Esc goes back")
            }
            Writing::Comment => ("What should change?", "  Enter sends it back · Esc goes back"),
        };
        let mut frame = dialog::field(prompt, editor, hint, width, height.saturating_sub(1));
        frame.rows.push(text::row([(help, DIM)]));
        frame
    }
}

/// All of it, for the user to approve.
pub fn proposal(plan: &Plan, width: usize) -> Vec<Row> {
    let steps = plan.steps.iter().zip(1..).flat_map(|(step, number)| {
        let mark = format!("  {number}. ");
        let detail = text::hanging((&" ".repeat(mark.len()), PLAIN), &step.detail, DIM, width);
        [text::hanging((&mark, ACCENT), &step.title, PLAIN, width), detail].concat()
    });
    let heading = text::hanging(("≡ ", ACCENT), &format!("Plan: {}", plan.summary), BOLD, width);
    heading.into_iter().chain(steps).collect()
}

pub fn checklist(title: &str, steps: &[Step], is_live: bool, width: usize) -> Vec<Row> {
    let over = steps.iter().filter(|step| !step.is_open()).count();
    let heading =
        text::row([("≡ ", ACCENT), (title, BOLD), (&format!(" · {over} of {}", steps.len()), DIM)]);
    let shown = if is_live { LIVE_STEPS } else { steps.len() };
    let begun = steps.iter().position(|step| step.status == Status::InProgress);
    let next = begun.or(steps.iter().position(Step::is_open)).unwrap_or(0);
    let hidden = next.saturating_sub(2).min(steps.len().saturating_sub(shown));
    let row = |step: &Step| {
        let (mark, style) = match step.status {
            Status::Pending => (("  ○ ", DIM), PLAIN),
            Status::InProgress => (("  ▸ ", ACCENT), BOLD),
            Status::Done => (("  ✓ ", GOOD), DIM),
            Status::Skipped => (("  - ", DIM), DIM.crossed_out()),
        };
        text::clip(text::row([mark, (&step.title, style)]), width)
    };
    [heading].into_iter().chain(steps.iter().skip(hidden).take(shown).map(row)).collect()
}
