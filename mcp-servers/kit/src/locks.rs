//! Locks across processes, for files that must not get a lock file beside them, such as a project's.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::files;

/// Files share this many locks, so that the lock files do not pile up.
const SHARED_LOCKS: u32 = 32;

/// Its methods may block. A lock is held until its file is dropped.
#[derive(Clone)]
pub struct Locks(PathBuf);

impl Locks {
    pub fn new(state: &Path) -> Self {
        Self(state.join("locks"))
    }

    /// Take one at a time: two paths may share a lock. `host` is the alias of an SSH host.
    pub fn file(&self, host: Option<&str>, path: &Path) -> io::Result<File> {
        match host {
            // A slow host must not hold up a local file.
            Some(alias) => self.named(&format!("host-{:08x}", crc32fast::hash(alias.as_bytes()))),
            None => {
                self.numbered(crc32fast::hash(path.as_os_str().as_encoded_bytes()) % SHARED_LOCKS)
            }
        }
    }

    pub fn all_local_files(&self) -> io::Result<Vec<File>> {
        (0..SHARED_LOCKS).map(|number| self.numbered(number)).collect()
    }

    pub fn named(&self, name: &str) -> io::Result<File> {
        files::lock_beside(&self.0.join(name))
    }

    fn numbered(&self, number: u32) -> io::Result<File> {
        self.named(&format!("files-{number}"))
    }
}
