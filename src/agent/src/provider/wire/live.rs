//! Decides what of the content can be shown while it streams.
//!
//! It only has to be cautious: [`super::content::split`] has the last word, and whatever was held
//! back here is shown then.

use super::content::{self, HARMONY_STARTS, THINK_TAGS};
use super::guided::Scanner;
use super::printed::MARKERS;
use crate::provider::Progress;

/// A reply that starts like this may be nothing but a call.
const CALL_STARTS: [&str; 4] = ["{", "[{", "```json", "```\n{"];

#[derive(Default)]
pub struct Live {
    state: State,
    pending: String,
    /// `pending` is white space that waits for the next word.
    is_blank: bool,
    held_bytes: usize,
    /// For the JSON of a guided reply.
    scanner: Option<Scanner>,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Starting,
    Thinking {
        closer: &'static str,
    },
    Answering,
    Holding,
}

impl Live {
    pub fn new(is_guided: bool) -> Self {
        Self { scanner: is_guided.then(Scanner::default), ..Self::default() }
    }

    pub fn push(&mut self, text: &str, on: &mut impl FnMut(Progress)) {
        self.pending += text;
        if self.is_blank && text.trim().is_empty() {
            return;
        }
        while let Some(next) = self.advance(on) {
            self.state = next;
        }
        self.is_blank = !self.pending.is_empty() && self.pending.trim().is_empty();
    }

    fn advance(&mut self, on: &mut impl FnMut(Progress)) -> Option<State> {
        match self.state {
            State::Starting => self.start(),
            State::Thinking { closer } => {
                let (safe, found) = self.safe_length([closer]);
                if safe > 0 {
                    on(Progress::Reasoning(self.pending.drain(..safe).collect()));
                }
                found.then(|| {
                    self.pending.drain(..closer.len());
                    State::Starting
                })
            }
            State::Answering => {
                let (safe, found) = self
                    .safe_length(MARKERS.into_iter().chain(THINK_TAGS.map(|(_, closer)| closer)));
                let safe = self.pending.split_at(safe).0.trim_end().len();
                if safe > 0 {
                    on(Progress::Text(self.pending.drain(..safe).collect()));
                }
                found.then_some(State::Holding)
            }
            State::Holding => {
                if let Some(scanner) = &mut self.scanner {
                    scanner.push(&self.pending, on);
                }
                self.held_bytes += std::mem::take(&mut self.pending).len();
                if let Some(name) = self.scanner.as_ref().map_or(Some(""), Scanner::tool) {
                    on(Progress::Call { name: name.into(), bytes: self.held_bytes });
                }
                None
            }
        }
    }

    fn start(&mut self) -> Option<State> {
        let text = self.pending.trim_start();
        if let Some((rest, closer)) = THINK_TAGS
            .into_iter()
            .find_map(|(opener, closer)| Some((text.strip_prefix(opener)?, closer)))
        {
            self.pending = rest.into();
            return Some(State::Thinking { closer });
        }
        let held = || CALL_STARTS.into_iter().chain(HARMONY_STARTS);
        if held().any(|start| text.starts_with(start)) {
            return Some(State::Holding);
        }
        if held().chain(THINK_TAGS.map(|(opener, _)| opener)).any(|start| start.starts_with(text)) {
            return None;
        }
        self.pending.drain(..self.pending.trim_end().len() - content::tidy(&self.pending).len());
        Some(State::Answering)
    }

    /// How much comes before any of `tags` or what may be the start of one, and whether one is whole.
    fn safe_length(&self, tags: impl IntoIterator<Item = &'static str> + Clone) -> (usize, bool) {
        let starts =
            self.pending.match_indices(['<', '[']).map(|(at, _)| (at, self.pending.split_at(at).1));
        let mut found = starts.filter_map(|(at, rest)| {
            let tag = tags
                .clone()
                .into_iter()
                .find(|tag| rest.starts_with(tag) || tag.starts_with(rest))?;
            Some((at, rest.starts_with(tag)))
        });
        found.next().unwrap_or((self.pending.len(), false))
    }
}
