//! Takes a snapshot before a turn's first change, and another at its end, and keeps what its calls did.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use bstr::ByteSlice;
use stratum_hub::bus::Effect;
use stratum_kit::{Redactor, files, lock, text};
use stratum_protocol::Changes;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::task::AbortOnDropHandle;

use super::changes::{self, Difference};
use super::hosts::OpenJournal;
use super::overlap::Author;
use super::record::{Owner, Record, Work};
use super::report::WHY_SKIPPED;
use super::snapshot::{Snapshot, USER_HEAD, uncovered};
use super::{LockedStore, Store, git};

/// A running turn touches its record this often, so that after a crash its changes can be told from later ones.
pub const PULSE: Duration = Duration::from_millis(250);
const REQUEST_CHARS: usize = 80;

/// Follows one turn after another. Subagents share their parent's.
#[derive(Clone)]
pub struct Tracker {
    pub(super) store: Store,
    pub(super) redactor: Redactor,
    pub(super) journal: Arc<Mutex<Option<OpenJournal>>>,
    state: Arc<tokio::sync::Mutex<State>>,
    calls: Arc<Mutex<Calls>>,
}

/// Which calls are worth a snapshot.
#[derive(Clone, Copy, Default)]
pub enum Coverage {
    #[default]
    None,
    /// A hub passes on many external calls, and each is a turn of its own.
    Builtins,
    All,
}

#[derive(Default)]
pub struct Ending {
    pub changes: Changes,
    /// The store has a record of the turn.
    pub has_record: bool,
    /// For the user.
    pub warning: Option<String>,
}

enum State {
    Unchanged,
    Beginning(JoinHandle<Result<OpenRecord>>),
    Begun { name: String, _pulse: AbortOnDropHandle<()> },
    Failed(String),
}

/// The record of a running turn.
struct OpenRecord {
    name: String,
    file: File,
    lock: File,
}

#[derive(Default)]
struct Calls {
    owner: Owner,
    coverage: Coverage,
    effects: BTreeSet<Effect>,
    written_on_hosts: BTreeSet<String>,
    /// Just before the first snapshot.
    began: Option<SystemTime>,
    /// The time that each file had after the turn last wrote it.
    written_at: HashMap<PathBuf, Option<SystemTime>>,
    /// The files that something else changed before one of the turn's writes.
    shared: BTreeSet<PathBuf>,
}

impl Tracker {
    pub fn new(store: &Store, redactor: &Redactor) -> Self {
        Self {
            store: store.clone(),
            redactor: redactor.clone(),
            state: Arc::new(State::Unchanged.into()),
            calls: Arc::default(),
            journal: Arc::default(),
        }
    }

    pub fn start(&self, owner: Owner, coverage: Coverage) {
        *lock(&self.calls) = Calls { owner, coverage, ..Calls::default() };
    }

    /// A failure does not stop the change. [`Self::end`] tells of it.
    pub async fn before_change(&self, effect: &Effect) {
        match (self.coverage(), effect) {
            (Coverage::None, _) | (_, Effect::WritesOnHost | Effect::CommandOnHost) => return,
            (Coverage::Builtins, Effect::ExternalTool) => return,
            // Outside a project there is no snapshot to take, and no reason to warn of that.
            (_, Effect::ExternalTool) if !self.store.places.has_project() => return,
            _ => {}
        }
        lock(&self.calls).began.get_or_insert_with(SystemTime::now);
        self.take_first_snapshot().await;
        if let Effect::Writes(path) = effect {
            let mut calls = lock(&self.calls);
            if !calls.is_untouched(path) {
                calls.shared.insert(path.clone());
            }
        }
    }

    /// A command that failed may still have changed something.
    pub fn after_change(&self, effect: &Effect, failed: bool) {
        let mut calls = lock(&self.calls);
        match effect {
            Effect::Writes(_) if failed => return,
            Effect::Writes(path) => {
                calls.written_at.insert(path.clone(), modified(path));
            }
            _ => {}
        }
        calls.effects.insert(effect.clone());
    }

    pub async fn end(&self) -> Ending {
        let state = std::mem::replace(&mut *self.state.lock().await, State::Unchanged);
        let calls = std::mem::take(&mut *lock(&self.calls));
        let (effects, on_hosts) = (calls.effects.clone(), calls.written_on_hosts.clone());
        let has_journal = lock(&self.journal).take().is_some();
        let store = self.store.clone();
        let ended = match state {
            // Interrupted before its first change.
            State::Unchanged | State::Beginning(_) => Ok((None, Ending::default())),
            State::Failed(why) => Err(anyhow::anyhow!(why)),
            State::Begun { name, _pulse } => {
                spawn_blocking(move || store.lock()?.end(&name, &calls))
                    .await
                    .map_err(Into::into)
                    .flatten()
            }
        };
        let (difference, ending) = ended.unwrap_or_else(|error| {
            let why = format!("{error:#}");
            tracing::warn!(why, "no snapshot");
            let warning = format!(
                "undo cannot take these changes back: {why}. Set tools.undo to false to do without."
            );
            (None, Ending { warning: Some(warning), ..Ending::default() })
        });
        let mut changes = changes::summarise(effects, difference, &self.store.places.cwd);
        let has_record = ending.has_record || has_journal && !on_hosts.is_empty();
        changes.files.extend(on_hosts);
        Ending { changes, has_record, ..ending }
    }

    pub(super) fn coverage(&self) -> Coverage {
        lock(&self.calls).coverage
    }

    /// As a record has it.
    pub(super) fn owner(&self) -> Owner {
        let owner = lock(&self.calls).owner.clone();
        Owner {
            request: text::one_line(&self.redactor.mask(&owner.request), REQUEST_CHARS),
            ..owner
        }
    }

    pub(super) fn note_written_on_host(&self, name: String) {
        lock(&self.calls).written_on_hosts.insert(name);
    }

    async fn take_first_snapshot(&self) {
        let mut state = self.state.lock().await;
        if let State::Unchanged = *state {
            let tracker = self.clone();
            *state = State::Beginning(spawn_blocking(move || {
                tracker.store.lock()?.begin(tracker.owner())
            }));
        }
        let State::Beginning(snapshot) = &mut *state else { return };
        *state = match snapshot.await.map_err(Into::into).flatten() {
            Ok(OpenRecord { name, file, lock }) => {
                let pulse = tokio::spawn(async move {
                    let _lock = lock;
                    while file.set_modified(SystemTime::now()).is_ok() {
                        tokio::time::sleep(PULSE).await;
                    }
                });
                State::Begun { name, _pulse: AbortOnDropHandle::new(pulse) }
            }
            Err(error) => State::Failed(format!("{error:#}")),
        };
    }
}

impl Calls {
    /// Whether only this turn's file tools have changed the file since the turn began.
    fn is_untouched(&self, path: &Path) -> bool {
        match self.written_at.get(path) {
            Some(time) => *time == modified(path),
            None => modified(path) < self.began,
        }
    }

    fn work(&self, project: &Path) -> Work {
        let name = |path: &PathBuf| Some(git::name(project, path)?.to_str_lossy().into_owned());
        let exclusive = self
            .written_at
            .keys()
            .filter(|path| !self.shared.contains(*path) && self.is_untouched(path));
        Work {
            ran_commands: self.effects.contains(&Effect::Command)
                || self.effects.contains(&Effect::ExternalTool),
            written: self.written_at.keys().filter_map(name).collect(),
            exclusive: exclusive.filter_map(name).collect(),
        }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|file| file.modified()).ok()
}

impl LockedStore {
    fn begin(&self, owner: Owner) -> Result<OpenRecord> {
        let record = Record::new(owner, self.snapshot()?);
        self.write(&record)?;
        let path = self.file(&record.name());
        let file = File::options().write(true).open(&path)?;
        let lock = files::lock_handle(&file, &path)?;
        lock.lock()?;
        Ok(OpenRecord { name: record.name(), file, lock })
    }

    fn end(&self, name: &str, calls: &Calls) -> Result<(Option<Difference>, Ending)> {
        let mut record = self.read(name)?;
        let after = self.snapshot()?;
        record.finish(after.clone(), calls.work(&self.git.project));
        let difference = Some(self.difference(&record, &after, &calls.effects)?);
        let before = &record.before;
        if (&after.commit, &after.modes) == (&before.commit, &before.modes)
            && before.missed(&after).is_empty()
        {
            self.remove(name)?;
            return Ok((difference, Ending::default()));
        }
        self.write(&record)?;
        self.prune()?;
        let uncovered = uncovered(&before.skipped, &after.skipped);
        let warning = (!uncovered.is_empty())
            .then(|| format!("undo skips {WHY_SKIPPED}: {}.", uncovered.join(", ")));
        Ok((difference, Ending { has_record: true, warning, ..Ending::default() }))
    }

    fn difference(
        &self,
        record: &Record,
        after: &Snapshot,
        effects: &BTreeSet<Effect>,
    ) -> Result<Difference> {
        let before = &record.before;
        let listed = match before.commit == after.commit {
            true => Vec::new(),
            false => self.git.output(&[
                "diff-tree",
                "-r",
                "--name-only",
                "-z",
                &before.commit,
                &after.commit,
            ])?,
        };
        let missed = before.missed(after);
        let names = listed.split_str("\0").chain(missed.iter().map(String::as_bytes));
        let names = names.filter(|name| !name.is_empty() && *name != USER_HEAD.as_bytes());
        let overlaps = self.overlaps(record, after)?;
        let names = names.filter(|name| overlaps.author(name.as_bstr()) != Author::AnotherSession);
        let changed: BTreeSet<_> = names.map(|name| self.git.path(name.as_bstr())).collect();
        let is_covered =
            |name: Vec<u8>| !name.starts_with(b".git/") && !after.left_out(&name.to_str_lossy());
        let unchanged = effects.iter().filter_map(|effect| match effect {
            Effect::Writes(path)
                if !changed.contains(path) && is_covered(git::name(&self.git.project, path)?) =>
            {
                Some(path.clone())
            }
            _ => None,
        });
        Ok(Difference { unchanged: unchanged.collect(), changed })
    }
}
