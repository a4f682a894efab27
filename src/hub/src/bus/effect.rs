//! What a permitted call may change.

use std::path::PathBuf;

use stratum_kit::host::PREFIX;

use super::Permit;
use crate::policy;

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub enum Effect {
    Writes(PathBuf),
    /// `ssh:<alias>:<path>`
    WritesOnHost(String),
    Command,
    CommandOnHost,
    ExternalTool,
}

impl Permit {
    /// `None` for a call that changes no file.
    pub fn effect(&self) -> Option<Effect> {
        let declared = &self.entry().declaration;
        let host = self.hosts().first().filter(|_| declared.source.is_none());
        if let Some(path) = self.text(&declared.writes) {
            return Some(match host {
                Some(host) => Effect::WritesOnHost(format!("{PREFIX}{}:{path}", host.alias())),
                None => Effect::Writes(self.caller().resolve(path)),
            });
        }
        if let Some(command) = self.text(&declared.command) {
            let effect = if host.is_some() { Effect::CommandOnHost } else { Effect::Command };
            return policy::may_change(command, host.is_some()).map(|_| effect);
        }
        (self.entry().link.external.is_some() && !self.entry().read_only)
            .then_some(Effect::ExternalTool)
    }
}
