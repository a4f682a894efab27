//! Tells undo of each call that may change a file.

use async_trait::async_trait;
use stratum_agent::{Agent, Hook};
use stratum_hub::bus::Effect;
use stratum_kit::Caller;
use tokio_util::sync::CancellationToken;

use crate::undo::Tracker;

pub struct TrackChanges(pub Tracker);

#[async_trait]
impl Hook for TrackChanges {
    fn equip(&self, caller: Caller, _: &Agent, _: &str, _: &CancellationToken) -> Caller {
        self.0.equip(caller)
    }

    async fn before_change(&self, effect: &Effect) {
        self.0.before_change(effect).await;
    }

    fn after_call(&self, effect: Option<&Effect>, failed: bool) {
        if let Some(effect) = effect {
            self.0.after_change(effect, failed);
        }
    }
}
