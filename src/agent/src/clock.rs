//! Times a turn. It stands still while the turn waits for a person.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

#[derive(Clone, Default)]
pub struct Clock {
    is_paused: watch::Sender<bool>,
}

impl Clock {
    pub async fn paused<T>(&self, waiting: impl Future<Output = T>) -> T {
        self.is_paused.send_replace(true);
        let answer = waiting.await;
        self.is_paused.send_replace(false);
        answer
    }

    pub async fn run_for(&self, mut left: Duration) {
        let mut state = self.is_paused.subscribe();
        loop {
            state.wait_for(|is_paused| !is_paused).await.ok();
            let started = Instant::now();
            if timeout(left, state.wait_for(|is_paused| *is_paused)).await.is_err() {
                return;
            }
            left = left.saturating_sub(started.elapsed());
        }
    }
}
