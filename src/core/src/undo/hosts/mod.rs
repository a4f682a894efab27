//! Undo on hosts. A turn that works on hosts has a record of its own for that, with a journal and no snapshot.

mod journal;
mod tracking;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use indexmap::{IndexMap, IndexSet};
use similar::TextDiff;
use stratum_kit::host::{Host, Hosts, Replacement, Version};
use stratum_kit::text;

use super::Report;
pub use journal::{Entry, Journal, name};
use journal::{FileChange, Stored};
pub use tracking::OpenJournal;

const FILES_AT_ONCE: usize = 16;
const COMMAND_CHARS: usize = 120;
const DIFF_TIME: Duration = Duration::from_secs(2);

/// What some turns did on hosts.
#[derive(Default)]
pub struct OnHosts {
    /// By their names for a person.
    files: BTreeMap<String, Step>,
    /// Newest first, each with the aliases that it ran on.
    commands: IndexMap<String, IndexSet<String>>,
}

/// All changes of one file, as one.
struct Step {
    change: FileChange,
    /// Those that hold `change.before` and `change.after`.
    oldest: Journal,
    newest: Journal,
    /// Each content that it had on the way. A write that broke off leaves one of them.
    versions: Vec<Stored>,
    /// Something else changed it between two of the turns, so it goes back only that far.
    has_gap: bool,
}

enum Ending {
    Done,
    WasAsBefore,
    HasChanged,
}

impl OnHosts {
    /// `journal` is older than those that were added before.
    pub fn add(&mut self, journal: &Journal) -> Result<()> {
        for entry in journal.entries()?.into_iter().rev() {
            let change = match entry {
                Entry::File(change) => change,
                Entry::Command { alias, command } => {
                    self.commands.entry(command).or_default().insert(alias);
                    continue;
                }
            };
            let first = || Step {
                change: change.clone(),
                oldest: journal.clone(),
                newest: journal.clone(),
                versions: Vec::new(),
                has_gap: false,
            };
            let step = self.files.entry(change.name()).or_insert_with(first);
            step.has_gap |= step.oldest.0 != journal.0 && step.change.before != change.after;
            if !step.has_gap {
                step.versions.push(change.after.clone());
                step.change = FileChange {
                    after: step.change.after.clone(),
                    sudo: step.change.sudo || change.sudo,
                    ..change
                };
                step.oldest = journal.clone();
            }
        }
        self.files.retain(|_, step| {
            step.change.before != step.change.after || step.is_too_large() || step.has_gap
        });
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.commands.is_empty()
    }

    pub fn has_files(&self) -> bool {
        self.steps().next().is_some()
    }

    /// Those that it needs as root.
    pub fn needing_sudo(&self, hosts: &Hosts) -> Vec<Arc<dyn Host>> {
        let is_needed = |host: &&Arc<dyn Host>| {
            self.steps().any(|step| step.change.sudo && step.change.alias == host.alias())
        };
        hosts.0.iter().filter(is_needed).map(|host| host.as_root()).collect()
    }

    pub fn describe(&self, report: &mut Report) {
        for (name, step) in &self.files {
            let list = match &step.change.before {
                _ if step.is_too_large() => &mut report.skipped,
                Stored::Absent => &mut report.removed,
                _ => &mut report.restored,
            };
            list.push(name.clone());
            report.conflicts.extend(step.has_gap.then(|| format!("{name}: something else changed it between two turns, so it goes back only that far")));
        }
        let command = |(command, aliases): (&String, &IndexSet<String>)| {
            format!(
                "on {}: {}",
                Vec::from_iter(aliases.iter().rev().cloned()).join(", "),
                text::one_line(command, COMMAND_CHARS)
            )
        };
        report.commands = self.commands.iter().rev().map(command).collect();
    }

    /// In the format of `git diff`.
    pub fn patch(&self) -> Result<String> {
        let mut patch = String::new();
        for (name, Step { change, oldest, newest, .. }) in &self.files {
            let versions = [oldest.load(&change.before)?, newest.load(&change.after)?];
            patch += &format!("diff --git a/{name} b/{name}\n");
            let [old, new] = versions.each_ref().map(|version| match version {
                Version::Absent => Some("".into()),
                Version::Bytes(bytes) if !bytes.contains(&0) => {
                    Some(String::from_utf8_lossy(bytes))
                }
                _ => None,
            });
            let side = |version: &Version, letter| {
                if *version == Version::Absent {
                    "/dev/null".into()
                } else {
                    format!("{letter}/{name}")
                }
            };
            let (a, b) = (side(&versions[0], 'a'), side(&versions[1], 'b'));
            patch += &match old.zip(new) {
                Some((old, new)) => TextDiff::configure()
                    .timeout(DIFF_TIME)
                    .diff_lines(&*old, &*new)
                    .unified_diff()
                    .header(&a, &b)
                    .to_string(),
                None => format!("Binary files {a} and {b} differ\n"),
            };
        }
        Ok(patch)
    }

    /// It notes what it does in `journal`, and corrects `report`. Returns whether another try could do more.
    pub async fn restore(&self, hosts: &Hosts, journal: &Journal, report: &mut Report) -> bool {
        let tries =
            self.steps().map(async |step| (step.change.name(), step.restore(hosts, journal).await));
        let endings: Vec<_> =
            stream::iter(Vec::from_iter(tries)).buffered(FILES_AT_ONCE).collect().await;
        let mut can_retry = false;
        for (name, ending) in endings {
            if !matches!(ending, Ok(Ending::Done)) {
                report.withdraw(&name);
            }
            can_retry |= ending.is_err();
            match ending {
                Ok(Ending::Done | Ending::WasAsBefore) => {}
                Ok(Ending::HasChanged) => {
                    report.conflicts.push(format!("{name}: it has changed since"))
                }
                Err(error) => report.conflicts.push(format!("{name}: {error:#}")),
            }
        }
        can_retry
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.files.values().filter(|step| !step.is_too_large())
    }
}

impl Step {
    fn is_too_large(&self) -> bool {
        [&self.change.before, &self.change.after].contains(&&Stored::TooLarge)
    }

    async fn restore(&self, hosts: &Hosts, journal: &Journal) -> Result<Ending> {
        let FileChange { alias, path, sudo, before, mode, .. } = &self.change;
        let host = hosts
            .0
            .iter()
            .find(|host| host.alias() == alias)
            .context("that host is not in the config")?;
        let host = if *sudo { host.as_root() } else { Arc::clone(host) };
        // A link that has taken its place would lead the write elsewhere.
        if host.resolve(path).await? != *path {
            return Ok(Ending::HasChanged);
        }
        let now = Version::read(&*host, path).await?;
        match Stored::of(&now) {
            stored if stored == *before => return Ok(Ending::WasAsBefore),
            stored if stored == Stored::TooLarge || !self.versions.contains(&stored) => {
                return Ok(Ending::HasChanged);
            }
            _ => {}
        }
        let wanted = self.oldest.load(before)?;
        let old_mode = host.stat(path).await?.and_then(|stat| stat.mode);
        journal.keep(
            &Replacement {
                host: Arc::clone(&host),
                path: path.clone(),
                before: now,
                after: wanted.clone(),
            },
            old_mode,
        )?;
        match wanted {
            Version::Bytes(bytes) => host.write(path, &bytes, *mode).await?,
            _ => host.remove(path).await?,
        }
        Ok(Ending::Done)
    }
}
