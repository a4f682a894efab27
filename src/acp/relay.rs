//! Stands between one session and the editor, and answers each request when its work has ended.

use std::collections::VecDeque;
use std::path::PathBuf;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::ContentBlock;
use anyhow::{Result, anyhow};
use futures::FutureExt;
use futures::future::{BoxFuture, pending};
use serde_json::{Value, json};
use stratum_core::{Handle, Subscription};
use stratum_protocol::{Activity, Event, Op, Outcome, Query, Stop};
use tokio::sync::mpsc::UnboundedReceiver;

use super::client::Client;
use super::prompt::Prompt;
use super::selectors::{Selectors, mode_named};
use super::transcript::Transcript;
use super::{Peer, invalid, questions, respond};

pub enum Order {
    Prompt { blocks: Vec<ContentBlock>, responder: Responder<Value> },
    SetMode { name: String, responder: Responder<Value> },
    SetOption { id: String, value: String, responder: Responder<Value> },
    Cancel,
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
    failures: Vec<String>,
}

impl Order {
    pub fn into_responder(self) -> Option<Responder<Value>> {
        match self {
            Self::Prompt { responder, .. }
            | Self::SetMode { responder, .. }
            | Self::SetOption { responder, .. } => Some(responder),
            Self::Cancel => None,
        }
    }
}

/// `responder` is of the request that opened the session. It ends with the session, or once its client has gone and its work is done.
pub async fn run(
    handle: Handle,
    Subscription { snapshot, mut updates }: Subscription,
    client: Client,
    replays: bool,
    responder: Responder<Value>,
    mut orders: UnboundedReceiver<Order>,
) {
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
        relay.transcript.replay(snapshot.transcript, snapshot.subagents);
        if relay.handle.activity() == Activity::Idle {
            relay.transcript.calls.abandon();
        }
    }
    let mut response = relay.selectors.config_options();
    response["sessionId"] = snapshot.id.into();
    response["modes"] = relay.selectors.modes();
    response["_meta"] = json!({ "stratum": { "cwd": relay.cwd.to_string_lossy() } });
    respond(responder, Ok(response));
    snapshot.notes.iter().for_each(|note| relay.client.notice("info", note));
    snapshot.warnings.iter().for_each(|warning| relay.client.notice("warning", warning));
    let plan = snapshot.plan.stage.is_open().then_some(Event::Plan(snapshot.plan));
    early.into_iter().chain(plan).for_each(|event| relay.follow(event));
    relay.handle.send(Op::Query(Query::Servers));

    let mut has_client = true;
    while has_client || !relay.work.is_empty() {
        tokio::select! {
            order = orders.recv(), if has_client => match order {
                Some(order) => relay.take(order),
                None => has_client = false,
            },
            answer = &mut relay.answer => {
                relay.answer = pending().boxed();
                relay.handle.send(answer);
            }
            update = updates.recv() => match update {
                Some(update) => relay.follow(update.event),
                None => {
                    relay.client.tell_page(json!({ "isClosed": true }));
                    break;
                }
            },
        }
    }
    for work in std::mem::take(&mut relay.work) {
        let result = if work.model.is_none() {
            Ok(json!({ "stopReason": "cancelled" }))
        } else {
            Err(anyhow!("the session has closed."))
        };
        respond(work.responder, result);
    }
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
            Order::Cancel => self.cancel(),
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
            failures: Vec::new(),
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
    fn cancel(&mut self) {
        self.work.iter_mut().for_each(|work| work.is_cancelled = true);
        if self.work.front().is_none_or(|work| work.model.is_none()) {
            self.handle.send(Op::Interrupt);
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
        let ends_work = self.work.front_mut().is_some_and(|work| work.follow(&event));
        match event {
            Event::Question { id, question } => {
                let reply = questions::ask(question, self.client.clone(), &self.transcript.calls);
                self.answer = reply.map(move |reply| Op::Answer { question: id, reply }).boxed();
            }
            Event::Settled { .. } => self.answer = pending().boxed(),
            // An editor shows the error that its prompt is answered with.
            Event::Error { .. } if self.client.peer == Peer::Editor && !self.work.is_empty() => {}
            event => self.transcript.show(event),
        }
        if ends_work {
            self.finish();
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
        let Some(Work { responder, model, is_cancelled, outcome, failures, .. }) =
            self.work.pop_front()
        else {
            return;
        };
        let stopped = |reason: &str| Ok(json!({ "stopReason": reason }));
        let result = match (outcome, model) {
            (_, None) if is_cancelled => stopped("cancelled"),
            (Some(outcome), None) => {
                failures
                    .iter()
                    .filter(|_| self.client.peer == Peer::Editor)
                    .for_each(|failure| self.client.say(failure));
                stop_reason(outcome).and_then(stopped)
            }
            _ if !failures.is_empty() => Err(anyhow!(failures.join("\n"))),
            (None, None) => stopped("end_turn"),
            (_, Some(model)) => {
                self.selectors.model = model;
                Ok(self.selectors.config_options())
            }
        };
        if let Ok(summary) =
            super::sessions::store().and_then(|store| store.summary(&self.client.session))
        {
            self.client.update(
                "session_info_update",
                json!({ "title": summary.title, "updatedAt": summary.updated_at }),
            );
        }
        respond(responder, result);
        self.submit();
    }
}

impl Work {
    /// Whether it has ended.
    fn follow(&mut self, event: &Event) -> bool {
        match event {
            Event::Began { .. } | Event::Returned { .. } => self.has_begun = true,
            Event::Result(outcome) => self.outcome = Some(outcome.clone()),
            Event::Error { text } => self.failures.push(text.clone()),
            _ => {}
        }
        self.has_begun && matches!(event, Event::Idle)
    }
}

fn stop_reason(outcome: Outcome) -> Result<&'static str> {
    Ok(match outcome.stop_reason {
        Stop::Error => return Err(anyhow!(outcome.error.unwrap_or_default())),
        Stop::Cancelled => "cancelled",
        Stop::Length | Stop::MaxTokens => "max_tokens",
        Stop::MaxIterations => "max_turn_requests",
        // Not "refusal" for a filtered reply: that would say that the prompt has left the history.
        _ => "end_turn",
    })
}
