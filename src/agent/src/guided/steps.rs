//! What the current turn has done so far, read from the history.

use std::borrow::Cow;

use serde_json::Value;
use stratum_protocol::message::{Message, ToolCall};

use super::Coach;
use crate::prompt;
use stratum_hub::bus::DENIED;

/// A call of this turn, with its result.
pub struct Step<'a> {
    pub call: &'a ToolCall,
    pub output: Cow<'a, str>,
    pub failed: bool,
}

impl Step<'_> {
    /// The arguments as the model wrote them.
    pub fn written(&self) -> Value {
        self.call
            .outline
            .clone()
            .unwrap_or_else(|| serde_json::from_str(&self.call.arguments).unwrap_or_default())
    }
}

impl Coach<'_> {
    /// The request may want a change, and the turn has only looked.
    pub(super) fn has_yet_to_act(&self) -> bool {
        let catalogue = self.agent.setup.bus.snapshot();
        // After a denial, pressing the model to act would have it work around that.
        let has_acted = |step: &Step| match step.failed {
            true => step.output.starts_with(DENIED),
            false => catalogue.get(&step.call.name).is_some_and(|entry| !entry.read_only),
        };
        !self.wants_words()
            && !self.agent.authority().is_read_only()
            && !self.steps_of_turn().iter().any(has_acted)
    }

    /// A command that failed, if the latest step is the first change since.
    pub(super) fn command_to_repeat(&self) -> Option<String> {
        let catalogue = self.agent.setup.bus.snapshot();
        let steps = self.steps_of_turn();
        let is_change = |step: &Step| {
            !step.failed && catalogue.get(&step.call.name).is_some_and(|entry| !entry.read_only)
        };
        let (last, earlier) = steps.split_last().filter(|(last, _)| is_change(last))?;
        let command = |step: &Step| {
            Some(catalogue.get(&step.call.name)?.command(&step.written())?.to_owned())
        };
        let failed = earlier
            .iter()
            .rev()
            .take_while(|step| !is_change(step))
            .find(|step| step.failed && command(step).is_some())?;
        let has_run = !failed.output.starts_with(DENIED)
            && ![prompt::NO_SED, prompt::DONE_ALREADY].contains(&&*failed.output);
        let was_preparation = command(last).is_none() || lacks_folder(&failed.output);
        command(failed).filter(|failed| {
            has_run && was_preparation && command(last).is_none_or(|last| !last.contains(failed))
        })
    }

    pub(super) fn request_of_turn(&self) -> Cow<'_, str> {
        let request = self.agent.history.iter().rev().find_map(|message| match message {
            Message::User { content } => Some(content.text()),
            Message::Summary { requests, .. } => requests.last().map(Cow::from),
            _ => None,
        });
        request.unwrap_or_default()
    }

    pub(super) fn steps_of_turn(&self) -> Vec<Step<'_>> {
        let turn = self
            .agent
            .history
            .rsplit(|message| matches!(message, Message::User { .. }))
            .next()
            .unwrap_or_default();
        let results = turn.iter().filter_map(|message| match message {
            Message::Tool { content, failed, .. } => Some((content.text(), *failed)),
            _ => None,
        });
        let calls = turn.iter().flat_map(Message::calls);
        calls.zip(results).map(|(call, (output, failed))| Step { call, output, failed }).collect()
    }
}

/// Another command mends that, and no edit does.
pub fn lacks_folder(output: &str) -> bool {
    output.contains("No such file or directory")
        || output.to_lowercase().contains("not a directory")
}
