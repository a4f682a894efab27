//! What the next reply may be.

use serde_json::{Value, json};
use stratum_kit::Role;
use stratum_kit::message::Message;

use super::steps::Step;
use crate::agent::{Agent, prompt, tools};
use crate::bus::{Catalogue, Entry};
use crate::provider::guided::{self, Choice, Preamble};

/// After this many calls in a turn that told it nothing new, a small model may only answer.
const MAX_REPEATS: usize = 2;

impl Agent {
    /// The schema of the next reply. `None` in native mode.
    pub(in crate::agent) fn form(&self) -> Option<Value> {
        let guide = self.tools.guide.as_ref()?;
        let (catalogue, authority, steps) =
            (self.bus.snapshot(), self.authority(), self.steps_of_turn());
        let is_repeat = |index: usize| {
            let Step { call, output, .. } = steps[index];
            let waits = || {
                catalogue
                    .get(&call.name)
                    .is_some_and(|entry| entry.waits(&tools::arguments(call, &catalogue)))
            };
            let is_same = |earlier: &Step| {
                earlier.call.name == call.name
                    && earlier.written() == steps[index].written()
                    && (output.starts_with(earlier.output)
                        || output.starts_with(prompt::DONE_ALREADY))
            };
            steps[..index].iter().any(is_same) && !waits()
        };
        let is_stuck = guide.is_small
            && !self.planning.board.stage().is_open()
            && (0..steps.len()).filter(|index| is_repeat(*index)).count() >= MAX_REPEATS;
        let is_withheld = |entry: &Entry| {
            let may_retry =
                !guide.is_small || entry.declaration.writes.is_some() || entry.role().is_some();
            steps.last().is_some_and(|last| {
                last.call.name == entry.name
                    && (is_repeat(steps.len() - 1) || last.failed && !may_retry)
            })
        };
        let found = catalogue
            .offered(&authority)
            .filter(|entry| entry.declaration.brief.is_none() && self.has_found(entry, &catalogue));
        let entries =
            guide.listed.iter().chain(found).filter(|entry| !is_stuck && !is_withheld(entry));
        let choices = entries.map(|entry| Choice {
            name: entry.name.clone(),
            parameters: guide.parameters(entry, steps.last().map_or("", |last| last.output)),
        });
        let preamble = match steps.is_empty() {
            _ if !guide.is_small => Preamble::Thought,
            true if self.is_question() => Preamble::Thought,
            // A small model that thinks before its first change talks itself into a shell command.
            true => Preamble::None,
            false => Preamble::ThoughtAndVerdict,
        };
        // After one call that changed nothing, a small model says that it has made the change.
        let is_early = guide.is_small && steps.len() == 1 && self.has_yet_to_act();
        let is_redirected = steps
            .last()
            .is_some_and(|last| [prompt::SAME_TEXT, prompt::NO_SED].contains(&last.output));
        let answer = (is_stuck || !(is_early || is_redirected)).then(Choice::answer);
        Some(guided::form(choices.chain(answer), preamble))
    }

    /// Whether a search has shown the tool.
    fn has_found(&self, entry: &Entry, catalogue: &Catalogue) -> bool {
        let is_search = |name: &str| {
            catalogue.get(name).is_some_and(|tool| tool.role() == Some(Role::FindsTools))
        };
        let named = format!("\"name\":{}", json!(entry.name));
        self.history.iter().any(|message| match message {
            Message::Tool { name, content, .. } => is_search(name) && content.contains(&named),
            _ => false,
        })
    }
}
