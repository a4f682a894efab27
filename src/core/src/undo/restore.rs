//! Undo and redo. Each is recorded like a turn, so that it can be taken back too.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use stratum_kit::files::{self, Access};
use stratum_kit::host::Hosts;
use stratum_protocol::TurnId;

use super::apply::apply;
use super::record::{Kind, Owner, Record, Work};
use super::{LockedStore, Report, Restoration, Store, Target};

const UNDID: &str =
    "[The user undid your changes of an earlier turn. Read a file again before you edit it.]";
const REDID: &str = "[The user put back the changes that they had undone.]";

const PATHS_IN_A_COMMAND: usize = 200;

pub struct Restored {
    pub report: Report,
    /// That of the record of this undo or redo.
    pub name: String,
}

impl Store {
    pub fn plan(&self, target: &Target) -> Result<Restoration> {
        self.lock()?.plan(target)
    }

    pub fn diff(&self, plan: &Restoration) -> Result<Vec<u8>> {
        Ok([self.lock()?.patch(plan, &[])?, plan.on_hosts.patch()?.into()].concat())
    }

    /// How each file that `session` has changed differs from what it was before that.
    pub fn diff_of_session(&self, session: &str) -> Result<Vec<u8>> {
        let store = self.lock()?;
        let plan = store.plan(&Target::Since {
            session: session.into(),
            turn: 0,
            at: SystemTime::UNIX_EPOCH,
        })?;
        let mut shown: BTreeSet<_> = plan.foreign.iter().cloned().collect();
        let mut patch = Vec::new();
        for record in plan.records.iter().rev().filter(|record| record.has_snapshots()) {
            let changes =
                store.git.changes(&record.before, record.after.as_ref().unwrap_or(&plan.now))?;
            let names = changes
                .iter()
                .map(|change| change.name.to_string())
                .filter(|name| shown.insert(name.clone()));
            let paths: Vec<_> = names.map(|name| format!(":(literal){name}")).collect();
            for paths in paths.chunks(PATHS_IN_A_COMMAND) {
                let mut arguments = vec![
                    "diff-tree",
                    "-p",
                    "--no-renames",
                    &record.before.commit,
                    &plan.now.commit,
                    "--",
                ];
                arguments.extend(paths.iter().map(String::as_str));
                patch.extend(store.git.output(&arguments)?);
            }
        }
        patch.extend(plan.on_hosts.patch()?.bytes());
        Ok(patch)
    }

    /// It looks again, since a person may have taken a while over `shown`.
    ///
    /// With `tells_model`, the session's model hears of it before its next request.
    pub fn restore(
        &self,
        target: &Target,
        shown: Option<&Restoration>,
        hosts: &Hosts,
        tells_model: bool,
    ) -> Result<Restored> {
        let store = self.lock()?;
        let files = self.places.locks().all_local_files()?;
        let mut plan = store.plan(target)?;
        ensure!(
            shown.is_none_or(|shown| shown.names() == plan.names()),
            "another turn has ended meanwhile, so nothing was undone"
        );
        let oldest = plan.records.last().context("there are no changes to take back")?;
        let owner =
            Owner { session: oldest.session.clone(), turn: None, request: oldest.request.clone() };
        let mut record = Record::new(owner, plan.now.clone());
        record.kind = if oldest.kind == Kind::Undo { Kind::Redo } else { Kind::Undo };
        let mut report = std::mem::take(&mut plan.report);
        let has_failed_here = record.has_snapshots() && store.restore_here(&plan, &mut report)?;
        let local = |name: &&String| plan.steps.contains_key(name.as_bytes());
        let written: BTreeSet<_> =
            report.restored.iter().chain(&report.removed).filter(local).cloned().collect();
        let work = Work { ran_commands: false, exclusive: written.clone(), written };
        let after = if record.has_snapshots() { store.snapshot() } else { Ok(Default::default()) };
        drop(files);

        let journal = store.journal(&record.name());
        let has_failed_there = tokio::runtime::Handle::current().block_on(plan.on_hosts.restore(
            hosts,
            &journal,
            &mut report,
        ));
        // What failed still counts, so that the next try does not go on to the turn before.
        let is_back = |taken: &&Record| {
            !(has_failed_here && taken.has_snapshots()
                || has_failed_there && store.journal(&taken.name()).0.exists())
        };
        record.reverts = plan.records.iter().filter(is_back).map(Record::name).collect();
        (report.can_retry, report.is_done) = (has_failed_here || has_failed_there, true);
        // The files are back. An error now would have the user try again, and take back another turn.
        if let Err(error) =
            after.map(|after| record.finish(after, work)).and_then(|()| store.write(&record))
        {
            report.unrecorded = Some(format!("{error:#}"));
        }

        if tells_model {
            let heading = if record.kind == Kind::Undo { UNDID } else { REDID };
            let news = format!("{heading}\n{}\n", report.lines().join("\n"));
            let told = files::open_private_log(&self.news_file(&record.session))
                .and_then(|mut file| file.write_all(news.as_bytes()));
            report.unrecorded = report.unrecorded.or(told.err().map(|error| error.to_string()));
        }
        Ok(Restored { report, name: record.name() })
    }

    /// The turns of `session` that the store still has, each with whether it is undone.
    pub fn turns_of(&self, session: &str) -> Result<Vec<(TurnId, bool)>> {
        let records = self.lock()?.records().collect::<Result<Vec<_>>>()?;
        let own = records.into_iter().filter(|(record, _)| record.session == session);
        let mut turns = BTreeMap::new();
        for (turn, is_undone) in
            own.filter_map(|(record, is_undone)| Some((record.turn?, is_undone)))
        {
            *turns.entry(turn).or_insert(true) &= is_undone;
        }
        Ok(turns.into_iter().collect())
    }
}

impl LockedStore {
    /// Returns whether a file could not be written.
    fn restore_here(&self, plan: &Restoration, report: &mut Report) -> Result<bool> {
        let oldest = plan.records.last().map(Record::name).unwrap_or_default();
        let patch = self.state.join("output").join(format!("undone-{oldest}.patch"));
        files::write(&patch, &self.patch(plan, &["--binary"])?, Access::Private)?;
        // No snapshot and no patch has these.
        for name in report.restored.iter().filter(|name| plan.now.skipped.contains_key(*name)) {
            let copy = patch.with_extension(name.replace('/', "-"));
            fs_err::copy(self.git.project.join(name), &copy)
                .context("nothing was undone, since a large file could not be kept")?;
            report.copies.push(copy);
        }
        report.patch = Some(patch);
        let failures = apply(&self.git, &Vec::from_iter(plan.steps.values().cloned()))?;
        for (name, error) in &failures {
            report.withdraw(name);
            report.conflicts.push(format!("{name}: {error:#}"));
        }
        Ok(!failures.is_empty())
    }

    fn patch(&self, plan: &Restoration, options: &[&str]) -> Result<Vec<u8>> {
        let excluded: Vec<_> =
            plan.foreign.iter().map(|name| format!(":(exclude,literal){name}")).collect();
        let mut patch = Vec::new();
        for record in plan.records.iter().rev().filter(|record| record.has_snapshots()) {
            let after = record.after.as_ref().unwrap_or(&plan.now);
            let mut arguments = [
                &["diff-tree", "-p", "--no-renames"],
                options,
                &[&record.before.commit, &after.commit, "--"],
            ]
            .concat();
            arguments.extend(excluded.iter().map(String::as_str));
            patch.extend(self.git.output(&arguments)?);
        }
        Ok(patch)
    }
}
