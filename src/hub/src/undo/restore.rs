//! Finds the latest turn's changes, and takes back those that nobody has built on.

use std::collections::HashSet;
use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use bstr::{BString, ByteSlice};
use stratum_kit::files::{self, Access};

use super::git::Git;
use super::turn::PULSE;
use super::{Open, Record, Snapshot, Store, news_file};

pub const WHY_SKIPPED: &str = "files that are over 10 MiB or cannot be read";
const LISTED: usize = 40;
const LINK: &str = "120000";
#[cfg(unix)]
const EXECUTABLE: &str = "100755";

/// The latest turn that changed something.
pub struct Latest {
    name: String,
    record: Record,
    after: Snapshot,
    steps: Vec<Change>,
    pub report: Report,
}

#[derive(Default)]
pub struct Report {
    began: jiff::Timestamp,
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Each with its reason.
    pub conflicts: Vec<String>,
    pub skipped: Vec<String>,
    /// Where the turn's changes were saved as a patch. `None` until they are undone.
    pub patch: Option<PathBuf>,
}

struct Change {
    name: BString,
    /// The mode and the object that it had, if it was there.
    old: Option<(String, String)>,
    /// The object that it became.
    new: String,
}

impl Store {
    pub fn latest(&self) -> Result<Latest> {
        self.open()?.latest()
    }

    pub fn diff(&self, latest: &Latest) -> Result<Vec<u8>> {
        self.open()?.git.output(&[
            "diff-tree",
            "-p",
            "--no-renames",
            &latest.record.before.commit,
            &latest.after.commit,
        ])
    }

    /// It looks again, since a person may have taken a while over `shown`.
    pub fn undo(&self, shown: Option<&Latest>) -> Result<Report> {
        let open = self.open()?;
        let Latest { name, record, after, steps, mut report } = open.latest()?;
        ensure!(
            shown.is_none_or(|shown| shown.name == name),
            "another turn has ended meanwhile, so nothing was undone"
        );
        let patch = open.state.join("output").join(format!("undone-{name}.patch"));
        let bytes = open.git.output(&[
            "diff-tree",
            "-p",
            "--binary",
            "--no-renames",
            &record.before.commit,
            &after.commit,
        ])?;
        files::write(&patch, &bytes, Access::Private)?;
        for (name, error) in apply(&open.git, &steps, &record)? {
            [&mut report.restored, &mut report.removed]
                .into_iter()
                .for_each(|done| done.retain(|other| *other != name));
            report.conflicts.push(format!("{name}: {error:#}"));
        }
        report.patch = Some(patch);
        open.remove(&name)?;
        let news = format!(
            "[The user undid your changes of an earlier turn. Read a file again before you edit it.]\n{}\n",
            report.lines().join("\n")
        );
        files::open_private_log(&news_file(&open.git.dir, &record.session))?
            .write_all(news.as_bytes())?;
        Ok(report)
    }
}

impl Open {
    fn latest(&self) -> Result<Latest> {
        let mut turns = self.turns();
        let now = (!turns.is_empty()).then(|| self.snapshot()).transpose()?.unwrap_or_default();
        loop {
            let name = turns
                .pop()
                .context("no turn has changed this project, so there is nothing to undo")?;
            let (record, file) = (self.read(&name)?, std::fs::File::open(self.file(&name))?);
            ensure!(
                record.after.is_some() || file.try_lock().is_ok(),
                "a turn is still running in this project; let it end, or stop it"
            );
            let crashed =
                record.after.is_none().then_some(file.metadata()?.modified()? + 2 * PULSE);
            let latest = self.weigh(name, record, &now, crashed)?;
            if !latest.report.lines().is_empty() {
                return Ok(latest);
            }
        }
    }

    /// After a crash, `crashed` is the last time at which a change could be the turn's.
    fn weigh(
        &self,
        name: String,
        record: Record,
        now: &Snapshot,
        crashed: Option<SystemTime>,
    ) -> Result<Latest> {
        let (before, after) = (&record.before, record.after.clone().unwrap_or(now.clone()));
        let names = |from| {
            Ok::<HashSet<_>, anyhow::Error>(
                self.changes(from, now)?.into_iter().map(|change| change.name).collect(),
            )
        };
        let (differing, later) = (names(before)?, names(&after)?);
        let held: HashSet<_> = self
            .files(before)?
            .into_iter()
            .flat_map(|file| file.old)
            .map(|(_, object)| object)
            .collect();
        let (mut steps, mut report) = (
            Vec::new(),
            Report {
                skipped: before.missed(&after),
                began: record.began.try_into()?,
                ..Report::default()
            },
        );
        for change in self
            .changes(before, &after)?
            .into_iter()
            .filter(|change| differing.contains(&change.name))
        {
            let (text, path) = (change.name.to_string(), self.git.path(change.name.as_bstr()));
            let touched = path
                .ancestors()
                .find_map(|path| path.symlink_metadata().ok())
                .and_then(|file| file.modified().ok());
            // A file that was moved here from out of sight may be the only copy.
            let is_moved_in = || {
                !later.contains(&change.name)
                    && !held.contains(&change.new)
                    && !is_made_since(&path, record.began)
            };
            if change.old.is_none() && (before.left_out(&text) || is_moved_in()) {
                report.skipped.extend((!report.skipped.contains(&text)).then_some(text));
            } else if later.contains(&change.name)
                || now.left_out(&text) && path.is_file() && !self.has(now, &text)
                || crashed.is_some_and(|crashed| touched > Some(crashed))
            {
                report.conflicts.push(format!("{text}: it has changed since"));
            } else {
                if change.old.is_some() { &mut report.restored } else { &mut report.removed }
                    .push(text);
                steps.push(change);
            }
        }
        Ok(Latest { name, record, after, steps, report })
    }

    fn has(&self, snapshot: &Snapshot, name: &str) -> bool {
        self.git.output(&["cat-file", "-e", &format!("{}:{name}", snapshot.commit)]).is_ok()
    }

    fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        let raw = self.git.output(&[
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            &from.commit,
            &to.commit,
        ])?;
        let fields: Vec<_> = raw.split_str("\0").collect();
        let change = |pair: &[&[u8]]| match pair[0]
            .to_str()
            .ok()?
            .trim_start_matches(':')
            .split(' ')
            .collect::<Vec<_>>()[..]
        {
            [mode, _, object, new, status] => Some(Change {
                new: new.into(),
                name: pair[1].into(),
                old: (status != "A").then(|| (mode.into(), object.into())),
            }),
            _ => None,
        };
        let mut changes: Vec<_> = fields.chunks_exact(2).filter_map(change).collect();
        if from.modes != to.modes {
            // To git, these have not changed.
            let seen: HashSet<_> = changes.iter().map(|change| change.name.clone()).collect();
            let is_chmodded = |change: &Change| {
                from.modes.get(&change.name.to_string()) != to.modes.get(&change.name.to_string())
            };
            changes.extend(
                self.files(from)?
                    .into_iter()
                    .filter(|file| !seen.contains(&file.name) && is_chmodded(file)),
            );
        }
        Ok(changes)
    }

    fn files(&self, snapshot: &Snapshot) -> Result<Vec<Change>> {
        let file = |entry: &[u8]| {
            let (facts, name) = entry.split_once_str("\t")?;
            let (mode, object) = facts.to_str().ok()?.split_once(" blob ")?;
            Some(Change {
                name: name.into(),
                new: object.into(),
                old: Some((mode.into(), object.into())),
            })
        };
        Ok(self
            .git
            .output(&["ls-tree", "-r", "-z", &snapshot.commit])?
            .split_str("\0")
            .filter_map(file)
            .collect())
    }
}

/// A file system's clock lags by a tick.
fn is_made_since(path: &Path, began: SystemTime) -> bool {
    let made = path.symlink_metadata().and_then(|file| file.created().or(file.modified()));
    made.is_ok_and(|made| made + Duration::from_millis(12) >= began)
}

/// Returns the files that could not be put back. New files go first, since one may be in an old one's way.
fn apply(git: &Git, steps: &[Change], record: &Record) -> Result<Vec<(String, anyhow::Error)>> {
    let (old, new): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.old.is_some());
    let mut failures = Vec::new();
    let mut attempt = |step: &Change, work: &dyn Fn(&Path) -> Result<()>| {
        let path = git.path(step.name.as_bstr());
        let is_reached = path.parent().is_some_and(|dir| files::resolve(dir, dir) == dir);
        let done =
            is_reached.then(|| work(&path)).context("a folder above it is now a link").flatten();
        failures.extend(done.err().map(|error| (step.name.to_string(), error)));
    };
    new.iter().for_each(|step| attempt(step, &|path| remove(path, &git.project, record.began)));

    let objects: String =
        old.iter().flat_map(|step| &step.old).map(|(_, object)| format!("{object}\n")).collect();
    let mut reader =
        git.fed(&["cat-file", "--batch"], objects.as_bytes())?.stdout(Stdio::piped()).spawn()?;
    let mut contents = BufReader::new(reader.stdout.take().context("git has no output")?);
    for (step, (mode, _)) in old.iter().filter_map(|step| Some((step, step.old.as_ref()?))) {
        let mut header = String::new();
        contents.read_line(&mut header)?;
        let size: usize = header
            .trim()
            .rsplit(' ')
            .next()
            .and_then(|size| size.parse().ok())
            .context("a snapshot has lost a file")?;
        let mut bytes = vec![0; size + 1];
        contents.read_exact(&mut bytes)?;
        attempt(step, &|path| {
            put(
                path,
                &bytes[..size],
                mode,
                record.before.modes.get(&step.name.to_string()).copied(),
            )
        });
    }
    reader.wait()?;
    Ok(failures)
}

/// Also the folders above it that the turn made, once they are empty.
fn remove(path: &Path, project: &Path, began: SystemTime) -> Result<()> {
    fs_err::remove_file(path)?;
    let is_new = |dir: &&Path| is_made_since(dir, began);
    let mut made = path.ancestors().skip(1).take_while(|dir| *dir != project).take_while(is_new);
    made.try_for_each(std::fs::remove_dir).ok();
    Ok(())
}

/// It fails at the first thing that is no folder.
fn remove_empty(dir: &Path) -> std::io::Result<()> {
    for entry in
        dir.read_dir()?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
    {
        remove_empty(&entry.path())?;
    }
    std::fs::remove_dir(dir)
}

fn put(path: &Path, bytes: &[u8], mode: &str, private_mode: Option<u32>) -> Result<()> {
    match path.symlink_metadata() {
        Ok(there) if there.is_dir() => {
            remove_empty(path).context("a folder with other files is in its place")?
        }
        Ok(there) if there.is_symlink() || mode == LINK => fs_err::remove_file(path)?,
        _ => {}
    }
    #[cfg(unix)]
    if mode == LINK {
        path.parent().map(fs_err::create_dir_all).transpose()?;
        return Ok(fs_err::os::unix::fs::symlink(bytes.to_path()?, path)?);
    }
    files::write(
        path,
        bytes,
        if private_mode.is_some() { Access::Private } else { Access::Usual },
    )?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let now = path.metadata()?.permissions().mode();
        let usual = if mode == EXECUTABLE { now | 0o155 } else { now & !0o111 | 0o044 };
        let wanted = private_mode.unwrap_or(usual);
        if wanted != now {
            fs_err::set_permissions(path, PermissionsExt::from_mode(wanted))?;
        }
    }
    Ok(())
}

impl Report {
    fn lines(&self) -> Vec<String> {
        let (restore, remove) =
            if self.patch.is_some() { ("restored", "removed") } else { ("restore", "remove") };
        let groups = [
            (restore, &self.restored),
            (remove, &self.removed),
            ("conflict", &self.conflicts),
            ("skipped", &self.skipped),
        ];
        let lines = groups.into_iter().flat_map(|(verb, names)| {
            let more =
                (names.len() > LISTED).then(|| format!("… and {} more", names.len() - LISTED));
            names
                .iter()
                .take(LISTED)
                .cloned()
                .chain(more)
                .map(move |name| format!("  {verb:<9}{}", name.replace('\n', "\\n")))
        });
        lines.collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let began = self.began.to_zoned(jiff::tz::TimeZone::system());
        writeln!(
            out,
            "The turn of {}:\n{}",
            began.strftime("%Y-%m-%d %H:%M:%S"),
            self.lines().join("\n")
        )?;
        if !self.conflicts.is_empty() {
            writeln!(out, "A file in conflict is left as it is.")?;
        }
        write!(out, "Undo skips ignored files, files that were moved in, and {WHY_SKIPPED}.")?;
        self.patch.iter().try_for_each(|patch| {
            write!(out, "\nThe turn's changes are kept for a week, as {}.", patch.display())
        })
    }
}
