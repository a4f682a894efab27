//! The ReAct loop, and the model servers that it talks to.
//!
//! It reaches tools only through the bus, and depends on no server crate. All else joins it as a [`Hook`].

mod clock;
mod compaction;
pub mod gauge;
mod guided;
mod history;
mod hook;
mod images;
mod misfire;
mod progress;
pub mod prompt;
pub mod provider;
mod repetition;
mod retreat;
mod room;
mod setup;
mod step;
mod structured;
mod toolbox;
mod tools;
mod turn;
mod user_calls;
mod vetting;

use std::sync::{Arc, Mutex};

use stratum_hub::bus::Authority;
use stratum_kit::lock;
use stratum_protocol::message::{Image, Message};
use stratum_protocol::{Event, Fill, Spent, Status};

use clock::Clock;
pub use compaction::render;
use gauge::Gauge;
pub use hook::{Finished, Hook, Phase, Review, Steering};
use provider::{ToolSpec, Usage};
pub use setup::{FileCalls, Output, Setup, UserCall};
pub use structured::OutputSchema;
use toolbox::Toolbox;
pub use toolbox::{Moment, tool_spec};
pub use turn::Halt;

pub struct Agent {
    setup: Setup,
    history: Vec<Message>,
    tools: Toolbox,
    gauge: Gauge,
    clock: Clock,
    /// Its subagents add theirs.
    pub spent: Arc<Mutex<Spent>>,
    /// Warnings that are not to be repeated.
    warned: Vec<String>,
    /// They go with the user's next message.
    attached: Vec<Image>,
}

impl Agent {
    pub fn new(setup: Setup, history: Vec<Message>) -> Self {
        Self {
            setup,
            history: history::repair(history),
            tools: Toolbox::default(),
            gauge: Gauge::default(),
            clock: Clock::default(),
            spent: Arc::default(),
            warned: Vec::new(),
            attached: Vec::new(),
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The conversation goes on with other tools, instructions or providers.
    pub fn replace_setup(&mut self, setup: Setup) {
        self.setup = setup;
        self.tools.invalidate();
    }

    pub fn history(&self) -> &[Message] {
        &self.history
    }

    pub fn replace_history(&mut self, history: Vec<Message>) {
        self.history = history::repair(history);
    }

    /// Another model counts tokens in another way.
    pub fn note_new_model(&mut self) {
        self.gauge = Gauge::default();
        self.report_status();
    }

    /// What it may do at this moment.
    pub fn authority(&self) -> Authority {
        self.setup
            .hooks
            .iter()
            .fold(self.setup.authority.clone(), |authority, hook| hook.restrict(authority))
    }

    pub fn is_subagent(&self) -> bool {
        self.setup.caller.subagent.is_some()
    }

    pub fn say(&mut self, message: Message) {
        self.setup.output.said(&message);
        self.history.push(message);
    }

    /// A subagent's parent has given the same warning already.
    pub fn warn_once(&mut self, warning: String) {
        if !self.is_subagent() && !self.warned.contains(&warning) {
            self.setup.output.notice(warning.clone());
            self.warned.push(warning);
        }
    }

    /// The time that a person takes does not count against the budget.
    pub async fn wait_for_person<T>(&self, answer: impl Future<Output = T>) -> T {
        self.clock.paused(answer).await
    }

    fn hooks(&self) -> Vec<Arc<dyn Hook>> {
        self.setup.hooks.clone()
    }

    fn system(&self) -> String {
        let base = self.tools.guide.as_ref().map_or(prompt::NATIVE, |guide| &guide.prompt);
        [
            base,
            "\n",
            &self.setup.setting,
            &self.setup.role,
            &self.tools.unlisted,
            &self.tools.sections,
        ]
        .concat()
    }

    pub fn window(&self) -> usize {
        self.setup.router.active().window()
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

    pub fn account(&self, usage: Usage) {
        lock(&self.spent).add(Spent {
            prompt_tokens: usage.prompt,
            completion_tokens: usage.completion,
            cached_tokens: usage.cached,
            total_tokens: usage.prompt + usage.completion,
            cost_usd: self.setup.router.active().cost(usage),
        });
    }

    pub fn spent(&self) -> Spent {
        *lock(&self.spent)
    }

    pub fn report_status(&self) {
        let endpoint = self.setup.router.active();
        self.setup.output.emit(Event::Status(Status {
            provider: endpoint.alias.clone(),
            model: endpoint.model().unwrap_or_default(),
            context_tokens: self.prompt_tokens(),
            context_window: endpoint.window(),
            fill: self.fill(),
            usage: self.spent(),
        }));
    }
}
