//! Stands between one session and the editor, and answers each request when its work has ended.

use std::collections::VecDeque;
use std::path::PathBuf;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::ContentBlock;
use anyhow::{Result, anyhow};
use futures::FutureExt;
use futures::future::{BoxFuture, pending};
use serde_json::{Value, json};
use stratum_core::Handle;
use stratum_protocol::{Event, Op, Outcome, Query, Stop};
use tokio::sync::mpsc::UnboundedReceiver;

use super::client::Client;
use super::opening::Opened;
use super::prompt::Prompt;
use super::selectors::{Selectors, mode_named};
use super::transcript::Transcript;
use super::{invalid, questions, respond};

pub enum Order {
    Prompt { blocks: Vec<ContentBlock>, responder: Responder<Value> },
    SetMode { name: String, responder: Responder<Value> },
    SetOption { id: String, value: String, responder: Responder<Value> },
    Cancel,
    Close,
}

struct Relay {
    handle: Handle,
    client: Client,
    cwd: PathBuf,
    transcript: Transcript,
    selectors: Selectors,
    /// Only the first has been given to the session, so `Idle` means that it has ended.
    work: VecDeque<Work>,
    answer: BoxFuture<'static, Op>,
}

struct Work {
    prompt: Prompt,
    responder: Responder<Value>,
    /// Set where the request is to change the model, and is no prompt.
    model: Option<String>,
    has_begun: bool,
    is_cancelled: bool,
    outcome: Option<Outcome>,
    failure: Option<String>,
}

impl Order {
    pub fn into_responder(self) -> Option<Responder<Value>> {
        match self {
            Self::Prompt { responder, .. }
            | Self::SetMode { responder, .. }
            | Self::SetOption { responder, .. } => Some(responder),
            Self::Cancel | Self::Close => None,
        }
    }
}

/// `responder` is of the request that opened the session. `orders` is dropped once all has stopped.
pub async fn run(
    opened: Opened,
    client: Client,
    replays: bool,
    responder: Responder<Value>,
    mut orders: UnboundedReceiver<Order>,
) {
    let Opened { runtime, handle, snapshot, mut updates } = opened;
    let mut relay = Relay {
        transcript: Transcript::new(client.clone(), snapshot.cwd.clone()),
        selectors: Selectors::default(),
        work: VecDeque::new(),
        answer: pending().boxed(),
        cwd: snapshot.cwd,
        handle,
        client,
    };
    // The response names the mode and the model. An editor drops updates for a session that it does not know yet.
    let mut early = Vec::new();
    while !matches!(early.last(), Some(Event::Status(_)))
        && let Some(update) = updates.recv().await
    {
        relay.note_selection(&update.event);
        early.push(update.event);
    }
    if replays {
        relay.transcript.replay(snapshot.transcript);
    }
    let mut response = relay.selectors.config_options();
    response["sessionId"] = snapshot.id.into();
    response["modes"] = relay.selectors.modes();
    respond(responder, Ok(response));
    snapshot.notes.iter().for_each(|note| relay.client.notice("info", note));
    snapshot.warnings.iter().for_each(|warning| relay.client.notice("warning", warning));
    let plan = snapshot.plan.stage.is_open().then_some(Event::Plan(snapshot.plan));
    early.into_iter().chain(plan).for_each(|event| relay.follow(event));
    relay.handle.send(Op::Query(Query::Servers));

    loop {
        tokio::select! {
            Some(order) = orders.recv() => relay.take(order),
            answer = &mut relay.answer => {
                relay.answer = pending().boxed();
                relay.handle.send(answer);
            }
            update = updates.recv() => match update {
                Some(update) => relay.follow(update.event),
                None => break,
            },
        }
    }
    relay.transcript.calls.abandon();
    for work in std::mem::take(&mut relay.work) {
        let result = if work.is_cancelled && work.model.is_none() {
            Ok(json!({ "stopReason": "cancelled" }))
        } else {
            Err(anyhow!("the session has closed."))
        };
        respond(work.responder, result);
    }
    runtime.close().await;
}

impl Relay {
    fn take(&mut self, order: Order) {
        match order {
            Order::Prompt { blocks, responder } => match Prompt::read(blocks, &self.cwd) {
                Ok(prompt) => self.enqueue(prompt, responder, None),
                Err(error) => respond(responder, Err(error)),
            },
            Order::SetMode { name, responder } => {
                respond(responder, self.set_mode(&name).map(|()| json!({})))
            }
            Order::SetOption { id, value, responder } => match id.as_str() {
                "mode" => respond(
                    responder,
                    self.set_mode(&value).map(|()| self.selectors.config_options()),
                ),
                "model" if value.trim().is_empty() => {
                    respond(responder, Err(invalid("give the name of a model.")))
                }
                "model" => {
                    self.enqueue(Prompt::command(format!("/model {value}")), responder, Some(value))
                }
                _ => respond(
                    responder,
                    Err(invalid(format!("there is no option \"{id}\". Choose mode or model."))),
                ),
            },
            Order::Cancel => self.cancel(Op::Interrupt),
            Order::Close => self.cancel(Op::Close),
        }
    }

    fn set_mode(&mut self, name: &str) -> Result<()> {
        self.selectors.mode = mode_named(name)?;
        self.handle.send(Op::SetMode { mode: self.selectors.mode });
        Ok(())
    }

    fn enqueue(&mut self, prompt: Prompt, responder: Responder<Value>, model: Option<String>) {
        self.work.push_back(Work {
            prompt,
            responder,
            model,
            has_begun: false,
            is_cancelled: false,
            outcome: None,
            failure: None,
        });
        if self.work.len() == 1 {
            self.submit();
        }
    }

    fn submit(&mut self) {
        while let Some(work) =
            self.work.pop_front_if(|work| work.is_cancelled && work.model.is_none())
        {
            respond(work.responder, Ok(json!({ "stopReason": "cancelled" })));
        }
        if let Some(work) = self.work.front() {
            self.handle.send(Op::Submit(work.prompt.input()));
        }
    }

    /// A change of model is no turn, so an interrupt leaves it alone.
    fn cancel(&mut self, op: Op) {
        self.work.iter_mut().for_each(|work| work.is_cancelled = true);
        if matches!(op, Op::Close) || self.work.front().is_some_and(|work| work.model.is_none()) {
            self.handle.send(op);
        }
    }

    fn follow(&mut self, event: Event) {
        let before = self.selectors.clone();
        self.note_selection(&event);
        if self.selectors.mode != before.mode {
            self.client.update(
                "current_mode_update",
                json!({ "currentModeId": self.selectors.mode.name() }),
            );
        }
        if self.selectors != before {
            self.client.update("config_option_update", self.selectors.config_options());
        }
        match (event, self.work.front_mut()) {
            (Event::Began { .. }, Some(work)) => work.has_begun = true,
            (Event::Returned { .. }, Some(work)) if work.is_cancelled => work.has_begun = true,
            (Event::Result(outcome), Some(work)) => work.outcome = Some(outcome),
            (Event::Error { text }, Some(work)) if work.failure.is_none() => {
                work.failure = Some(text)
            }
            (Event::Idle, Some(work)) if work.has_begun => self.finish(),
            (Event::Question { id, question }, _) => {
                let reply = questions::ask(question, self.client.clone(), &self.transcript.calls);
                self.answer = reply.map(move |reply| Op::Answer { question: id, reply }).boxed();
            }
            (Event::Settled { .. }, _) => self.answer = pending().boxed(),
            (event, _) => self.transcript.show(event),
        }
    }

    fn note_selection(&mut self, event: &Event) {
        match event {
            Event::Mode { mode } => self.selectors.mode = *mode,
            Event::Suggestions { query: Query::Models, values, .. } => {
                self.selectors.models = values.clone()
            }
            Event::Status(status) => {
                self.selectors.model = status.model.clone();
                if self.selectors.provider != status.provider {
                    self.selectors.provider = status.provider.clone();
                    self.handle.send(Op::Query(Query::Models));
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self) {
        let Some(Work { responder, model, is_cancelled, outcome, failure, .. }) =
            self.work.pop_front()
        else {
            return;
        };
        self.transcript.calls.abandon();
        let result = match (outcome, failure, model) {
            (Some(outcome), failure, _) => {
                failure.inspect(|failure| self.client.say(failure));
                self.end_turn(outcome, is_cancelled)
            }
            (None, _, None) if is_cancelled => Ok(json!({ "stopReason": "cancelled" })),
            (None, Some(failure), _) => Err(anyhow!(failure)),
            (None, None, None) => Ok(json!({ "stopReason": "end_turn" })),
            (None, None, Some(model)) => {
                self.selectors.model = model;
                Ok(self.selectors.config_options())
            }
        };
        if let Ok(summary) = super::store().and_then(|store| store.summary(&self.client.session)) {
            self.client.update(
                "session_info_update",
                json!({ "title": summary.title, "updatedAt": summary.updated_at }),
            );
        }
        respond(responder, result);
        self.submit();
    }

    fn end_turn(&self, outcome: Outcome, is_cancelled: bool) -> Result<Value> {
        let reason = match outcome.stop_reason {
            _ if is_cancelled => "cancelled",
            Stop::Cancelled => "cancelled",
            Stop::Error => {
                self.client.say(&outcome.files_changed.summary());
                return Err(anyhow!(outcome.error.unwrap_or_default()));
            }
            Stop::Length | Stop::MaxTokens => "max_tokens",
            Stop::MaxIterations => "max_turn_requests",
            // Not "refusal" for a filtered reply: that would say that the prompt has left the history.
            _ => "end_turn",
        };
        let why =
            outcome.error.filter(|_| reason != "cancelled").map(|why| format!("Stopped: {why}\n"));
        self.client.say(&(why.unwrap_or_default() + &outcome.files_changed.summary()));
        Ok(json!({ "stopReason": reason }))
    }
}
