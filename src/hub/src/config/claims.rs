//! The settings of a project that need trust: all but those that are known to be harmless.

use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use stratum_kit::{Redactor, net};

use super::hooks::{self, OtherAgent};
use super::limits::Session;
use super::settings::Settings;
use super::{Key, Layer, Places, Trust, merge, secrets};
use crate::config::profile::Profiles;

/// With any value, as is all that lies under them.
const HARMLESS: [&str; 30] = [
    "schemaVersion",
    "agent",
    "agents.maxConcurrency",
    "agents.subagentMaxIterations",
    "agents.subagentTimeoutMs",
    "provider.retry",
    "provider.healthCheckMs",
    "memory.retrievalTopK",
    "memory.similarityThreshold",
    "memory.embeddingDimension",
    "memory.autoExtract",
    "memory.extractionModel",
    "skills",
    "tools.bashTimeout",
    "tools.execMaxBytes",
    "tools.permissions.ask",
    "tools.permissions.deny",
    "tools.webFetch.timeoutMs",
    "tools.webSearch.maxResults",
    "lsp.timeoutMs",
    "lsp.startupTimeoutMs",
    "lsp.maxDiagnostics",
    "lsp.severity",
    "mcp.startup",
    "mcp.heartbeatInterval",
    "tui",
    "logging.level",
    "logging.stderr",
    "logging.file.maxBytes",
    "logging.file.maxFiles",
];

/// With this value, which is the strict one or the default spelled out.
const HARMLESS_AS: [(&str, &str); 16] = [
    ("provider.fallback", "false"),
    ("memory.projectFile", "./STRATUM.md"),
    ("memory.projectFile", "STRATUM.md"),
    ("memory.globalFile", "~/.stratum/STRATUM.md"),
    ("memory.embeddingModel", "Xenova/all-MiniLM-L6-v2"),
    ("memory.embeddingModel", "none"),
    ("tools.confirmDestructive", "true"),
    ("tools.auditLog", "true"),
    ("tools.undo", "true"),
    ("tools.sandbox.enabled", "true"),
    ("tools.sandbox.network", "false"),
    ("lsp.enabled", "false"),
    ("mcp.autoInstall", "false"),
    ("mcp.installDir", "~/.stratum/mcp"),
    ("logging.redact", "true"),
    ("logging.file.dir", "~/.stratum/logs"),
];

pub struct Claim {
    pub name: String,
    /// As it is written, so that a new value of a variable needs no new trust.
    value: Value,
}

impl Claim {
    pub fn fingerprint(&self) -> String {
        Sha256::digest(json!([self.name, self.value]).to_string())
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }

    /// The name of a variable stays in sight, since it tells what would be sent.
    pub fn shown(&self) -> String {
        let literals = secrets::take(&mut self.value.clone())
            .into_iter()
            .filter(|secret| !secret.contains("${") && !secret.starts_with("env:"));
        let mut value = self.value.clone();
        mask_by_name(&mut value, &Redactor::new(literals));
        format!("{} = {value}", self.name)
    }
}

/// A secret's text elsewhere is not masked: a project could hide its command that way.
fn mask_by_name(value: &mut Value, literals: &Redactor) {
    for (name, item) in
        value.as_object_mut().into_iter().flatten().filter(|(name, _)| *name != "env")
    {
        match item {
            Value::String(text) if secrets::is_secret_name(name) => {
                *text = literals.mask_known(text)
            }
            _ => mask_by_name(item, literals),
        }
    }
}

struct Judge {
    /// The user's own settings, and those with the project's on top. Both have every key.
    own: Value,
    merged: Value,
    profiles: Profiles,
}

pub fn of_project(places: &Places) -> Result<Vec<Claim>> {
    let mut claims = of_config(places)?;
    for agent in OtherAgent::ALL {
        let files = agent.project_files(places);
        if files.is_empty() || !is_opted_in(agent, places)? {
            continue;
        }
        for file in files {
            let name = format!("the hooks of {}", file.strip_prefix(&places.project)?.display());
            let layer = Layer::read(&file)?;
            claims.extend(
                hooks::written_in(&layer).map(|value| Claim { name, value: value.clone() }),
            );
        }
    }
    Ok(claims)
}

fn is_opted_in(agent: OtherAgent, places: &Places) -> Result<bool> {
    let names = |file| anyhow::Ok(Layer::read(file)?.check()?.hooks_from.contains(&agent));
    let (global, project) = (places.global_config(), places.project_config());
    Ok(names(&global)? || names(&project)?)
}

fn of_config(places: &Places) -> Result<Vec<Claim>> {
    let (file, global) = (places.project_config(), places.global_config());
    if !file.exists() && !places.project_profiles().exists() {
        return Ok(Vec::new());
    }
    let (user, project) = (Layer::read(&global)?, Layer::read(&file)?);
    let (own, understood, mut merged) = (json!(user.check()?), json!(project.check()?), user.value);
    merge(&mut merged, project.value.clone(), &Key::default());
    let (judge, mut claims) = (
        Judge {
            profiles: Profiles::load(&Places { trust: Trust::Granted, ..places.clone() }),
            own,
            merged: json!(serde_json::from_value::<Settings>(merged)?),
        },
        Vec::new(),
    );
    if places.resolve(&file) != places.resolve(&global) {
        judge.collect(&project.unexpanded(), &understood, &Key::default(), &mut claims);
    }
    let of_project = judge.profiles.by_name.iter().filter(|(_, found)| {
        found.path.as_ref().is_some_and(|path| {
            path.starts_with(places.project_profiles()) && !path.starts_with(&places.state)
        })
    });
    let providers = of_project
        .filter_map(|(name, found)| Some((name, found.profile.as_ref().ok()?.provider.as_ref()?)));
    let remote = providers.filter(|(_, alias)| judge.is_remote(alias));
    claims.extend(remote.map(|(name, alias)| Claim {
        name: format!("the provider of the profile {name}"),
        value: json!(alias),
    }));
    Ok(claims)
}

impl Judge {
    /// A key that this version does not use is no claim. It becomes one in the version that does.
    fn collect(&self, written: &Value, understood: &Value, key: &Key, claims: &mut Vec<Claim>) {
        let parts: Vec<&str> = key.parts().iter().map(String::as_str).collect();
        let is_whole = matches!(
            parts[..],
            ["provider", "providers", _]
                | ["ssh", "hosts", _]
                | ["lsp", "servers", _]
                | ["environments", _]
                | ["memory", "embeddingEndpoint"]
        );
        match (written, &parts[..]) {
            (Value::Array(servers), ["mcp", "servers"]) => {
                let live = servers.iter().filter(|server| server["enabled"] != false);
                let name = |server: &Value| {
                    key.child(server["name"].as_str().unwrap_or_default()).to_string()
                };
                claims
                    .extend(live.map(|server| Claim { name: name(server), value: server.clone() }));
            }
            (Value::Object(entries), _) if !is_whole => {
                for (name, item) in entries {
                    understood.get(name).into_iter().for_each(|understood| {
                        self.collect(item, understood, &key.child(name), claims)
                    });
                }
            }
            _ if self.is_harmless(key, &parts, written) => {}
            _ => claims.push(Claim { name: key.to_string(), value: written.clone() }),
        }
    }

    fn is_harmless(&self, key: &Key, parts: &[&str], written: &Value) -> bool {
        let [own, merged] =
            [&self.own, &self.merged].map(|all| key.find(all).unwrap_or(&Value::Null));
        let (text, is) =
            (written.as_str().map_or(written.to_string(), String::from), |name: &str| {
                key.parts().starts_with(Key::from(name).parts())
            });
        let is_local = |alias: &Value| alias.as_str().is_some_and(|alias| !self.is_remote(alias));
        // The user's key for a remote server must not go to a local one either.
        let stays_local = |url: &str| {
            is_loopback(&merged[url])
                && (is_loopback(&own[url]) || own[url].as_str().is_none_or(str::is_empty))
        };
        own == merged
            || HARMLESS.into_iter().any(is) && !text.contains("${")
            || HARMLESS_AS.into_iter().any(|(name, value)| is(name) && text == value)
            || match parts {
                ["provider", "providers", _] => {
                    stays_local("baseUrl") || merged["baseUrl"].is_null()
                }
                ["memory", "embeddingEndpoint"] => stays_local("url"),
                ["agents", "defaultProfile"] => {
                    let profile = self.profiles.get(merged.as_str().unwrap_or_default()).ok();
                    profile
                        .and_then(|profile| profile.provider.as_ref())
                        .is_none_or(|alias| !self.is_remote(alias))
                }
                ["provider", "default"] => is_local(merged),
                // Beside one of the user's, it could outrank that one with a milder policy.
                ["environments", _] => {
                    self.own["environments"] == json!({}) && merged["policy"] != "allow"
                }
                ["tools", "guardedCommands", _] => {
                    text == "block" || own.is_null() && text != "allow"
                }
                ["session", ..] => self.own["session"] == json!(Session::default()),
                ["provider", "fallback"] => {
                    merged.as_array().is_some_and(|aliases| aliases.iter().all(is_local))
                }
                ["tools", "destructivePatterns"] => own
                    .as_array()
                    .into_iter()
                    .flatten()
                    .all(|pattern| merged.as_array().is_some_and(|all| all.contains(pattern))),
                _ => false,
            }
    }

    fn is_remote(&self, alias: &str) -> bool {
        let url = &self.merged["provider"]["providers"][alias]["baseUrl"];
        !url.is_null() && !is_loopback(url)
    }
}

fn is_loopback(url: &Value) -> bool {
    url.as_str().and_then(|url| url.trim().parse().ok()).is_some_and(|url| net::is_loopback(&url))
}
