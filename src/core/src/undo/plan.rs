//! Works out which files can go back: those of the turns in question that nobody has built on.

use std::collections::{BTreeMap, HashSet};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};
use stratum_protocol::TurnId;

use super::apply::{Step, is_made_since};
use super::hosts::OnHosts;
use super::overlap::Author;
use super::record::{Kind, Record};
use super::snapshot::Snapshot;
use super::tree::{self, Change};
use super::turn::PULSE;
use super::{LockedStore, Report};

/// What to take back.
#[derive(Clone)]
pub enum Target {
    /// The project's latest turn that changed something, whoever had it.
    Latest,
    LatestOf {
        session: String,
    },
    /// This turn and all later ones of its session. A record of version 1 has no turn, and goes by `at`.
    Since {
        session: String,
        turn: TurnId,
        at: SystemTime,
    },
    /// The session's latest undo, if it has changed no file since.
    LatestUndoOf {
        session: String,
    },
}

#[derive(Default)]
pub struct Restoration {
    pub report: Report,
    /// Newest first.
    pub(super) records: Vec<Record>,
    pub(super) steps: BTreeMap<BString, Step>,
    /// The files that other sessions changed during those turns.
    pub(super) foreign: Vec<String>,
    /// Empty if no record has snapshots.
    pub(super) now: Snapshot,
    pub on_hosts: OnHosts,
}

impl Restoration {
    pub fn names(&self) -> Vec<String> {
        self.records.iter().map(Record::name).collect()
    }

    fn is_idle(&self) -> bool {
        self.report.is_empty() && self.steps.is_empty() && self.on_hosts.is_empty()
    }

    /// The newest one's.
    pub fn turn(&self) -> Option<TurnId> {
        self.records.first()?.turn
    }

    pub fn began(&self) -> Option<SystemTime> {
        self.records.first().map(|record| record.began)
    }
}

impl LockedStore {
    /// It is empty only if there is nothing to rewind or to redo.
    pub(super) fn plan(&self, target: &Target) -> Result<Restoration> {
        let mut plan = Restoration::default();
        for stored in self.records() {
            let (record, is_reverted) = stored?;
            let is_wanted = match target {
                Target::Latest => record.kind == Kind::Turn,
                Target::LatestOf { session } => {
                    record.kind == Kind::Turn && record.session == *session
                }
                Target::Since { session, turn, at } => {
                    record.kind == Kind::Turn
                        && record.session == *session
                        && record.turn.map_or(record.began >= *at, |id| id >= *turn)
                }
                Target::LatestUndoOf { session } => {
                    record.kind != Kind::Redo && record.session == *session
                }
            };
            if is_reverted || !is_wanted {
                continue;
            }
            if matches!(target, Target::LatestUndoOf { .. }) && record.kind != Kind::Undo {
                break;
            }
            let is_another_turn =
                plan.records.first().is_some_and(|newest| !record.is_of_turn_of(newest));
            if is_another_turn && !matches!(target, Target::Since { .. }) {
                match target {
                    Target::Latest | Target::LatestOf { .. } if plan.is_idle() => {
                        plan.records.clear()
                    }
                    // The other record of its turn may lie further back.
                    Target::Latest
                        if plan.records[0].turn.is_some()
                            && record.session != plan.records[0].session =>
                    {
                        continue;
                    }
                    _ => break,
                }
            }
            self.add(record, &mut plan)?;
        }
        if plan.is_idle() && matches!(target, Target::Latest | Target::LatestOf { .. }) {
            plan.records.clear();
        }
        match target {
            Target::Latest => ensure!(
                !plan.records.is_empty(),
                "no turn has changed this project, so there is nothing to undo"
            ),
            Target::LatestOf { .. } => ensure!(
                !plan.records.is_empty(),
                "no turn of this session has changed the project, so there is nothing to undo. `stratum undo` takes back the latest turn of any session."
            ),
            _ => {}
        }
        self.describe(&mut plan)?;
        Ok(plan)
    }

    /// `record` is older than those in `plan`.
    fn add(&self, mut record: Record, plan: &mut Restoration) -> Result<()> {
        ensure!(
            !self.is_running(&record)?,
            "a turn is still running in this project; let it end, or stop it"
        );
        plan.on_hosts.add(&self.journal(&record.name()))?;
        if !record.has_snapshots() {
            plan.records.push(record);
            return Ok(());
        }
        if plan.now.commit.is_empty() {
            plan.now = self.snapshot()?;
        }
        let Restoration { report, steps, foreign, now, .. } = plan;
        let overlaps = self.overlaps(&record, now)?;
        // After a crash, the last time at which a change could be the turn's.
        let crashed =
            record.after.is_none().then_some(self.last_touched(&record.name())? + 2 * PULSE);
        let after = &*record.after.get_or_insert_with(|| now.clone());
        let before = &record.before;
        let differing = self.git.changed_names(before, now)?;
        let changed_later = self.git.changed_names(after, now)?;
        let held: HashSet<_> = self.git.files(before)?.into_iter().map(|file| file.new).collect();
        report.skipped.extend(before.missed(after));
        for mut change in self.git.changes(before, after)? {
            let text = change.name.to_string();
            let path = self.git.path(change.name.as_bstr());
            let planned = steps.get(&change.name).map(|step| &step.change);
            let touched = path
                .ancestors()
                .find_map(|path| path.symlink_metadata().ok())
                .and_then(|file| file.modified().ok());
            // The turn made it too large for a snapshot, and nobody has touched it since.
            let has_outgrown =
                after.skipped.get(&text).is_some_and(|stamp| now.skipped.get(&text) == Some(stamp));
            let has_changed_since = match planned {
                Some(planned) => planned.old_object() != change.new_object(),
                None if !differing.contains(&change.name) => continue,
                None => {
                    changed_later.contains(&change.name)
                        || now.left_out(&text)
                            && path.is_file()
                            && !self.git.has(now, &text)
                            && !has_outgrown
                        || crashed.is_some_and(|crashed| touched > Some(crashed))
                }
            };
            // A file that was moved here from out of sight may be the only copy.
            let is_moved_in = || {
                planned.is_none()
                    && !changed_later.contains(&change.name)
                    && !held.contains(&change.new)
                    && !is_made_since(&path, record.began)
            };
            match overlaps.author(change.name.as_bstr()) {
                Author::AnotherSession => foreign.push(text),
                _ if change.old.is_none() && (before.left_out(&text) || is_moved_in()) => {
                    report.skipped.push(text)
                }
                _ if has_changed_since => {
                    report.conflicts.push(format!("{text}: it has changed since"))
                }
                Author::Unknown => report
                    .conflicts
                    .push(format!("{text}: another session may have changed it too")),
                Author::ThisTurn => {
                    if let Some(planned) = planned {
                        change.new = planned.new.clone();
                    }
                    let private_mode = before.modes.get(&text).copied();
                    steps.insert(
                        change.name.clone(),
                        Step { change, private_mode, began: record.began },
                    );
                }
            }
        }
        plan.records.push(record);
        Ok(())
    }

    fn describe(&self, plan: &mut Restoration) -> Result<()> {
        let Restoration { report, steps, records, on_hosts, .. } = plan;
        // One turn made the file, and a later one deleted it.
        steps.retain(|_, step| step.change.old.is_some() || step.change.new_object().is_some());
        for (name, step) in &*steps {
            let list =
                if step.change.old.is_some() { &mut report.restored } else { &mut report.removed };
            list.push(name.to_string());
        }
        report.skipped.retain(|name| !steps.contains_key(name.as_bytes().as_bstr()));
        for list in [&mut report.conflicts, &mut report.skipped] {
            list.sort();
            list.dedup();
        }
        on_hosts.describe(report);
        let Some(oldest) = records.last() else { return Ok(()) };
        let began = jiff::Timestamp::try_from(oldest.began)
            .context("the time of an undo record is out of range")?;
        let time = began
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%Y-%m-%d %H:%M:%S")
            .to_string();
        let request = if oldest.request.is_empty() {
            String::new()
        } else {
            format!(", \"{}\"", oldest.request)
        };
        report.heading = match (oldest.kind, records.chunk_by(Record::is_of_turn_of).count()) {
            (Kind::Undo, _) => format!("The undo of {time}{request}"),
            (_, 1) => format!("The turn of {time}{request}"),
            (_, count) => format!("{count} turns, from that of {time}{request}"),
        };
        let would_differ = |commit: &Change| {
            steps
                .get(&commit.name)
                .is_some_and(|step| step.change.old_object() != commit.new_object())
        };
        report.is_committed = oldest.kind == Kind::Turn
            && !steps.is_empty()
            && tree::parse_changes(&self.git.committed_since(began)).iter().any(would_differ);
        Ok(())
    }
}
