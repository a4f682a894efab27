//! Tells a turn's changes from those of other sessions that worked at the same time.

use std::collections::HashSet;

use anyhow::Result;
use bstr::{BStr, BString};

use super::LockedStore;
use super::record::{Record, Work};
use super::snapshot::Snapshot;
use super::turn::PULSE;

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Author {
    ThisTurn,
    Unknown,
    AnotherSession,
}

pub struct Overlaps {
    own: Option<Work>,
    /// For each turn of another session: its work, and the files that changed while it ran.
    others: Vec<(Option<Work>, HashSet<BString>)>,
}

impl LockedStore {
    /// `now` stands for the end of a turn that has none.
    pub(super) fn overlaps(&self, record: &Record, now: &Snapshot) -> Result<Overlaps> {
        let own_name = record.name();
        let ended = record.ended.map_or_else(|| self.last_touched(&own_name), Ok)?;
        let mut others = Vec::new();
        for name in self.names().into_iter().filter(|name| *name != own_name) {
            // A running turn touches its record at each pulse, unless its process is suspended.
            let is_recent = self.last_touched(&name)? + 2 * PULSE >= record.began;
            let has_ended = self.references(&name).join("after").exists();
            let has_snapshots = self.references(&name).exists();
            if has_ended && !is_recent || !has_snapshots {
                continue;
            }
            let other = self.read(&name)?;
            let was_alive = other.ended.map_or(is_recent, |ended| ended >= record.began)
                || self.is_running(&other)?;
            if other.session != record.session && other.began <= ended && was_alive {
                let changed =
                    self.git.changed_names(&other.before, other.after.as_ref().unwrap_or(now))?;
                others.push((other.work, changed));
            }
        }
        Ok(Overlaps { own: record.work.clone(), others })
    }
}

impl Overlaps {
    /// Of a file that changed during the turn.
    pub fn author(&self, name: &BStr) -> Author {
        let text = name.to_string();
        let is_exclusive =
            |work: &Option<Work>| work.as_ref().is_some_and(|work| work.exclusive.contains(&text));
        let may_have_written = |work: &Option<Work>| {
            work.as_ref().is_none_or(|work| work.ran_commands || work.written.contains(&text))
        };
        let authors = self.others.iter().map(|(other, changed)| {
            if is_exclusive(&self.own) || !changed.contains(name) || !may_have_written(other) {
                Author::ThisTurn
            } else if is_exclusive(other) || !may_have_written(&self.own) {
                Author::AnotherSession
            } else {
                Author::Unknown
            }
        });
        authors.max().unwrap_or(Author::ThisTurn)
    }
}
