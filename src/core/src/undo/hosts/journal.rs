//! What one turn, undo or redo did on hosts: a log, and beside it the files, each named by its SHA-256.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stratum_kit::files::{self, Access};
use stratum_kit::host::{PREFIX, Replacement, Version};

/// The version of its record covers its format.
#[derive(Clone)]
pub struct Journal(pub PathBuf);

#[derive(Deserialize, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Entry {
    File(FileChange),
    Command { alias: String, command: String },
}

#[derive(Clone, Deserialize, Serialize)]
pub struct FileChange {
    pub alias: String,
    pub path: String,
    pub sudo: bool,
    pub before: Stored,
    pub after: Stored,
    /// That of a file which was removed, for when it comes back.
    pub mode: Option<u32>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Stored {
    Absent,
    TooLarge,
    Sha256(String),
}

impl Stored {
    pub fn of(version: &Version) -> Self {
        match version {
            Version::Absent => Self::Absent,
            Version::TooLarge => Self::TooLarge,
            Version::Bytes(bytes) => Self::Sha256(
                Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect(),
            ),
        }
    }
}

impl FileChange {
    pub fn name(&self) -> String {
        name(&self.alias, &self.path)
    }
}

pub fn name(alias: &str, path: &str) -> String {
    format!("{PREFIX}{alias}:{path}")
}

impl Journal {
    /// Once it returns, the old file is safe from a power cut.
    pub fn keep(
        &self,
        Replacement { host, path, before, after }: &Replacement,
        mode: Option<u32>,
    ) -> Result<()> {
        let (before, after) = (self.store(before)?, self.store(after)?);
        let change = FileChange {
            alias: host.alias().into(),
            path: path.clone(),
            sudo: host.is_root(),
            before,
            after,
            mode,
        };
        Ok(self.append(&Entry::File(change))?.sync_data()?)
    }

    /// Each line starts with a line break, so that one which a crash tore spoils no other.
    pub fn append(&self, entry: &Entry) -> Result<File> {
        let mut log = files::open_private_log(&self.log())?;
        log.write_all(format!("\n{}", serde_json::to_string(entry)?).as_bytes())?;
        Ok(log)
    }

    /// Oldest first. What a torn line names was never done.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        let log = match fs_err::read(self.log()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            log => log?,
        };
        Ok(log
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }

    pub fn load(&self, stored: &Stored) -> Result<Version> {
        let version = match stored {
            Stored::Absent => Version::Absent,
            Stored::TooLarge => Version::TooLarge,
            Stored::Sha256(name) => Version::of(&fs_err::read(self.0.join(name))?),
        };
        Some(version)
            .filter(|version| Stored::of(version) == *stored)
            .context("the copy that was kept of it is damaged")
    }

    /// A running turn holds this lock.
    pub fn lock(&self) -> Result<File> {
        let log = files::open_private_log(&self.0.join("running"))?;
        log.lock()?;
        Ok(log)
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.0.join("running")).is_ok_and(|file| file.try_lock().is_err())
    }

    fn store(&self, version: &Version) -> Result<Stored> {
        let stored = Stored::of(version);
        if let (Version::Bytes(bytes), Stored::Sha256(name)) = (version, &stored)
            && !self.0.join(name).exists()
        {
            files::write(&self.0.join(name), bytes, Access::Private)?;
            File::options().write(true).open(self.0.join(name))?.sync_data()?;
        }
        Ok(stored)
    }

    fn log(&self) -> PathBuf {
        self.0.join("changes.jsonl")
    }
}
