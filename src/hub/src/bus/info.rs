//! The servers, as a person or a script is shown them.

use std::fmt;
use std::sync::Arc;

use rmcp::model::Prompt;
use serde::Serialize;

use super::{Bus, Link, State};
use crate::config::settings::McpServer;

/// `mcp list --json` prints these, so their names are a public format.
#[derive(Clone, Debug, Serialize)]
pub struct ServerInfo {
    pub name: String,
    pub kind: Kind,
    pub state: Condition,
    pub protocol: Option<String>,
    pub tools: usize,
    pub error: Option<String>,
    /// Each with its name on the bus.
    #[serde(skip)]
    pub prompts: Vec<(String, Prompt)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Builtin,
    Stdio,
    Http,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Disabled,
    Idle,
    Installing,
    Starting,
    Ready,
    Down,
}

impl ServerInfo {
    pub fn disabled(server: &McpServer) -> Self {
        let (name, kind) = (server.name.clone(), kind(Some(server)));
        Self {
            name,
            kind,
            state: Condition::Disabled,
            protocol: None,
            tools: 0,
            error: None,
            prompts: Vec::new(),
        }
    }
}

impl Bus {
    pub fn servers(&self) -> Vec<ServerInfo> {
        let catalogue = self.snapshot();
        let info = |link: Arc<Link>| {
            let (state, error) = match link.state() {
                State::Idle => (Condition::Idle, None),
                State::Installing => (Condition::Installing, None),
                State::Starting => (Condition::Starting, None),
                State::Ready(_) => (Condition::Ready, None),
                State::Down(reason) => (Condition::Down, Some(reason)),
            };
            let is_own = |other| Arc::ptr_eq(&link, other);
            let prompts = catalogue.prompts.values().filter(|entry| is_own(&entry.link));
            ServerInfo {
                name: link.name.clone(),
                kind: kind(link.external.as_ref().map(|external| &external.server)),
                state,
                protocol: link.offer().and_then(|offer| Some(offer.protocol.as_ref()?.to_string())),
                tools: catalogue
                    .entries()
                    .filter(|entry| is_own(&entry.link) && !entry.reads_resources)
                    .count(),
                error,
                prompts: prompts.map(|entry| (entry.name.clone(), entry.prompt.clone())).collect(),
            }
        };
        self.links().into_iter().map(info).collect()
    }
}

fn kind(server: Option<&McpServer>) -> Kind {
    server
        .map_or(Kind::Builtin, |server| if server.url.is_some() { Kind::Http } else { Kind::Stdio })
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
