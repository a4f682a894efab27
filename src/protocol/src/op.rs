//! What a front end can say to a session.

use serde::{Deserialize, Serialize};

use crate::{Effort, Mode, QuestionId, Reply};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Op {
    Submit(Input),
    /// It is ignored unless that question is still open.
    Answer {
        question: QuestionId,
        reply: Reply,
    },
    Query(Query),
    /// It holds from the next call on, also for running subagents.
    SetMode {
        mode: Mode,
    },
    /// Stops the running turn, and gives back the inputs that wait.
    Interrupt,
    /// Stops the running turn, saves the session, and ends every subscription.
    Close,
}

/// One that comes during a turn goes in before the next request to the model.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Input {
    /// What a person typed: a `/command`, a `!shell command`, or a message with `@path` attachments.
    Line { text: String },
    /// What a script gave. It is a message, unless `words` start with the name of a command.
    Task {
        words: String,
        /// Attached text. It is never taken for a command.
        piped: String,
        /// Paths to attach, besides those that `words` mention with `@`.
        files: Vec<String>,
        /// Make a plan first.
        starts_plan: bool,
        /// Go on with the open plan. Otherwise the words are a comment on it.
        resumes_plan: bool,
    },
}

/// Answered at once, however busy the session is.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Query {
    Health,
    /// Those that the provider lists.
    Models,
    /// The servers and the commands, now and whenever they change.
    Servers,
    /// Values for the last argument of the command that `line` starts with.
    Arguments {
        line: String,
    },
    /// The files of a folder, or with "" those of the project.
    Files {
        folder: String,
    },
}

/// Which session to open.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Opening {
    #[default]
    New,
    /// The project's latest.
    Latest,
    /// By the start of its id, or by its name in this project.
    Resume(String),
}

/// What is left out comes from the config.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ModelChoice {
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
}

impl Op {
    pub fn line(text: impl Into<String>) -> Self {
        Self::Submit(Input::Line { text: text.into() })
    }
}
