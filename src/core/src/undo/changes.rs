//! Which files a turn changed, from its snapshots and its calls and never from the model's words.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use stratum_hub::bus::Effect;
use stratum_protocol::Changes;

/// What two snapshots show.
#[derive(Default)]
pub struct Difference {
    pub changed: BTreeSet<PathBuf>,
    /// The files that calls wrote, and that are as they were before.
    pub unchanged: BTreeSet<PathBuf>,
}

pub fn summarise(effects: BTreeSet<Effect>, difference: Option<Difference>, cwd: &Path) -> Changes {
    let has_snapshots = difference.is_some();
    let Difference { mut changed, unchanged } = difference.unwrap_or_default();
    let mut untracked = Vec::new();
    for effect in effects {
        match effect {
            Effect::Writes(path) => {
                // The snapshots name the files of a folder that was copied.
                changed.extend(Some(path).filter(|path| {
                    !(unchanged.contains(path)
                        || has_snapshots && path.is_dir() && path.starts_with(cwd))
                }))
            }
            Effect::WritesOnHost => {}
            Effect::Command | Effect::ExternalTool if has_snapshots => {}
            Effect::Command => untracked.push("commands"),
            Effect::CommandOnHost => untracked.push("commands on other hosts"),
            Effect::ExternalTool => untracked.push("external tools"),
        }
    }
    let here =
        changed.iter().map(|path| path.strip_prefix(cwd).unwrap_or(path).display().to_string());
    Changes { files: here.collect(), untracked: untracked.into_iter().map(String::from).collect() }
}
