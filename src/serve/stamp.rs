//! Tells cheaply that a file has changed.

use std::path::Path;
use std::time::SystemTime;

#[derive(Default, PartialEq)]
pub struct Stamp(Option<(SystemTime, u64)>);

impl Stamp {
    pub fn of(file: &Path) -> Self {
        Self(file.metadata().ok().and_then(|file| Some((file.modified().ok()?, file.len()))))
    }
}
