//! A tool call as a block: pending, running, completed or failed.

use std::time::{Duration, Instant};

use serde_json::Value;
use stratum_kit::text::{count, ellipsis, tail};
use stratum_protocol::subagent::Subagent;

use super::diff;
use super::style::{ACCENT, BOLD, CAUTION, DIM, GOOD, PLAIN};
use super::text::{self, Row};
use crate::term;

const LIVE_LINES: usize = 5;
const PREVIEW_LINES: usize = 4;
const USERS_LINES: usize = 30;
const DIFF_LINES: usize = 40;
const KEPT_OUTPUT_BYTES: usize = 1 << 20;
const GUTTER: &str = "  │ ";
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
pub const SPINNER_STEP: Duration = Duration::from_millis(100);

pub struct Tool {
    pub id: String,
    name: String,
    pub subject: String,
    arguments: Value,
    started: Option<Instant>,
    /// The end of what it has printed while running.
    streamed: String,
    /// The user typed it, and wants to read its output.
    pub is_users: bool,
    /// Its diff has been shown in a question.
    pub was_previewed: bool,
    /// The one that it started. The tree shows it while it runs.
    pub subagent: Option<Subagent>,
}

/// Text that the screen shows in part, and Ctrl-O in whole.
#[derive(Clone)]
pub struct Fold {
    pub title: String,
    pub text: String,
}

impl Tool {
    pub fn new(id: String, name: String, subject: Option<String>, arguments: Value) -> Self {
        let subject = subject.unwrap_or_default();
        let first = ellipsis(subject.trim().lines().next().unwrap_or_default(), 400);
        let subject = format!("{first}{}", if subject.trim().contains('\n') { " …" } else { "" });
        Self {
            id,
            name,
            subject,
            arguments,
            started: None,
            streamed: String::new(),
            is_users: false,
            was_previewed: false,
            subagent: None,
        }
    }

    pub fn start(&mut self) {
        self.started = Some(Instant::now());
    }

    pub fn is_running(&self) -> bool {
        self.started.is_some()
    }

    pub fn print(&mut self, output: &str) {
        self.streamed += output;
        if self.streamed.len() > 2 * KEPT_OUTPUT_BYTES {
            self.streamed = tail(&self.streamed, KEPT_OUTPUT_BYTES).into();
        }
    }

    pub fn live(&self, width: usize) -> Vec<Row> {
        let Some(started) = self.started else {
            return vec![self.head(text::row([("○", DIM)]), "", width)];
        };
        let head = self.head(text::row([(spinner(started), ACCENT)]), &timer(started), width);
        [head].into_iter().chain(last_lines(&self.streamed, LIVE_LINES, width)).collect()
    }

    /// `time` is unknown for a call of an earlier chat.
    pub fn finished(
        &self,
        output: &str,
        failed: bool,
        time: Option<Duration>,
        width: usize,
    ) -> Vec<Row> {
        let lines = output.lines().count();
        let (mut body, shown): (Vec<Row>, usize) = if failed {
            let why = term::failure_line(output);
            let before = output.strip_suffix(&format!("[{why}]")).unwrap_or_default();
            let mut body: Vec<_> = last_lines(before, PREVIEW_LINES, width).collect();
            let shown = body.len() + 1;
            body.extend(text::hanging(("  ", PLAIN), &ellipsis(why, 300), DIM, width));
            (body, shown)
        } else if self.is_users {
            let start = output.lines().take(USERS_LINES);
            let rows = start.flat_map(|line| {
                guttered(text::row([(&ellipsis(redrawn(line), 3 * width), PLAIN)]), width)
            });
            (rows.collect(), USERS_LINES)
        } else if is_diff(output) && !self.was_previewed {
            let start: String = output.split_inclusive('\n').take(DIFF_LINES + 3).collect();
            let rows = diff::rows(&start, width);
            let shown = if rows.len() > DIFF_LINES {
                DIFF_LINES.min(lines - 1)
            } else {
                start.lines().count()
            };
            (rows.into_iter().take(DIFF_LINES).collect(), shown)
        } else if self.subagent.is_some() {
            let start: Vec<_> = output.lines().skip(1).take(PREVIEW_LINES).collect();
            (last_lines(&start.join("\n"), PREVIEW_LINES, width).collect(), PREVIEW_LINES + 1)
        } else if !self.streamed.is_empty() {
            (last_lines(output, PREVIEW_LINES, width).collect(), PREVIEW_LINES)
        } else {
            (Vec::new(), lines)
        };
        // A subagent's wait in the queue is no part of its time.
        let time = self
            .subagent
            .as_ref()
            .map(|subagent| Duration::from_millis(subagent.duration_ms))
            .or(time);
        let mut notes: Vec<String> = time.map(term::duration).into_iter().collect();
        if body.is_empty() && lines > 1 && !is_diff(output) {
            notes.insert(0, count(lines, "line"));
        } else if body.is_empty() && lines == 1 {
            body.extend(last_lines(output, 1, width));
        }
        if lines > shown {
            body.push(text::row([(
                &format!("  … {} in all, Ctrl-O shows them", count(lines, "line")),
                DIM,
            )]));
        }
        // The model reads a failure and goes on, so the user need not act on it.
        let mark = text::row([if failed { ("✗", CAUTION) } else { ("✓", GOOD) }]);
        [self.head(mark, &notes.join(" · "), width)].into_iter().chain(body).collect()
    }

    /// The model may have been given less than was printed.
    pub fn fold(&self, output: &str) -> Fold {
        let output = if self.streamed.len() > output.len() { &self.streamed } else { output };
        let others = self
            .arguments
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| **value != *self.subject);
        let arguments = others.map(|(name, value)| match value {
            Value::String(text) => format!("{name}: {text}\n"),
            value => format!("{name}: {value}\n"),
        });
        let arguments: String = arguments.filter(|_| !is_diff(output)).collect();
        Fold { title: format!("{} {}", self.name, self.subject), text: arguments + output }
    }

    fn head(&self, mut mark: Row, note: &str, width: usize) -> Row {
        let name = self.subagent.as_ref().map_or(&self.name, |subagent| &subagent.name);
        mark.spans.extend(text::row([(" ", PLAIN), (name, BOLD)]));
        mark.spans.extend(
            (!self.subject.is_empty()).then(|| text::span(&format!(" {}", self.subject), PLAIN)),
        );
        if note.is_empty() {
            return text::clip(mark, width);
        }
        let note = text::span(&format!(" · {note}"), DIM);
        text::clip(mark, width.saturating_sub(note.width())) + note
    }
}

impl Fold {
    pub fn rows(&self, width: usize) -> Vec<Row> {
        let head = text::hanging(("▾ ", ACCENT), &self.title, BOLD, width);
        let body = match is_diff(&self.text) {
            true => diff::rows(&self.text, width),
            false => self
                .text
                .lines()
                .flat_map(|line| guttered(text::row([(redrawn(line), PLAIN)]), width))
                .collect(),
        };
        [head, body].concat()
    }
}

pub fn spinner(since: Instant) -> &'static str {
    SPINNER[(since.elapsed().as_millis() / SPINNER_STEP.as_millis()) as usize % SPINNER.len()]
}

pub fn timer(since: Instant) -> String {
    match since.elapsed().as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        _ => term::duration(since.elapsed()),
    }
}

pub fn guttered(row: Row, width: usize) -> Vec<Row> {
    let gutter = text::row([(GUTTER, DIM)]);
    text::wrap(&row, &gutter, &gutter, width)
}

fn is_diff(output: &str) -> bool {
    let mut lines = output.lines();
    ["--- ", "+++ ", "@@ "]
        .iter()
        .all(|start| lines.next().is_some_and(|line| line.starts_with(start)))
}

fn last_lines(output: &str, most: usize, width: usize) -> impl Iterator<Item = Row> {
    let lines: Vec<&str> = output.trim_end().lines().rev().take(most).collect();
    lines.into_iter().rev().map(move |line| {
        text::clip(text::row([(GUTTER, DIM), (&ellipsis(redrawn(line), 2 * width), DIM)]), width)
    })
}

/// A progress bar draws over itself with carriage returns.
fn redrawn(line: &str) -> &str {
    line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default()
}
