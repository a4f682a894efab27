//! Which hosts a target names, and the arguments that a tool has only where there are hosts.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use globset::Glob;
use indexmap::IndexSet;
use rmcp::model::Tool;

use super::{Host, PREFIX};
use crate::{Declaration, add_argument, text};

const TAG_PREFIX: &str = "tag:";

pub const SUDO: &str = "sudo";
/// The bus acts on these two, and a tool never sees them.
pub const BATCH: &str = "batch";
pub const CHECK: &str = "check";

#[derive(Clone, Default)]
pub struct Hosts(pub Vec<Arc<dyn Host>>);

impl Hosts {
    /// None for this machine. A pattern, a tag or a list with commas may name several.
    pub fn select(&self, target: Option<&str>, sudo: bool) -> Result<Vec<Arc<dyn Host>>> {
        let Some(target) = target.map(str::trim).filter(|target| !matches!(*target, "" | "local"))
        else {
            ensure!(!sudo, "sudo is only for a host. Give a target, or leave sudo out.");
            return Ok(Vec::new());
        };
        let shown = |name| text::ellipsis(name, 80);
        ensure!(
            !self.0.is_empty(),
            "There is no target {}. Tools work on this machine only.",
            shown(target)
        );
        // A pattern may have commas of its own, in braces.
        let names =
            if self.named(target).is_empty() { target.split(',').collect() } else { vec![target] };
        let mut chosen = IndexSet::new();
        for name in names {
            let found = self.named(name);
            ensure!(
                !found.is_empty(),
                "There is no target {}. Choose from: {}.",
                shown(name),
                self.targets()
            );
            chosen.extend(found);
        }
        let hosts = chosen.into_iter().map(|index| &self.0[index]);
        Ok(hosts.map(|host| if sudo { host.as_root() } else { Arc::clone(host) }).collect())
    }

    /// For a tool. The bus gives it one host at a time.
    pub fn one(&self, target: Option<&str>, sudo: Option<bool>) -> Result<Option<Arc<dyn Host>>> {
        match &self.select(target, sudo == Some(true))?[..] {
            [_, _, ..] => bail!("This works on one host at a time, and the target names several."),
            hosts => Ok(hosts.first().cloned()),
        }
    }

    pub fn targets(&self) -> String {
        let aliases = self.0.iter().map(|host| format!("{PREFIX}{}", host.alias()));
        let tags =
            self.0.iter().flat_map(|host| host.tags()).map(|tag| format!("{TAG_PREFIX}{tag}"));
        Vec::from_iter(IndexSet::<String>::from_iter(aliases.chain(tags))).join(", ")
    }

    /// Adds `sudo`, and to a tool that changes its target, the arguments of a rollout.
    pub fn add_arguments(&self, tool: &mut Tool) {
        let Declaration { target, source, writes, command, .. } = Declaration::of(tool);
        if self.0.is_empty() || target.is_none() && source.is_none() {
            return;
        }
        add_argument(tool, SUDO, "boolean", "As root, on a host");
        if target.is_some() && (writes.is_some() || command.is_some()) {
            add_argument(tool, CHECK, "string", "A command that must then succeed on each host");
            if self.0.len() > 1 {
                add_argument(
                    tool,
                    BATCH,
                    "integer",
                    "One host first, then this many at a time, until one fails",
                );
            }
        }
    }

    /// Their positions. An alias wins over a tag of the same name.
    fn named(&self, name: &str) -> Vec<usize> {
        let name = name.trim();
        let name = name.strip_prefix(PREFIX).unwrap_or(name);
        let those = |fits: &dyn Fn(&dyn Host) -> bool| {
            let found = Vec::from_iter((0..self.0.len()).filter(|&index| fits(&*self.0[index])));
            Some(found).filter(|found| !found.is_empty())
        };
        let tag = name.strip_prefix(TAG_PREFIX).unwrap_or(name);
        let by_pattern = || {
            let pattern = Glob::new(name).ok()?.compile_matcher();
            those(&|host| pattern.is_match(Path::new(host.alias())))
        };
        (those(&|host| host.alias() == name))
            .or_else(|| those(&|host| host.tags().iter().any(|own| own == tag)))
            .or_else(by_pattern)
            .unwrap_or_default()
    }
}
