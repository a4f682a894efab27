//! All that a front end can say to the agent.

use serde_json::{Map, Value};

use stratum_hub::bus::{Answer, Filled};

#[derive(Debug)]
pub enum Op {
    Job(Job),
    Query(Query),
    /// Answers the latest question. There is one at a time.
    Answer(Answer),
    /// Answers the latest form.
    Fill(Filled),
    /// Answers the latest plan.
    Review(Review),
    /// Stops the running job, and gives back those that wait.
    Interrupt,
}

/// Jobs run in order. One that comes during a turn goes in before the next model request.
#[derive(Clone, Debug)]
pub enum Job {
    /// Starts a turn, or steers the one that is running.
    Say {
        text: String,
        attachments: Vec<UserCall>,
    },
    /// Starts a turn in which nothing changes until a plan is approved.
    Plan {
        task: String,
        attachments: Vec<UserCall>,
    },
    /// Starts a turn that can only read.
    Study {
        typed: String,
        task: String,
    },
    /// Takes up the open plan where it stands, perhaps with a word from the user.
    ResumePlan(Option<String>),
    DropPlan,
    Call(UserCall),
    /// Says a server's prompt.
    Prompt {
        typed: String,
        name: String,
        arguments: Map<String, Value>,
    },
    Compact,
    UseProvider(String),
    UseModel(String),
}

#[derive(Debug)]
pub enum Review {
    Approve,
    /// The plan's outline, changed. It comes back for another review.
    Edit(String),
    /// Sends it back with a comment.
    Revise(String),
    Reject,
    /// There is nobody to decide. The plan waits in the session.
    Defer,
}

/// A call that the user asked for, so it needs no consent. The model reads its result.
#[derive(Clone, Debug)]
pub struct UserCall {
    /// As the user wrote it.
    pub typed: String,
    pub tool: &'static str,
    pub arguments: Value,
}

/// Answered at once with an event of the same name, however busy the agent is.
#[derive(Debug)]
pub enum Query {
    Models,
    Tools,
    Health,
    /// Values for an argument of a prompt.
    Completions {
        prompt: String,
        argument: String,
        typed: String,
    },
    /// Answered again whenever a server's state changes.
    Servers,
}

impl Job {
    pub fn say(text: String) -> Self {
        Self::Say { text, attachments: Vec::new() }
    }
}
