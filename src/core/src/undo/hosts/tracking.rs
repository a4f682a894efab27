//! The journal of a running turn, which the tools write through their caller.

use std::fs::File;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use stratum_kit::host::{self, Replacement};
use stratum_kit::{Caller, lock};
use tokio::task::spawn_blocking;

use super::{Entry, Journal, name};
use crate::undo::record::Record;
use crate::undo::snapshot::Snapshot;
use crate::undo::{Coverage, Tracker};

/// With the lock that says that its turn is running.
pub type OpenJournal = (Journal, File);

impl Tracker {
    pub fn equip(&self, caller: Caller) -> Caller {
        caller.with_handle(Arc::new(self.clone()) as Arc<dyn host::Journal>)
    }

    /// The record is made at the first entry.
    async fn write_journal(
        &self,
        write: impl FnOnce(&Journal) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let tracker = self.clone();
        spawn_blocking(move || {
            let mut open = lock(&tracker.journal);
            let (journal, _) = match &mut *open {
                Some(open) => open,
                None => {
                    let store = tracker.store.lock()?;
                    let record = Record::new(tracker.owner(), Snapshot::default());
                    let journal = store.journal(&record.name());
                    let running = journal.lock()?;
                    store.write(&record)?;
                    store.prune()?;
                    open.insert((journal, running))
                }
            };
            write(journal)
        })
        .await?
    }
}

#[async_trait]
impl host::Journal for Tracker {
    async fn keep(&self, replacement: &Replacement) -> Result<()> {
        if matches!(self.coverage(), Coverage::None) {
            return Ok(());
        }
        let replacement = replacement.clone();
        self.write_journal(move |journal| journal.keep(&replacement, None)).await
    }

    fn confirm(&self, Replacement { host, path, .. }: &Replacement) {
        self.note_written_on_host(name(host.alias(), path));
    }

    /// Each call of an MCP client is a turn, and a record of only a command would stand in the way of every undo.
    async fn note_command(&self, alias: &str, command: &str) {
        if matches!(self.coverage(), Coverage::All) {
            let entry =
                Entry::Command { alias: alias.into(), command: self.redactor.mask(command) };
            if let Err(error) =
                self.write_journal(move |journal| journal.append(&entry).map(drop)).await
            {
                tracing::warn!("undo will not know of a command: {error:#}");
            }
        }
    }
}
