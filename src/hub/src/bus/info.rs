//! Reports the state of each server.

use std::sync::Arc;

use stratum_protocol::{Condition, ServerInfo, ServerKind};

use super::{Bus, Link, State};
use crate::config::settings::McpServer;

/// For a server that the config turns off, and so is not on the bus.
pub fn disabled_server(server: &McpServer) -> ServerInfo {
    ServerInfo {
        name: server.name.clone(),
        kind: kind(Some(server)),
        state: Condition::Disabled,
        protocol: None,
        tools: 0,
        error: None,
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
            }
        };
        self.links().into_iter().map(info).collect()
    }
}

fn kind(server: Option<&McpServer>) -> ServerKind {
    server.map_or(ServerKind::Builtin, |server| {
        if server.url.is_some() { ServerKind::Http } else { ServerKind::Stdio }
    })
}
