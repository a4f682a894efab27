//! Which part of the servers and tools a bus offers.

use anyhow::{Result, bail, ensure};

use crate::config::settings::McpServer;

pub(super) const BUILTIN_PREFIX: &str = "builtin:";

#[derive(Clone, Default)]
pub struct Scope {
    /// Names of servers. Empty for all.
    pub only: Vec<String>,
    /// The one server's tools and prompts keep their own names.
    pub no_prefix: bool,
    pub read_only: bool,
    /// The tools reach no host.
    pub no_ssh: bool,
    /// Hosts search for external tools, and are not sent their list.
    pub tool_search: bool,
    /// Local commands are confined, whatever the config says.
    pub sandbox: bool,
}

impl Scope {
    pub fn only(server: &str) -> Self {
        Self { only: vec![server.into()], ..Self::default() }
    }

    /// Gives each built-in its prefix. A name that is shared means the external server.
    pub fn resolve(mut self, builtins: &[&str], external: &[McpServer]) -> Result<Self> {
        let enabled: Vec<&str> = external
            .iter()
            .filter(|server| server.enabled)
            .map(|server| server.name.as_str())
            .collect();
        if let (true, [], [only]) = (self.no_prefix, &self.only[..], &enabled[..]) {
            self.only = vec![only.to_string()];
        }
        ensure!(
            !self.no_prefix || self.only.len() == 1,
            "--no-prefix is for one server. Name it with --only <server>."
        );
        for name in self.only.iter_mut().filter(|name| !enabled.contains(&name.as_str())) {
            match name.trim_start_matches(BUILTIN_PREFIX) {
                bare if builtins.contains(&bare) => *name = format!("{BUILTIN_PREFIX}{bare}"),
                _ if external.iter().any(|server| server.name == *name) => {
                    bail!("the server {name} has \"enabled\": false")
                }
                _ => bail!(
                    "there is no server \"{name}\". Choose from: {}.",
                    [builtins, &enabled].concat().join(", ")
                ),
            }
        }
        Ok(self)
    }

    pub(super) fn has_builtin(&self, name: &str) -> bool {
        self.has_external(&format!("{BUILTIN_PREFIX}{name}"))
    }

    pub(super) fn has_external(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|only| only == name)
    }
}
