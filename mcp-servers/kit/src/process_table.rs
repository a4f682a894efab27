//! The live processes of this machine, from `/proc`, or from `ps` on macOS. It is empty on Windows.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use bstr::ByteSlice;

use crate::{MARK_VARIABLE, lock};

pub struct Entry {
    pub id: u32,
    pub session: u32,
    /// The value of [`MARK_VARIABLE`].
    pub mark: Option<String>,
}

/// A listing that began after `since` is used again, since each costs two reads for every process.
pub fn listed_after(since: Instant) -> Arc<[Entry]> {
    static LATEST: Mutex<Option<(Instant, Arc<[Entry]>)>> = Mutex::new(None);
    let mut latest = lock(&LATEST);
    latest.take_if(|(began, _)| *began < since);
    Arc::clone(&latest.get_or_insert_with(|| (Instant::now(), list())).1)
}

/// macOS has no `/proc`. `-E` adds the environment to each command line.
#[cfg(target_os = "macos")]
fn list() -> Arc<[Entry]> {
    use rustix::process::{Pid, getsid};
    let ps = std::process::Command::new("/bin/ps")
        .args(["-axEww", "-o", "pid=,stat=,command="])
        .output();
    let listing = ps.map(|ps| ps.stdout).unwrap_or_default();
    let entry = |(id, mark): (u32, Option<String>)| {
        let session = getsid(Some(Pid::from_raw(id as i32)?)).ok()?;
        Some(Entry { id, session: session.as_raw_pid() as u32, mark })
    };
    listing.to_str_lossy().lines().filter_map(id_and_mark).filter_map(entry).collect()
}

/// Of a line from `ps`. `None` for a zombie.
#[cfg(any(target_os = "macos", test))]
fn id_and_mark(line: &str) -> Option<(u32, Option<String>)> {
    let mut words = line.split_whitespace();
    let id = words.next()?.parse().ok()?;
    let state = words.next()?;
    let mark = words.rev().find_map(|word| word.strip_prefix(MARK_VARIABLE)?.strip_prefix('='));
    (!state.starts_with('Z')).then(|| (id, mark.map(String::from)))
}

#[cfg(not(target_os = "macos"))]
fn list() -> Arc<[Entry]> {
    let folders = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| entry(folder.file_name().to_str()?.parse().ok()?)).collect()
}

#[cfg(not(target_os = "macos"))]
fn entry(id: u32) -> Option<Entry> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    // After the name come state, parent, group and session.
    let fields: Vec<_> = stat.rsplit_str(") ").next()?.splitn_str(5, " ").collect();
    let [state, _, _, session, _] = fields[..] else { return None };
    let environment = std::fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
    let mark = environment
        .split_str("\0")
        .find_map(|variable| variable.strip_prefix(MARK_VARIABLE.as_bytes())?.strip_prefix(b"="));
    (state != b"Z").then_some(Entry {
        id,
        session: session.to_str().ok()?.parse().ok()?,
        mark: mark.map(|mark| mark.to_str_lossy().into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_from_ps_gives_the_id_and_the_mark() {
        let marked = id_and_mark("  71 Ss   sleep 9 A=b STRATUM_PROCESS=4.0 C=d");
        assert_eq!(marked, Some((71, Some("4.0".into()))));
        assert_eq!(id_and_mark("72 R+ vi"), Some((72, None)));
        assert_eq!(id_and_mark("73 Z <defunct>"), None);
    }
}
