//! Guided mode: few tools, and a schema that holds each reply to one call or an answer.
//!
//! What a step may be follows from the history alone, so a resumed session goes on the same way.

mod briefing;
mod draft;
mod leftovers;
mod proofread;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use stratum_kit::message::{Message, ToolCall};
use stratum_kit::{Caller, Role, text};
use tokio_util::sync::CancellationToken;

use super::turn::Halt;
use super::{Agent, UserCall, prompt, tools};
use crate::bus::{Authority, Catalogue, Entry, Errand, Nobody, outcome};
use crate::provider::Reply;
use crate::provider::guided::{self, Choice, Preamble};
use crate::{policy, schema};

/// After this many calls in a turn that told it nothing new, a small model may only answer.
const MAX_REPEATS: usize = 2;
const REMINDER_CHARS: usize = 300;
const PLACEHOLDER: &str = "/path/to";

pub struct Guide {
    /// The start of the system prompt, with a line for each tool.
    pub prompt: String,
    /// A small model gets more help, which would hold a larger one back.
    pub is_small: bool,
    listed: Vec<Arc<Entry>>,
}

/// A call of this turn, with its result.
struct Step<'a> {
    call: &'a ToolCall,
    output: &'a str,
    failed: bool,
}

impl Step<'_> {
    /// The arguments as the model wrote them.
    fn written(&self) -> Value {
        self.call
            .outline
            .clone()
            .unwrap_or_else(|| serde_json::from_str(&self.call.arguments).unwrap_or_default())
    }
}

impl Guide {
    pub fn new(catalogue: &Catalogue, authority: &Authority, is_small: bool) -> Self {
        let is_listed = |entry: &&Arc<Entry>| {
            entry.declaration.brief.is_some()
                || matches!(entry.role(), Some(Role::ProposesPlan | Role::TracksPlan))
        };
        let mut listed: Vec<_> =
            catalogue.with_search(authority).filter(is_listed).cloned().collect();
        listed.sort_by_key(|entry| entry.declaration.brief.as_ref().map_or(0, |brief| brief.rank));
        let mut guide = Self { prompt: String::new(), is_small, listed };
        let lines: String = guide.listed.iter().map(|entry| guide.line(entry)).collect();
        guide.prompt = format!("{}\n{lines}{}", prompt::GUIDED.0, prompt::GUIDED.1);
        guide
    }

    /// It names the required arguments, and the hosts if there are any.
    fn line(&self, entry: &Entry) -> String {
        let parameters = self.parameters(entry, "");
        let required =
            parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let target = entry.declaration.target.as_deref().and_then(|name| {
            Some(format!("{name}? ({})", parameters["properties"][name]["description"].as_str()?))
        });
        let arguments: Vec<_> = required.map(String::from).chain(target).collect();
        let brief = entry.declaration.brief.as_ref().map(|brief| brief.text.as_str());
        let text = brief.or(entry.tool.description.as_deref()).unwrap_or_default();
        format!("- {}({}): {text}\n", entry.name, arguments.join(", "))
    }

    /// A small model picks options at random, so it gets one only when `last_result` names it.
    fn parameters(&self, entry: &Entry, last_result: &str) -> Value {
        let mut parameters = schema::reduce(entry.schema());
        if self.is_small && entry.declaration.text.is_some() {
            draft::outline_parameters(&mut parameters, &entry.declaration);
        }
        let required = parameters["required"].as_array().cloned().unwrap_or_default();
        if self.is_small
            && entry.declaration.brief.is_some()
            && let Some(properties) = parameters["properties"].as_object_mut()
        {
            properties.retain(|name, _| {
                required.contains(&json!(name))
                    || entry.declaration.target.as_ref() == Some(name)
                    || last_result.contains(name)
            });
        }
        if parameters.get("additionalProperties").is_none() {
            parameters["additionalProperties"] = false.into();
        }
        parameters
    }
}

impl Agent {
    /// The schema of the next reply. `None` in native mode.
    pub(super) fn form(&self) -> Option<Value> {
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
        self.history.iter().any(|message| matches!(message, Message::Tool { name, content, .. } if is_search(name) && content.contains(&named)))
    }

    /// Turns a small model's calls into ones that are fit to run.
    pub(super) async fn guide_calls(&mut self, mut reply: Reply) -> Result<Reply, Halt> {
        if !self.tools.guide.as_ref().is_some_and(|guide| guide.is_small) {
            return Ok(reply);
        }
        let catalogue = self.bus.snapshot();
        for proposal in reply.calls.iter_mut().filter(|proposal| proposal.fault.is_none()) {
            let Some(entry) = catalogue.get(&proposal.call.name) else { continue };
            let mut arguments = tools::arguments(&proposal.call, &catalogue);
            if self.mend_path(entry, &mut arguments) {
                proposal.call.arguments = arguments.to_string();
            }
            let repeats_change = !entry.read_only
                && !entry.waits(&arguments)
                && self
                    .steps_of_turn()
                    .last()
                    .is_some_and(|last| !last.failed && last.written() == arguments);
            if repeats_change {
                proposal.fault = Some(prompt::DONE_ALREADY.into());
            // Its patterns match too much or nothing, and sed tells of neither.
            } else if entry.command(&arguments).is_some_and(policy::edits_in_place)
                && !self
                    .request_of_turn()
                    .split(|char: char| !char.is_alphanumeric())
                    .any(|word| word == "sed")
            {
                proposal.fault = Some(prompt::NO_SED.into());
            } else if entry.declaration.text.is_some() {
                self.draft(proposal, entry, arguments).await?;
            }
        }
        Ok(reply)
    }

    /// Makes a path relative, since a small model garbles long ones and makes up folders such as `/path/to`.
    /// Returns whether it changed.
    fn mend_path(&self, entry: &Entry, arguments: &mut Value) -> bool {
        let declared = &entry.declaration;
        let is_remote = declared.target.as_ref().is_some_and(|name| arguments.get(name).is_some());
        let Some(value) = declared
            .writes
            .as_ref()
            .or(declared.reads.as_ref())
            .and_then(|name| arguments.get_mut(name))
        else {
            return false;
        };
        let path = Path::new(value.as_str().unwrap_or_default());
        let is_made_up = |folder: &Path| {
            !folder.exists() && !self.request_of_turn().contains(&*folder.to_string_lossy())
        };
        let mut endings =
            (1..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect::<PathBuf>());
        let mended = match path.strip_prefix(&self.caller.cwd) {
            _ if is_remote || !path.is_absolute() => None,
            Ok(relative) => Some(relative.into()).filter(|_| path != self.caller.cwd),
            Err(_) if path.parent().is_some_and(is_made_up) => endings.find(|ending| {
                self.caller.cwd.join(ending).exists()
                    || path.starts_with(PLACEHOLDER) && ending.iter().count() == 1
            }),
            Err(_) => None,
        };
        let Some(mended) = mended else { return false };
        *value = mended.to_string_lossy().into();
        true
    }

    /// Tells a small model what is left of its task, after a step.
    pub(super) async fn remind(&mut self) {
        if !self.tools.guide.as_ref().is_some_and(|guide| guide.is_small) {
            return;
        }
        let reminder = match self.has_yet_to_act() {
            true => Some(format!(
                "{} {}",
                prompt::NOTHING_YET,
                text::ellipsis(self.request_of_turn(), REMINDER_CHARS)
            )),
            false => self.leftovers().await,
        };
        if let Some(content) = reminder {
            self.say(Message::Note { content });
        }
    }

    /// The request may want a change, and the turn has only looked.
    fn has_yet_to_act(&self) -> bool {
        let catalogue = self.bus.snapshot();
        let has_acted = |step: &Step| {
            !step.failed && catalogue.get(&step.call.name).is_some_and(|entry| !entry.read_only)
        };
        !self.is_question()
            && !self.authority().is_read_only()
            && !self.steps_of_turn().iter().any(has_acted)
    }

    /// Only a guess, so it never takes a tool away.
    fn is_question(&self) -> bool {
        self.request_of_turn().contains(['?', '？'])
    }

    fn request_of_turn(&self) -> &str {
        let request = self.history.iter().rev().find_map(|message| match message {
            Message::User { content } => Some(content),
            Message::Summary { requests, .. } => requests.last(),
            _ => None,
        });
        request.map_or("", String::as_str)
    }

    fn steps_of_turn(&self) -> Vec<Step<'_>> {
        let turn = self
            .history
            .rsplit(|message| matches!(message, Message::User { .. }))
            .next()
            .unwrap_or_default();
        let results = turn.iter().filter_map(|message| match message {
            Message::Tool { content, failed, .. } => Some((content, *failed)),
            _ => None,
        });
        let calls = turn.iter().flat_map(Message::calls);
        calls.zip(results).map(|(call, (output, failed))| Step { call, output, failed }).collect()
    }

    /// Makes a call that only reads, through the gate and outside the history.
    async fn look(
        &self,
        call: UserCall,
        caller: Caller,
        authority: &Authority,
    ) -> Result<String, String> {
        let vetted = self.bus.vet(call.tool, call.arguments, caller, authority);
        let permit = vetted.await.map_err(|refusal| refusal.to_string())?;
        let result = self.bus.call(permit, Errand::new(&Nobody, &CancellationToken::new())).await;
        let text = outcome::text(&result);
        if outcome::failed(&result) { Err(text) } else { Ok(text) }
    }
}
