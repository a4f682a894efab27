//! What a conversation is made from.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use anyhow::Result;
use stratum_kit::Caller;
use stratum_memory::Memory;
use stratum_protocol::message::Message;
use stratum_protocol::plan::Plan;
use tokio::sync::{OnceCell, Semaphore};

use super::{Recorder, UserCall};
use crate::provider::Router;
use stratum_hub::bus::{Audience, Authority, Bus};
use stratum_hub::config::Config;
use stratum_hub::config::profile::{Budget, Profile, Tools};
use stratum_hub::undo::{self, Coverage, Turn};

/// What all the agents of a process share.
pub struct Workshop {
    pub(super) bus: Arc<Bus>,
    pub(super) config: Arc<Config>,
    pub(super) memory: Memory,
    pub undo: undo::Store,
    /// The line of the system prompt that says where and when.
    pub(super) setting: String,
    pub(super) file_calls: FileCalls,
    /// One for each subagent that may run.
    pub(super) slots: Semaphore,
    /// Of the latest subagent.
    pub(super) number: AtomicUsize,
    /// For the subagents of callers that have no model. Made on first use.
    pub(super) router: OnceCell<Arc<Router>>,
}

/// The calls that show a model files. They come from the wiring, since the loop names no tool.
pub struct FileCalls {
    /// Shows a path, given the working directory.
    pub attach: fn(&str, &Path) -> UserCall,
    /// Lists every file of the working directory, one to a line.
    pub list_all: UserCall,
    /// Lists the files that match a regex.
    pub find: fn(&str) -> UserCall,
}

pub struct Setup {
    pub(super) workshop: Arc<Workshop>,
    pub(super) router: Arc<Router>,
    /// What a profile adds to the system prompt.
    pub(super) role: String,
    /// Its output limit is set for each call.
    pub(super) caller: Caller,
    pub(super) authority: Authority,
    /// For each turn.
    pub(super) budget: Budget,
    /// Who answers the questions of servers, if not the front end.
    pub(super) audience: Option<Arc<dyn Audience>>,
    /// Confirmations go to the front end, and not to the authority's approver.
    pub asks_front_end: bool,
    pub history: Vec<Message>,
    pub plan: Plan,
    /// How many the session has had.
    pub subagents: usize,
    /// `None` for a session that is not saved.
    pub recorder: Option<Recorder>,
}

impl Workshop {
    pub fn new(
        bus: Arc<Bus>,
        config: Arc<Config>,
        memory: Memory,
        setting: String,
        file_calls: FileCalls,
    ) -> Arc<Self> {
        let slots = Semaphore::new(config.settings.agents.max_concurrency.get().into());
        Arc::new(Self {
            bus,
            undo: undo::Store::new(&config.places),
            config,
            memory,
            setting,
            file_calls,
            slots,
            number: AtomicUsize::new(0),
            router: OnceCell::new(),
        })
    }

    pub fn turn(&self, coverage: Coverage) -> Turn {
        Turn::new(
            &self.undo,
            if self.config.settings.tools.undo { coverage } else { Coverage::None },
        )
    }
}

impl Setup {
    pub fn new(
        workshop: &Arc<Workshop>,
        router: Arc<Router>,
        caller: Caller,
        authority: Authority,
    ) -> Self {
        Self {
            workshop: Arc::clone(workshop),
            router,
            role: String::new(),
            caller,
            authority,
            budget: Budget::default(),
            audience: None,
            asks_front_end: false,
            history: Vec::new(),
            plan: Plan::default(),
            subagents: 0,
            recorder: None,
        }
    }

    /// Takes all but its model, which is the router's affair.
    pub fn adopt(&mut self, profile: &Profile) -> Result<()> {
        let tools = profile.allowed_tools.as_ref().map(Tools::globs).transpose()?;
        self.authority.narrow(tools, profile.destructive_policy);
        self.role = format!("{}\n\n{}", self.role, profile.prompt).trim_end().into();
        self.budget = profile.budget;
        Ok(())
    }
}
