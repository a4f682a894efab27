//! Loads the global and the project `.stratumrc.json` into one set of typed settings.

mod claims;
pub mod claude_tools;
mod consent;
mod edit;
pub mod front_matter;
pub mod hooks;
mod key;
mod layer;
pub mod limits;
mod memory;
mod new_provider;
mod places;
pub mod profile;
mod rule;
mod secrets;
pub mod settings;
mod trust;
mod unknown;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use stratum_kit::Redactor;

pub use claims::Claim;
pub use consent::Consent;
pub use edit::Editor;
use hooks::UserHooks;
pub use key::Key;
pub use layer::{Layer, SECRET_OPENINGS, expand_text, is_variable_name};
pub use memory::instructions_in;
pub use new_provider::NewProvider;
pub use places::{CONFIG_FILE, Places};
pub use rule::{PathPattern, Rule};
pub use secrets::mask as mask_secrets;
use settings::{AuditLog, Provider, Settings};
pub use trust::{Ledger, Trust, Untrusted};
use unknown::Unknown;
pub use unknown::nearest;

/// How many unused keys the one notice about them names.
const NAMED_UNUSED_KEYS: usize = 6;
/// A shorter one would be part of ordinary words.
const MIN_LITERAL_CHARS: usize = 4;

/// The provider that `OPENAI_BASE_URL` names.
pub const ENVIRONMENT_ALIAS: &str = "OPENAI_BASE_URL";

#[derive(Clone)]
pub struct Config {
    pub places: Places,
    pub settings: Settings,
    pub warnings: Vec<String>,
    pub redactor: Redactor,
    pub hooks: UserHooks,
    /// The MCP servers that an editor brought. No file has them.
    pub guests: Vec<settings::McpServer>,
    /// By the name of an MCP server, the variable that should hold its secret.
    pub unset_secrets: HashMap<String, String>,
    /// Both files merged, with the keys that `settings` lacks.
    written: Value,
}

impl Config {
    /// It fails with [`Untrusted`] if the project asks for more than the user has granted.
    pub fn load(places: Places) -> Result<Self> {
        trust::check(&places)?;
        let mut files = vec![places.global_config()];
        files.extend((places.trust != Trust::Withheld).then(|| places.project_config()));
        files.dedup();
        let (mut written, mut warnings, mut unused) = (json!({}), Vec::new(), Vec::new());
        let (mut hooks, mut unset) = (UserHooks::default(), Vec::new());
        for file in files {
            let layer = Layer::read(&file)?;
            let mut unused_here = Vec::new();
            for Unknown { key, suggestion } in unknown_keys(&layer)? {
                match suggestion {
                    Some(meant) => warnings.push(format!(
                        "{} is not a setting. Did you mean {meant}?",
                        layer.locate(&key)
                    )),
                    None => unused_here.push(key.to_string()),
                }
            }
            if !unused_here.is_empty() {
                unused.push(format!("{} in {}", abridge(&unused_here), file.display()));
            }
            warnings.extend(layer.unset_variables.iter().map(|(key, name)| {
                format!("{} uses ${{{name}}}, which is not set.", layer.locate(key))
            }));
            hooks.add(&layer)?;
            unset.extend(secrets::unset_of_servers(&layer));
            merge(&mut written, layer.value, &Key::default());
        }
        if !unused.is_empty() {
            warnings.push(format!("this version does not use {}.", unused.join("; ")));
        }
        let settings = Settings::deserialize(&written)?;
        for file in settings.hooks_from.iter().flat_map(|agent| agent.files(&places)) {
            hooks.add(&Layer::read(&file)?)?;
        }
        warnings.extend(hooks.skipped.iter().cloned());
        let idle =
            settings.environments.iter().filter(|(_, environment)| environment.r#match.is_empty());
        warnings.extend(idle.map(|(name, _)| {
            format!("the environment {name} has no \"match\", so it protects nothing.")
        }));
        let logins = settings.ssh.hosts.iter().flat_map(|(alias, host)| {
            [host.passphrase(alias), host.password(alias), Ok(host.sudo_password())]
        });
        let secrets =
            secrets::take(&mut written.clone()).into_iter().chain(logins.flatten().flatten());
        let hub_token = std::fs::read_to_string(places.hub_token())
            .map(|token| token.trim_start_matches(layer::BOM).trim().into());
        let redactor = Redactor::new(
            secrets.chain(secrets::VARIABLES.iter().flat_map(std::env::var)).chain(hub_token),
        );
        let literals =
            settings.tools.redaction.extra_patterns.iter().map(|literal| literal.value.clone());
        let (literals, too_short): (Vec<_>, Vec<_>) =
            literals.partition(|value| value.chars().count() >= MIN_LITERAL_CHARS);
        if !too_short.is_empty() {
            warnings.push(format!("a value of tools.redaction.extraPatterns has under {MIN_LITERAL_CHARS} characters, and is NOT masked."));
        }
        redactor.learn(&Redactor::of_literals(literals));
        let unset_secrets = unset
            .into_iter()
            .filter(|secret| secret.is_in(&written))
            .map(|secret| (secret.server, secret.variable))
            .collect();
        Ok(Self {
            places,
            settings,
            warnings,
            redactor,
            hooks,
            guests: Vec::new(),
            unset_secrets,
            written,
        })
    }

    /// Adds its secrets to `shared`, and uses that from now on. So what is already running masks them too.
    pub fn share_redactor(&mut self, shared: &Redactor) {
        shared.learn(&self.redactor);
        self.redactor = shared.clone();
    }

    /// A server of the config keeps its name, since the user's rules mean that one.
    pub fn add_guests(&mut self, guests: Vec<settings::McpServer>) {
        self.redactor.learn(&Redactor::new(secrets::take(&mut json!(guests))));
        for guest in &guests {
            if self.settings.mcp.servers.iter().any(|known| known.name == guest.name) {
                self.warnings.push(format!(
                    "the editor's MCP server {} is left out, since another has that name.",
                    guest.name
                ));
            } else {
                self.settings.mcp.servers.push(guest.clone());
            }
        }
        self.guests = guests;
    }

    /// Every setting in force, defaults included, with secrets masked.
    pub fn shown(&self) -> Value {
        let mut all = json!(self.settings);
        // Hooks add up, so each would show twice.
        all["hooks"] = json!({});
        merge(&mut all, self.written.clone(), &Key::default());
        secrets::mask(&mut all, &self.redactor);
        all
    }

    /// The project's file if it sets `key`, and otherwise the global one.
    pub fn file_with(&self, key: &Key) -> Result<PathBuf> {
        let project = Layer::read(&self.places.project_config())?;
        Ok(if key.find(&project.value).is_some() {
            project.path
        } else {
            self.places.global_config()
        })
    }

    /// Saves `model` for a provider that has none, and returns the file.
    ///
    /// A server that was found by itself is saved with it, unless its address and key are the
    /// environment's to give.
    pub fn save_first_model(
        &self,
        alias: &str,
        found: &Provider,
        model: &str,
    ) -> Result<Option<PathBuf>> {
        let key = Key::provider(alias);
        let file = self.file_with(&key)?;
        let editor = Editor::open(&file, &self.places)?;
        if found.model.is_some()
            || alias == ENVIRONMENT_ALIAS
            || key.child("model").find(editor.original()).is_some()
        {
            return Ok(None);
        }
        if key.find(editor.original()).is_none() {
            editor.set(&key.child("baseUrl"), &json!(found.base_url))?;
        }
        editor.set(&key.child("model"), &json!(model))?;
        editor.save()?;
        Ok(Some(file))
    }

    /// The variables that hold the keys of providers and the passwords of hosts.
    pub fn secret_variables(&self) -> Vec<OsString> {
        let mut own = json!([
            self.written["provider"],
            self.written["memory"],
            self.written["tools"],
            self.written["ssh"]
        ]);
        let secrets = secrets::take(&mut own);
        let is_secret = |name: &str, value: &str| {
            let is_ours = secrets::VARIABLES.contains(&name) || name.starts_with("STRATUM_SSH_");
            // A placeholder such as `ollama` may be the value of USER too.
            let holds_one = secrets.iter().any(|secret| secret.trim() == value)
                && (self.redactor.knows(value) || secrets::is_secret_name(name));
            is_ours || holds_one || secrets.contains(&format!("env:{name}"))
        };
        let found = std::env::vars_os().filter(|(name, value)| {
            is_secret(&name.to_string_lossy(), value.to_string_lossy().trim())
        });
        found.map(|(name, _)| name).collect()
    }

    pub fn log_dir(&self) -> PathBuf {
        let configured = self.settings.logging.file.dir.as_deref();
        configured.map_or_else(|| self.places.state.join("logs"), |dir| self.places.resolve(dir))
    }

    pub fn audit_log(&self) -> Option<PathBuf> {
        match &self.settings.tools.audit_log {
            AuditLog::Enabled(enabled) => {
                enabled.then(|| self.places.state.join("logs").join("exec-audit.jsonl"))
            }
            AuditLog::At(path) => Some(self.places.resolve(path)),
        }
    }
}

/// Sets `key` to what a person typed: JSON where the key takes it, and text otherwise.
///
/// Returns whether this version uses the key.
pub fn set_typed(editor: &Editor, key: &Key, typed: &str) -> Result<bool> {
    let text = json!(typed);
    let value = serde_json::from_str(typed).unwrap_or_else(|_| text.clone());
    for candidate in [&value, &text, &value] {
        editor.set(key, candidate)?;
        if editor.draft()?.check().is_ok() {
            break;
        }
    }
    let unknown = unknown_keys(&editor.draft()?)?
        .into_iter()
        .find(|unknown| key.parts().starts_with(unknown.key.parts()));
    match unknown {
        Some(Unknown { key, suggestion: Some(meant) }) => {
            anyhow::bail!("{key} is not a setting. Did you mean {meant}?")
        }
        unknown => Ok(unknown.is_none()),
    }
}

fn unknown_keys(layer: &Layer) -> Result<Vec<Unknown>> {
    Ok(unknown::find(&layer.value, &json!(layer.check()?), &Key::default()))
}

fn abridge(keys: &[String]) -> String {
    match keys.split_at_checked(NAMED_UNUSED_KEYS) {
        Some((named, rest @ [_, ..])) => {
            format!("{} and {} more keys", named.join(", "), rest.len())
        }
        _ => keys.join(", "),
    }
}

/// Objects merge by key and MCP servers by name, and rules, masks and hooks add up. Anything else is replaced.
fn merge(base: &mut Value, over: Value, at: &Key) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over {
                let at = at.child(&name);
                merge(base.entry(name).or_insert(Value::Null), value, &at);
            }
        }
        (Value::Array(base), Value::Array(over)) if at.parts() == ["mcp", "servers"] => {
            for server in over {
                match base.iter_mut().find(|known| known["name"] == server["name"]) {
                    Some(known) => merge(known, server, &at.child("*")),
                    None => base.push(server),
                }
            }
        }
        (Value::Array(base), Value::Array(over))
            if [
                "tools.permissions",
                "tools.redaction",
                "tools.readOnlyCommands",
                "hooks",
                "hooksFrom",
            ]
            .into_iter()
            .any(|list| at.parts().starts_with(Key::from(list).parts())) =>
        {
            let new: Vec<_> = over.into_iter().filter(|rule| !base.contains(rule)).collect();
            base.extend(new);
        }
        (base, over) => *base = over,
    }
}
