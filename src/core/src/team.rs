//! What the subagents of one session share.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use stratum_agent::provider::Router;
use stratum_hub::config::Config;
use tokio::sync::{OnceCell, Semaphore};

pub struct Team {
    /// One for each subagent that may run.
    pub slots: Semaphore,
    pub latest_number: AtomicUsize,
    /// For a caller that has no model of its own. Made on first use.
    pub router: OnceCell<Arc<Router>>,
}

impl Team {
    pub fn new(config: &Config, subagents_so_far: usize) -> Arc<Self> {
        Arc::new(Self {
            slots: Semaphore::new(config.settings.agents.max_concurrency.get().into()),
            latest_number: subagents_so_far.into(),
            router: OnceCell::new(),
        })
    }
}
