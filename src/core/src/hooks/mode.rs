//! Tells the model when the session turns read-only, and when that ends. Its tools stay, and so does the server's cache.

use async_trait::async_trait;
use stratum_agent::{Agent, Halt, Hook, Phase};
use stratum_protocol::message::Message;
use tokio_util::sync::CancellationToken;

const READ_ONLY: &str = "The user has made this session read-only. Change nothing.";
const WRITABLE: &str = "This session is no longer read-only.";

pub struct AnnounceMode;

#[async_trait]
impl Hook for AnnounceMode {
    /// The history tells what the model believes, also after a resume, a rewind or a compaction.
    fn before_request(&self, agent: &mut Agent) {
        let latest = agent.history().iter().rev().find_map(|message| match message {
            Message::Note { content } if content == READ_ONLY => Some(true),
            Message::Note { content } if content == WRITABLE => Some(false),
            _ => None,
        });
        let is_read_only = agent.setup().authority.is_switched_to_read_only();
        if latest.unwrap_or(false) != is_read_only {
            agent.say(Message::note(if is_read_only { READ_ONLY } else { WRITABLE }));
        }
    }

    async fn before_step(
        &self,
        agent: &mut Agent,
        _: &mut String,
        _: &CancellationToken,
    ) -> Result<Phase, Halt> {
        self.before_request(agent);
        Ok(Phase::Same)
    }
}
