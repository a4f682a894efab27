//! What an agent is made from.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use stratum_hub::bus::{Audience, Authority, Bus};
use stratum_hub::config::profile::{Budget, Profile};
use stratum_hub::config::settings;
use stratum_kit::Caller;
use stratum_protocol::Event;
use stratum_protocol::message::Message;

use crate::Hook;
use crate::provider::Router;

pub struct Setup {
    pub bus: Arc<Bus>,
    pub router: Arc<Router>,
    pub settings: settings::Agent,
    /// The line of the system prompt that says where and when.
    pub setting: String,
    /// What a profile adds to the system prompt.
    pub role: String,
    /// Its output limit is set for each call.
    pub caller: Caller,
    pub authority: Authority,
    /// For each turn.
    pub budget: Budget,
    /// Answers the questions of servers.
    pub audience: Arc<dyn Audience>,
    pub output: Arc<dyn Output>,
    pub hooks: Vec<Arc<dyn Hook>>,
    pub file_calls: FileCalls,
}

/// Where an agent's events and messages go.
pub trait Output: Send + Sync {
    fn emit(&self, event: Event);

    /// Not queued like an event: a step must be on disk before the next one begins.
    fn said(&self, _message: &Message) {}

    fn compacted(&self, _history: &[Message]) {}

    fn notice(&self, text: String) {
        self.emit(Event::Notice { text });
    }
}

/// The calls that show a model files. They come from the wiring, since the loop names no tool.
pub struct FileCalls {
    /// Shows a path, given the working directory.
    pub attach: fn(&str, &Path) -> UserCall,
    /// Lists every file of the working directory, one to a line.
    pub list_all: UserCall,
    /// Lists the files that match a regex.
    pub find: fn(&str) -> UserCall,
}

/// A call that the user asked for, so it needs no consent. The model reads its result.
#[derive(Clone, Debug)]
pub struct UserCall {
    /// As the user wrote it.
    pub typed: String,
    pub tool: &'static str,
    pub arguments: Value,
}

impl Setup {
    /// Takes all but the profile's model, which is chosen with the router.
    pub fn adopt(&mut self, profile: &Profile) -> Result<()> {
        self.authority.narrow(profile)?;
        self.role = format!("{}\n\n{}", self.role, profile.prompt).trim_end().into();
        self.budget = profile.budget;
        Ok(())
    }
}
