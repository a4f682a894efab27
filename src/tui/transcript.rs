//! The conversation as rows: those that are finished, and those that still change.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use ratatui::style::Style;
use serde_json::Value;
use stratum_kit::text::{count, tail};
use stratum_protocol::message::Message;

use super::markdown::Stream;
use super::style::{ACCENT, BAD, BOLD, CAUTION, DIM, PLAIN, USER};
use super::text::{self, Row};
use super::tool::{self, Fold, Tool};
use crate::term;

const KEPT_FOLDS: usize = 30;
const NOTE_LINES: usize = 3;
const MAX_MESSAGE_ROWS: usize = 20;
const INDENT: &str = "  ";

#[derive(Default)]
pub struct Transcript {
    pub width: usize,
    pub tools: Vec<Tool>,
    /// Not drawn yet.
    finished: Vec<Row>,
    /// With whether any of it is finished.
    answer: Option<(Stream, bool)>,
    thought: Option<(Instant, String)>,
    /// Newest first, and how many of them Ctrl-O has shown.
    folds: VecDeque<Fold>,
    unfolded: usize,
    /// Tool blocks of one row stand together.
    ends_tight: bool,
    /// The finished rows from here on wait, so that a question stays beside its prompt.
    held_from: Option<usize>,
}

impl Transcript {
    pub fn block(&mut self, rows: Vec<Row>) {
        self.ends_tight = false;
        self.finished.push(Row::default());
        self.finished.extend(rows);
    }

    pub fn question(&mut self, rows: Vec<Row>) {
        self.block(rows);
        self.held_from = Some(self.finished.len());
    }

    /// Lets the rows that came after a question through. `answer` goes right under it.
    pub fn release(&mut self, answer: Option<&str>) {
        if let Some(end) = self.held_from.take() {
            self.finished
                .splice(end..end, answer.map(|answer| text::row([(INDENT, PLAIN), (answer, DIM)])));
        }
    }

    pub fn user(&mut self, said: &str) {
        let mut rows = text::hanging(("› ", USER), said, BOLD, self.width);
        if rows.len() > MAX_MESSAGE_ROWS {
            rows.truncate(MAX_MESSAGE_ROWS / 2);
            let lines = count(said.lines().count(), "line");
            rows.push(text::row([(&format!("  … {lines} in all, Ctrl-O shows them"), DIM)]));
            self.keep(Fold { title: "Your message".into(), text: said.into() });
        }
        self.block(rows);
    }

    /// The last line of a turn.
    pub fn sum_up(&mut self, summary: &str) {
        self.marked(("└ ", DIM), summary, DIM);
    }

    pub fn note(&mut self, note: &str) {
        self.marked(("· ", DIM), note, DIM);
    }

    pub fn warn(&mut self, warning: &str) {
        self.marked(("! ", CAUTION.bold()), warning, PLAIN);
    }

    pub fn error(&mut self, error: &str) {
        self.marked(("✗ ", BAD), error, BAD);
    }

    fn marked(&mut self, mark: (&str, Style), text: &str, style: Style) {
        self.block(text::hanging(mark, text, style, self.width));
    }

    /// Names in one column, and what they mean beside them.
    pub fn listing(&mut self, title: &str, entries: &[(String, String)]) {
        let column =
            entries.iter().map(|(name, _)| name.len() + 2).max().unwrap_or(0).min(self.width / 2);
        let mut rows = text::hanging((INDENT, PLAIN), title, BOLD, self.width);
        for (name, meaning) in entries {
            let (name, indent) = (format!("{INDENT}{name}"), " ".repeat(INDENT.len() + column));
            if name.len() + 2 > indent.len() {
                rows.push(text::row([(&name, ACCENT)]));
                rows.extend(text::hanging((&indent, PLAIN), meaning, PLAIN, self.width));
            } else {
                let meaning = if meaning.is_empty() { " " } else { meaning };
                rows.extend(text::hanging(
                    (&text::pad(&name, indent.len()), ACCENT),
                    meaning,
                    PLAIN,
                    self.width,
                ));
            }
        }
        self.block(rows);
    }

    pub fn think(&mut self, piece: &str) {
        self.thought.get_or_insert_with(|| (Instant::now(), String::new())).1 += piece;
    }

    pub fn write(&mut self, piece: &str) {
        self.end_thought();
        let piece = if self.answer.is_none() { piece.trim_start_matches('\n') } else { piece };
        if !piece.is_empty() {
            self.answer.get_or_insert_default().0.push(piece);
        }
    }

    /// What is in the scrollback cannot be taken back.
    pub fn discard(&mut self) {
        if let Some((_, true)) = self.answer.take() {
            self.note("The text above is not part of the answer.");
        }
    }

    pub fn end_reply(&mut self) {
        self.end_thought();
        if let Some((stream, has_begun)) = self.answer.take() {
            self.add_to_answer(stream.finish(self.width.saturating_sub(INDENT.len())), has_begun);
        }
    }

    pub fn tool(&mut self, id: &str) -> Option<&mut Tool> {
        self.tools.iter_mut().find(|tool| tool.id == id)
    }

    pub fn end_tool(&mut self, id: &str, output: &str, failed: bool, time: Option<Duration>) {
        let Some(tool) = self.tools.extract_if(.., |tool| tool.id == id).next() else { return };
        let rows = tool.finished(output, failed, time, self.width);
        let is_tight = rows.len() == 1;
        if self.ends_tight && is_tight {
            self.finished.extend(rows)
        } else {
            self.block(rows)
        }
        self.ends_tight = is_tight;
        self.keep(tool.fold(output));
    }

    /// The start of each note that the model got with the latest result.
    pub fn annotate(&mut self, notes: Vec<String>) {
        for note in notes {
            let marks = ["  ↳ "].into_iter().chain(std::iter::repeat("    "));
            let rows = marks.zip(note.lines()).take(NOTE_LINES);
            self.finished.extend(
                rows.map(|(mark, line)| {
                    text::clip(text::row([(mark, DIM), (line, DIM)]), self.width)
                }),
            );
            self.ends_tight = false;
            if let Some(fold) = self.folds.front_mut() {
                fold.text += &format!("\n\n{note}");
            }
        }
    }

    /// Shows what is running, or else the latest fold. Each further call goes one back.
    pub fn unfold(&mut self) {
        self.release(None);
        let running = self.tools.iter().find(|tool| tool.is_running()).map(|tool| tool.fold(""));
        let thought = || Some(reasoning(self.thought.as_ref()?.1.clone()));
        let fold = running.or_else(thought).or_else(|| {
            self.unfolded = self.unfolded % self.folds.len().max(1) + 1;
            self.folds.get(self.unfolded - 1).cloned()
        });
        match fold {
            Some(fold) => self.block(fold.rows(self.width)),
            None => self.note("Nothing is folded yet."),
        }
    }

    /// Another conversation, set apart from this one.
    pub fn inset(&mut self, title: &str, facts: &str, messages: &[Message]) {
        let gutter = text::row([("┃ ", ACCENT)]);
        let mut inner = Self { width: self.width - gutter.width(), ..Self::default() };
        inner.replay(messages);
        inner.finished.extend(inner.tools.iter().flat_map(|tool| tool.live(inner.width)));
        let heading = text::row([(title, BOLD), (&format!(" · {facts}"), DIM)]);
        let rows = inner.finished.into_iter().map(|row| text::prefixed(&gutter, row));
        self.block(
            text::wrap(&heading, &gutter, &gutter, self.width).into_iter().chain(rows).collect(),
        );
        inner.folds.into_iter().rev().for_each(|fold| self.keep(fold));
    }

    pub fn replay(&mut self, messages: &[Message]) {
        for message in messages {
            match message {
                Message::User { content } => self.user(&content.text()),
                Message::Assistant { content, calls, .. } => {
                    self.write(content);
                    self.end_reply();
                    self.tools.extend(calls.iter().map(|call| {
                        let arguments: Value =
                            serde_json::from_str(&call.arguments).unwrap_or_default();
                        let subject = arguments
                            .as_object()
                            .and_then(|all| all.values().find_map(Value::as_str));
                        Tool::new(
                            call.id.clone(),
                            call.name.clone(),
                            subject.map(String::from),
                            arguments.clone(),
                        )
                    }));
                }
                Message::Tool { id, content, failed, .. } => {
                    self.end_tool(id, &content.text(), *failed, None)
                }
                Message::Note { content } if content.starts_with('[') => {
                    self.note(content.lines().next().unwrap_or_default());
                }
                Message::Note { .. } | Message::Recalled { .. } | Message::Summary { .. } => {}
            }
        }
    }

    pub fn abandon_calls(&mut self) {
        while let Some(id) = self.tools.first().map(|tool| tool.id.clone()) {
            self.end_tool(&id, "Interrupted, and may have partly run.", true, None);
        }
    }

    /// The rows that have been finished since the last call, and the live ones.
    pub fn rows(&mut self) -> (Vec<Row>, Vec<Row>) {
        let mut live = Vec::new();
        if let Some((mut stream, has_begun)) = self.answer.take() {
            let (finished, open) = stream.advance(self.width.saturating_sub(INDENT.len()));
            let has_begun = self.add_to_answer(finished, has_begun);
            live.extend((!has_begun).then(Row::default));
            live.extend(in_answer(open, has_begun));
            self.answer = Some((stream, has_begun));
        }
        if let Some((since, thought)) = &self.thought {
            let head = [
                (tool::spinner(*since), ACCENT),
                (" Thinking", BOLD),
                (&format!(" · {}", tool::timer(*since)), DIM),
            ];
            let latest = tail(thought.trim_end(), self.width.saturating_sub(INDENT.len()));
            let latest = latest.lines().next_back().unwrap_or_default();
            live.extend([
                Row::default(),
                text::row(head),
                text::row([(INDENT, PLAIN), (latest, DIM.italic())]),
            ]);
        }
        let shown = || self.tools.iter().filter(|tool| tool.subagent.is_none());
        live.extend(shown().next().map(|_| Row::default()));
        // A full screen drops rows from the top, so the running calls come last.
        let (running, pending): (Vec<_>, Vec<_>) = shown().partition(|tool| tool.is_running());
        let tools = if self.tools.len() > 8 { [pending, running] } else { [running, pending] };
        live.extend(tools.into_iter().flatten().flat_map(|tool| tool.live(self.width)));
        let end = self.held_from.as_mut().map_or(self.finished.len(), std::mem::take);
        (self.finished.drain(..end).collect(), live)
    }

    pub fn shows_activity(&self) -> bool {
        self.thought.is_some() || !self.tools.is_empty()
    }

    /// Returns whether the answer has now begun.
    fn add_to_answer(&mut self, rows: Vec<Row>, has_begun: bool) -> bool {
        let rows = in_answer(rows, has_begun);
        match (has_begun, rows.is_empty()) {
            (_, true) => return has_begun,
            (true, _) => self.finished.extend(rows),
            (false, _) => self.block(rows),
        }
        true
    }

    pub fn end_thought(&mut self) {
        if let Some((since, thought)) = self.thought.take() {
            self.note(&format!("Thought for {}, Ctrl-O shows it", term::duration(since.elapsed())));
            self.keep(reasoning(thought));
        }
    }

    fn keep(&mut self, fold: Fold) {
        self.folds.push_front(fold);
        self.folds.truncate(KEPT_FOLDS);
        self.unfolded = 0;
    }
}

fn reasoning(text: String) -> Fold {
    Fold { title: "Reasoning".into(), text }
}

/// The first row of an answer has a mark, and the others hang from it.
fn in_answer(rows: Vec<Row>, has_begun: bool) -> Vec<Row> {
    let margin = |(index, row): (usize, Row)| match index {
        0 if !has_begun => text::prefixed(&text::row([("◆ ", ACCENT)]), row),
        _ if row.spans.is_empty() => row,
        _ => text::prefixed(&Row::raw(INDENT), row),
    };
    rows.into_iter().enumerate().map(margin).collect()
}
