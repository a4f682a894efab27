//! What a front end hears from a session.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::message::Message;
use crate::plan::{Plan, Step};
use crate::subagent::{Subagent, Transcript, Transcripts};
use crate::{
    EnvironmentInfo, Menu, Mode, ModelChoice, Opening, Outcome, Query, Question, QuestionId,
    ServerInfo, Status, TurnId,
};

/// A session as a new subscriber finds it. What is still going on follows as events.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub id: String,
    /// Otherwise it is gone once it closes.
    pub is_saved: bool,
    pub cwd: PathBuf,
    pub transcript: Vec<Message>,
    pub plan: Plan,
    pub subagents: Transcripts,
    /// What the user should know of how it was opened.
    pub notes: Vec<String>,
    /// One for each record of its file that was skipped.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Update {
    pub session: Arc<str>,
    /// The running turn, or else the latest. It is 0 before the first.
    pub turn: TurnId,
    pub event: Event,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
    /// An input is being worked on. `typed` is the input, if it belongs in the transcript.
    Began {
        typed: Option<String>,
    },
    /// The inputs that wait, as they were typed.
    Queued {
        inputs: Vec<String>,
    },
    /// Inputs for the user's draft: they were not run, or a rewind took them back.
    Returned {
        inputs: Vec<String>,
    },
    /// Every input so far is done with.
    Idle,

    /// The model has been asked, and has not answered yet.
    Request {
        step: usize,
    },
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    /// The text since the last request is void. What replaces it follows.
    Discard,
    Retry {
        reason: String,
        wait_ms: u64,
    },
    Notice {
        text: String,
    },
    Compacting,
    Compacted {
        tokens_before: usize,
        tokens_after: usize,
    },
    /// The model is writing a call. Its name is empty until it is known.
    CallProgress {
        name: String,
        bytes: usize,
    },
    ToolCall {
        id: String,
        name: String,
        subject: Option<String>,
        arguments: Value,
    },
    ToolStart {
        id: String,
    },
    ToolOutput {
        id: String,
        text: String,
    },
    ToolResult {
        id: String,
        name: String,
        failed: bool,
        output: String,
        duration_ms: u64,
        /// What the model reads after the output, such as new errors in an edited file.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        notes: Vec<String>,
    },
    /// It is open until [`Event::Settled`]. There is one at a time.
    Question {
        id: QuestionId,
        question: Question,
    },
    /// The question has been answered or given up.
    Settled {
        id: QuestionId,
    },
    /// The plan has changed.
    Plan(Plan),
    /// The list that the model keeps has changed.
    Todos {
        steps: Vec<Step>,
    },
    /// Its state or its usage has changed.
    Subagent(Subagent),
    /// One of its calls, retries or notices.
    #[serde(rename = "subagent_event")]
    FromSubagent {
        name: String,
        event: Box<Event>,
    },
    Status(Status),
    /// The last event of a turn.
    Result(Outcome),

    /// What a command has to say.
    Note {
        text: String,
    },
    /// A command was not run, or not all of it.
    Warning {
        text: String,
    },
    /// A command failed.
    Error {
        text: String,
    },
    /// Names, each with what it means.
    Listing {
        title: String,
        entries: Vec<(String, String)>,
    },
    /// In the format of `git diff`.
    Patch {
        text: String,
    },
    /// What a command would write, if it were no dry run.
    Preview {
        text: String,
    },
    Transcript(Transcript),
    /// A rewind or a redo has changed the conversation, which is now this.
    Rewritten {
        transcript: Vec<Message>,
        subagents: Transcripts,
    },
    /// Values that `command` takes. To pick one, submit the command with it.
    Pick {
        command: String,
        menu: Menu,
    },
    /// The user asked for another session. The front end opens it with this model, and closes this one.
    /// A copy has the transcript that is shown already.
    Switch {
        opening: Opening,
        model: ModelChoice,
        is_copy: bool,
    },

    Mode {
        mode: Mode,
    },
    /// The git branch, how many background commands are running, and the environment of the latest call.
    Surroundings {
        branch: Option<String>,
        jobs: usize,
        environment: Option<EnvironmentInfo>,
    },
    Commands {
        commands: Vec<CommandInfo>,
    },
    Servers {
        servers: Vec<ServerInfo>,
    },
    Health {
        provider: String,
        is_up: bool,
    },
    /// Each value can replace `typed`, which the query's line or folder ends with.
    Suggestions {
        query: Query,
        typed: String,
        values: Vec<String>,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CommandInfo {
    /// With its slash.
    pub name: String,
    /// Its arguments, such as `[stop <id>]`.
    pub hint: String,
    pub description: String,
}
