//! Tries a refused request again with less in it. The history changes only if that gets through.

use stratum_protocol::message::{Message, kept_images};

use crate::provider::{Failure, Kind, Reply};
use crate::room::SMALLEST_GUESS;
use crate::{Agent, history};

/// A smaller prompt fits any window that is worth having.
const MIN_SUSPECT_TOKENS: usize = SMALLEST_GUESS * 3 / 4;

impl Agent {
    pub(super) async fn retreat(
        &mut self,
        mut failure: Failure,
        text: &mut String,
    ) -> Result<Reply, Failure> {
        // First without the images that no reply has followed, then without any.
        let answered = self.history.iter().rposition(is_reply).unwrap_or(0);
        let mut left = kept_images(&self.history).count();
        for from in [answered, 0] {
            let mut without = self.history.clone();
            without[from..]
                .iter_mut()
                .flat_map(Message::images_mut)
                .for_each(|image| image.refused = true);
            let is_suspect = failure.kind == Kind::Image || failure.is_unexplained;
            if left == 0 || !is_suspect || without == self.history {
                continue;
            }
            left = kept_images(&without).count();
            self.discard(text);
            match self.request(Some(&without), text).await {
                Ok(reply) => return Ok(self.give_up_images(without, &failure, reply)),
                Err(next) => failure = next,
            }
        }
        self.retreat_to_shorter(failure, text).await
    }

    fn give_up_images(&mut self, without: Vec<Message>, failure: &Failure, reply: Reply) -> Reply {
        self.setup.output.notice(format!(
            "the server refused an image, so the model gets a note in its place. It said: {}",
            failure.message
        ));
        self.setup.output.compacted(&without);
        self.history = without;
        reply
    }

    async fn retreat_to_shorter(
        &mut self,
        failure: Failure,
        text: &mut String,
    ) -> Result<Reply, Failure> {
        if !failure.is_unexplained || !self.has_grown() {
            return Err(failure);
        }
        self.discard(text);
        let budget = self.history_budget().min(history::bytes(&self.history) / 2);
        let Some(shorter) = self.shortened(budget, None).await else { return Err(failure) };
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
            && self.history.iter().any(is_reply)
    }
}

fn is_reply(message: &Message) -> bool {
    matches!(message, Message::Assistant { .. })
}
