//! The ReAct loop. It takes [`Op`]s and gives [`Event`]s, and reaches tools only through the bus.

mod clock;
mod compaction;
mod event;
mod gauge;
mod guided;
mod history;
mod inbox;
mod instructions;
mod jobs;
mod misfire;
mod op;
mod planning;
pub mod prompt;
mod query;
mod recall;
mod repetition;
mod room;
mod setup;
mod supervisor;
mod toolbox;
mod tools;
mod turn;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use stratum_kit::{Caller, lock};
use stratum_protocol::message::Message;
use tokio::sync::mpsc;

use clock::Clock;
pub use event::{
    Change, Event, Events, Fill, Outcome, Recorder, Spent, Status, Stop, ToolInfo, View,
};
use gauge::Gauge;
use inbox::Inbox;
use instructions::Fitted;
pub use instructions::Instructions;
pub use op::{Job, Op, Query, Review, UserCall};
use planning::Planning;
use query::Desk;
pub use setup::{FileCalls, Setup, Workshop};
pub use supervisor::Parent;
use toolbox::Toolbox;

use crate::provider::{Router, ToolSpec, Usage};
use stratum_hub::bus::{Audience, Authority, Bus};
use stratum_hub::config::profile::Budget;
use stratum_hub::config::settings;
use stratum_hub::undo::Coverage;

/// A running conversation. Dropping `ops` interrupts it, and `events` closes once it has stopped.
pub struct Conversation {
    pub ops: mpsc::UnboundedSender<Op>,
    pub events: mpsc::UnboundedReceiver<Event>,
}

impl Conversation {
    pub fn send(&self, op: Op) {
        // If the agent has gone, `events` tells.
        self.ops.send(op).ok();
    }

    /// Interrupts it for good. Its last events are still to come.
    pub fn close(&mut self) {
        self.ops = mpsc::unbounded_channel().0;
    }
}

struct Agent {
    workshop: Arc<Workshop>,
    bus: Arc<Bus>,
    router: Arc<Router>,
    settings: settings::Agent,
    budget: Budget,
    clock: Clock,
    /// What a profile adds to the system prompt.
    role: String,
    instructions: Instructions,
    fitted: Fitted,
    /// The turn may only read.
    is_studying: bool,
    /// Warnings that are not to be repeated.
    told: Vec<String>,
    caller: Caller,
    authority: Authority,
    audience: Arc<dyn Audience>,
    events: Events,
    inbox: Arc<Inbox>,
    is_saved: bool,
    tools: Toolbox,
    history: Vec<Message>,
    planning: Planning,
    gauge: Gauge,
    /// Compactions in a row that left the prompt over the threshold.
    stalls: usize,
    /// Its subagents add theirs.
    spent: Arc<Mutex<Spent>>,
}

pub fn start(setup: Setup) -> Conversation {
    let Setup { workshop, router, mut authority, .. } = setup;
    let (is_saved, bus) = (setup.recorder.is_some(), Arc::clone(&workshop.bus));
    let (events, receiver) = Events::new(setup.recorder);
    let (ops, op_receiver) = mpsc::unbounded_channel();
    let inbox = Arc::new(Inbox::new(Desk {
        bus: Arc::clone(&bus),
        router: Arc::clone(&router),
        authority: authority.clone(),
        events: events.clone(),
    }));
    if setup.asks_front_end {
        authority.approver = inbox.approver();
    }
    if setup.caller.subagent.is_none() {
        authority.turn = Some(workshop.turn(Coverage::All));
    }
    workshop.number.fetch_max(setup.subagents, Ordering::Relaxed);
    let planning = Planning::new(setup.plan, &events);
    let agent = Agent {
        settings: workshop.config.settings.agent.clone(),
        budget: setup.budget,
        clock: Clock::default(),
        role: setup.role,
        instructions: Instructions::read(&workshop.config),
        fitted: Fitted::default(),
        is_studying: false,
        told: Vec::new(),
        caller: setup.caller.with_handle(planning.board.clone()),
        audience: setup.audience.unwrap_or_else(|| inbox.clone()),
        history: history::repair(setup.history),
        tools: Toolbox::default(),
        gauge: Gauge::default(),
        stalls: 0,
        spent: Arc::default(),
        workshop,
        bus,
        router,
        authority,
        planning,
        events,
        inbox,
        is_saved,
    };
    tokio::spawn(agent.serve(op_receiver));
    Conversation { ops, events: receiver }
}

impl Agent {
    /// It follows the stage of the plan.
    fn authority(&self) -> Authority {
        let authority = self.authority.at(self.planning.board.stage());
        if self.is_studying { authority.read_only() } else { authority }
    }

    fn system(&self) -> String {
        let is_planning = self.planning.board.stage().is_planning();
        let planning = if is_planning { prompt::PLANNING } else { "" };
        let base = self.tools.guide.as_ref().map_or(prompt::NATIVE, |guide| &guide.prompt);
        [
            base,
            "\n",
            &self.workshop.setting,
            &self.role,
            &self.tools.unlisted,
            &self.fitted.text,
            planning,
        ]
        .concat()
    }

    fn tell_once(&mut self, warning: String) {
        if self.caller.subagent.is_none() && !self.told.contains(&warning) {
            self.events.notice(&warning);
            self.told.push(warning);
        }
    }

    fn say(&mut self, message: Message) {
        self.events.record(Change::Said(&message));
        self.history.push(message);
    }

    fn window(&self) -> usize {
        self.router.active().window()
    }

    /// The system prompt and the tools, which no compaction can shrink.
    fn fixed_bytes(&self) -> usize {
        self.system().len() + self.tool_bytes()
    }

    fn tool_bytes(&self) -> usize {
        let sent = self.tools.specs.iter().filter(|_| self.tools.guide.is_none());
        sent.map(ToolSpec::bytes).sum()
    }

    fn prompt_bytes(&self) -> usize {
        self.fixed_bytes() + history::bytes(&self.history)
    }

    fn prompt_tokens(&self) -> usize {
        self.gauge.tokens(self.prompt_bytes())
    }

    fn fill(&self) -> Fill {
        Fill {
            system: gauge::tokens(self.system().len()),
            tools: gauge::tokens(self.tool_bytes()),
            conversation: gauge::tokens(history::bytes(&self.history)),
        }
    }

    fn account(&self, usage: Usage) {
        lock(&self.spent).add(Spent {
            prompt_tokens: usage.prompt,
            completion_tokens: usage.completion,
            cached_tokens: usage.cached,
            total_tokens: usage.prompt + usage.completion,
            cost_usd: self.router.active().cost(usage),
        });
    }

    fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    fn report_status(&self) {
        let endpoint = self.router.active();
        self.events.emit(Event::Status(Status {
            provider: endpoint.alias.clone(),
            model: endpoint.model().unwrap_or_default(),
            context_tokens: self.prompt_tokens(),
            context_window: endpoint.window(),
            fill: self.fill(),
            guidance: endpoint.guidance(),
            usage: self.spent(),
        }));
    }
}
