//! Follows a subagent's events, for the report that its parent gets.

use std::collections::HashMap;

use indexmap::IndexSet;
use stratum_delegate::{Report, Usage};
use stratum_hub::bus::Bus;
use stratum_kit::Caller;
use stratum_protocol::subagent::{State, Subagent};
use stratum_protocol::{Event, Outcome, Stop};

#[derive(Default)]
pub struct Tally {
    pub subagent: Subagent,
    /// Progress reports so far.
    pub reports: u64,
    /// The files that open calls would write, by their ids.
    writing: HashMap<String, String>,
    changed: IndexSet<String>,
    latest_words: String,
    /// A request has begun since those words.
    are_words_old: bool,
}

impl Tally {
    pub fn new(subagent: Subagent) -> Self {
        Self { subagent, ..Self::default() }
    }

    pub fn count(&mut self, event: &Event, bus: &Bus, caller: &Caller) {
        match event {
            Event::Request { step } => {
                self.subagent.steps = *step;
                self.are_words_old = true;
            }
            Event::Status(status) => self.subagent.tokens = status.usage.total_tokens,
            Event::Discard => self.latest_words.clear(),
            Event::Text { text } => {
                if std::mem::take(&mut self.are_words_old) {
                    self.latest_words.clear();
                }
                self.latest_words += text;
            }
            Event::ToolCall { id, name, arguments, .. } => {
                let path =
                    bus.snapshot().get(name).and_then(|entry| entry.written(arguments, caller));
                self.writing.extend(path.map(|path| (id.clone(), path)));
            }
            Event::ToolResult { id, failed, .. } => {
                self.changed.extend(self.writing.remove(id).filter(|_| !failed))
            }
            _ => {}
        }
    }

    pub fn conclude(&mut self, outcome: Outcome) -> Report {
        self.subagent.state = match outcome.stop_reason {
            Stop::Answered => State::Completed,
            Stop::MaxIterations | Stop::MaxTokens | Stop::Timeout => State::BudgetExceeded,
            Stop::Cancelled => State::Cancelled,
            _ => State::Failed,
        };
        let Subagent { name, state, steps, tokens, duration_ms, .. } = self.subagent.clone();
        Report {
            subagent: name,
            status: state,
            error: outcome.error,
            summary: if outcome.text.is_empty() { self.latest_words.clone() } else { outcome.text },
            files_changed: self.changed.iter().cloned().collect(),
            usage: Usage { steps, total_tokens: tokens, duration_ms },
        }
    }
}
