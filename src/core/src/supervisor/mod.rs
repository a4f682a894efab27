//! Runs subagents: the same loop, with a narrower authority and a history of its own.

mod tally;

use std::borrow::Cow;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result};
use async_trait::async_trait;
use stratum_agent::provider::Router;
use stratum_agent::{Agent, Hook, Output, Setup, prompt};
use stratum_delegate::{Report, Supervisor, Task};
use stratum_hub::bus::{Audience, Authority};
use stratum_hub::config::profile::Profiles;
use stratum_kit::{Call, Caller, lock};
use stratum_protocol::message::Message;
use stratum_protocol::subagent::{State, Subagent};
use stratum_protocol::{Event, Outcome, Spent, Stop};
use stratum_sessions::Record;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::feed::Feed;
use crate::hooks::TrackChanges;
use crate::team::Team;
use crate::undo::Tracker;
use crate::workspace::{Workspace, attachment};
use tally::Tally;

/// The hook that lets a session's agent delegate.
pub(crate) struct Delegation {
    pub workspace: Arc<Workspace>,
    pub team: Arc<Team>,
    pub tracker: Tracker,
    pub feed: Arc<Feed>,
}

/// Whoever makes a call, with all that a subagent would inherit from them.
pub struct Parent {
    workspace: Arc<Workspace>,
    team: Arc<Team>,
    authority: Authority,
    audience: Arc<dyn Audience>,
    tracker: Option<Tracker>,
    watcher: Option<Box<Watcher>>,
    /// `None` for a caller that is no agent. It hears of progress over MCP.
    turn: Option<ParentTurn>,
}

type Watcher = dyn Fn(&str, &Event) + Send + Sync;

struct ParentTurn {
    router: Arc<Router>,
    feed: Arc<Feed>,
    spent: Arc<Mutex<Spent>>,
    call_id: String,
    /// The turn's. A call that is cancelled over MCP would get no report.
    cancel: CancellationToken,
}

/// A subagent's events go to its supervisor, and its transcript into its parent's session.
struct SubagentOutput {
    name: String,
    events: mpsc::UnboundedSender<Event>,
    parent: Option<Arc<Feed>>,
}

impl Hook for Delegation {
    fn equip(
        &self,
        caller: Caller,
        agent: &Agent,
        call_id: &str,
        cancel: &CancellationToken,
    ) -> Caller {
        let turn = ParentTurn {
            router: Arc::clone(&agent.setup().router),
            feed: Arc::clone(&self.feed),
            spent: Arc::clone(&agent.spent),
            call_id: call_id.into(),
            cancel: cancel.clone(),
        };
        let parent =
            Parent::new(&self.workspace, &agent.authority(), Arc::clone(&agent.setup().audience));
        Parent {
            team: Arc::clone(&self.team),
            turn: Some(turn),
            ..parent.tracked_by(&self.tracker)
        }
        .attend(caller)
    }
}

impl Output for SubagentOutput {
    fn emit(&self, event: Event) {
        // The supervisor listens for as long as the subagent runs.
        self.events.send(event).ok();
    }

    fn said(&self, message: &Message) {
        if let Some(parent) = &self.parent {
            parent.record(Record::SubagentMessage {
                name: Cow::Borrowed(&self.name),
                message: Cow::Borrowed(message),
            });
        }
    }
}

#[async_trait]
impl Supervisor for Parent {
    async fn run(&self, task: Task, call: &Call) -> Result<Report> {
        let (sender, events) = mpsc::unbounded_channel();
        let setup = tokio::select! {
            biased;
            setup = self.prepare(task.profile.as_deref(), &call.caller, sender) => setup?,
            () = self.stopped(call) => anyhow::bail!(prompt::NOT_RUN),
        };
        let mut tally = Tally::new(Subagent {
            name: setup.caller.subagent.clone().unwrap_or_default(),
            call: self.turn.as_ref().map(|turn| turn.call_id.clone()).unwrap_or_default(),
            task: task.task.clone(),
            ..Subagent::default()
        });
        self.record(&tally.subagent);
        let slot = tokio::select! {
            biased;
            () = self.stopped(call) => None,
            slot = self.team.slots.acquire() => Some(slot?),
        };
        let outcome = match slot {
            Some(_slot) => {
                self.follow(Agent::new(setup, Vec::new()), &task, events, &mut tally, call).await
            }
            None => Outcome::unstarted(Stop::Cancelled, "interrupted".into()),
        };
        if let Some(turn) = &self.turn {
            lock(&turn.spent).add(outcome.usage);
        }
        let report = tally.conclude(outcome);
        self.record(&tally.subagent);
        Ok(report)
    }
}

impl Parent {
    pub fn new(
        workspace: &Arc<Workspace>,
        authority: &Authority,
        audience: Arc<dyn Audience>,
    ) -> Self {
        Self {
            workspace: Arc::clone(workspace),
            team: workspace.team_of(authority.token()),
            authority: authority.clone(),
            audience,
            tracker: None,
            watcher: None,
            turn: None,
        }
    }

    /// What its subagents change is undone with its own turn.
    pub fn tracked_by(self, tracker: &Tracker) -> Self {
        Self { tracker: Some(tracker.clone()), ..self }
    }

    /// `watcher` gets the name of a subagent with each of its events.
    pub fn watched_by(self, watcher: impl Fn(&str, &Event) + Send + Sync + 'static) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// Lets `caller` delegate.
    pub fn attend(self, caller: Caller) -> Caller {
        caller.with_handle(Arc::new(self) as Arc<dyn Supervisor>)
    }

    async fn prepare(
        &self,
        profile: Option<&str>,
        caller: &Caller,
        events: mpsc::UnboundedSender<Event>,
    ) -> Result<Setup> {
        let config = &self.workspace.config;
        let settings = &config.settings.agents;
        let profiles = Profiles::load(&config.places);
        let kind = profile.filter(|name| !name.is_empty()).unwrap_or(&settings.default_profile);
        let profile = profiles.get(kind)?;
        let router =
            self.router().await?.fork(profile.provider.as_deref(), profile.model.as_deref());
        let router = router.with_context(|| format!("the profile {kind} cannot be used"))?;
        router.active().settle_model().await?;

        let name =
            format!("{kind}-{}", self.team.latest_number.fetch_add(1, Ordering::Relaxed) + 1);
        let caller =
            Caller { subagent: Some(name.clone()), handles: Default::default(), ..caller.clone() };
        let output = SubagentOutput {
            name,
            events,
            parent: self.turn.as_ref().map(|turn| Arc::clone(&turn.feed)),
        };
        let mut setup =
            self.workspace.setup(router, caller, self.authority.of_subagent(), Arc::new(output));
        setup.role += prompt::SUBAGENT;
        setup.adopt(profile)?;
        setup.budget.max_iterations.get_or_insert(settings.subagent_max_iterations);
        setup.budget.timeout_ms.get_or_insert(settings.subagent_timeout_ms);
        setup.audience = Arc::clone(&self.audience);
        if let Some(tracker) = &self.tracker {
            setup.hooks.push(Arc::new(TrackChanges(tracker.clone())));
        }
        Ok(setup)
    }

    async fn stopped(&self, call: &Call) {
        match &self.turn {
            Some(turn) => {
                turn.cancel.run_until_cancelled(call.cancelled()).await.unwrap_or_default()
            }
            None => call.cancelled().await,
        }
    }

    async fn router(&self) -> Result<&Arc<Router>> {
        match &self.turn {
            Some(turn) => Ok(&turn.router),
            None => {
                self.team
                    .router
                    .get_or_try_init(async || {
                        Ok(Arc::new(Router::new(&self.workspace.config, None, None).await?.0))
                    })
                    .await
            }
        }
    }

    async fn follow(
        &self,
        mut agent: Agent,
        task: &Task,
        mut events: mpsc::UnboundedReceiver<Event>,
        tally: &mut Tally,
        call: &Call,
    ) -> Outcome {
        let started = Instant::now();
        tally.subagent.state = State::Running;
        self.record(&tally.subagent);
        let cancel = &CancellationToken::new();
        let attachments: Vec<_> =
            task.context.iter().map(|path| attachment(path, &call.caller.cwd)).collect();
        let work = async move {
            agent.run_for_user(&attachments, cancel).await;
            agent.hear(&task.task, cancel).await;
            agent.turn(&(), cancel).await
        };
        // The events end when the agent is dropped.
        let listen = async {
            let mut stopped = pin!(self.stopped(call));
            loop {
                tokio::select! {
                    () = &mut stopped, if !cancel.is_cancelled() => cancel.cancel(),
                    event = events.recv() => {
                        tally.subagent.duration_ms = started.elapsed().as_millis() as u64;
                        let Some(event) = event else { return };
                        tally.count(&event, &self.workspace.bus, &call.caller);
                        self.relay(event, tally, call).await;
                    }
                }
            }
        };
        tokio::join!(work, listen).0
    }

    async fn relay(&self, event: Event, tally: &mut Tally, call: &Call) {
        let name = &tally.subagent.name;
        if let Some(watcher) = &self.watcher {
            watcher(name, &event);
        }
        let Some(ParentTurn { feed, .. }) = &self.turn else {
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
            Event::Status(_) => feed.emit(Event::Subagent(tally.subagent.clone())),
            Event::ToolCall { .. }
            | Event::ToolStart { .. }
            | Event::ToolResult { .. }
            | Event::Retry { .. }
            | Event::Notice { .. } => {
                feed.emit(Event::FromSubagent { name: name.clone(), event: event.into() });
            }
            _ => {}
        }
    }

    fn record(&self, subagent: &Subagent) {
        if let Some(ParentTurn { feed, .. }) = &self.turn {
            feed.record(Record::Subagent { subagent: Cow::Borrowed(subagent) });
            feed.emit(Event::Subagent(subagent.clone()));
        }
    }
}
