//! The lines of a session file.

use std::borrow::Cow;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stratum_protocol::message::Message;
use stratum_protocol::plan::Plan;
use stratum_protocol::subagent::Subagent;

pub const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record<'a> {
    /// The first line.
    Session {
        version: u32,
        #[serde(flatten)]
        header: Header,
    },
    Message {
        at: Timestamp,
        message: Cow<'a, Message>,
    },
    /// What the model sees from here on, in place of all that came before.
    Compaction {
        at: Timestamp,
        history: Cow<'a, [Message]>,
    },
    /// In place of any earlier one.
    Plan {
        at: Timestamp,
        plan: Cow<'a, Plan>,
    },
    /// In place of any earlier one of that name.
    Subagent {
        at: Timestamp,
        subagent: Cow<'a, Subagent>,
    },
    SubagentMessage {
        at: Timestamp,
        name: Cow<'a, str>,
        message: Cow<'a, Message>,
    },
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
}

impl Header {
    pub fn new(project: PathBuf, provider: String, model: String) -> Self {
        let created_at = Timestamp::now();
        let random: String = std::iter::repeat_with(|| fastrand::digit(36)).take(6).collect();
        let id = format!("sess_{}_{random}", created_at.strftime("%Y%m%d_%H%M%S"));
        // JSON cannot hold a name that is not Unicode.
        Self { id, created_at, project: project.to_string_lossy().as_ref().into(), provider, model }
    }
}
