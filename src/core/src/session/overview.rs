//! What a front end can look at without giving the session a command. Nothing here changes anything.

use anyhow::{Context, Result};
use stratum_protocol::{DecisionInfo, HostInfo, JobInfo, Overview, Span, TurnInfo};
use tokio::task::spawn_blocking;

use super::Handle;
use crate::undo::Target;

impl Handle {
    pub async fn overview(&self) -> Result<Overview> {
        let workspace = self.session.workspace();
        let memory = workspace.memory.clone();
        let found = spawn_blocking(move || memory.list()).await?;
        let hosts = workspace.inventory.0.values().map(|host| HostInfo {
            alias: host.alias.clone(),
            address: host.settings.address(),
            is_connected: host.is_connected(),
            is_unknown: host.may_be_trusted(),
        });
        let jobs = workspace.kept.jobs.all().into_iter().map(|job| JobInfo {
            id: job.id.clone(),
            what: job.what(),
            state: job.state(),
            is_running: job.is_running(),
        });
        let decisions = found.decisions.iter().map(|decision| DecisionInfo {
            id: decision.id().into(),
            title: decision.title().into(),
            content: decision.content().into(),
            date: decision.date().into(),
        });
        Ok(Overview {
            servers: workspace.bus.servers(),
            hosts: hosts.collect(),
            jobs: jobs.collect(),
            decisions: decisions.collect(),
            faults: found.faults,
        })
    }

    pub fn count_running_jobs(&self) -> usize {
        self.session.workspace().kept.jobs.count_running()
    }

    /// Logs in to a host, and times one round trip.
    pub async fn ping(&self, alias: &str) -> Result<std::time::Duration> {
        let workspace = self.session.workspace();
        let host = workspace.inventory.0.get(alias);
        host.with_context(|| format!("there is no host {alias} in ssh.hosts."))?.latency().await
    }

    /// Those that a rewind can go back to, oldest first.
    pub async fn turns(&self) -> Result<Vec<TurnInfo>> {
        let turns = self.session.feed.read().await?.turns.into_iter();
        let turns = turns.map(|turn| TurnInfo {
            id: turn.id,
            typed: turn.typed,
            changed_files: turn.has_checkpoint,
        });
        Ok(turns.collect())
    }

    /// In the format of `git diff`, and empty if nothing has changed.
    pub async fn patch(&self, span: Span) -> Result<String> {
        let session = self.id().to_owned();
        let patch = self.session.in_undo_store(move |store| match span {
            Span::Session => store.diff_of_session(&session),
            Span::Turn if store.turns_of(&session)?.iter().all(|(_, is_undone)| *is_undone) => {
                Ok(Vec::new())
            }
            Span::Turn => store.diff(&store.plan(&Target::LatestOf { session })?),
        });
        Ok(String::from_utf8_lossy(&patch.await?).into())
    }
}
