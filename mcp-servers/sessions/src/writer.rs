//! Appends to one session. It holds the file's lock, so a session has one writer at a time.

use std::borrow::Cow;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use stratum_kit::{Redactor, files};
use stratum_protocol::message::Message;
use stratum_protocol::plan::Plan;
use stratum_protocol::subagent::Subagent;

use crate::recent::Recent;
use crate::record::{Header, Record, VERSION};

pub struct Writer {
    id: String,
    path: PathBuf,
    recent: Recent,
    redactor: Redactor,
    /// `None` until there is something to save.
    file: Option<File>,
    /// Whole lines. After a failed write they wait here for the next one.
    unsaved: Vec<u8>,
}

impl Writer {
    pub(crate) fn new(id: &str, path: PathBuf, recent: Recent, redactor: Redactor) -> Self {
        Self { id: id.into(), path, recent, redactor, file: None, unsaved: Vec::new() }
    }

    /// Takes the lock. Returns whether the file is empty.
    pub(crate) fn open(&mut self) -> io::Result<bool> {
        let mut file = self.recent.note(&self.id, || files::open_private_log(&self.path))?;
        lock(&file, &self.path)?;
        let is_empty = file.metadata()?.len() == 0;
        if !is_empty {
            // A record that a crash tore must not swallow the next one.
            let mut last = [0];
            file.seek(SeekFrom::End(-1))?;
            file.read_exact(&mut last)?;
            self.unsaved.splice(..0, (last != *b"\n").then_some(b'\n'));
        }
        self.file = Some(file);
        Ok(is_empty)
    }

    /// Saved with the first message.
    pub(crate) fn begin(&mut self, header: Header, messages: &[Message]) -> io::Result<()> {
        let at = header.created_at;
        self.queue(&Record::Session { version: VERSION, header })?;
        messages.iter().try_for_each(|message| {
            self.queue(&Record::Message { at, message: Cow::Borrowed(message) })
        })
    }

    pub fn message(&mut self, message: &Message) -> io::Result<()> {
        self.append(&Record::Message { at: Timestamp::now(), message: Cow::Borrowed(message) })
    }

    pub fn compaction(&mut self, history: &[Message]) -> io::Result<()> {
        self.append(&Record::Compaction { at: Timestamp::now(), history: Cow::Borrowed(history) })
    }

    pub fn plan(&mut self, plan: &Plan) -> io::Result<()> {
        self.append(&Record::Plan { at: Timestamp::now(), plan: Cow::Borrowed(plan) })
    }

    pub fn subagent(&mut self, subagent: &Subagent) -> io::Result<()> {
        self.append(&Record::Subagent { at: Timestamp::now(), subagent: Cow::Borrowed(subagent) })
    }

    pub fn subagent_message(&mut self, name: &str, message: &Message) -> io::Result<()> {
        let (name, message) = (name.into(), Cow::Borrowed(message));
        self.append(&Record::SubagentMessage { at: Timestamp::now(), name, message })
    }

    /// Makes a finished turn safe from a power cut too. Each record is already safe from a crash.
    pub fn end_turn(&mut self) -> io::Result<()> {
        self.recent.note(&self.id, || ());
        self.save()?;
        self.file.as_ref().map_or(Ok(()), File::sync_data)
    }

    fn append(&mut self, record: &Record) -> io::Result<()> {
        self.queue(record)?;
        self.save()
    }

    fn queue(&mut self, record: &Record) -> io::Result<()> {
        self.unsaved.extend(self.redactor.mask_known(&serde_json::to_string(record)?).as_bytes());
        self.unsaved.push(b'\n');
        Ok(())
    }

    fn save(&mut self) -> io::Result<()> {
        if self.file.is_none() {
            self.open()?;
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        let whole = file.metadata()?.len();
        if let Err(error) = file.write_all(&self.unsaved) {
            file.set_len(whole)?;
            return Err(io::Error::new(
                error.kind(),
                format!("cannot write {}: {error}", self.path.display()),
            ));
        }
        self.unsaved.clear();
        Ok(())
    }
}

pub fn lock(file: &File, path: &Path) -> io::Result<()> {
    file.try_lock().map_err(|error| match error {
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
