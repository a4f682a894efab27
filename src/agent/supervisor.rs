//! Runs subagents. To each it is a front end: it starts the same loop, and reads its events.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};
use async_trait::async_trait;
use indexmap::IndexSet;
use stratum_delegate::{Report, Supervisor, Task, Usage};
use stratum_kit::{Call, Caller, lock};
use stratum_protocol::subagent::{State, Subagent};
use tokio_util::sync::CancellationToken;

use super::{
    Agent, Change, Event, Events, Job, Op, Outcome, Recorder, Setup, Spent, Stop, View, Workshop,
    prompt,
};
use crate::provider::Router;
use stratum_hub::bus::{Audience, Authority};
use stratum_hub::config::profile::Profiles;

/// Whoever makes a call, with all that a subagent would inherit from them.
pub struct Parent {
    workshop: Arc<Workshop>,
    authority: Authority,
    audience: Arc<dyn Audience>,
    /// `None` for a caller that is no agent. It hears of progress over MCP.
    home: Option<Home>,
}

struct Home {
    router: Arc<Router>,
    events: Events,
    spent: Arc<Mutex<Spent>>,
    call: String,
    /// The turn's. A call that is cancelled over MCP would get no report.
    cancel: CancellationToken,
}

/// What is known of a subagent so far.
#[derive(Default)]
struct Tally {
    subagent: Subagent,
    /// The files that open calls would write, by their ids.
    writing: HashMap<String, String>,
    changed: IndexSet<String>,
    /// Its latest words, and whether a later request has begun.
    words: (String, bool),
    reports: u64,
}

impl Agent {
    pub(super) fn parent(
        &self,
        call: &str,
        authority: &Authority,
        cancel: &CancellationToken,
    ) -> Parent {
        let (router, spent) = (Arc::clone(&self.router), Arc::clone(&self.spent));
        let home = Some(Home {
            router,
            events: self.events.clone(),
            spent,
            call: call.into(),
            cancel: cancel.clone(),
        });
        Parent { home, ..Parent::new(&self.workshop, authority, Arc::clone(&self.audience)) }
    }
}

#[async_trait]
impl Supervisor for Parent {
    async fn run(&self, Task { task, profile, context }: Task, call: &Call) -> Result<Report> {
        let (name, setup) = tokio::select! {
            biased;
            prepared = self.prepare(profile, &call.caller) => prepared?,
            () = self.stopped(call) => anyhow::bail!(prompt::NOT_RUN),
        };
        let id = self.home.as_ref().map(|home| home.call.clone()).unwrap_or_default();
        let mut tally = Tally {
            subagent: Subagent { name, call: id, task: task.clone(), ..Subagent::default() },
            ..Tally::default()
        };
        self.record(&tally.subagent);
        let slot = tokio::select! {
            biased;
            () = self.stopped(call) => None,
            slot = self.workshop.slots.acquire() => Some(slot?),
        };
        let outcome = match slot {
            Some(_slot) => {
                let attachments = context
                    .iter()
                    .map(|path| (self.workshop.file_calls.attach)(path, &call.caller.cwd));
                let job = Job::Say { text: task, attachments: attachments.collect() };
                self.follow(setup, job, &mut tally, call).await?
            }
            None => Outcome::unstarted(Stop::Cancelled, "interrupted".into()),
        };
        Ok(self.conclude(tally, outcome))
    }
}

impl Parent {
    pub fn new(
        workshop: &Arc<Workshop>,
        authority: &Authority,
        audience: Arc<dyn Audience>,
    ) -> Self {
        Self { workshop: Arc::clone(workshop), authority: authority.clone(), audience, home: None }
    }

    /// Lets `caller` delegate.
    pub fn attend(self, caller: Caller) -> Caller {
        caller.with_handle(Arc::new(self) as Arc<dyn Supervisor>)
    }

    /// Returns the subagent's name too.
    async fn prepare(&self, profile: Option<String>, caller: &Caller) -> Result<(String, Setup)> {
        let config = &self.workshop.config;
        let (settings, profiles) = (&config.settings.agents, Profiles::load(&config.places));
        let kind =
            profile.filter(|name| !name.is_empty()).unwrap_or(settings.default_profile.clone());
        let profile = profiles.get(&kind)?;
        let router =
            self.router().await?.fork(profile.provider.as_deref(), profile.model.as_deref());
        let router = router.with_context(|| format!("the profile {kind} cannot be used"))?;
        router.active().settle_model().await?;

        let name = format!("{kind}-{}", self.workshop.number.fetch_add(1, Ordering::Relaxed) + 1);
        let caller =
            Caller { subagent: Some(name.clone()), handles: Default::default(), ..caller.clone() };
        let mut setup = Setup::new(&self.workshop, router, caller, self.authority.of_subagent());
        setup.role += prompt::SUBAGENT;
        setup.adopt(profile)?;
        setup.budget.max_iterations.get_or_insert(settings.subagent_max_iterations);
        setup.budget.timeout_ms.get_or_insert(settings.subagent_timeout_ms);
        setup.audience = Some(Arc::clone(&self.audience));
        setup.recorder = self.home.as_ref().map(|home| recorder(name.clone(), home.events.clone()));
        Ok((name, setup))
    }

    async fn stopped(&self, call: &Call) {
        match &self.home {
            Some(home) => drop(home.cancel.run_until_cancelled(call.cancelled()).await),
            None => call.cancelled().await,
        }
    }

    async fn router(&self) -> Result<&Arc<Router>> {
        let Workshop { router, config, .. } = &*self.workshop;
        match &self.home {
            Some(home) => Ok(&home.router),
            None => {
                router
                    .get_or_try_init(async || {
                        Ok(Arc::new(Router::new(config, None, None).await?.0))
                    })
                    .await
            }
        }
    }

    async fn follow(
        &self,
        setup: Setup,
        job: Job,
        tally: &mut Tally,
        call: &Call,
    ) -> Result<Outcome> {
        let (started, mut conversation, mut is_stopping) =
            (Instant::now(), super::start(setup), false);
        conversation.send(Op::Job(job));
        tally.subagent.state = State::Running;
        self.record(&tally.subagent);
        loop {
            let event = tokio::select! {
                () = self.stopped(call), if !is_stopping => {
                    is_stopping = true;
                                        conversation.close();
                    continue;
                }
                event = conversation.events.recv() => event,
            };
            tally.subagent.duration_ms = started.elapsed().as_millis() as u64;
            match event {
                Some(Event::Result(outcome)) => return Ok(outcome),
                Some(event) => {
                    tally.count(&event, &self.workshop, &call.caller);
                    self.relay(event, tally, call).await;
                }
                None if is_stopping => {
                    return Ok(Outcome::unstarted(Stop::Cancelled, "interrupted".into()));
                }
                None => {
                    anyhow::bail!("the subagent stopped unexpectedly, which is a bug in Stratum")
                }
            }
        }
    }

    async fn relay(&self, event: Event, tally: &mut Tally, call: &Call) {
        let name = &tally.subagent.name;
        let Some(Home { events, .. }) = &self.home else {
            let line = match event {
                Event::Request { step } => format!("step {step}"),
                Event::ToolCall { name, subject, .. } => {
                    format!("{name} {}", subject.unwrap_or_default())
                }
                Event::Retry { reason: text, .. } | Event::Notice { text } => text,
                _ => return,
            };
            tally.reports += 1;
            return call.progress(tally.reports, format!("[{name}] {}", line.trim_end())).await;
        };
        match event {
            Event::Status(_) => events.emit(Event::Subagent(tally.subagent.clone())),
            Event::ToolCall { .. }
            | Event::ToolStart { .. }
            | Event::ToolResult { .. }
            | Event::Retry { .. }
            | Event::Notice { .. } => {
                events.emit(Event::FromSubagent { name: name.clone(), event: event.into() });
            }
            _ => {}
        }
    }

    fn conclude(
        &self,
        Tally { mut subagent, changed, words, .. }: Tally,
        outcome: Outcome,
    ) -> Report {
        subagent.state = match outcome.stop_reason {
            Stop::Answered => State::Completed,
            Stop::MaxIterations | Stop::MaxTokens | Stop::Timeout => State::BudgetExceeded,
            Stop::Cancelled => State::Cancelled,
            _ => State::Failed,
        };
        self.record(&subagent);
        self.home.iter().for_each(|home| lock(&home.spent).add(outcome.usage));
        let Subagent { name, state, steps, tokens, duration_ms, .. } = subagent;
        Report {
            subagent: name,
            status: state,
            error: outcome.error,
            summary: if outcome.text.is_empty() { words.0 } else { outcome.text },
            files_changed: changed.into_iter().collect(),
            usage: Usage { steps, total_tokens: tokens, duration_ms },
        }
    }

    fn record(&self, subagent: &Subagent) {
        if let Some(Home { events, .. }) = &self.home {
            events.record(Change::Delegated(subagent));
            events.emit(Event::Subagent(subagent.clone()));
        }
    }
}

impl Tally {
    fn count(&mut self, event: &Event, workshop: &Workshop, caller: &Caller) {
        match event {
            Event::Request { step } => (self.subagent.steps, self.words.1) = (*step, true),
            Event::Status(status) => self.subagent.tokens = status.usage.total_tokens,
            Event::Discard => self.words.0.clear(),
            Event::Text { text } if self.words.1 => self.words = (text.clone(), false),
            Event::Text { text } => self.words.0 += text,
            Event::ToolCall { id, name, arguments, .. } => {
                let path = workshop
                    .bus
                    .snapshot()
                    .get(name)
                    .and_then(|entry| entry.written(arguments, caller));
                self.writing.extend(path.map(|path| (id.clone(), path)));
            }
            Event::ToolResult { id, failed, .. } => {
                self.changed.extend(self.writing.remove(id).filter(|_| !failed))
            }
            _ => {}
        }
    }
}

/// Its transcript goes into its parent's session.
fn recorder(name: String, parent: Events) -> Recorder {
    Box::new(move |change| {
        if let Change::Said(message) = change {
            parent.record(Change::SubagentSaid { name: &name, message });
            parent.show(View::SubagentSaid { name: name.clone(), message: message.clone() });
        }
        Ok(())
    })
}
