//! Appends to one session. It holds the file's lock, so a session has one writer at a time.

use std::fs::{File, TryLockError};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;
use stratum_kit::{Redactor, files};

use crate::Session;
use crate::album::Album;
use crate::recent::Recent;
use crate::record::{Header, Line, Record, VERSION};
use crate::replay::{Extent, Replay};

/// Their values are ours, and a record cannot be read or found without them.
const FIXED_FIELDS: [&str; 8] =
    ["type", "role", "at", "createdAt", "project", "stage", "status", "state"];

pub struct Writer {
    id: String,
    path: PathBuf,
    album: Album,
    recent: Recent,
    redactor: Redactor,
    /// `None` until there is something to save.
    file: Option<File>,
    _lock: Option<File>,
    /// Whole lines. After a failed write they wait here for the next one.
    unsaved: Vec<u8>,
    /// Otherwise every line stays in `unsaved`.
    is_saved: bool,
}

/// The session as it was at one moment, to be read on another thread.
pub struct Reader {
    path: PathBuf,
    album: Album,
    saved_bytes: u64,
    unsaved: Vec<u8>,
}

impl Reader {
    pub fn read(self) -> anyhow::Result<Session> {
        let saved: Box<dyn Read> = match self.saved_bytes {
            0 => Box::new(io::empty()),
            bytes => Box::new(fs_err::File::open(&self.path)?.take(bytes)),
        };
        let bytes = BufReader::new(saved.chain(&self.unsaved[..]));
        let mut session = Session::from(Replay::parse(bytes, &self.path, Extent::Whole)?);
        self.album.fill(&mut session.history);
        Ok(session)
    }
}

impl Writer {
    pub(crate) fn new(
        id: &str,
        path: PathBuf,
        recent: Recent,
        redactor: Redactor,
        is_saved: bool,
    ) -> Self {
        let album = Album::beside(&path);
        Self {
            id: id.into(),
            path,
            album,
            recent,
            redactor,
            file: None,
            _lock: None,
            unsaved: Vec::new(),
            is_saved,
        }
    }

    /// Takes the lock. Returns whether the file is empty.
    pub(crate) fn open(&mut self) -> io::Result<bool> {
        let (lock, mut file) = self.recent.note(&self.id, || {
            let file = files::open_private_log(&self.path)?;
            lock(&file, &self.path).map(|lock| (lock, file))
        })?;
        let is_empty = file.metadata()?.len() == 0;
        if !is_empty {
            // A record that a crash tore must not swallow the next one.
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            self.unsaved.splice(..0, (last != *b"\n").then_some(b'\n'));
        }
        self.file = Some(file);
        self._lock = Some(lock);
        Ok(is_empty)
    }

    /// Saved with the next record.
    pub(crate) fn begin(&mut self, header: &Header, lines: &[Line]) -> io::Result<()> {
        let record = Record::Session { version: VERSION, header: header.clone() };
        self.queue(&Line { record, at: Timestamp::now() })?;
        lines.iter().try_for_each(|line| self.queue(line))
    }

    /// Once it returns, the record is safe from a crash.
    pub fn append(&mut self, record: Record) -> io::Result<()> {
        if let Record::Message { message } | Record::SubagentMessage { message, .. } = &record {
            self.album.add(message);
        }
        self.queue(&Line { record, at: Timestamp::now() })?;
        self.save()
    }

    /// Returns the file. Syncing that makes it safe from a power cut too, and may take long.
    pub fn flush(&mut self) -> io::Result<Option<File>> {
        if self.is_saved {
            self.recent.note(&self.id, || ());
        }
        self.save()?;
        self.file.as_ref().map(File::try_clone).transpose()
    }

    pub fn reader(&self) -> io::Result<Reader> {
        let saved_bytes =
            self.file.as_ref().map(File::metadata).transpose()?.map_or(0, |file| file.len());
        Ok(Reader {
            path: self.path.clone(),
            album: self.album.clone(),
            saved_bytes,
            unsaved: self.unsaved.clone(),
        })
    }

    fn queue(&mut self, line: &Line) -> io::Result<()> {
        let mut json = serde_json::to_string(line)?;
        // In the escaped text, a secret such as `type` would take the record's own keys with it.
        if self.redactor.is_in(&json) {
            let mut record = serde_json::to_value(line)?;
            mask_texts(&mut record, &self.redactor);
            json = record.to_string();
        }
        self.unsaved.extend(json.as_bytes());
        self.unsaved.push(b'\n');
        Ok(())
    }

    fn save(&mut self) -> io::Result<()> {
        if self.file.is_none() && self.is_saved {
            self.open()?;
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        // First, so that no record names an image that is not there.
        self.album.save()?;
        let whole = file.metadata()?.len();
        if let Err(error) = file.write_all(&self.unsaved) {
            // On Windows a handle that appends cannot cut.
            File::options().write(true).open(&self.path)?.set_len(whole)?;
            return Err(io::Error::new(
                error.kind(),
                format!("cannot write {}: {error}", self.path.display()),
            ));
        }
        self.unsaved.clear();
        Ok(())
    }
}

fn mask_texts(value: &mut Value, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redactor.mask_known(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_texts(item, redactor)),
        Value::Object(fields) => {
            let texts =
                fields.iter_mut().filter(|(name, _)| !FIXED_FIELDS.contains(&name.as_str()));
            texts.for_each(|(_, field)| mask_texts(field, redactor));
        }
        _ => {}
    }
}

/// The lock is held until the result is dropped.
pub fn lock(file: &File, path: &Path) -> io::Result<File> {
    let lock = files::lock_handle(file, path)?;
    lock.try_lock().map(|()| lock).map_err(|error| match error {
        TryLockError::WouldBlock => {
            let id = path.file_stem().unwrap_or_default().display();
            io::Error::new(
                io::ErrorKind::ResourceBusy,
                format!("the session {id} is in use by another Stratum; close that one first"),
            )
        }
        TryLockError::Error(error) => error,
    })
}
