//! Keeps what is replaced on a host, before it is replaced, so that it can be put back.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use tokio::io::AsyncReadExt;

use super::{Host, Kind};
use crate::Caller;

pub const MAX_KEPT_BYTES: u64 = 10 << 20;

/// A handle from whoever can undo a turn.
#[async_trait]
pub trait Journal: Send + Sync {
    async fn keep(&self, replacement: &Replacement) -> Result<()>;
    /// The replacement has been made.
    fn confirm(&self, replacement: &Replacement);
    /// Nothing can take it back, and undo says so.
    async fn note_command(&self, alias: &str, command: &str);
}

#[derive(Clone)]
pub struct Replacement {
    pub host: Arc<dyn Host>,
    /// With links followed.
    pub path: String,
    pub before: Version,
    pub after: Version,
}

#[derive(Clone, PartialEq)]
pub enum Version {
    Absent,
    Bytes(Arc<[u8]>),
    TooLarge,
}

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        if bytes.len() as u64 > MAX_KEPT_BYTES { Self::TooLarge } else { Self::Bytes(bytes.into()) }
    }

    pub async fn read(host: &dyn Host, path: &str) -> Result<Self> {
        let Some(stat) = host.stat(path).await? else { return Ok(Self::Absent) };
        ensure!(stat.kind == Kind::File, "{path} is not a regular file; give a file name");
        if stat.len > MAX_KEPT_BYTES {
            return Ok(Self::TooLarge);
        }
        let mut bytes = Vec::new();
        host.open(path, 0).await?.take(MAX_KEPT_BYTES + 1).read_to_end(&mut bytes).await?;
        Ok(Self::of(&bytes))
    }
}

/// `write` makes the replacement, once the caller's journal has it.
pub async fn replace(
    replacement: Replacement,
    caller: &Caller,
    write: impl Future<Output = Result<()>>,
) -> Result<()> {
    let Some(journal) = caller.handles.get::<Arc<dyn Journal>>() else { return write.await };
    let kept = journal.keep(&replacement).await;
    kept.context("nothing was written, since the old file could not be kept for undo")?;
    let written = write.await;
    let Replacement { host, path, before, after } = replacement.clone();
    if written.is_ok() {
        journal.confirm(&replacement);
    // After a lost link nobody knows whether it was made, so it stays in the journal.
    } else if Version::read(&*host, &path).await.is_ok_and(|now| now == before) {
        journal.keep(&Replacement { host, path, before: after, after: before }).await?;
    }
    written
}
