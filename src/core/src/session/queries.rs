//! Answers what a front end asks by itself, to fill its status bar and its menus.

use std::sync::atomic::Ordering;

use anyhow::Result;
use rmcp::model::{ArgumentInfo, CompleteRequestParams, Reference};
use stratum_agent::provider::Kind;
use stratum_agent::{Output, prompt};
use stratum_hub::bus::{Nobody, Requester};
use stratum_protocol::{Event, Query};
use tokio::task::spawn_blocking;

use super::Session;
use crate::commands::{self, mentions, prompts};

pub async fn answer(query: Query, session: &Session) -> Result<()> {
    let feed = &session.feed;
    match &query {
        Query::Health => {
            session.report_surroundings();
            let endpoint = session.model.router().active();
            // A server that has no list of models may still chat.
            let failure = endpoint.client.models().await.err();
            let is_up = failure
                .is_none_or(|failure| matches!(failure.kind, Kind::Rejected | Kind::BadRequest));
            feed.emit(Event::Health { provider: endpoint.alias.clone(), is_up });
        }
        Query::Models => {
            // A server that has no list of models may still chat.
            let values = session.model.router().active().client.models().await.unwrap_or_default();
            feed.emit(Event::Suggestions { query, typed: String::new(), values });
        }
        Query::Servers if session.is_watched.swap(true, Ordering::Relaxed) => {}
        Query::Servers => watch_servers(session).await,
        Query::Arguments { line } => {
            if let Some((typed, values)) = arguments(line, session).await {
                feed.emit(Event::Suggestions { query, typed, values });
            }
        }
        Query::Files { folder } => {
            let cwd = session.workspace().config.places.cwd.clone();
            let typed = folder.clone();
            let folder = folder.clone();
            let values = spawn_blocking(move || mentions::list(&cwd, &folder)).await?;
            feed.emit(Event::Suggestions { query, typed, values });
        }
    }
    Ok(())
}

impl Session {
    /// Only to a front end that watches, since it looks at the disk.
    pub(super) fn report_surroundings(&self) {
        if self.is_watched.load(Ordering::Relaxed) {
            let workspace = self.workspace();
            let branch = prompt::branch(&workspace.config.places.cwd);
            self.feed.emit(Event::Surroundings {
                branch,
                jobs: workspace.kept.jobs.count_running(),
                environment: workspace.bus.latest_environment(),
            });
        }
    }
}

async fn watch_servers(session: &Session) {
    let mut reloads = session.slot.subscribe();
    loop {
        let workspace = reloads.borrow_and_update().clone();
        let mut changes = workspace.bus.changes();
        let mut jobs = workspace.kept.jobs.changes();
        session.report_surroundings();
        session.feed.emit(Event::Servers { servers: workspace.bus.servers() });
        session.feed.emit(Event::Commands { commands: commands::list(&workspace) });
        tokio::select! {
            _ = reloads.changed() => {}
            _ = changes.changed() => {}
            _ = jobs.changed() => {}
        }
    }
}

/// The last word of `line`, and what the server of its prompt suggests for it.
async fn arguments(line: &str, session: &Session) -> Option<(String, Vec<String>)> {
    let workspace = session.workspace();
    let catalogue = workspace.bus.snapshot();
    let (command, words) = line.split_once(' ')?;
    let prompt = prompts::all(&catalogue).find(|prompt| prompt.command == command)?;
    let (index, typed) = words.split(' ').enumerate().last()?;
    let argument = ArgumentInfo::new(&prompt.declared().get(index)?.name, typed);
    let params = CompleteRequestParams::new(Reference::for_prompt(&prompt.entry.name), argument);
    let found = workspace
        .bus
        .complete(params, &Default::default(), Requester::new(&Nobody, &session.closing))
        .await;
    Some((typed.into(), found.ok()?.completion.values))
}
