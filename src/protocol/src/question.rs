//! What a session asks its user, and the replies.

use serde::{Deserialize, Serialize};

use crate::plan::Plan;
use crate::{Filled, Form};

pub type QuestionId = u64;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Confirm(Confirmation),
    /// An MCP server's question.
    Form(Form),
    Review(Plan),
    /// A command's question. Its choices are few, and the first is the one that `--yes` takes.
    Choose(Menu),
    /// The model's question. Any text answers it, and not only an option.
    Open {
        text: String,
        options: Vec<String>,
    },
    /// It says what the password is for. What is typed must not be shown or kept.
    Password(String),
}

/// Each answers the [`Question`] in the same place. Any other counts as a no.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Confirm(Answer),
    Form(Filled),
    Review(Review),
    /// The value of a choice. `None` cancels.
    Choose(Option<String>),
    /// `None` leaves it to the model.
    Open(Option<String>),
    Password(Option<String>),
}

impl Reply {
    /// A number stands for that option.
    pub fn to_open(typed: &str, options: &[String]) -> Self {
        let typed = typed.trim();
        let is_option = options.iter().any(|option| option == typed);
        let numbered =
            typed.parse::<usize>().ok().and_then(|number| options.get(number.checked_sub(1)?));
        let answer = numbered.filter(|_| !is_option).map_or(typed, String::as_str);
        Self::Open((!answer.is_empty()).then(|| answer.into()))
    }
}

/// Whether a call may run.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Confirmation {
    pub tool: String,
    pub reason: String,
    pub detail: Detail,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    pub reach: Reach,
    /// Only [`Answer::Typed`] with this word approves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub word: Option<String>,
}

/// Exactly what would happen.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Detail {
    Command(String),
    Diff(String),
    Arguments(String),
}

/// How long a yes may hold.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// For this call. No earlier answer counts for it either.
    Once,
    Session,
    Always,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Yes,
    /// For the rest of the session.
    YesToAll,
    /// For this call in this project, from now on.
    Always,
    Typed(String),
    No {
        comment: Option<String>,
    },
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    Approve,
    /// The steps, one to a line. It comes back for another review.
    Edit(String),
    /// Sends it back with a comment.
    Revise(String),
    Reject,
    /// There is nobody to decide. The plan waits in the session.
    Defer,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Menu {
    pub title: String,
    pub choices: Vec<Choice>,
    /// The value to start on.
    pub selected: Option<String>,
    /// A value that is not listed may be typed.
    pub takes_any: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Choice {
    pub value: String,
    pub label: String,
    pub detail: String,
}

impl Confirmation {
    /// The tool, and the subagent if one made the call.
    pub fn asker(&self) -> String {
        self.subagent.as_ref().map_or(self.tool.clone(), |name| format!("[{name}] {}", self.tool))
    }
}

impl Menu {
    pub fn new(title: &str, choices: impl IntoIterator<Item = Choice>) -> Self {
        Self { title: title.into(), choices: choices.into_iter().collect(), ..Self::default() }
    }
}

impl Choice {
    pub fn new(value: &str, detail: &str) -> Self {
        Self { value: value.into(), label: value.into(), detail: detail.into() }
    }
}
