//! Remembers each file as a conversation last saw it, so that nobody else's change is overwritten.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use stratum_kit::host::{Kind, Stat};
use stratum_kit::{Caller, CommandTimes, FileKey, Locks, ReadStamps, Stamp, lock};
use tokio::sync::OwnedMutexGuard;

use crate::place::Place;

/// An edit holds a few copies of the file in memory.
pub const MAX_EDIT_BYTES: u64 = 8 << 20;

/// A file's content at one moment.
pub enum Content {
    Absent,
    Bytes(Vec<u8>),
    TooLarge { len: u64, modified: SystemTime },
}

impl Content {
    pub fn load(place: &Place) -> Result<Self> {
        let Some(Stat { kind, len, modified, .. }) = place.stat()? else { return Ok(Self::Absent) };
        ensure!(kind != Kind::Folder, "{} is a folder. Use list_directory.", place.shown);
        // Opening a pipe or a device could block for ever.
        ensure!(kind == Kind::File, "{} is not a regular file.", place.shown);
        if len > MAX_EDIT_BYTES {
            return Ok(Self::TooLarge { len, modified });
        }
        // Files under /proc report no size, and some have no end.
        let mut bytes = Vec::with_capacity(len as usize);
        place.open()?.take(2 * MAX_EDIT_BYTES).read_to_end(&mut bytes)?;
        Ok(Self::Bytes(bytes))
    }

    pub fn stamp(&self) -> Stamp {
        match self {
            Self::Absent => Stamp::default(),
            Self::Bytes(bytes) => Stamp { bytes: bytes.len() as u64, crc: crc32fast::hash(bytes) },
            Self::TooLarge { len, modified } => {
                let nanos =
                    modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
                Stamp { bytes: *len, crc: crc32fast::hash(&nanos.to_le_bytes()) }
            }
        }
    }
}

/// How much of a file a change replaces.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Part,
    Whole,
}

/// Keeps other changes to a file waiting, in this process and in others.
pub struct ChangeGuard {
    _here: OwnedMutexGuard<()>,
    _elsewhere: Option<File>,
}

pub struct Seen {
    locks: Locks,
    commands: CommandTimes,
    stamps: ReadStamps,
    /// The files that a subagent was the last to write, with its name.
    authors: Mutex<HashMap<FileKey, String>>,
    /// Each file as a tool last wrote it, for whichever caller.
    written: Mutex<HashMap<FileKey, Stamp>>,
    /// By host, so that a slow one holds up no other.
    changing: Mutex<HashMap<Option<String>, Arc<tokio::sync::Mutex<()>>>>,
}

impl Seen {
    pub fn new(commands: CommandTimes, stamps: ReadStamps, locks: Locks) -> Self {
        Self {
            locks,
            commands,
            stamps,
            authors: Mutex::default(),
            written: Mutex::default(),
            changing: Mutex::default(),
        }
    }

    pub fn has_read(&self, caller: &Caller, place: &Place) -> bool {
        self.stamps.get(caller, place.key()).is_some()
    }

    pub fn remember(&self, caller: &Caller, place: &Place, stamp: Stamp) {
        self.stamps.set(caller, place.key(), stamp);
    }

    pub fn wrote(&self, caller: &Caller, place: &Place, stamp: Stamp) {
        self.remember(caller, place, stamp);
        lock(&self.written).insert(place.key(), stamp);
        match &caller.subagent {
            Some(name) => lock(&self.authors).insert(place.key(), name.clone()),
            None => lock(&self.authors).remove(&place.key()),
        };
    }

    /// Loads a file that the caller means to change. Other changes wait until the guard is dropped.
    pub fn open_for_change(
        &self,
        caller: &Caller,
        place: &Place,
        extent: Extent,
    ) -> Result<(Content, ChangeGuard)> {
        let turn = Arc::clone(lock(&self.changing).entry(place.key().host).or_default());
        let FileKey { host, path } = place.key();
        // Where Stratum's own folder cannot be written, the check before the write is all there is.
        let guard = ChangeGuard {
            _here: turn.blocking_lock_owned(),
            _elsewhere: self.locks.file(host.as_deref(), path.as_ref()).ok(),
        };
        let content = Content::load(place)?;
        let known = self.stamps.get(caller, place.key());
        let author = lock(&self.authors).get(&place.key()).cloned();
        match (known, author) {
            // Writing where a file has been deleted loses nothing.
            _ if matches!(content, Content::Absent) => {}
            // A person may have saved the file while the command ran. An edit keeps their change, and a rewrite would not.
            (Some(known), _)
                if known != content.stamp() && self.is_own_change(caller, place, &content)? =>
            {
                ensure!(
                    extent == Extent::Part,
                    "Your own command changed {}, and a rewrite would undo that, so nothing was written. Read it again, or use edit_file.",
                    place.shown
                )
            }
            (Some(known), _) => ensure_same(known, content.stamp(), place)?,
            (None, Some(author)) => bail!(
                "The subagent {author} has changed {}, so nothing was written. Read it, then redo the change.",
                place.shown
            ),
            (None, None) => {}
        }
        Ok((content, guard))
    }

    fn is_own_change(&self, caller: &Caller, place: &Place, content: &Content) -> Result<bool> {
        if lock(&self.written).get(&place.key()) == Some(&content.stamp()) {
            return Ok(false);
        }
        let host = place.key().host;
        Ok(place
            .stat()?
            .is_some_and(|stat| self.commands.was_running(caller, host.as_deref(), stat.modified)))
    }
}

pub fn ensure_same(known: Stamp, now: Stamp, place: &Place) -> Result<()> {
    ensure!(
        known == now,
        "{} has changed since you read it, so nothing was written. Read it again, then redo the change.",
        place.shown
    );
    Ok(())
}
