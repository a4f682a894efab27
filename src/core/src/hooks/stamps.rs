//! Saves what the agent has read, so that a resumed session cannot overwrite a change that it has not seen.

use std::sync::Arc;

use async_trait::async_trait;
use stratum_agent::{Agent, Halt, Hook, Phase};
use stratum_hub::bus::Effect;
use stratum_kit::ReadStamps;
use stratum_sessions::Record;
use tokio_util::sync::CancellationToken;

use crate::feed::Feed;

pub struct SaveStamps {
    pub stamps: ReadStamps,
    pub feed: Arc<Feed>,
}

impl SaveStamps {
    fn save(&self) {
        for (file, stamp) in self.stamps.take_unsaved(&self.feed.session) {
            self.feed.record(Record::Read { file, stamp });
        }
    }
}

#[async_trait]
impl Hook for SaveStamps {
    fn after_call(&self, _: Option<&Effect>, _: bool) {
        self.save();
    }

    /// Guided mode also reads files outside any call.
    async fn before_step(
        &self,
        _: &mut Agent,
        _: &mut String,
        _: &CancellationToken,
    ) -> Result<Phase, Halt> {
        self.save();
        Ok(Phase::Same)
    }
}
