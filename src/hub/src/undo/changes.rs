//! Which files a turn changed, from its snapshots and its calls and never from the model's words.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;
use stratum_kit::text;

/// The JSON result lists all of them.
const NAMED_FILES: usize = 10;

/// What a call may change.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub enum Effect {
    Writes(PathBuf),
    /// `ssh:<alias>:<path>`
    WritesOnHost(String),
    Command,
    CommandOnHost,
    ExternalTool,
}

/// What two snapshots show.
#[derive(Default)]
pub struct Difference {
    pub changed: BTreeSet<PathBuf>,
    /// The files that calls wrote, and that are as they were before.
    pub unchanged: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Changes {
    files: Vec<String>,
    /// What ran with no record of its changes.
    #[serde(skip)]
    untracked: Vec<&'static str>,
}

impl Changes {
    pub(super) fn new(
        effects: BTreeSet<Effect>,
        difference: Option<Difference>,
        cwd: &Path,
    ) -> Self {
        let has_snapshots = difference.is_some();
        let Difference { mut changed, unchanged } = difference.unwrap_or_default();
        let (mut on_hosts, mut untracked) = (Vec::new(), Vec::new());
        for effect in effects {
            match effect {
                Effect::Writes(path) => {
                    changed.extend(Some(path).filter(|path| !unchanged.contains(path)))
                }
                Effect::WritesOnHost(path) => on_hosts.push(path),
                Effect::Command | Effect::ExternalTool if has_snapshots => {}
                Effect::Command => untracked.push("commands"),
                Effect::CommandOnHost => untracked.push("commands on other hosts"),
                Effect::ExternalTool => untracked.push("external tools"),
            }
        }
        let here =
            changed.iter().map(|path| path.strip_prefix(cwd).unwrap_or(path).display().to_string());
        Self { files: here.chain(on_hosts).collect(), untracked }
    }

    /// One line for a person.
    pub fn summary(&self) -> String {
        let more = Some(self.files.len().saturating_sub(NAMED_FILES)).filter(|more| *more > 0);
        let named = self
            .files
            .iter()
            .take(NAMED_FILES)
            .map(|file| file.replace(char::is_control, "\u{FFFD}"));
        let named: Vec<_> = named.chain(more.map(|more| format!("and {more} more"))).collect();
        let files = match self.files.len() {
            0 => "No files changed".into(),
            count => format!("Changed {}: {}", text::count(count, "file"), named.join(", ")),
        };
        match self.untracked.join(" or ") {
            untracked if untracked.is_empty() => format!("{files}."),
            untracked => format!("{files}, not counting what {untracked} did."),
        }
    }
}
