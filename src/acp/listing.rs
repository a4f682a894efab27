//! `session/list`: the saved sessions, or those that match a search.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use stratum_hub::config::Places;
use stratum_sessions::{Store, Summary};
use tokio::task::spawn_blocking;

use super::sessions::{self, Sessions};
use super::{invalid, opening};

const SESSIONS_IN_A_PAGE: usize = 100;
const MATCHES_IN_A_PROJECT: usize = 20;

pub struct Listing {
    pub cwd: Option<PathBuf>,
    /// It counts the sessions of the pages before.
    pub cursor: Option<String>,
    /// Words to look for, in titles and inside the sessions.
    pub query: Option<String>,
}

impl Listing {
    /// Newest first.
    pub async fn answer(self, sessions: Arc<Sessions>) -> Result<Value> {
        spawn_blocking(move || self.read(&sessions)).await?
    }

    fn read(self, sessions: &Sessions) -> Result<Value> {
        let skipped: usize = (self.cursor.as_ref())
            .map_or(Ok(0), |cursor| cursor.parse())
            .map_err(|_| invalid("this cursor is of no earlier page. Leave it out."))?;
        let project =
            self.cwd.as_deref().map(opening::places).transpose()?.map(|places| places.project);
        let (store, here) = (sessions::store()?, Places::find()?);
        let excerpts = self.query.as_ref().map(|query| search(&store, query)).transpose()?;
        let is_wanted = |Summary { header, .. }: &Summary| {
            project.as_ref().is_none_or(|project| header.belongs_to(project))
                && excerpts.as_ref().is_none_or(|found| found.contains_key(&header.id))
        };
        let mut wanted = store.summaries().flatten().filter(is_wanted).skip(skipped);
        let page = wanted.by_ref().take(SESSIONS_IN_A_PAGE).map(|Summary { header, title, updated_at }| {
            let cwd = self.cwd.clone().unwrap_or_else(|| here.resolve(&header.project));
            let handle = sessions.handle(&header.id).ok();
            let own = json!({
                "activity": handle.as_ref().map(|handle| handle.activity()),
                "jobs": handle.map(|handle| handle.count_running_jobs()),
                "excerpt": excerpts.as_ref().and_then(|found| found.get(&header.id)),
            });
            json!({ "sessionId": header.id, "cwd": cwd.to_string_lossy(), "title": title, "updatedAt": updated_at, "_meta": { "stratum": own } })
        });
        let page: Vec<_> = page.collect();
        let next = wanted.next().map(|_| (skipped + SESSIONS_IN_A_PAGE).to_string());
        Ok(json!({ "sessions": page, "nextCursor": next }))
    }
}

/// By id. A session that matches only by its title has an empty excerpt.
fn search(store: &Store, query: &str) -> Result<IndexMap<String, String>> {
    let (mut excerpts, mut projects) = (IndexMap::new(), IndexSet::new());
    for Summary { header, title, .. } in store.summaries().flatten() {
        if title.to_lowercase().contains(&query.to_lowercase()) {
            excerpts.insert(header.id, String::new());
        }
        projects.insert(header.project);
    }
    for project in projects {
        let found = store.search(&project, query, MATCHES_IN_A_PROJECT)?;
        excerpts.extend(found.into_iter().map(|found| (found.summary.header.id, found.excerpt)));
    }
    Ok(excerpts)
}
