//! Tries a refused request again with less in it. The history changes only if that gets through.

use stratum_protocol::message::Message;

use crate::provider::{Failure, Reply};
use crate::room::SMALLEST_GUESS;
use crate::{Agent, history};

/// A smaller prompt fits any window that is worth having.
const MIN_SUSPECT_TOKENS: usize = SMALLEST_GUESS * 3 / 4;

impl Agent {
    pub(super) async fn retreat(
        &mut self,
        failure: Failure,
        text: &mut String,
    ) -> Result<Reply, Failure> {
        if !failure.is_unexplained || !self.has_grown() {
            return Err(failure);
        }
        self.discard(text);
        let budget = self.history_budget().min(history::bytes(&self.history) / 2);
        let Some(shorter) = self.shortened(budget, "").await else { return Err(failure) };
        let Ok(reply) = self.request(Some(&shorter), text).await else { return Err(failure) };
        self.setup.output.notice(format!(
            "the server took the request only once it was compacted. If that was about its size, set contextWindow. It said: {}",
            failure.message
        ));
        self.setup.router.active().limit_window(self.prompt_tokens().max(SMALLEST_GUESS));
        self.adopt_shorter(shorter);
        Ok(reply)
    }

    fn has_grown(&self) -> bool {
        self.prompt_tokens() > MIN_SUSPECT_TOKENS
            && self.prompt_bytes() > self.gauge.accepted_bytes
            && self.history.iter().any(|message| matches!(message, Message::Assistant { .. }))
    }
}
