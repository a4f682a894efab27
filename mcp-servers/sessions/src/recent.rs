//! A short journal of the sessions last written, which spares a listing the scan of every file.
//!
//! Each line is `<the folder's modification time> <id>`. A file that another program adds or
//! removes changes that time, and the journal is then ignored until a scan rewrites it. It is
//! only a cache, so its failures are not reported.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use stratum_kit::files;

const KEPT_IDS: usize = 200;
const MAX_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Recent {
    pub sessions: PathBuf,
    pub journal: PathBuf,
}

impl Recent {
    /// Newest first, with repeats. Empty if the journal is out of date.
    pub fn ids(&self) -> Vec<String> {
        let text = self
            .lock()
            .ok()
            .and_then(|mut journal| self.read_if_current(&mut journal))
            .unwrap_or_default();
        text.lines().rev().filter_map(|line| Some(line.split_once(' ')?.1.to_owned())).collect()
    }

    /// Notes that `id` is written, by a `change` that may create its file.
    pub fn note<T>(&self, id: &str, change: impl FnOnce() -> T) -> T {
        let current = self
            .lock()
            .ok()
            .and_then(|mut journal| self.read_if_current(&mut journal).map(|_| journal));
        let result = change();
        if let Some(mut journal) = current {
            journal.write_all(format!("{} {id}\n", self.stamp()).as_bytes()).ok();
        }
        result
    }

    /// `scan` returns every id, newest first.
    pub fn rebuild(
        &self,
        scan: impl FnOnce() -> io::Result<Vec<String>>,
    ) -> io::Result<Vec<String>> {
        let (journal, stamp) = (self.lock(), self.stamp());
        let ids = scan()?;
        let lines: String =
            ids.iter().take(KEPT_IDS).rev().map(|id| format!("{stamp} {id}\n")).collect();
        journal
            .and_then(|mut journal| {
                journal.set_len(0).and_then(|()| journal.write_all(lines.as_bytes()))
            })
            .ok();
        Ok(ids)
    }

    /// Fails if another process holds it: waiting could stall a turn behind a stopped process.
    fn lock(&self) -> io::Result<File> {
        self.journal.parent().map_or(Ok(()), files::create_private_dir)?;
        // On Windows a handle that appends cannot cut. A note follows a read to the end.
        let journal = files::private_log_options().append(false).write(true).open(&self.journal)?;
        journal.try_lock()?;
        Ok(journal)
    }

    fn read_if_current(&self, journal: &mut File) -> Option<String> {
        let mut text = String::new();
        let is_short = (journal.take(MAX_BYTES).read_to_string(&mut text).ok()? as u64) < MAX_BYTES;
        let (stamp, _) = text.lines().next_back()?.split_once(' ')?;
        (is_short && stamp == self.stamp().to_string()).then_some(text)
    }

    fn stamp(&self) -> u128 {
        let modified = self.sessions.metadata().and_then(|metadata| metadata.modified());
        modified
            .ok()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .unwrap_or_default()
            .as_nanos()
    }
}
