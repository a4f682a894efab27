//! The one seam in the loop. Memory, undo, planning and instruction files all hang here.

use async_trait::async_trait;
use stratum_hub::bus::{Authority, Effect};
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

    // The user's message

    fn before_request(&self, _agent: &mut Agent) {}

    async fn after_request(&self, _agent: &mut Agent, _request: &str) {}

    // Before a call

    fn restrict(&self, authority: Authority) -> Authority {
        authority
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
    fn object_to_answer(&self) -> Result<Option<String>, Halt> {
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
