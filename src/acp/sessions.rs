//! The sessions of a process. Those that are open outlive the connection that opened them.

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

use super::invalid;
use super::opening::{self, Launch, Wanted};
use crate::term;

const MAX_OPEN: usize = 64;
const SESSIONS_IN_A_PAGE: usize = 100;

pub struct Sessions {
    launch: Launch,
    /// Each has a runtime of its own, since an editor's servers are for one session alone.
    open: Mutex<HashMap<String, (Runtime, Handle)>>,
    /// Held while a saved one opens, so that two tabs which load it together share it.
    resuming: tokio::sync::Mutex<()>,
}

impl Sessions {
    pub fn new(launch: Launch) -> Arc<Self> {
        Arc::new(Self { launch, open: Mutex::default(), resuming: Default::default() })
    }

    pub(super) async fn join(&self, wanted: Wanted) -> Result<(Handle, Subscription)> {
        let _resuming = if wanted.id.is_some() { Some(self.resuming.lock().await) } else { None };
        if let Some(handle) = wanted.id.as_ref().and_then(|id| self.handle(id)) {
            return handle.subscribe().await.map(|subscription| (handle, subscription));
        }
        ensure!(
            lock(&self.open).len() < MAX_OPEN,
            "{MAX_OPEN} sessions are open already. Close one first."
        );
        let (runtime, handle, subscription) = self.launch.open(wanted).await?;
        lock(&self.open).insert(handle.id().into(), (runtime, handle.clone()));
        Ok((handle, subscription))
    }

    /// The future ends once the session is saved, and all that it started has stopped.
    pub(super) fn close(&self, id: &str) -> impl Future<Output = ()> + use<> {
        let open = lock(&self.open).remove(id);
        async move {
            if let Some((runtime, _)) = open {
                runtime.close().await;
            }
        }
    }

    pub async fn close_all(&self) {
        let ids: Vec<_> = lock(&self.open).keys().cloned().collect();
        join_all(ids.iter().map(|id| self.close(id))).await;
    }

    /// Newest first. The cursor counts the sessions of the pages before.
    pub(super) fn list(&self, cwd: Option<PathBuf>, cursor: Option<String>) -> Result<Value> {
        let skipped: usize = cursor
            .map_or(Ok(0), |cursor| cursor.parse())
            .map_err(|_| invalid("this cursor is of no earlier page. Leave it out."))?;
        let project = cwd.as_deref().map(opening::places).transpose()?.map(|places| places.project);
        let (store, here) = (store()?, Places::find()?);
        let all = store.summaries().flatten();
        let mut wanted = all
            .filter(|summary| {
                project.as_ref().is_none_or(|project| summary.header.belongs_to(project))
            })
            .skip(skipped);
        let page = wanted.by_ref().take(SESSIONS_IN_A_PAGE).map(|summary| {
            let cwd = cwd.clone().unwrap_or_else(|| here.resolve(&summary.header.project));
            let activity = self.handle(&summary.header.id).map(|handle| handle.activity());
            json!({
                "sessionId": summary.header.id,
                "cwd": cwd.to_string_lossy(),
                "title": summary.title,
                "updatedAt": summary.updated_at,
                "_meta": { "stratum": { "activity": activity } },
            })
        });
        let page: Vec<_> = page.collect();
        Ok(
            json!({ "sessions": page, "nextCursor": wanted.next().map(|_| (skipped + SESSIONS_IN_A_PAGE).to_string()) }),
        )
    }

    pub(super) fn handle(&self, id: &str) -> Option<Handle> {
        lock(&self.open).get(id).map(|(_, handle)| handle.clone())
    }
}

pub fn store() -> Result<Store> {
    Ok(Store::new(&Places::find()?.state, term::REDACTOR.clone()))
}

/// One that is gone already is no error.
pub fn delete(id: &str) -> Result<Value> {
    let store = store()?;
    if store.find(id).is_ok_and(|whole| whole == id) {
        store.delete(id)?;
    }
    Ok(json!({}))
}
