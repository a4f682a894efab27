//! The sessions of a process. Those that have been used outlive the connection that opened them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use futures::future::join_all;
use serde_json::{Value, json};
use stratum_core::{Handle, Runtime, Subscription};
use stratum_hub::config::Places;
use stratum_kit::lock;
use stratum_sessions::Store;

use super::not_open;
use super::opening::{self, Launch, Wanted};
use crate::term;

const MAX_OPEN: usize = 64;

pub struct Sessions {
    launch: Launch,
    open: Mutex<HashMap<String, Open>>,
    /// Held while a saved one opens or is let go, so that two tabs which load it together share it.
    resuming: tokio::sync::Mutex<()>,
}

struct Open {
    /// Each has its own, since an editor's servers are for one session alone.
    runtime: Runtime,
    handle: Handle,
    cwd: PathBuf,
    clients: usize,
    /// It has had an input, or a change of its mode or its model.
    is_used: bool,
}

impl Sessions {
    pub fn new(launch: Launch) -> Arc<Self> {
        Arc::new(Self { launch, open: Mutex::default(), resuming: Default::default() })
    }

    /// Each success needs a [`Self::leave`].
    pub(super) async fn join(&self, wanted: Wanted) -> Result<(Handle, Subscription)> {
        let _resuming = if wanted.id.is_some() { Some(self.resuming.lock().await) } else { None };
        if let Some(handle) = wanted.id.as_ref().and_then(|id| self.handle(id).ok()) {
            let subscription = handle.subscribe().await?;
            self.change(handle.id(), |open| open.clients += 1);
            return Ok((handle, subscription));
        }
        ensure!(
            lock(&self.open).len() < MAX_OPEN,
            "{MAX_OPEN} sessions are open already. Close one first."
        );
        let (runtime, handle, subscription) = self.launch.open(wanted).await?;
        let cwd = subscription.snapshot.cwd.clone();
        let open = Open { runtime, handle: handle.clone(), cwd, clients: 1, is_used: false };
        lock(&self.open).insert(handle.id().into(), open);
        Ok((handle, subscription))
    }

    /// One that was only read closes with its last client, so that a terminal can resume it.
    pub(super) async fn leave(&self, handle: &Handle) {
        let _resuming = self.resuming.lock().await;
        let is_spare = self.change(handle.id(), |open| {
            // Otherwise it has been closed and opened again meanwhile.
            open.clients -= usize::from(handle.is_open());
            open.clients == 0 && !open.is_used
        });
        if is_spare == Some(true) {
            self.close(handle.id()).await;
        }
    }

    pub(super) fn note_use(&self, id: &str) {
        self.change(id, |open| open.is_used = true);
    }

    /// The future ends once the session is saved, and all that it started has stopped.
    pub(super) fn close(&self, id: &str) -> impl Future<Output = ()> + use<> {
        let open = lock(&self.open).remove(id);
        async move {
            if let Some(Open { runtime, handle, cwd, .. }) = open {
                runtime.close().await;
                if !runtime.is_saved(handle.id()) {
                    opening::remove_empty_conversation(&cwd);
                }
            }
        }
    }

    pub async fn close_all(&self) {
        let _resuming = self.resuming.lock().await;
        let ids: Vec<_> = lock(&self.open).keys().cloned().collect();
        join_all(ids.iter().map(|id| self.close(id))).await;
    }

    pub(super) fn handle(&self, id: &str) -> Result<Handle> {
        self.change(id, |open| open.handle.clone()).ok_or_else(|| not_open(id))
    }

    fn change<T>(&self, id: &str, change: impl FnOnce(&mut Open) -> T) -> Option<T> {
        lock(&self.open).get_mut(id).map(change)
    }
}

pub fn store() -> Result<Store> {
    Ok(Store::new(&Places::find()?.state, term::REDACTOR.clone()))
}

/// One that is gone already is no error.
pub fn delete(id: &str) -> Result<Value> {
    let store = store()?;
    if store.find(id).is_ok_and(|whole| whole == id) {
        let summary = store.summary(id);
        store.delete(id)?;
        if let Ok(summary) = summary {
            opening::remove_empty_conversation(&summary.header.project);
        }
    }
    Ok(json!({}))
}
