//! The state of a session, and how a turn ended.

use serde::{Deserialize, Serialize};

/// Of the files in a summary. The JSON result lists all of them.
const NAMED_FILES: usize = 10;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub provider: String,
    pub model: String,
    pub context_tokens: usize,
    pub context_window: usize,
    pub fill: Fill,
    /// Since this process opened the session.
    pub usage: Spent,
}

/// What a session is doing.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    Idle,
    Working,
    /// For an answer to its question.
    Waiting,
}

/// What takes up the context, in estimated tokens.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Fill {
    pub system: usize,
    pub tools: usize,
    pub conversation: usize,
}

/// What the agent may do without asking.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Only a risky call asks.
    #[default]
    Ask,
    /// Every change asks.
    AskBeforeEdits,
    Allow,
    /// A call that would ask is denied.
    Deny,
    ReadOnly,
}

impl Mode {
    pub const ALL: [Self; 5] =
        [Self::ReadOnly, Self::AskBeforeEdits, Self::Ask, Self::Allow, Self::Deny];

    /// As `/permissions` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::AskBeforeEdits => "ask-edits",
            Self::Ask => "default",
            Self::Allow => "allow-all",
            Self::Deny => "deny",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::ReadOnly => "nothing may be changed",
            Self::AskBeforeEdits => "every edit asks, and every command that may change something",
            Self::Ask => "edits and commands run, and risky ones ask",
            Self::Allow => "risky calls run too",
            Self::Deny => "edits and commands run, and risky ones are denied",
        }
    }

    /// Stricter first, so that one key by mistake loosens nothing.
    pub fn next(self) -> Self {
        match self {
            Self::Ask | Self::Deny => Self::AskBeforeEdits,
            Self::AskBeforeEdits => Self::ReadOnly,
            Self::ReadOnly => Self::Allow,
            Self::Allow => Self::Ask,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub stop_reason: Stop,
    /// The answer, or what there was of it.
    pub text: String,
    pub usage: Spent,
    pub session_id: Option<String>,
    pub files_changed: Changes,
    /// Why the turn did not end with an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// The files that a turn changed, from its snapshots and its calls and never from the model's words.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Changes {
    pub files: Vec<String>,
    /// What ran with no record of its changes, such as "commands on other hosts".
    pub untracked: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[serde(rename = "stop")]
    Answered,
    MaxIterations,
    Repetition,
    Length,
    ContentFilter,
    MaxTokens,
    Timeout,
    PlanNotApproved,
    PlanUnfinished,
    /// The answer does not fit the schema that was asked for.
    InvalidOutput,
    /// One of the user's hooks ended the turn.
    Hook,
    Cancelled,
    Error,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spent {
    pub prompt_tokens: usize,
    pub completion_tokens: usize,
    pub cached_tokens: usize,
    pub total_tokens: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Outcome {
    pub fn unstarted(stop_reason: Stop, why: String) -> Self {
        Self {
            stop_reason,
            text: String::new(),
            usage: Spent::default(),
            session_id: None,
            files_changed: Changes::default(),
            error: Some(why),
        }
    }
}

impl Spent {
    pub fn add(&mut self, more: Self) {
        self.prompt_tokens += more.prompt_tokens;
        self.completion_tokens += more.completion_tokens;
        self.cached_tokens += more.cached_tokens;
        self.total_tokens += more.total_tokens;
        self.cost_usd = self.cost_usd.into_iter().chain(more.cost_usd).reduce(|a, b| a + b);
    }
}

impl Status {
    /// How full the context is.
    pub fn percent(&self) -> usize {
        self.context_tokens * 100 / self.context_window.max(1)
    }
}

impl Changes {
    /// One line for a person.
    pub fn summary(&self) -> String {
        let more = Some(self.files.len().saturating_sub(NAMED_FILES)).filter(|more| *more > 0);
        let named = self
            .files
            .iter()
            .take(NAMED_FILES)
            .map(|file| file.replace(char::is_control, "\u{FFFD}"));
        let named: Vec<_> = named.chain(more.map(|more| format!("and {more} more"))).collect();
        let files = match self.files.len() {
            0 => "No files changed".into(),
            1 => format!("Changed 1 file: {}", named.join(", ")),
            count => format!("Changed {count} files: {}", named.join(", ")),
        };
        match self.untracked.join(" or ") {
            untracked if untracked.is_empty() => format!("{files}."),
            untracked => format!("{files}, not counting what {untracked} did."),
        }
    }
}
