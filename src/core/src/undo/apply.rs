//! Puts files back as a snapshot has them.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use stratum_kit::files::{self, Access};

use super::git::Git;
use super::tree::Change;

const LINK: &str = "120000";
#[cfg(unix)]
const EXECUTABLE: &str = "100755";

/// One file to put back.
#[derive(Clone)]
pub struct Step {
    pub change: Change,
    /// The mode that it had, if that kept others out.
    pub private_mode: Option<u32>,
    /// The start of the turn that changed it.
    pub began: SystemTime,
}

/// A file system's clock lags by a tick.
pub fn is_made_since(path: &Path, began: SystemTime) -> bool {
    let made = path.symlink_metadata().and_then(|file| file.created().or(file.modified()));
    made.is_ok_and(|made| made + Duration::from_millis(12) >= began)
}

/// Returns the files that could not be put back. New files go first, since one may be in an old one's way.
pub fn apply(git: &Git, steps: &[Step]) -> Result<Vec<(String, anyhow::Error)>> {
    let (old, new): (Vec<_>, Vec<_>) = steps.iter().partition(|step| step.change.old.is_some());
    let mut failures = Vec::new();
    let mut attempt = |step: &Step, work: &dyn Fn(&Path) -> Result<()>| {
        let path = git.path(step.change.name.as_bstr());
        let is_reached = !files::is_behind_link(&path);
        let done =
            is_reached.then(|| work(&path)).context("a folder above it is now a link").flatten();
        failures.extend(done.err().map(|error| (step.change.name.to_string(), error)));
    };
    new.iter().for_each(|step| attempt(step, &|path| remove(path, &git.project, step.began)));

    let objects: String = old
        .iter()
        .flat_map(|step| &step.change.old)
        .map(|(_, object)| format!("{object}\n"))
        .collect();
    let mut reader =
        git.fed(&["cat-file", "--batch"], objects.as_bytes())?.stdout(Stdio::piped()).spawn()?;
    let mut contents = BufReader::new(reader.stdout.take().context("git has no output")?);
    for (step, (mode, _)) in old.iter().filter_map(|step| Some((step, step.change.old.as_ref()?))) {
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
        attempt(step, &|path| put(path, &bytes[..size], mode, step.private_mode));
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
