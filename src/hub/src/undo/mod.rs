//! Takes back what a turn changed in the project.

mod changes;
mod git;
mod restore;
mod snapshot;
mod turn;

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stratum_kit::files::{self, Access};

use crate::config::Places;
pub use changes::{Changes, Effect};
use git::Git;
use snapshot::Snapshot;
pub use turn::{Coverage, Turn};

const VERSION: u32 = 1;
/// Pruning is slow, so it waits for the second number and goes down to the first.
const KEPT_TURNS: (usize, usize) = (20, 30);
const MAX_IDLE: Duration = Duration::from_secs(30 * 24 * 3600);

/// One project's store. Its methods block.
#[derive(Clone)]
pub struct Store {
    places: Places,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    schema_version: u32,
    session: String,
    began: SystemTime,
    before: Snapshot,
    /// `None` while the turn runs, and after a crash.
    after: Option<Snapshot>,
}

/// The store, with no other process in it.
struct Open {
    git: Git,
    state: PathBuf,
    _lock: File,
}

impl Store {
    pub fn new(places: &Places) -> Self {
        Self { places: places.clone() }
    }

    /// What the model of `session` has not been told yet.
    pub fn take_news(&self, session: &str) -> Option<String> {
        let file = news_file(&self.dir(), session);
        let news = std::fs::read_to_string(&file).ok()?;
        std::fs::remove_file(file).ok().map(|()| news.trim_end().into())
    }

    fn dir(&self) -> PathBuf {
        let hash = Sha256::digest(self.places.project.as_os_str().as_encoded_bytes());
        self.places
            .state
            .join("undo")
            .join(hash.iter().take(12).map(|byte| format!("{byte:02x}")).collect::<String>())
    }

    fn open(&self) -> Result<Open> {
        ensure!(
            self.places.has_project(),
            "{} is too wide to be a project",
            self.places.project.display()
        );
        let dir = self.dir();
        let _lock = files::lock_beside(&dir.join("store"))?;
        _lock.set_modified(SystemTime::now())?;
        Ok(Open {
            git: Git { dir, project: self.places.project.clone() },
            state: self.places.state.clone(),
            _lock,
        })
    }
}

impl Open {
    fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::take(&self.git, &self.state)
    }

    fn file(&self, turn: &str) -> PathBuf {
        self.git.dir.join("turns").join(format!("{turn}.json"))
    }

    /// Oldest first.
    fn turns(&self) -> Vec<String> {
        let files = self.git.dir.join("turns").read_dir().into_iter().flatten().flatten();
        let mut turns: Vec<_> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .collect();
        turns.sort();
        turns
    }

    fn read(&self, turn: &str) -> Result<Record> {
        let file = self.file(turn);
        let record: Record = serde_json::from_slice(&fs_err::read(&file)?)
            .with_context(|| format!("{} is damaged; delete it", file.display()))?;
        ensure!(
            record.schema_version <= VERSION,
            "{} is from a newer Stratum; upgrade this one",
            file.display()
        );
        Ok(record)
    }

    fn write(&self, turn: &str, record: &Record) -> Result<()> {
        // The references keep their commits from being pruned.
        for (side, snapshot) in [("before", Some(&record.before)), ("after", record.after.as_ref())]
        {
            if let Some(snapshot) = snapshot {
                files::write(
                    &self.references(turn).join(side),
                    format!("{}\n", snapshot.commit).as_bytes(),
                    Access::Private,
                )?;
            }
        }
        Ok(files::write(&self.file(turn), &serde_json::to_vec(record)?, Access::Private)?)
    }

    fn references(&self, turn: &str) -> PathBuf {
        self.git.dir.join("refs").join("turns").join(turn)
    }

    fn remove(&self, turn: &str) -> Result<()> {
        fs_err::remove_file(self.file(turn))?;
        Ok(fs_err::remove_dir_all(self.references(turn))?)
    }

    /// Also deletes the stores of projects that have been left alone.
    fn prune(&self) -> Result<()> {
        let turns = self.turns();
        if turns.len() > KEPT_TURNS.1 {
            turns.iter().rev().skip(KEPT_TURNS.0).try_for_each(|turn| self.remove(turn))?;
            self.git.output(&["prune"])?;
        }
        for store in self.state.join("undo").read_dir()?.flatten().map(|entry| entry.path()) {
            let used = store.join("store.lock").metadata().and_then(|lock| lock.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > MAX_IDLE)) {
                fs_err::remove_dir_all(store)?;
            }
        }
        Ok(())
    }
}

fn news_file(dir: &std::path::Path, session: &str) -> PathBuf {
    dir.join("news").join(format!("{session}.txt"))
}
