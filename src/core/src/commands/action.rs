//! What an input asks a session to do.

use std::sync::Arc;

use serde_json::{Map, Value};
use stratum_agent::UserCall;
use stratum_protocol::{Effort, Mode, Opening, Query, TurnId};

use super::mentions::Attachments;
use crate::conventions::Recipe;
use crate::init::Init;

pub enum Action {
    /// However busy the agent is.
    Now(Inquiry),
    InOrder(Job),
}

/// What needs the agent to itself.
pub enum Job {
    /// Starts a turn, or steers the one that is running.
    Say {
        text: String,
        attachments: Attachments,
        starts_plan: bool,
    },
    /// Says an MCP server's prompt.
    Prompt {
        name: String,
        arguments: Map<String, Value>,
    },
    /// Says a skill or a command file. `input` was piped, and follows it as it is.
    Recipe {
        recipe: Arc<Recipe>,
        arguments: String,
        input: String,
    },
    /// A script's input, which becomes one of the others.
    Task(Task),
    Shell(UserCall),
    /// Perhaps with a word from the user.
    ResumePlan(Option<String>),
    DropPlan,
    /// With words for the summariser.
    Compact(String),
    UseProvider(String),
    UseModel(String),
    /// `None` for that of the config.
    UseEffort(Option<Effort>),
    UseToolSet(String),
    Reload,
    Init(Init),
    Diff,
    DiffSession,
    Undo,
    Redo,
    ListTurns,
    Rewind {
        turn: TurnId,
        parts: Option<Parts>,
    },
    Fork,
}

/// What needs nothing of the agent.
pub enum Inquiry {
    Help,
    Models,
    Providers,
    Efforts,
    /// `None` lists the modes.
    Permissions(Option<Mode>),
    Tools,
    ToolSets,
    Environments,
    Servers,
    Profiles,
    Skills,
    /// With a name, that one's transcript.
    Subagents(String),
    Todos,
    Jobs,
    StopJob(String),
    /// Those that match, or all.
    Decisions(Option<String>),
    Forget(String),
    Context,
    Sessions,
    Switch(Opening),
    Rename(String),
    Query(Query),
}

pub struct Task {
    pub words: String,
    pub piped: String,
    pub files: Vec<String>,
    pub starts_plan: bool,
    pub resumes_plan: bool,
}

/// What a rewind takes back.
#[derive(Clone, Copy, PartialEq)]
pub enum Parts {
    Both,
    Conversation,
    Files,
}

impl Parts {
    pub fn parse(word: &str) -> Option<Self> {
        match word {
            "both" => Some(Self::Both),
            "conversation" => Some(Self::Conversation),
            "files" => Some(Self::Files),
            _ => None,
        }
    }
}

impl Job {
    /// Whether what was typed belongs in the transcript.
    pub fn is_shown(&self) -> bool {
        matches!(
            self,
            Self::Say { .. }
                | Self::Prompt { .. }
                | Self::Recipe { .. }
                | Self::Task(_)
                | Self::Shell(_)
                | Self::Init(_)
        )
    }

    pub fn is_turn(&self) -> bool {
        self.is_shown() || matches!(self, Self::ResumePlan(_))
    }

    /// After a running turn it would mean something else, so it is refused and not queued.
    pub fn needs_idle(&self) -> bool {
        matches!(
            self,
            Self::Init(_)
                | Self::Diff
                | Self::DiffSession
                | Self::Undo
                | Self::Redo
                | Self::ListTurns
                | Self::Rewind { .. }
                | Self::Fork
        )
    }

    /// A `!command` waits, since it is a turn of its own.
    pub fn fits_between_steps(&self) -> bool {
        !self.needs_idle() && !matches!(self, Self::Shell(_) | Self::Task(_))
    }
}
