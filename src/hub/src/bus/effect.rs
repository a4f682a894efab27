//! What a permitted call may change.

use std::path::PathBuf;

use super::Permit;

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub enum Effect {
    Writes(PathBuf),
    /// The journal hears which files.
    WritesOnHost,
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
                Some(_) => Effect::WritesOnHost,
                None => Effect::Writes(self.caller().resolve(path)),
            });
        }
        if declared.command.is_some() {
            let effect = if host.is_some() { Effect::CommandOnHost } else { Effect::Command };
            return (self.doubt.is_some()
                || self.check.as_ref().is_some_and(|check| check.doubt.is_some()))
            .then_some(effect);
        }
        (self.entry().link.external.is_some() && !self.entry().read_only)
            .then_some(Effect::ExternalTool)
    }
}
