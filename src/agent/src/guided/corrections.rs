//! Mends or holds back a small model's calls, and reminds it of its task.

use std::path::{Path, PathBuf};

use serde_json::Value;
use stratum_kit::text;

use super::Coach;
use crate::provider::Reply;
use crate::turn::Halt;
use crate::{prompt, tools};
use stratum_hub::bus::Entry;
use stratum_hub::policy;

const REMINDER_CHARS: usize = 300;
const PLACEHOLDER: &str = "/path/to";

impl Coach<'_> {
    /// Turns a small model's calls into ones that are fit to run.
    pub async fn guide_calls(&self, mut reply: Reply) -> Result<Reply, Halt> {
        if !self.agent.tools.guide.as_ref().is_some_and(|guide| guide.is_small) {
            return Ok(reply);
        }
        let catalogue = self.agent.setup.bus.snapshot();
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
            } else if entry.written(&arguments, &self.agent.setup.caller).is_some()
                && entry.subject(&arguments).is_some_and(|path| path.ends_with('/'))
            {
                proposal.fault = Some(prompt::NO_FOLDER.into());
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
        let written = Path::new(value.as_str().unwrap_or_default());
        // Held to a relative path, it may write the absolute one after a dot.
        let rooted = Path::new("/").join(written).components().collect::<PathBuf>();
        let is_rooted = !is_remote
            && rooted.iter().nth(1).is_some_and(|top| {
                self.agent.setup.caller.cwd.iter().nth(1) == Some(top)
                    && !self.agent.setup.caller.cwd.join(top).exists()
            });
        let path =
            if is_rooted && rooted.iter().count() > self.agent.setup.caller.cwd.iter().count() {
                &rooted
            } else {
                written
            };
        let is_made_up = |folder: &Path| {
            !folder.exists() && !self.request_of_turn().contains(&*folder.to_string_lossy())
        };
        let mut endings =
            (1..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect::<PathBuf>());
        let mended = match path.strip_prefix(&self.agent.setup.caller.cwd) {
            _ if is_remote || !path.is_absolute() => None,
            Ok(_) if path == self.agent.setup.caller.cwd => None,
            Ok(relative) => Some(relative.into()),
            Err(_) if path.parent().is_some_and(is_made_up) => endings.find(|ending| {
                self.agent.setup.caller.cwd.join(ending).exists()
                    || path.starts_with(PLACEHOLDER) && ending.iter().count() == 1
            }),
            Err(_) => None,
        };
        let Some(mended) = mended else { return false };
        *value = mended.to_string_lossy().into();
        true
    }

    /// Tells a small model what is left of its task, after a step.
    pub async fn reminder(&self) -> Option<String> {
        if !self.agent.tools.guide.as_ref().is_some_and(|guide| guide.is_small) {
            return None;
        }
        match self.has_yet_to_act() {
            true => Some(format!(
                "{} {}",
                prompt::NOTHING_YET,
                text::ellipsis(&self.request_of_turn(), REMINDER_CHARS)
            )),
            false => match self.command_to_repeat() {
                Some(command) => Some(format!(
                    "`{}` {} {}",
                    text::ellipsis(&command, REMINDER_CHARS),
                    prompt::RUN_AGAIN,
                    text::ellipsis(&self.request_of_turn(), REMINDER_CHARS)
                )),
                None => self.leftovers().await,
            },
        }
    }
}
