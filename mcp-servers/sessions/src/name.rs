//! The name that a user has given a session. It has a file of its own, so that a listing need not read the whole log.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use stratum_kit::files::{self, Access};

pub const EXTENSION: &str = "name";
const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Stored {
    version: u32,
    name: String,
}

pub fn read(log: &Path) -> Option<String> {
    let stored: Stored = serde_json::from_slice(&std::fs::read(beside(log)).ok()?).ok()?;
    Some(stored.name)
}

pub fn write(log: &Path, name: &str) -> Result<()> {
    log.parent().map_or(Ok(()), files::create_private_dir)?;
    let stored = serde_json::to_vec(&Stored { version: VERSION, name: name.into() })?;
    Ok(files::write(&beside(log), &stored, Access::Private)?)
}

fn beside(log: &Path) -> PathBuf {
    log.with_extension(EXTENSION)
}
