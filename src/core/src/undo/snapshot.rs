//! The project's files at one moment. A repeat costs about one `git status`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use bstr::{BStr, ByteSlice};
use serde::{Deserialize, Serialize};
use stratum_kit::files::{self, Access};

use super::git::{self, EndlessFile, Git};

pub const MAX_FILE_BYTES: u64 = 10 << 20;
const OWN_INDEX: &str = "index-of-";
const NO_COMMIT: &str = "ref: refs/heads/none\n";
/// A file that changed this lately may be why git could not add a batch.
const BUSY_TIME: Duration = Duration::from_secs(10);
pub const USER_HEAD: &str = ".git/HEAD";
const MAX_NEW_FILES: usize = 200_000;
const MAX_NEW_BYTES: u64 = 1 << 30;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Snapshot {
    pub commit: String,
    /// A folder ends with `/`. A file has its size and time, which show a change.
    pub ignored: BTreeMap<String, String>,
    /// The same, for what is too large or not readable.
    pub skipped: BTreeMap<String, String>,
    /// Git keeps only whether a file may be run. These are the modes that keep others out.
    pub modes: BTreeMap<String, u32>,
    /// The size and time of the user's index, when it was last read.
    tracked: String,
}

impl Snapshot {
    /// The caller holds the store's lock.
    pub fn take(git: &Git, state: &Path) -> Result<Self> {
        prepare(git, state)?;
        match Self::take_once(git) {
            // A kill or a power cut may have damaged these. All of them can be made again.
            Err(error) if !error.is::<EndlessFile>() => {
                tracing::warn!("the undo store is being rebuilt: {error:#}");
                for name in ["index", "latest.json"] {
                    std::fs::remove_file(git.dir.join(name)).ok();
                }
                files::write(&git.dir.join("HEAD"), NO_COMMIT.as_bytes(), Access::Private)?;
                remove_empty_objects(git);
                Self::take_once(git)
            }
            taken => taken,
        }
    }

    /// It works on an index of its own, since the git of a killed Stratum may still be writing the last one.
    fn take_once(git: &Git) -> Result<Self> {
        let usual = git.dir.join("index");
        let own = git.dir.join(format!("{OWN_INDEX}{}", std::process::id()));
        std::fs::remove_file(&own).ok();
        if usual.exists() {
            fs_err::rename(&usual, &own)?;
        }
        let git = &Git { index: Some(own.clone()), ..git.clone() };
        // Git looks into another repository once it holds a file of it, and then lists what is ignored there too.
        let snapshot = match Self::look(git)? {
            (_, true) => Self::look(git)?.0,
            (snapshot, false) => snapshot,
        };
        if own.exists() {
            fs_err::rename(own, usual)?;
        }
        Ok(snapshot)
    }

    /// Returns too whether it added files that git would have passed by.
    fn look(git: &Git) -> Result<(Self, bool)> {
        let file = git.dir.join("latest.json");
        let known = std::fs::read(&file).unwrap_or_default();
        let head = std::fs::read_to_string(git.dir.join("HEAD")).unwrap_or_default();
        let has_index = git.index.as_ref().is_some_and(|index| index.exists());
        let Self { commit, modes, tracked, .. } =
            serde_json::from_slice(&known).unwrap_or_default();
        let mut now = Self {
            commit,
            modes,
            tracked: stamp(&git.users_dir().join("index")),
            ..Self::default()
        };
        // Undo cannot change the branch back, and so it tells of that as of an ignored file.
        now.ignored.extend(
            std::fs::read_to_string(git.users_dir().join("HEAD"))
                .map(|branch| (USER_HEAD.into(), branch)),
        );
        // It lists a file whose mode alone has changed. `status` would forget that.
        let touched = git.output(&["diff-files", "--name-only", "-z"])?;
        let status = git.output_of_walk(&[
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--ignored=matching",
            "--no-renames",
        ])?;
        let (mut changed, mut is_stale, mut has_entered) =
            (Vec::new(), now.commit != head.trim() || !has_index, false);
        for (code, name) in status.split_str("\0").filter_map(|entry| entry.split_at_checked(3)) {
            match code {
                b"!! " => {
                    let stamp = if name.ends_with(b"/") {
                        String::new()
                    } else {
                        stamp(&git.path(name.as_bstr()))
                    };
                    now.ignored.insert(name.to_str_lossy().into(), stamp);
                }
                b"?? " if name.ends_with(b"/") => {
                    let files = now.walk(git, name.as_bstr());
                    has_entered |= !files.is_empty();
                    changed.extend(files);
                }
                _ => changed.push(name.to_vec()),
            }
            is_stale |= !matches!(code, b"!! " | b"?? ");
        }
        if now.tracked != tracked || !has_index {
            let forced = tracked_though_ignored(git);
            has_entered |= !forced.is_empty();
            changed.extend(forced);
        }
        // Git compares whole seconds, so the private files are looked at anyway.
        let private: Vec<_> = now
            .modes
            .keys()
            .filter(|name| !name.contains(char::REPLACEMENT_CHARACTER))
            .cloned()
            .collect();
        for name in touched
            .split_str("\0")
            .filter(|name| !name.is_empty())
            .chain(private.iter().map(String::as_bytes))
        {
            now.note_mode(name, git.path(name.as_bstr()).symlink_metadata().ok().as_ref());
        }
        if now.update_index(git, &changed)? || is_stale {
            now.commit =
                git.line(&["commit-tree", "-m", "snapshot", &git.line(&["write-tree"])?])?;
            files::write(
                &git.dir.join("HEAD"),
                format!("{}\n", now.commit).as_bytes(),
                Access::Private,
            )?;
        }
        let json = serde_json::to_vec(&now)?;
        if json != known {
            files::write(&file, &json, Access::Private)?;
        }
        Ok((now, has_entered))
    }

    /// What has changed by `after`, and is in neither. An ignored folder counts only once it has gone.
    pub fn missed(&self, after: &Self) -> Vec<String> {
        let mut ignored = uncovered(&self.ignored, &after.ignored);
        ignored.retain(|name| !name.ends_with('/') || self.ignored.contains_key(name));
        [uncovered(&self.skipped, &after.skipped), ignored].concat()
    }

    /// Whether `name` may have been there, unseen.
    pub fn left_out(&self, name: &str) -> bool {
        let mut folders = name.match_indices('/').map(|(slash, _)| name.split_at(slash + 1).0);
        self.skipped.contains_key(name)
            || self.ignored.contains_key(name)
            || folders.any(|folder| self.ignored.contains_key(folder))
    }

    fn walk(&mut self, git: &Git, folder: &BStr) -> Vec<Vec<u8>> {
        if files::endless_ignore_file(&git.path(folder)).is_some() {
            return Vec::new();
        }
        let mut walk = ignore::WalkBuilder::new(git.path(folder));
        walk.hidden(false).ignore(false).require_git(false).filter_entry(|entry| {
            entry.file_name() != ".git" && files::endless_ignore_file(entry.path()).is_none()
        });
        let files = walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        // What is ignored in there is not listed, so none of it may pass for new.
        self.ignored.insert(folder.to_str_lossy().into(), String::new());
        files.filter_map(|entry| git::name(&git.project, entry.path())).collect()
    }

    fn note_mode(&mut self, name: &[u8], file: Option<&Metadata>) {
        let name = name.to_str_lossy().into_owned();
        match file.and_then(private_mode) {
            Some(mode) => self.modes.insert(name, mode),
            None => self.modes.remove(&name),
        };
    }

    /// Returns whether anything was added.
    fn update_index(&mut self, git: &Git, changed: &[Vec<u8>]) -> Result<bool> {
        ensure!(
            changed.len() <= MAX_NEW_FILES,
            "the project has over {MAX_NEW_FILES} new files that .gitignore does not leave out"
        );
        let (mut added, mut removed, mut bytes) = (Vec::new(), Vec::new(), 0);
        for name in changed {
            let (path, text) = (git.path(name.as_bstr()), name.to_str_lossy().into_owned());
            if files::is_abandoned_draft(&path) {
                std::fs::remove_file(&path).ok();
            }
            let is_reached = !files::is_behind_link(&path);
            let list = match path
                .symlink_metadata()
                .ok()
                .filter(|file| is_reached && (file.is_file() || file.is_symlink()))
            {
                None => &mut removed,
                Some(file)
                    if file.is_file()
                        && (file.len() > MAX_FILE_BYTES || std::fs::File::open(&path).is_err()) =>
                {
                    self.skipped.insert(text, stamp(&path));
                    &mut removed
                }
                Some(file) => {
                    self.note_mode(name, Some(&file));
                    bytes += file.len();
                    &mut added
                }
            };
            list.push(&name[..]);
        }
        ensure!(
            bytes <= MAX_NEW_BYTES,
            "the project has over 1 GiB of new files that .gitignore does not leave out"
        );
        update(git, REMOVE, &removed)?;
        if update(git, ADD, &added).is_err() {
            self.add_around_busy_files(git, &added)?;
        }
        Ok(!added.is_empty())
    }

    /// Git fails on a file that changes while it is read. That costs this file alone.
    fn add_around_busy_files(&mut self, git: &Git, names: &[&[u8]]) -> Result<()> {
        let is_settled = |name: &&[u8]| {
            let changed =
                git.path(name.as_bstr()).symlink_metadata().and_then(|file| file.modified());
            changed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > BUSY_TIME))
        };
        let (settled, recent): (Vec<_>, Vec<_>) = names.iter().copied().partition(is_settled);
        update(git, ADD, &settled)?;
        self.add_in_halves(git, &recent)
    }

    fn add_in_halves(&mut self, git: &Git, names: &[&[u8]]) -> Result<()> {
        if update(git, ADD, names).is_ok() {
            return Ok(());
        }
        if let [name] = names {
            self.skipped.insert(name.to_str_lossy().into(), stamp(&git.path(name.as_bstr())));
            return update(git, REMOVE, names);
        }
        let (first, second) = names.split_at(names.len() / 2);
        self.add_in_halves(git, first)?;
        self.add_in_halves(git, second)
    }
}

const ADD: &[&str] = &["--add", "--remove", "--replace"];
const REMOVE: &[&str] = &["--force-remove"];

fn update(git: &Git, flags: &[&str], names: &[&[u8]]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    let input: Vec<u8> = names.iter().flat_map(|name| name.iter().chain(b"\0")).copied().collect();
    let done =
        git::run(&mut git.fed(&[&["update-index"], flags, &["-z", "--stdin"]].concat(), &input)?);
    // A file that shrinks under git kills it, and its lock stays.
    if let (Err(_), Some(index)) = (&done, &git.index) {
        std::fs::remove_file(index.with_added_extension("lock")).ok();
    }
    done.map(drop)
}

/// Git takes one for the object that it was meant to be, and never writes that again.
fn remove_empty_objects(git: &Git) {
    let folders = git.dir.join("objects").read_dir().into_iter().flatten().flatten();
    for object in folders.flat_map(|folder| folder.path().read_dir()).flatten().flatten() {
        if object.metadata().is_ok_and(|file| file.len() == 0) {
            std::fs::remove_file(object.path()).ok();
        }
    }
}

pub fn uncovered(
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> Vec<String> {
    let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    names.into_iter().filter(|name| before.get(*name) != after.get(*name)).cloned().collect()
}

fn stamp(path: &Path) -> String {
    path.symlink_metadata()
        .map(|file| format!("{} {:?}", file.len(), file.modified().ok()))
        .unwrap_or_default()
}

/// It reads the user's index, and none of their repository's config.
fn tracked_though_ignored(git: &Git) -> Vec<Vec<u8>> {
    let mut list = git.command(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
    let names =
        git::run(list.env("GIT_INDEX_FILE", git.users_dir().join("index"))).unwrap_or_default();
    names
        .split_str("\0")
        .filter(|name| !name.is_empty() && !name.starts_with(b".stratum/memory/"))
        .map(Vec::from)
        .collect()
}

fn prepare(git: &Git, state: &Path) -> Result<()> {
    git.create()?;
    // Ours is the only lock that counts, so these were left by a crash.
    for left in git
        .dir
        .read_dir()?
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(OWN_INDEX))
    {
        std::fs::remove_file(left.path()).ok();
    }
    let own = git::name(&git.project, state)
        .map(|state| format!("/{}/\n", state.as_bstr()))
        .unwrap_or_default();
    let common = std::fs::read_to_string(git.users_dir().join("commondir")).unwrap_or_default();
    let lists = ignore::gitignore::gitconfig_excludes_path()
        .into_iter()
        .chain([git.users_dir().join(common.trim()).join("info/exclude")]);
    let of_user = bstr::join("\n", lists.flat_map(std::fs::read));
    Ok(fs_err::write(
        git.dir.join("info/exclude"),
        [&of_user, &b"\n.stratum/memory/\n"[..], own.as_bytes()].concat(),
    )?)
}

#[cfg(unix)]
fn private_mode(file: &Metadata) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::mode(file) & 0o777).filter(|mode| mode & 0o044 != 0o044)
}

#[cfg(windows)]
fn private_mode(_: &Metadata) -> Option<u32> {
    None
}
