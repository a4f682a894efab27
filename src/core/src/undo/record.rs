//! What the store keeps of each turn that changed files, and of each undo and redo.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use stratum_kit::files::{self, Access};
use stratum_protocol::TurnId;

use super::LockedStore;
use super::snapshot::Snapshot;

const VERSION: u32 = 2;

/// Version 1 has only the fields up to `after`.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    schema_version: u32,
    pub session: String,
    pub began: SystemTime,
    /// It is empty in a record of what was done on hosts.
    pub before: Snapshot,
    /// `None` while the turn runs, and after a crash.
    pub after: Option<Snapshot>,
    pub turn: Option<TurnId>,
    /// The start of what the user typed.
    #[serde(default)]
    pub request: String,
    pub ended: Option<SystemTime>,
    /// `None` if it is not known.
    pub work: Option<Work>,
    #[serde(default)]
    pub kind: Kind,
    /// The names of the records that it takes back.
    #[serde(default)]
    pub reverts: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Turn,
    Undo,
    Redo,
}

/// How a turn changed files. Where two sessions worked at once, this tells whose change is whose.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    /// It ran a command or an external tool, which may have changed any file.
    pub ran_commands: bool,
    /// By its file tools.
    pub written: BTreeSet<String>,
    /// Those of them that nothing else touched during the turn.
    pub exclusive: BTreeSet<String>,
}

/// Whose turn a record is of.
#[derive(Clone, Default)]
pub struct Owner {
    pub session: String,
    /// `None` for a call of an MCP client.
    pub turn: Option<TurnId>,
    pub request: String,
}

impl Record {
    pub fn new(Owner { session, turn, request }: Owner, before: Snapshot) -> Self {
        Self {
            schema_version: VERSION,
            session,
            began: SystemTime::now(),
            before,
            after: None,
            turn,
            request,
            ended: None,
            work: None,
            kind: Kind::Turn,
            reverts: Vec::new(),
        }
    }

    pub fn has_snapshots(&self) -> bool {
        !self.before.commit.is_empty()
    }

    /// A turn that worked both here and on hosts has a record of each.
    pub fn is_of_turn_of(&self, other: &Self) -> bool {
        self.turn.is_some() && (&self.session, self.turn) == (&other.session, other.turn)
    }

    /// Names sort by time.
    pub fn name(&self) -> String {
        format!(
            "{:020}",
            self.began.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
        )
    }

    pub fn finish(&mut self, after: Snapshot, work: Work) {
        self.after = Some(after);
        self.work = Some(work);
        self.ended = Some(SystemTime::now());
    }
}

impl LockedStore {
    /// Oldest first.
    pub(super) fn names(&self) -> Vec<String> {
        let files = self.git.dir.join("turns").read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> = files
            .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .collect();
        names.sort();
        names
    }

    /// Newest first, each with whether a later one has taken it back. A file is read only when it is reached.
    pub(super) fn records(&self) -> impl Iterator<Item = Result<(Record, bool)>> {
        let mut reverted = HashSet::new();
        self.names().into_iter().rev().map(move |name| {
            let record = self.read(&name)?;
            let is_reverted = reverted.contains(&name);
            if !is_reverted {
                reverted.extend(record.reverts.iter().cloned());
            }
            Ok((record, is_reverted))
        })
    }

    pub(super) fn read(&self, name: &str) -> Result<Record> {
        let file = self.file(name);
        let record: Record = serde_json::from_slice(&fs_err::read(&file)?)
            .with_context(|| format!("{} is damaged; delete it", file.display()))?;
        ensure!(
            record.schema_version <= VERSION,
            "{} is from a newer Stratum; upgrade this one",
            file.display()
        );
        Ok(record)
    }

    pub(super) fn write(&self, record: &Record) -> Result<()> {
        let name = record.name();
        // The references keep their commits from being pruned.
        for (side, snapshot) in [("before", Some(&record.before)), ("after", record.after.as_ref())]
        {
            if let Some(snapshot) = snapshot.filter(|_| record.has_snapshots()) {
                files::write(
                    &self.references(&name).join(side),
                    format!("{}\n", snapshot.commit).as_bytes(),
                    Access::Private,
                )?;
            }
        }
        Ok(files::write(&self.file(&name), &serde_json::to_vec(record)?, Access::Private)?)
    }

    pub(super) fn remove(&self, name: &str) -> Result<()> {
        files::remove_with_lock(&self.file(name))?;
        let folders = [self.references(name), self.journal(name).0];
        Ok(folders.iter().filter(|folder| folder.exists()).try_for_each(fs_err::remove_dir_all)?)
    }

    /// A running turn holds the lock of its record.
    pub(super) fn is_running(&self, record: &Record) -> Result<bool> {
        if !record.has_snapshots() {
            return Ok(self.journal(&record.name()).is_locked());
        }
        let path = self.file(&record.name());
        Ok(record.after.is_none()
            && files::lock_handle(&File::open(&path)?, &path)?.try_lock().is_err())
    }

    /// The end of its turn, or the last sign of life of one that runs or has crashed.
    pub(super) fn last_touched(&self, name: &str) -> Result<SystemTime> {
        Ok(fs_err::metadata(self.file(name))?.modified()?)
    }
}
