//! What the next reply may be.

use serde_json::{Value, json};
use stratum_kit::Role;
use stratum_protocol::message::Message;

use super::Coach;
use super::Intent;
use super::steps::{Step, lacks_folder};
use crate::provider::guided::{self, Choice, Preamble};
use crate::{prompt, tools};
use stratum_hub::bus::{Catalogue, DENIED, Entry};

/// After this many calls in a turn that told it nothing new, a small model may only answer.
const MAX_REPEATS: usize = 2;
/// After more calls than this, a small model may answer a request for a change without making one.
const MAX_LOOKS: usize = 2;
/// Some servers put a pattern into their grammar as it is, so it must not match a quote.
const RELATIVE_PATH: &str = r#"^[^/"\\][^"\\]*$"#;

impl Coach<'_> {
    /// The schema of the next reply. `None` in native mode.
    pub fn form(&self) -> Option<Value> {
        let guide = self.agent.tools.guide.as_ref()?;
        let (catalogue, authority, steps) =
            (self.agent.setup.bus.snapshot(), self.agent.authority(), self.steps_of_turn());
        let is_repeat = |index: usize| {
            let Step { call, output, .. } = &steps[index];
            let waits = || {
                catalogue
                    .get(&call.name)
                    .is_some_and(|entry| entry.waits(&tools::arguments(call, &catalogue)))
            };
            let is_same = |earlier: &Step| {
                earlier.call.name == call.name
                    && earlier.written() == steps[index].written()
                    && (output.starts_with(&*earlier.output)
                        || output.starts_with(prompt::DONE_ALREADY))
            };
            steps[..index].iter().any(is_same) && !waits()
        };
        let repeats = (0..steps.len()).filter(|index| is_repeat(*index)).count();
        // After one more call, a small model has forgotten the denial and says that all is done.
        let was_denied =
            steps.last().is_some_and(|last| last.failed && last.output.starts_with(DENIED));
        let is_stuck = guide.is_small && !authority.is_read_only() && was_denied
            || guide.is_small && !authority.stage().is_open() && repeats >= MAX_REPEATS;
        let is_withheld = |entry: &Entry| {
            let may_retry = !guide.is_small
                || entry.declaration.writes.is_some()
                || entry.role().is_some_and(|role| role != Role::ReadsResources);
            let only_talks = self.agent.tools.intent == Intent::Talk && steps.is_empty();
            only_talks && entry.declaration.writes.is_some()
                || steps.last().is_some_and(|last| {
                    last.call.name == entry.name
                        && (is_repeat(steps.len() - 1)
                            || last.failed && !may_retry && !lacks_folder(&last.output))
                })
        };
        let found = catalogue
            .offered(&authority)
            .filter(|entry| entry.declaration.brief.is_none() && self.has_found(entry, &catalogue));
        let entries = guide
            .listed
            .iter()
            .chain(found)
            .filter(|entry| !is_stuck && authority.allows(entry) && !is_withheld(entry));
        let choices = entries.map(|entry| Choice {
            name: entry.name.clone(),
            parameters: self.with_known_targets(
                entry,
                self.with_relative_paths(
                    entry,
                    guide.parameters(entry, steps.last().map_or("", |last| &last.output)),
                ),
            ),
        });
        let preamble = match steps.is_empty() {
            _ if !guide.is_small => Preamble::Thought,
            true if self.wants_words() => Preamble::Thought,
            // A small model that thinks before its first change talks itself into a shell command.
            true => Preamble::None,
            false => Preamble::ThoughtAndVerdict,
        };
        // After a look or two, a small model says that it has made the change.
        let too_few_steps =
            if self.agent.tools.intent == Intent::Change { 0..=MAX_LOOKS } else { 1..=1 };
        let is_early =
            guide.is_small && too_few_steps.contains(&steps.len()) && self.has_yet_to_act();
        let is_redirected = steps
            .last()
            .is_some_and(|last| [prompt::SAME_TEXT, prompt::NO_SED].contains(&&*last.output));
        let is_unchecked = guide.is_small && self.command_to_repeat().is_some();
        let answer =
            (is_stuck || !(is_early || is_redirected || is_unchecked)).then(Choice::answer);
        Some(guided::form(choices.chain(answer), preamble))
    }

    /// A small model garbles a long path, and is slow to write it. So it gets one only if the user has written one.
    fn with_relative_paths(&self, entry: &Entry, mut parameters: Value) -> Value {
        let declared = &entry.declaration;
        let is_absolute =
            |word: &str| word.trim_start_matches(['"', '\'', '`', '(', '@']).starts_with('/');
        let has_absolute = |message: &Message| {
            matches!(message, Message::User { .. } | Message::Summary { .. })
                && message.content().split_whitespace().any(is_absolute)
        };
        let reaches_hosts = declared
            .target
            .as_ref()
            .is_some_and(|name| parameters["properties"].get(name).is_some());
        if self.agent.tools.guide.as_ref().is_some_and(|guide| guide.is_small)
            && !reaches_hosts
            && !self.agent.history.iter().any(has_absolute)
            && let Some(name) = declared.writes.as_ref().or(declared.reads.as_ref())
            && let Some(path) = parameters["properties"].get_mut(name)
        {
            path["pattern"] = RELATIVE_PATH.into();
        }
        parameters
    }

    /// Whether a search has shown the tool.
    fn has_found(&self, entry: &Entry, catalogue: &Catalogue) -> bool {
        let is_search = |name: &str| {
            catalogue.get(name).is_some_and(|tool| tool.role() == Some(Role::FindsTools))
        };
        let named = format!("\"name\":{}", json!(entry.name));
        self.agent.history.iter().any(|message| match message {
            Message::Tool { name, content, .. } => {
                is_search(name) && content.text().contains(&named)
            }
            _ => false,
        })
    }
}
