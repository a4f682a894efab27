//! Undo and redo. Each is recorded like a turn, so that it can be taken back too.

use std::collections::BTreeSet;
use std::io::Write;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use stratum_kit::files::{self, Access};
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
        self.lock()?.patch(plan, &[])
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
        for record in plan.records.iter().rev() {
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
        Ok(patch)
    }

    /// It looks again, since a person may have taken a while over `shown`.
    ///
    /// With `tells_model`, the session's model hears of it before its next request.
    pub fn restore(
        &self,
        target: &Target,
        shown: Option<&Restoration>,
        tells_model: bool,
    ) -> Result<Restored> {
        let store = self.lock()?;
        let _files = self.places.locks().all_local_files()?;
        let plan = store.plan(target)?;
        ensure!(
            shown.is_none_or(|shown| shown.names() == plan.names()),
            "another turn has ended meanwhile, so nothing was undone"
        );
        let oldest = plan.records.last().context("there are no changes to take back")?;
        let patch = store.state.join("output").join(format!("undone-{}.patch", oldest.name()));
        files::write(&patch, &store.patch(&plan, &["--binary"])?, Access::Private)?;

        let owner =
            Owner { session: oldest.session.clone(), turn: None, request: oldest.request.clone() };
        let mut record = Record::new(owner, plan.now.clone());
        record.kind = if oldest.kind == Kind::Undo { Kind::Redo } else { Kind::Undo };
        record.reverts = plan.names();
        let Restoration { mut report, steps, now, .. } = plan;
        // No snapshot and no patch has these.
        for name in report.restored.iter().filter(|name| now.skipped.contains_key(*name)) {
            let copy = patch.with_extension(name.replace('/', "-"));
            fs_err::copy(store.git.project.join(name), &copy)
                .context("nothing was undone, since a large file could not be kept")?;
            report.copies.push(copy);
        }
        let failures = apply(&store.git, &steps.into_values().collect::<Vec<_>>())?;
        // The turn still counts, so that the next try does not go on to the one before.
        if !failures.is_empty() {
            record.reverts.clear();
            report.can_retry = true;
        }
        for (name, error) in failures {
            report.restored.retain(|other| *other != name);
            report.removed.retain(|other| *other != name);
            report.conflicts.push(format!("{name}: {error:#}"));
        }
        report.patch = Some(patch);
        let written: BTreeSet<_> = report.restored.iter().chain(&report.removed).cloned().collect();
        let work = Work { ran_commands: false, exclusive: written.clone(), written };
        // The files are back. An error now would have the user try again, and take back another turn.
        if let Err(error) = store
            .snapshot()
            .map(|after| record.finish(after, work))
            .and_then(|()| store.write(&record))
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
        Ok(own.filter_map(|(record, is_undone)| Some((record.turn?, is_undone))).collect())
    }
}

impl LockedStore {
    fn patch(&self, plan: &Restoration, options: &[&str]) -> Result<Vec<u8>> {
        let excluded: Vec<_> =
            plan.foreign.iter().map(|name| format!(":(exclude,literal){name}")).collect();
        let mut patch = Vec::new();
        for record in plan.records.iter().rev() {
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
