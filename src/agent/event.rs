//! All that a front end hears from the agent.

use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;
use stratum_kit::lock;
use stratum_protocol::message::Message;
use stratum_protocol::plan::Plan;
use stratum_protocol::subagent::Subagent;
use tokio::sync::mpsc;

use super::Job;
use crate::provider::Guidance;
use stratum_hub::bus::{Form, Question, ServerInfo};
use stratum_hub::undo::Changes;

/// `run --output-format stream-json` prints these, so their names are a public format.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Event {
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
    },
    Question(Question),
    /// A server's question to the user.
    Form(Form),
    /// The plan has changed.
    Plan(Plan),
    /// It waits for [`super::Op::Review`].
    PlanReview(Plan),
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
    #[serde(skip)]
    View(View),
}

/// What only an interactive front end needs. It is no part of the public format.
#[derive(Clone, Debug)]
pub enum View {
    Began(Job),
    /// The jobs that an interrupt kept from beginning.
    Returned(Vec<Job>),
    Idle,
    Models(Result<Vec<String>, String>),
    Tools(Vec<ToolInfo>),
    Health {
        provider: String,
        is_up: bool,
    },
    Servers(Vec<ServerInfo>),
    SubagentSaid {
        name: String,
        message: Message,
    },
    Completions {
        typed: String,
        values: Vec<String>,
    },
}

#[derive(Clone, Debug)]
pub struct ToolInfo {
    pub name: String,
    pub server: String,
    pub description: String,
}

/// What takes up the context, in estimated tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fill {
    pub system: usize,
    pub tools: usize,
    pub conversation: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub provider: String,
    pub model: String,
    pub context_tokens: usize,
    pub context_window: usize,
    #[serde(skip)]
    pub fill: Fill,
    #[serde(skip)]
    pub guidance: Option<Guidance>,
    /// Since this process opened the session.
    pub usage: Spent,
}

#[derive(Clone, Debug, Serialize)]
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

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[serde(rename = "stop")]
    Answered,
    MaxIterations,
    Repetition,
    Length,
    MaxTokens,
    Timeout,
    PlanNotApproved,
    PlanUnfinished,
    Cancelled,
    Error,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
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

/// A change to the conversation that must outlive the process.
pub enum Change<'a> {
    Said(&'a Message),
    Compacted(&'a [Message]),
    Planned(&'a Plan),
    Delegated(&'a Subagent),
    SubagentSaid { name: &'a str, message: &'a Message },
    TurnEnded,
}

pub type Recorder = Box<dyn FnMut(Change) -> std::io::Result<()> + Send>;

#[derive(Clone)]
pub struct Events {
    sender: mpsc::UnboundedSender<Event>,
    /// With whether its last write failed.
    recorder: Option<Arc<Mutex<(Recorder, bool)>>>,
}

impl Events {
    pub fn new(recorder: Option<Recorder>) -> (Self, mpsc::UnboundedReceiver<Event>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (
            Self {
                sender,
                recorder: recorder.map(|recorder| Arc::new(Mutex::new((recorder, false)))),
            },
            receiver,
        )
    }

    pub fn emit(&self, event: Event) {
        // A front end that has left also drops its ops, which ends the agent.
        self.sender.send(event).ok();
    }

    pub fn show(&self, view: View) {
        self.emit(Event::View(view));
    }

    pub fn notice(&self, text: impl Into<String>) {
        self.emit(Event::Notice { text: text.into() });
    }

    /// Not queued like an event: a step must be on disk before the next one begins.
    pub fn record(&self, change: Change) {
        let Some(recorder) = &self.recorder else { return };
        let (recorder, was_failing) = &mut *lock(recorder);
        let result = recorder(change);
        match (&result, *was_failing) {
            (Err(error), false) => self.notice(format!(
                "the session is not being saved: {error}. What was saved is intact, and the rest follows once it can be written."
            )),
            (Ok(()), true) => self.notice("the session is being saved again, with nothing missing."),
            _ => {}
        }
        *was_failing = result.is_err();
    }
}
