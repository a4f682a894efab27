//! Takes back what a turn changed in the project, and the files that it replaced on hosts.

mod apply;
mod changes;
mod git;
mod hosts;
mod overlap;
mod plan;
mod record;
mod report;
mod restore;
mod snapshot;
mod tree;
mod turn;

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use stratum_hub::config::Places;
use stratum_kit::files;

use git::Git;
use hosts::Journal;
pub use plan::{Restoration, Target};
pub use record::Owner;
pub use report::Report;
pub use restore::Restored;
use snapshot::Snapshot;
pub use turn::{Coverage, Ending, Tracker};

/// Pruning is slow, so it waits for the second number and goes down to the first.
const KEPT_TURNS: (usize, usize) = (20, 30);
/// More, since many of them hold only a command.
const KEPT_TURNS_ON_HOSTS: usize = 100;
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 3600);

/// One project's store. Its methods block.
#[derive(Clone)]
pub struct Store {
    places: Places,
}

/// The store, with no other process in it.
struct LockedStore {
    git: Git,
    state: PathBuf,
    /// Without one it keeps only what was done on hosts.
    has_project: bool,
    _lock: File,
}

impl Store {
    pub fn new(places: &Places) -> Self {
        Self { places: places.clone() }
    }

    /// Takes a snapshot, to show that undo would work here.
    pub fn check(&self) -> Result<()> {
        self.lock()?.snapshot().map(drop)
    }

    /// What the model of `session` has not been told yet.
    pub fn take_news(&self, session: &str) -> Option<String> {
        let file = self.news_file(session);
        // An undo may be adding to it.
        let _store = file.exists().then(|| self.lock())?;
        let news = std::fs::read_to_string(&file).ok()?;
        std::fs::remove_file(file).ok().map(|()| news.trim_end().into())
    }

    fn news_file(&self, session: &str) -> PathBuf {
        self.dir().join("news").join(format!("{session}.txt"))
    }

    fn dir(&self) -> PathBuf {
        let hash = Sha256::digest(self.places.project.as_os_str().as_encoded_bytes());
        self.places
            .state
            .join("undo")
            .join(hash.iter().take(12).map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    fn lock(&self) -> Result<LockedStore> {
        let dir = self.dir();
        let _lock = files::lock_beside(&dir.join("store"))?;
        _lock.set_modified(SystemTime::now())?;
        Ok(LockedStore {
            git: Git { dir, project: self.places.project.clone(), index: None },
            state: self.places.state.clone(),
            has_project: self.places.has_project(),
            _lock,
        })
    }
}

impl LockedStore {
    fn snapshot(&self) -> Result<Snapshot> {
        ensure!(self.has_project, "{} is too wide to be a project", self.git.project.display());
        Snapshot::take(&self.git, &self.state)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.git.dir.join("turns").join(format!("{name}.json"))
    }

    fn journal(&self, name: &str) -> Journal {
        Journal(self.git.dir.join("hosts").join(name))
    }

    fn references(&self, name: &str) -> PathBuf {
        self.git.dir.join("refs").join("turns").join(name)
    }

    /// Also deletes the stores of projects that have been left alone.
    fn prune(&self) -> Result<()> {
        let (turns, on_hosts): (Vec<_>, Vec<_>) =
            self.names().into_iter().partition(|name| self.references(name).exists());
        if turns.len() > KEPT_TURNS.1 {
            turns.iter().rev().skip(KEPT_TURNS.0).try_for_each(|turn| self.remove(turn))?;
            self.git.output(&["prune"])?;
        }
        on_hosts.iter().rev().skip(KEPT_TURNS_ON_HOSTS).try_for_each(|turn| self.remove(turn))?;
        for store in self.state.join("undo").read_dir()?.flatten().map(|entry| entry.path()) {
            let used = store.join("store.lock").metadata().and_then(|lock| lock.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > MAX_IDLE)) {
                fs_err::remove_dir_all(store)?;
            }
        }
        Ok(())
    }
}
