//! Reads hosts from OpenSSH's config, and their keys from its `known_hosts`.

mod config;
mod entry;

use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::keys::Key;
use crate::remote::MAX_JUMPS;
use crate::settings::Settings;
use config::Config;

pub struct OpenSsh {
    config: Config,
    /// The hosts that Stratum has already.
    known: IndexMap<String, Settings>,
    /// What each name comes to, with the jumps that the config gives it. `ssh -G` takes a while.
    resolved: IndexMap<String, (Found, Vec<String>)>,
}

#[derive(Clone)]
pub struct Found {
    pub alias: String,
    pub host: String,
    /// For `ssh.hosts`.
    pub entry: Value,
    pub key: Option<Key>,
    /// For the user: what is not carried over, or not trusted.
    pub notes: Vec<String>,
}

impl OpenSsh {
    pub fn read(dir: &Path, known: &IndexMap<String, Settings>) -> Result<Self> {
        Ok(Self { config: Config::read(dir)?, known: known.clone(), resolved: IndexMap::new() })
    }

    pub fn aliases(&self) -> IndexSet<String> {
        self.config.aliases()
    }

    /// Its jump hosts, and last itself.
    pub fn route(&mut self, alias: &str) -> Result<Vec<Found>> {
        self.route_from(alias, 0)
    }

    fn route_from(&mut self, hop: &str, depth: usize) -> Result<Vec<Found>> {
        let (mut found, jumps) = self.resolve(hop)?;
        ensure!(
            depth + jumps.len() <= MAX_JUMPS,
            "it is more than {MAX_JUMPS} jumps away, or its jumps form a circle"
        );
        let mut route = Vec::<Found>::new();
        for jump in &jumps {
            // Of a list of jumps, only the first has a route of its own.
            match route.last().map(|previous| previous.alias.clone()) {
                None => route = self.route_from(jump, depth + jumps.len())?,
                Some(previous) => route.push(self.behind(jump, &previous)?),
            }
            if let Some(last) = route.last_mut() {
                self.take_existing_alias(last);
            }
        }
        if let Some(previous) = route.last() {
            found.entry["jumpHost"] = json!(previous.alias);
        }
        route.push(found);
        Ok(route)
    }

    fn behind(&mut self, hop: &str, previous: &str) -> Result<Found> {
        let (mut found, _) = self.resolve(hop)?;
        found.entry["jumpHost"] = json!(previous);
        found.entry.as_object_mut().map(|entry| entry.shift_remove("proxyCommand"));
        found.alias = format!("{}-via-{previous}", found.alias);
        Ok(found)
    }

    /// A jump that is spelled out, or reached through a list, may be a host that has a name already.
    fn take_existing_alias(&mut self, jump: &mut Found) {
        let aliases = self.aliases();
        let Ok(wanted) = Settings::deserialize(&jump.entry) else { return };
        if aliases.contains(&jump.alias) {
            return;
        }
        let is_same = |other: &Settings| {
            (other.address(), other.login(), &other.jump_host)
                == (wanted.address(), wanted.login(), &wanted.jump_host)
        };
        for alias in aliases {
            let Ok((mut other, jumps)) = self.resolve(&alias) else { continue };
            if let Some(last) = jumps.last() {
                other.entry["jumpHost"] = json!(last);
            }
            if Settings::deserialize(&other.entry).is_ok_and(|other| is_same(&other)) {
                *jump = other;
                return;
            }
        }
        if let Some((alias, _)) = self.known.iter().find(|(_, other)| is_same(other)) {
            jump.alias = alias.clone();
        }
    }

    fn resolve(&mut self, hop: &str) -> Result<(Found, Vec<String>)> {
        if let Some(resolved) = self.resolved.get(hop) {
            return Ok(resolved.clone());
        }
        let is_alias = self.aliases().contains(hop);
        let (user, name, port) = if is_alias { (None, hop, None) } else { parts(hop) };
        let options = self.config.options(name, user, port);
        let mut found = entry::of(name, &options)?;
        if !is_alias {
            found.alias =
                hop.trim_start_matches("ssh://").replace(['@', ':'], "-").replace(['[', ']'], "");
        }
        let jumps = options
            .get("proxyjump")
            .into_iter()
            .flat_map(|jumps| jumps.split(','))
            .map(|jump| jump.trim().into());
        Ok(self.resolved.entry(hop.into()).or_insert((found, jumps.collect())).clone())
    }
}

/// Of `[ssh://][user@]host[:port]`.
fn parts(hop: &str) -> (Option<&str>, &str, Option<u16>) {
    let hop = hop.trim_start_matches("ssh://");
    let (user, rest) = hop.rsplit_once('@').map_or((None, hop), |(user, rest)| (Some(user), rest));
    let with_port =
        rest.rsplit_once(':').and_then(|(host, port)| Some((host, Some(port.parse().ok()?))));
    let (host, port) = with_port.unwrap_or((rest, None));
    (user, host.trim_matches(['[', ']']), port)
}
