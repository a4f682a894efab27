//! What a built-in tool tells the gate about its arguments.

use rmcp::model::{MetaObject, Tool};
use serde::{Deserialize, Serialize};

const META_KEY: &str = "stratum/declaration";

/// Each text names an argument of the tool.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Declaration {
    /// A shell command that the tool runs.
    pub command: Option<String>,
    /// What that command reads as its input.
    pub stdin: Option<String>,
    /// A file that the tool writes. Such a tool honours [`crate::Caller::preview`].
    pub writes: Option<String>,
    /// The text that it writes there.
    pub text: Option<String>,
    /// The text that this replaces, so the file must exist already.
    pub replaces: Option<String>,
    /// A file or a folder that it reads, on its `target` or its `source`.
    pub reads: Option<String>,
    /// A file of this machine that it sends to its `target`.
    pub sends: Option<String>,
    /// The folder that its command runs in.
    pub cwd: Option<String>,
    /// The hosts that it works on. With none it works here. The bus calls it once for each.
    pub target: Option<String>,
    /// A host that it only reads from.
    pub source: Option<String>,
    /// It needs no deadline from the bus.
    pub times_itself: bool,
    /// It may wait for something, so the same call again is no loop.
    pub polls: bool,
    /// Optional arguments that are not worth a model's context. They still work, and MCP clients see them.
    pub unlisted: Vec<String>,
    pub role: Option<Role>,
    /// Guided mode lists the tools that have one. The rest are found by search.
    pub brief: Option<Brief>,
}

/// A tool's line in the prompt of guided mode.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Brief {
    /// Lower comes first. A small model favours the first tools.
    pub rank: u8,
    pub text: String,
}

/// Marks a tool that the agent or the gate has a part in.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Role {
    ProposesPlan,
    TracksPlan,
    /// These two are offered only to a session, and only where the window has room.
    KeepsTodos,
    AsksUser,
    /// Its calls may run together, and have budgets of their own.
    Delegates,
    /// It searches the tools that the caller is not shown.
    FindsTools,
    /// Its arguments `name` and `arguments` are another call, which the gate takes in its place.
    Forwards,
    /// It saves what a turn has decided.
    Remembers,
    /// It gives what its server's resources give, so its rules hold for those too.
    ReadsResources,
}

impl Declaration {
    pub fn on(target: &str) -> Self {
        Self { target: Some(target.into()), ..Self::default() }
    }

    pub fn writing(self, path: &str) -> Self {
        Self { writes: Some(path.into()), ..self }
    }

    pub fn with_text(self, text: &str) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    pub fn replacing(self, text: &str) -> Self {
        Self { replaces: Some(text.into()), ..self }
    }

    pub fn briefly(self, rank: u8, text: &str) -> Self {
        Self { brief: Some(Brief { rank, text: text.into() }), ..self }
    }

    pub fn not_listing(self, arguments: &[&str]) -> Self {
        Self { unlisted: arguments.iter().map(ToString::to_string).collect(), ..self }
    }

    pub fn reading(self, path: &str) -> Self {
        Self { reads: Some(path.into()), ..self }
    }

    pub fn role(role: Role) -> Self {
        Self { role: Some(role), times_itself: role == Role::Delegates, ..Self::default() }
    }

    pub fn of(tool: &Tool) -> Self {
        let declared = tool.meta.as_ref().and_then(|meta| meta.get(META_KEY));
        declared.and_then(|value| Self::deserialize(value).ok()).unwrap_or_default()
    }

    pub fn into_meta(self) -> MetaObject {
        let mut meta = MetaObject::new();
        meta.insert(META_KEY.into(), serde_json::json!(self));
        meta
    }
}
