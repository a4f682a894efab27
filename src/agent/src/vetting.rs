//! Takes a call past the hooks and the gate.

use serde_json::Value;
use stratum_hub::bus::{Authority, Permit};
use stratum_kit::Caller;
use stratum_protocol::message::ToolCall;
use tokio_util::sync::CancellationToken;

use crate::provider::Proposal;
use crate::{Agent, Review, prompt, tools};

/// Who wrote a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// It needs no consent.
    User,
    /// A model, or a command file.
    Other,
}

pub struct Vetted {
    /// Or else why it is not run.
    pub permit: Result<Permit, String>,
    pub author: Author,
    pub notes: Vec<String>,
}

impl Agent {
    pub(crate) async fn vet(
        &self,
        proposal: &Proposal,
        caller: &Caller,
        author: Author,
        cancel: &CancellationToken,
    ) -> Vetted {
        if let Some(fault) = &proposal.fault {
            return Vetted { permit: Err(fault.clone()), author, notes: Vec::new() };
        }
        let ToolCall { id, name, .. } = &proposal.call;
        let hooks = self.setup.hooks.iter();
        let caller =
            hooks.fold(caller.clone(), |caller, hook| hook.equip(caller, self, id, cancel));
        let arguments = tools::arguments(&proposal.call, &self.setup.bus.snapshot());
        let mut review = Review::new(id, name, arguments);
        let permit = async {
            // A subagent's user is a model.
            if author == Author::User && !self.is_subagent() {
                self.pass_gate(&mut review, caller, self.setup.authority.of_user()).await
            } else {
                self.pass_hooks_and_gate(&mut review, caller, self.authority()).await
            }
        };
        // Inline, the large future of the gate would be in every frame of the loop.
        let permit = self.clock.paused(cancel.run_until_cancelled(Box::pin(permit))).await;
        Vetted {
            permit: permit.unwrap_or(Err(prompt::NOT_RUN.into())),
            author,
            notes: review.notes,
        }
    }

    pub(crate) async fn pass_hooks_and_gate(
        &self,
        review: &mut Review,
        caller: Caller,
        authority: Authority,
    ) -> Result<Permit, String> {
        for hook in &self.setup.hooks {
            hook.review_call(self, review).await?;
        }
        self.pass_gate(review, caller, authority).await
    }

    async fn pass_gate(
        &self,
        review: &mut Review,
        caller: Caller,
        authority: Authority,
    ) -> Result<Permit, String> {
        let authority = authority.asking_because(review.reason_to_ask.take());
        let vetted = self.setup.bus.vet(&review.name, review.arguments.take(), caller, &authority);
        vetted.await.map_err(|refusal| refusal.to_string())
    }
}

impl Review {
    pub(crate) fn new(id: &str, name: &str, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments, reason_to_ask: None, notes: Vec::new() }
    }
}
