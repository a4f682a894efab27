//! Compares snapshots, file by file.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BString, ByteSlice};

use super::git::Git;
use super::snapshot::Snapshot;

#[derive(Clone)]
pub struct Change {
    pub name: BString,
    /// The mode and the object that it had, if it was there.
    pub old: Option<(String, String)>,
    /// The object that it became. All zeros if it was deleted.
    pub new: String,
}

impl Change {
    pub fn old_object(&self) -> Option<&str> {
        self.old.as_ref().map(|(_, object)| object.as_str())
    }

    pub fn new_object(&self) -> Option<&str> {
        Some(self.new.as_str()).filter(|object| object.bytes().any(|digit| digit != b'0'))
    }
}

/// Reads what git prints with `--raw -z`.
pub fn parse_changes(raw: &[u8]) -> Vec<Change> {
    let fields: Vec<_> = raw.split_str("\0").filter(|field| !field.is_empty()).collect();
    let change = |[facts, name]: &[&[u8]; 2]| {
        let facts: Vec<_> =
            facts.to_str().ok()?.trim_start_matches(['\n', ':']).split(' ').collect();
        let [mode, _, object, new, status] = facts[..] else { return None };
        let old = (status != "A").then(|| (mode.into(), object.into()));
        Some(Change { name: (*name).into(), old, new: new.into() })
    };
    fields.as_chunks().0.iter().filter_map(change).collect()
}

impl Git {
    pub fn has(&self, snapshot: &Snapshot, name: &str) -> bool {
        self.output(&["cat-file", "-e", &format!("{}:{name}", snapshot.commit)]).is_ok()
    }

    pub fn changed_names(&self, from: &Snapshot, to: &Snapshot) -> Result<HashSet<BString>> {
        Ok(self.changes(from, to)?.into_iter().map(|change| change.name).collect())
    }

    pub fn changes(&self, from: &Snapshot, to: &Snapshot) -> Result<Vec<Change>> {
        let mut changes = parse_changes(&self.output(&[
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            &from.commit,
            &to.commit,
        ])?);
        if from.modes != to.modes {
            // To git, these have not changed.
            let seen: HashSet<_> = changes.iter().map(|change| change.name.clone()).collect();
            let is_chmodded = |change: &Change| {
                from.modes.get(&change.name.to_string()) != to.modes.get(&change.name.to_string())
            };
            changes.extend(
                self.files(from)?
                    .into_iter()
                    .filter(|file| !seen.contains(&file.name) && is_chmodded(file)),
            );
        }
        Ok(changes)
    }

    pub fn files(&self, snapshot: &Snapshot) -> Result<Vec<Change>> {
        let file = |entry: &[u8]| {
            let (facts, name) = entry.split_once_str("\t")?;
            let (mode, object) = facts.to_str().ok()?.split_once(" blob ")?;
            Some(Change {
                name: name.into(),
                new: object.into(),
                old: Some((mode.into(), object.into())),
            })
        };
        Ok(self
            .output(&["ls-tree", "-r", "-z", &snapshot.commit])?
            .split_str("\0")
            .filter_map(file)
            .collect())
    }
}
