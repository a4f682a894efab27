//! Calls that come with a request, and not from the model.

use stratum_protocol::message::{Message, ToolCall};
use tokio_util::sync::CancellationToken;

use crate::provider::{Proposal, mint_id};
use crate::tools::Ran;
use crate::vetting::Author;
use crate::{Agent, UserCall, prompt};

impl Agent {
    /// The model reads each result as a note.
    pub async fn run_for_user(&mut self, calls: &[UserCall], cancel: &CancellationToken) {
        self.run_as_notes(calls, Author::User, cancel).await;
    }

    /// The same for calls that a command file wrote, which may need consent.
    pub async fn run_for_file(&mut self, calls: &[UserCall], cancel: &CancellationToken) {
        self.run_as_notes(calls, Author::Other, cancel).await;
    }

    /// The output of a command file's call, which is one of `count`, or else why it was not run.
    pub async fn output_for_file(
        &self,
        call: &UserCall,
        count: usize,
        cancel: &CancellationToken,
    ) -> Result<String, String> {
        let ran = self.run_alone(call, count, Author::Other, cancel).await;
        let Ran { output, has_run, .. } = ran.ok_or(prompt::NOT_RUN)?;
        if has_run { Ok(output) } else { Err(output) }
    }

    async fn run_as_notes(
        &mut self,
        calls: &[UserCall],
        author: Author,
        cancel: &CancellationToken,
    ) {
        for call in calls {
            let Some(ran) = self.run_alone(call, calls.len(), author, cancel).await else { return };
            self.attached.extend(ran.images);
            self.say(Message::from_user_call(&call.typed, &ran.output));
        }
    }

    async fn run_alone(
        &self,
        UserCall { tool, arguments, .. }: &UserCall,
        count: usize,
        author: Author,
        cancel: &CancellationToken,
    ) -> Option<Ran> {
        let found = self.setup.bus.catalogue_with(|catalogue| catalogue.get(tool).is_some());
        let catalogue = cancel.run_until_cancelled(found).await?;
        let call = ToolCall {
            id: mint_id(),
            name: tool.to_string(),
            arguments: arguments.to_string(),
            ..ToolCall::default()
        };
        let proposal = Proposal { call, fault: None };
        self.announce(&proposal.call, &catalogue);
        let caller = self.caller_of(count);
        let vetted = self.vet(&proposal, &caller, author, cancel).await;
        Some(self.run_call(&proposal.call, vetted, &caller, cancel).await)
    }
}
