//! Keeps the model's list of things to do, and lets it ask the user.

use std::sync::{Arc, Mutex};

use stratum_agent::{Agent, Hook, Output};
use stratum_kit::{Caller, lock};
use stratum_plan::{Respondent, TodoKeeper};
use stratum_protocol::Event;
use stratum_protocol::plan::Step;
use stratum_sessions::Record;
use tokio_util::sync::CancellationToken;

use crate::feed::Feed;

#[derive(Clone)]
pub struct Todos {
    steps: Arc<Mutex<Vec<Step>>>,
    feed: Arc<Feed>,
}

impl Todos {
    pub fn new(feed: &Arc<Feed>) -> Self {
        Self { steps: Arc::default(), feed: Arc::clone(feed) }
    }

    pub fn steps(&self) -> Vec<Step> {
        lock(&self.steps).clone()
    }

    /// For a list that is saved already.
    pub fn restore(&self, steps: Vec<Step>) {
        if std::mem::replace(&mut *lock(&self.steps), steps.clone()) != steps {
            self.feed.emit(Event::Todos { steps });
        }
    }
}

impl Hook for Todos {
    fn restate(&self) -> Option<String> {
        let steps = self.steps();
        let lines = || {
            steps
                .iter()
                .map(|step| format!("\n- {} ({})", step.title, step.status))
                .collect::<String>()
        };
        steps.iter().any(Step::is_open).then(|| format!("Your todo list:{}", lines()))
    }

    fn equip(&self, caller: Caller, _: &Agent, _: &str, _: &CancellationToken) -> Caller {
        let todos = self.clone();
        let keep = move |steps: Vec<Step>| {
            todos.feed.record(Record::Todos { steps: steps.clone() });
            todos.restore(steps);
        };
        caller
            .with_handle(TodoKeeper(Arc::new(keep)))
            .with_handle(self.feed.clone() as Arc<dyn Respondent>)
    }
}
