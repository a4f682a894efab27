//! What the user has sent, across chats.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use stratum_kit::Redactor;
use stratum_kit::files::{self, Access};

const VERSION: u32 = 1;
const KEPT: usize = 1000;
/// A longer entry is a paste, and is only remembered until the chat ends.
const MAX_SAVED_BYTES: usize = 16 << 10;

#[derive(Deserialize, Serialize)]
struct Record {
    version: u32,
    text: String,
}

pub struct History {
    /// `None` if nothing is to be saved.
    file: Option<PathBuf>,
    redactor: Redactor,
    /// Oldest first.
    entries: Vec<String>,
    /// The entry on show, and the draft that it replaced.
    browsing: Option<(usize, String)>,
}

impl History {
    pub fn load(file: PathBuf, redactor: Redactor, save: bool) -> Self {
        let _lock = save.then(|| files::lock_beside(&file));
        let bytes = std::fs::read(&file).unwrap_or_default();
        let lines: Vec<&[u8]> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
        let latest = &lines[lines.len().saturating_sub(KEPT)..];
        if save && lines.len() > 2 * KEPT {
            // If it fails here, it fails with a warning when the first entry is added.
            files::write(&file, &latest.concat(), Access::Private).ok();
        }
        let records = latest.iter().flat_map(|line| serde_json::from_slice::<Record>(line));
        let entries = records.map(|record| record.text).collect();
        Self { file: save.then_some(file), redactor, entries, browsing: None }
    }

    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Fails once at most: after that it saves nothing.
    pub fn add(&mut self, text: &str) -> io::Result<()> {
        self.browsing = None;
        if self.entries.last().is_some_and(|last| last == text) {
            return Ok(());
        }
        self.entries.push(text.into());
        let Some(file) = self.file.take_if(|_| text.len() <= MAX_SAVED_BYTES) else {
            return Ok(());
        };
        let record = Record { version: VERSION, text: self.redactor.mask_known(text) };
        let line = serde_json::to_string(&record)? + "\n";
        let _lock = files::lock_beside(&file)?;
        files::open_private_log(&file)?.write_all(line.as_bytes())?;
        self.file = Some(file);
        Ok(())
    }

    pub fn is_showing(&self, draft: &str) -> bool {
        self.browsing.as_ref().is_some_and(|(index, _)| self.entries[*index] == draft)
    }

    pub fn older(&mut self, draft: String) -> Option<String> {
        let shown = self.browsing.as_ref().map_or(self.entries.len(), |(index, _)| *index);
        let index = shown.checked_sub(1)?;
        self.browsing.get_or_insert((index, draft)).0 = index;
        Some(self.entries[index].clone())
    }

    pub fn newer(&mut self) -> Option<String> {
        let (index, draft) = self.browsing.take()?;
        let Some(entry) = self.entries.get(index + 1) else { return Some(draft) };
        self.browsing = Some((index + 1, draft));
        Some(entry.clone())
    }
}
