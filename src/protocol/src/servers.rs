//! The MCP servers, as a person or a script is shown them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `mcp list --json` prints these, so their names are a public format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ServerInfo {
    pub name: String,
    pub kind: ServerKind,
    pub state: Condition,
    pub protocol: Option<String>,
    pub tools: usize,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerKind {
    Builtin,
    Stdio,
    Http,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Disabled,
    Idle,
    Installing,
    Starting,
    Ready,
    Down,
}

impl fmt::Display for ServerKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
