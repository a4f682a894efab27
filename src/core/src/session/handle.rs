//! What a front end holds of a session.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use stratum_kit::lock;
use stratum_protocol::{Activity, Op, Snapshot, Update};
use tokio::sync::mpsc;

use super::Session;

/// The session goes on until [`Op::Close`], whoever holds a handle or a subscription.
#[derive(Clone)]
pub struct Handle {
    pub(super) session: Arc<Session>,
    pub(super) ops: mpsc::UnboundedSender<Op>,
    /// Made when the session was opened, so that the first subscriber misses nothing.
    pub(super) first: Arc<Mutex<Option<Subscription>>>,
}

pub struct Subscription {
    pub snapshot: Snapshot,
    /// All that has happened since the snapshot. It ends when the session has closed.
    pub updates: mpsc::UnboundedReceiver<Update>,
}

impl Handle {
    pub fn send(&self, op: Op) {
        // If the session has closed, the end of `updates` tells.
        self.ops.send(op).ok();
    }

    pub async fn subscribe(&self) -> Result<Subscription> {
        if let Some(first) = lock(&self.first).take() {
            return Ok(first);
        }
        let saved = self.session.feed.read();
        let updates = self.session.feed.subscribe();
        Ok(Subscription { snapshot: self.session.snapshot(saved.await?), updates })
    }

    pub fn activity(&self) -> Activity {
        self.session.feed.activity()
    }

    pub fn id(&self) -> &str {
        &self.session.feed.session
    }

    pub fn is_open(&self) -> bool {
        !self.ops.is_closed()
    }

    pub(crate) async fn close(&self) {
        self.send(Op::Close);
        self.ops.closed().await;
    }
}
