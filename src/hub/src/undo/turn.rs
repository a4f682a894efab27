//! Takes a snapshot before a turn's first change, and another at its end, and keeps what its calls did.

use std::collections::BTreeSet;
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use bstr::ByteSlice;
use stratum_kit::lock;
use tokio::sync::Mutex;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::task::AbortOnDropHandle;

use super::changes::Difference;
use super::snapshot::{Snapshot, USER_HEAD, uncovered};
use super::{Changes, Effect, Open, Record, Store, VERSION, git};

/// A running turn touches its record this often, so that after a crash its changes can be told from later ones.
pub const PULSE: Duration = Duration::from_millis(250);

/// Its subagents share it.
#[derive(Clone)]
pub struct Turn {
    store: Store,
    state: Arc<Mutex<State>>,
    effects: Arc<std::sync::Mutex<BTreeSet<Effect>>>,
    coverage: Coverage,
}

/// Which calls are worth a snapshot.
#[derive(Clone, Copy)]
pub enum Coverage {
    None,
    /// A hub passes on many external calls, and each is a turn of its own.
    Builtins,
    All,
}

enum State {
    Unchanged,
    Beginning(JoinHandle<Result<(String, File)>>),
    Begun { name: String, _pulse: AbortOnDropHandle<()> },
    Failed(String),
}

impl Turn {
    pub fn new(store: &Store, coverage: Coverage) -> Self {
        let state = Arc::new(Mutex::new(State::Unchanged));
        Self { store: store.clone(), state, effects: Arc::default(), coverage }
    }

    /// Takes note of a call that has ended. A command that failed may still have changed something.
    pub fn record(&self, effect: Effect, failed: bool) {
        if !(failed && matches!(effect, Effect::Writes(_) | Effect::WritesOnHost(_))) {
            lock(&self.effects).insert(effect);
        }
    }

    /// A failure does not stop the change. [`Self::end`] tells of it.
    pub async fn begin(&self, session: &str, effect: &Effect) {
        match (self.coverage, effect) {
            (Coverage::None, _) | (_, Effect::WritesOnHost(_) | Effect::CommandOnHost) => return,
            (Coverage::Builtins, Effect::ExternalTool) => return,
            // Outside a project there is no snapshot to take, and no reason to warn of that.
            (_, Effect::ExternalTool) if !self.store.places.has_project() => return,
            _ => {}
        }
        let mut state = self.state.lock().await;
        if let State::Unchanged = *state {
            let (store, session) = (self.store.clone(), session.to_owned());
            *state = State::Beginning(spawn_blocking(move || store.begin(session)));
        }
        let State::Beginning(snapshot) = &mut *state else { return };
        *state = match snapshot.await.map_err(Into::into).flatten() {
            Ok((name, record)) => {
                let pulse = tokio::spawn(async move {
                    while record.set_modified(SystemTime::now()).is_ok() {
                        tokio::time::sleep(PULSE).await;
                    }
                });
                State::Begun { name, _pulse: AbortOnDropHandle::new(pulse) }
            }
            Err(error) => State::Failed(format!("{error:#}")),
        };
    }

    /// Returns what changed, and any warning for the user. It can then be used for the next turn.
    pub async fn end(&self) -> (Changes, Option<String>) {
        let state = std::mem::replace(&mut *self.state.lock().await, State::Unchanged);
        let effects = std::mem::take(&mut *lock(&self.effects));
        let (difference, warning) = self.compare(state, effects.clone()).await.unwrap_or_else(|error| {
            let why = format!("{error:#}");
            tracing::warn!(why, "no snapshot");
            let warning = format!("undo cannot take these changes back: {why}. Set tools.undo to false to do without.");
            (None, Some(warning))
        });
        (Changes::new(effects, difference, &self.store.places.cwd), warning)
    }

    async fn compare(
        &self,
        state: State,
        effects: BTreeSet<Effect>,
    ) -> Result<(Option<Difference>, Option<String>)> {
        let store = self.store.clone();
        match state {
            // Interrupted before its first change.
            State::Unchanged | State::Beginning(_) => Ok((None, None)),
            State::Failed(why) => anyhow::bail!(why),
            State::Begun { name, .. } => {
                let (difference, warning) =
                    spawn_blocking(move || store.end(&name, &effects)).await??;
                Ok((Some(difference), warning))
            }
        }
    }
}

impl Store {
    /// The record stays locked while its turn runs.
    fn begin(&self, session: String) -> Result<(String, File)> {
        let open = self.open()?;
        let (before, began) = (open.snapshot()?, SystemTime::now());
        let name = format!("{:020}", began.duration_since(SystemTime::UNIX_EPOCH)?.as_nanos());
        open.write(
            &name,
            &Record { schema_version: VERSION, session, began, before, after: None },
        )?;
        let record = File::options().write(true).open(open.file(&name))?;
        record.lock()?;
        Ok((name, record))
    }

    fn end(&self, name: &str, effects: &BTreeSet<Effect>) -> Result<(Difference, Option<String>)> {
        let open = self.open()?;
        let (mut record, after) = (open.read(name)?, open.snapshot()?);
        let difference = open.difference(&record.before, &after, effects)?;
        let uncovered = uncovered(&record.before.skipped, &after.skipped);
        if (&after.commit, &after.modes) == (&record.before.commit, &record.before.modes)
            && record.before.missed(&after).is_empty()
        {
            return open.remove(name).map(|()| (difference, None));
        }
        record.after = Some(after);
        open.write(name, &record)?;
        open.prune()?;
        let warning = (!uncovered.is_empty()).then(|| {
            format!("undo skips {}: {}.", super::restore::WHY_SKIPPED, uncovered.join(", "))
        });
        Ok((difference, warning))
    }
}

impl Open {
    fn difference(
        &self,
        before: &Snapshot,
        after: &Snapshot,
        effects: &BTreeSet<Effect>,
    ) -> Result<Difference> {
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
