//! The one seam in the loop. Memory, undo, planning and instruction files all hang here.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use stratum_hub::bus::{Authority, Effect, Entry};
use stratum_kit::Caller;
use stratum_protocol::Outcome;
use tokio_util::sync::CancellationToken;

use crate::{Agent, Halt};

/// Whether a turn goes on with the steps that it has left, or starts its count afresh.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Same,
    New,
}

/// A call that the gate has not seen yet.
pub struct Review {
    pub id: String,
    pub name: String,
    pub arguments: Value,
    /// With one, the gate asks even where it would have allowed the call.
    pub reason_to_ask: Option<String>,
    /// The model reads them after the result.
    pub notes: Vec<String>,
}

/// A call that has run, before the model reads its result.
pub struct Finished {
    pub id: String,
    pub entry: Arc<Entry>,
    pub arguments: Value,
    /// The user typed it, as `!command` or `@path`.
    pub is_users: bool,
    pub output: String,
    pub failed: bool,
    /// The model reads them after the output. A front end shows their first lines.
    pub notes: Vec<String>,
}

/// Its methods are grouped by the point of a turn at which they run. Hooks run in the order of their list.
#[async_trait]
pub trait Hook: Send + Sync {
    // The prompt

    /// For the end of the system prompt. It is asked for again only when the window or the tools change.
    fn prompt_section(&self, _agent: &mut Agent) -> String {
        String::new()
    }

    /// What the model must still know after a compaction.
    fn restate(&self) -> Option<String> {
        None
    }

    /// `focus` is there if the user asked for the compaction.
    async fn allows_compaction(&self, _agent: &Agent, _focus: Option<&str>) -> bool {
        true
    }

    /// Texts that the history must still hold after a compaction. Those that it loses are added again.
    async fn carry_over(&self, _agent: &Agent) -> Vec<String> {
        Vec::new()
    }

    // The user's message

    fn before_request(&self, _agent: &mut Agent) {}

    async fn after_request(&self, _agent: &mut Agent, _request: &str) {}

    // Before a call

    fn restrict(&self, authority: Authority) -> Authority {
        authority
    }

    /// It can change a call or refuse it, and cannot allow it: the gate judges what is left.
    async fn review_call(&self, _agent: &Agent, _call: &mut Review) -> Result<(), String> {
        Ok(())
    }

    /// Adds handles that a built-in tool needs. It runs before the gate.
    fn equip(
        &self,
        caller: Caller,
        _agent: &Agent,
        _call_id: &str,
        _cancel: &CancellationToken,
    ) -> Caller {
        caller
    }

    /// For a call that the gate has let through, and that may change something.
    async fn before_change(&self, _effect: &Effect) {}

    // After a call

    fn after_call(&self, _effect: Option<&Effect>, _failed: bool) {}

    async fn amend_result(&self, _agent: &Agent, _call: &mut Finished) {}

    /// Before each request to the model. `answer` is what the turn gives if it halts here.
    async fn before_step(
        &self,
        _agent: &mut Agent,
        _answer: &mut String,
        _cancel: &CancellationToken,
    ) -> Result<Phase, Halt> {
        Ok(Phase::Same)
    }

    // The end of a turn

    /// What to tell a model that has answered too soon. `None` lets the turn end.
    async fn object_to_answer(
        &self,
        _agent: &Agent,
        _answer: &str,
    ) -> Result<Option<String>, Halt> {
        Ok(None)
    }

    async fn end_turn(
        &self,
        _agent: &mut Agent,
        _outcome: &mut Outcome,
        _cancel: &CancellationToken,
    ) {
    }
}

/// Lets the user in between two steps.
#[async_trait]
pub trait Steering: Sync {
    /// Returns whether the user said anything to the model.
    async fn steer(&self, _agent: &mut Agent, _cancel: &CancellationToken) -> bool {
        false
    }
}

/// For an agent that nobody can steer.
impl Steering for () {}
