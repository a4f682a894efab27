//! Reads a JSON file that names its format in `schemaVersion`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// `None` if there is no file. `remedy` says what to do about a damaged one.
pub fn read<T: DeserializeOwned>(file: &Path, newest: u32, remedy: &str) -> Result<Option<T>> {
    if !file.exists() {
        return Ok(None);
    }
    let damaged = || format!("{} is damaged; {remedy}", file.display());
    let content: Value = serde_json::from_slice(&fs_err::read(file)?).with_context(damaged)?;
    ensure!(
        content["schemaVersion"].as_u64() <= Some(newest.into()),
        "{} is from a newer Stratum; upgrade this one",
        file.display()
    );
    serde_json::from_value(content).map(Some).with_context(damaged)
}
