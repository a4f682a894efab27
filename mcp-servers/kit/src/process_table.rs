//! The live processes of this machine, from `/proc`. It is empty where there is none.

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

fn list() -> Arc<[Entry]> {
    let folders = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| entry(folder.file_name().to_str()?.parse().ok()?)).collect()
}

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
