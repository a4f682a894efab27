//! The lines of a session file.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stratum_kit::{FileKey, Stamp};
use stratum_protocol::TurnId;
use stratum_protocol::message::Message;
use stratum_protocol::plan::{Plan, Step};
use stratum_protocol::subagent::Subagent;

pub const VERSION: u32 = 2;

#[derive(Deserialize, Serialize)]
pub struct Line<'a> {
    #[serde(flatten)]
    pub record: Record<'a>,
    #[serde(default)]
    pub at: Timestamp,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record<'a> {
    /// The first line. It comes again where a file goes on in a later version.
    Session {
        version: u32,
        #[serde(flatten)]
        header: Header,
    },
    /// The records up to the next one belong to this turn. `typed` is what the user typed to start it.
    Turn {
        id: TurnId,
        typed: Cow<'a, str>,
    },
    Message {
        message: Cow<'a, Message>,
    },
    /// What the model sees from here on, in place of all that came before.
    Compaction {
        history: Cow<'a, [Message]>,
    },
    /// In place of any earlier one.
    Plan {
        plan: Cow<'a, Plan>,
    },
    /// The model's own list, in place of any earlier one.
    Todos {
        steps: Vec<Step>,
    },
    /// In place of any earlier one of that name.
    Subagent {
        subagent: Cow<'a, Subagent>,
    },
    SubagentMessage {
        name: Cow<'a, str>,
        message: Cow<'a, Message>,
    },
    /// The agent has seen this content of a file.
    Read {
        file: FileKey,
        stamp: Stamp,
    },
    /// The turn changed files, and the undo store has a record of that.
    Checkpoint,
    /// The user took back the files of this turn, so its requests no longer stand.
    Undone {
        turn: TurnId,
    },
    /// This turn and all later ones no longer count. `undo` names the undo record, if the files went back too.
    Rewind {
        turn: TurnId,
        #[serde(skip_serializing_if = "Option::is_none")]
        undo: Option<String>,
    },
    /// Takes the latest rewind back.
    Redo,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Header {
    pub id: String,
    pub created_at: Timestamp,
    pub project: PathBuf,
    /// Those that it began with.
    pub provider: String,
    pub model: String,
    /// The session that it began as a copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<String>,
}

impl Header {
    pub fn new(project: PathBuf, provider: String, model: String) -> Self {
        let created_at = Timestamp::now();
        let random: String = std::iter::repeat_with(|| fastrand::digit(36)).take(6).collect();
        let id = format!("sess_{}_{random}", created_at.strftime("%Y%m%d_%H%M%S"));
        // JSON cannot hold a name that is not Unicode.
        Self {
            id,
            created_at,
            project: project.to_string_lossy().as_ref().into(),
            provider,
            model,
            forked_from: None,
        }
    }

    /// The TypeScript program recorded the working directory, which may be below the project.
    pub fn belongs_to(&self, project: &Path) -> bool {
        let is_nested_project = || {
            self.project
                .ancestors()
                .take_while(|dir| *dir != project)
                .any(|dir| dir.join(".git").exists())
        };
        self.project == Path::new(&*project.to_string_lossy())
            || self.project.starts_with(project)
                && project.join(".git").exists()
                && !is_nested_project()
    }
}
