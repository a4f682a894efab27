//! Gets the text of an edit from a small model in a request of its own, as a plain code block.
//!
//! Inside a JSON string the same model breaks quotes and drops lines. So its call only outlines the
//! change, and the real call is made from the draft before the gate sees it.

use serde_json::{Value, json};
use stratum_kit::host::SUDO;
use stratum_kit::{Declaration, Excerpt, files, text};
use stratum_protocol::message::Message;

use super::Coach;
use super::proofread::{Objection, proofread};
use crate::provider::{Flaw, Progress, Proposal, Request, Usage};
use crate::turn::Halt;
use crate::{gauge, prompt};
use stratum_hub::bus::Entry;
use stratum_protocol::{Event, Stop};

/// The argument of an outline that stands for the text.
const CHANGE: &str = "change";
const CHANGE_CHARS: usize = 200;
const MAX_DRAFT_TOKENS: usize = 4096;
/// Of the user's request, and of a failure that the edit may be meant to mend.
const MAX_QUOTED_BYTES: usize = 4000;

/// Puts [`CHANGE`] in place of all arguments but the file, its host and `sudo`.
pub fn outline_parameters(parameters: &mut Value, declared: &Declaration) {
    let path = declared.writes.as_deref().unwrap_or_default();
    let mut properties = json!({ path: { "type": "string" }, CHANGE: { "type": "string", "maxLength": CHANGE_CHARS } });
    for name in declared.target.as_deref().into_iter().chain([SUDO]) {
        if let Some(argument) = parameters["properties"].get(name) {
            properties[name] = argument.clone();
        }
    }
    *parameters = json!({ "type": "object", "properties": properties, "required": [declared.writes, CHANGE] });
}

impl Coach<'_> {
    /// A call that has its text already stays as it is.
    pub(super) async fn draft(
        &self,
        proposal: &mut Proposal,
        entry: &Entry,
        outline: Value,
    ) -> Result<(), Halt> {
        let mut arguments = outline.clone();
        let change = arguments.as_object_mut().and_then(|all| all.shift_remove(CHANGE));
        let path = entry.declaration.writes.as_ref().and_then(|name| outline[name].as_str());
        let (Some(Value::String(change)), Some(path)) = (change, path) else { return Ok(()) };

        let request = self.request_of_turn();
        let request = text::head(&request, MAX_QUOTED_BYTES);
        let mut read = (self.agent.setup.file_calls.attach)(path, &self.agent.setup.caller.cwd);
        read.arguments = arguments.clone();
        let caller = self
            .agent
            .setup
            .caller
            .clone()
            .with_handle(Excerpt::ToRewrite(format!("{request} {change}")));
        let resolved = self.agent.setup.caller.resolve(path);
        let path = &files::with_slashes(self.agent.setup.caller.shorten(&resolved));
        let drafted = match self
            .agent
            .clock
            .paused(self.look(read, caller, &self.agent.authority()))
            .await
        {
            // A misspelt name would leave a stray file.
            Ok(old)
                if old.is_empty()
                    && entry.declaration.replaces.is_some()
                    && !request.contains(path) =>
            {
                Err(format!(
                    "Nothing was written: {path} does not exist or is empty. Check the name against the project's files."
                ))
            }
            Ok(old) => {
                self.rewrite(path, &old, &self.instruction(&change)).await?.map(|new| (old, new))
            }
            Err(why) => Err(why),
        };
        let (old, new) = match drafted {
            Ok(texts) => texts,
            Err(why) => {
                proposal.fault = Some(why);
                return Ok(());
            }
        };
        // The model may have named the tool that edits for a new file, or the other for one that exists.
        let catalogue = self.agent.setup.bus.snapshot();
        let fits = |tool: &&std::sync::Arc<Entry>| {
            tool.declaration.text.is_some() && tool.declaration.replaces.is_some() != old.is_empty()
        };
        let tool = catalogue.entries().find(fits).map_or(entry, |tool| tool);
        for (name, value) in [(&tool.declaration.replaces, old), (&tool.declaration.text, new)] {
            if let Some(name) = name {
                arguments[name] = value.into();
            }
        }
        let call = &mut proposal.call;
        (call.name, call.arguments, call.outline) =
            (tool.name.clone(), arguments.to_string(), Some(outline));
        Ok(())
    }

    /// The outline is often worse than the request, so it counts only where the model knows more than the request says.
    fn instruction(&self, change: &str) -> String {
        let request = self.request_of_turn();
        let request = text::head(&request, MAX_QUOTED_BYTES);
        let (steps, catalogue) = (self.steps_of_turn(), self.agent.setup.bus.snapshot());
        let is_command = |name: &str| {
            catalogue.get(name).is_some_and(|entry| entry.declaration.command.is_some())
        };
        let ran: Vec<_> = steps
            .iter()
            .filter(|step| step.output != prompt::NO_SED && step.call.outline.is_none())
            .filter(|step| !step.failed || is_command(&step.call.name))
            .collect();
        let failure =
            ran.iter().rfind(|step| is_command(&step.call.name)).filter(|step| step.failed);
        let failure = failure.map(|step| {
            format!(
                "A command failed:\n{}\n\n",
                text::fenced(text::tail(&step.output, MAX_QUOTED_BYTES))
            )
        });
        let requests =
            self.agent.history.iter().filter(|message| {
                matches!(message, Message::User { .. } | Message::Summary { .. })
            });
        let hint = (!ran.is_empty() || requests.count() > 1)
            .then(|| format!("\nThe change to make here: {change}"));
        format!("{}{request}{}", failure.unwrap_or_default(), hint.unwrap_or_default())
    }

    /// The new text, or why there is none. A doubtful draft is asked for once more.
    async fn rewrite(
        &self,
        path: &str,
        old: &str,
        instruction: &str,
    ) -> Result<Result<String, String>, Halt> {
        let content = match old {
            "" => format!("{instruction}\nReply with only the content of {path}, in a code block."),
            _ => format!(
                "{path}:\n{}\n\n{instruction}\nReply with only the whole new {path}, in a code block.",
                text::fenced(old)
            ),
        };
        let mut exchange = vec![Message::user(content)];
        loop {
            let reply = self.ask_for_draft(&exchange).await?;
            let why = match proofread(
                &reply,
                path,
                old,
                text::head(&self.request_of_turn(), MAX_QUOTED_BYTES),
            ) {
                Ok(new) if new == old => return Ok(Err(prompt::SAME_TEXT.into())),
                Ok(new) => return Ok(Ok(new)),
                Err(Objection { why, tolerable }) if exchange.len() > 1 => {
                    return Ok(tolerable.ok_or(format!("Nothing was written. {why}")));
                }
                Err(objection) => objection.why,
            };
            let content = format!("{why} Reply again with the whole new {path}, in a code block.");
            exchange.extend([Message::answer(reply), Message::user(content)]);
        }
    }

    async fn ask_for_draft(&self, history: &[Message]) -> Result<String, Halt> {
        let tokens = gauge::tokens(crate::history::bytes(history));
        let max_tokens = Some(MAX_DRAFT_TOKENS.min(self.agent.window() / 2));
        let request =
            Request { system: prompt::DRAFTER, history, tokens, max_tokens, ..Request::default() };
        let relay = |progress| match progress {
            Progress::Text(text) | Progress::Reasoning(text) => {
                self.agent.setup.output.emit(Event::Reasoning { text })
            }
            Progress::Retry { reason: text, .. } | Progress::Notice(text) => {
                self.agent.setup.output.notice(text)
            }
            Progress::Call { .. } | Progress::Discard | Progress::Restart => {}
        };
        let reply = self
            .agent
            .setup
            .router
            .complete(&request, relay)
            .await
            .map_err(|failure| Halt(Stop::Error, failure.message))?;
        let completion = gauge::tokens(reply.text.len());
        self.agent.account(reply.usage.unwrap_or(Usage { prompt: tokens, completion, cached: 0 }));
        if reply.flaw == Some(Flaw::Filtered) {
            return Err(Halt::filtered());
        }
        Ok(if reply.text.is_empty() { "[nothing]".into() } else { reply.text })
    }
}
