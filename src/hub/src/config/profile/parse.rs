//! Reads one profile: YAML between two lines of `---`, and then the prompt.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::config::front_matter::{self, Parts};
use crate::config::{Consent, claude_tools, nearest};

const KEYS: [&str; 11] = [
    "description",
    "mode",
    "allowedTools",
    "provider",
    "model",
    "destructivePolicy",
    "budget",
    "tools",
    "disallowedTools",
    "maxTurns",
    "permissionMode",
];
/// Of Claude Code. They change nothing that an agent may do.
const IDLE_KEYS: [&str; 7] =
    ["name", "color", "skills", "mcpServers", "memory", "effort", "background"];
const CLAUDE_MODELS: [&str; 5] = ["inherit", "sonnet", "opus", "haiku", "claude-"];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "lines of `key: value`")]
pub struct Profile {
    pub description: String,
    mode: Option<String>,
    #[serde(alias = "tools")]
    pub allowed_tools: Option<Tools>,
    pub disallowed_tools: Option<Tools>,
    #[serde(skip_serializing)]
    max_turns: Option<NonZeroUsize>,
    permission_mode: Option<String>,
    /// What a file of Claude Code calls itself.
    #[serde(skip)]
    pub(super) name: Option<String>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub destructive_policy: Option<Consent>,
    pub budget: Budget,
    #[serde(skip)]
    pub prompt: String,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
pub struct Budget {
    pub max_iterations: Option<NonZeroUsize>,
    pub max_tokens: Option<NonZeroUsize>,
    pub timeout_ms: Option<NonZeroU64>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged, expecting = "allowedTools must be a list of tool names")]
pub enum Tools {
    List(Vec<String>),
    WithCommas(String),
}

impl Tools {
    pub fn written(&self) -> Vec<&str> {
        let names = match self {
            Self::List(names) => names.iter().map(String::as_str).collect(),
            Self::WithCommas(names) => Vec::from_iter(names.split(',')),
        };
        names.into_iter().map(str::trim).filter(|name| !name.is_empty()).collect()
    }

    /// `Bash(git *)` matches nothing, since the whole of `exec` would be more than it allows.
    pub fn globs(&self) -> Result<GlobSet, globset::Error> {
        globs(self.written())
    }

    /// `Bash(rm *)` matches the whole of `exec`.
    pub fn forbidding_globs(&self) -> Result<GlobSet, globset::Error> {
        globs(self.written().into_iter().filter_map(|name| name.split('(').next()))
    }
}

/// A name may be Claude Code's.
pub fn globs<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for name in names {
        let is_server = name.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__"));
        let pattern = match claude_tools::ours(name) {
            Some("exec") => "{exec,job}".into(),
            Some(ours) => ours.into(),
            None if is_server && !name.contains('*') => format!("{name}__*"),
            None => name.into(),
        };
        set.add(Glob::new(&pattern)?);
    }
    set.build()
}

impl Profile {
    /// An error starts with the path and the line.
    pub fn parse(text: &str, path: &Path, is_claudes: bool) -> Result<Self, String> {
        let at = |line: usize, what: &dyn std::fmt::Display| {
            format!("{}:{line}: {what}", path.display())
        };
        let Parts { head, body } =
            front_matter::split(text).map_err(|line| at(line, &"this `---` is never closed"))?;
        let line_of =
            |key: &str| head.lines().position(|line| line.starts_with(key)).unwrap_or(0) + 1;
        let quoted = || head.lines().map(with_quoted_description).collect::<Vec<_>>().join("\n");
        let parsed = if is_claudes {
            from_claudes(&head)
        } else {
            from_yaml(&head).or_else(|_| from_yaml(&quoted()))
        };
        let (mut profile, keys) = parsed.map_err(|error| {
            let line =
                error.location().map_or(1, |location| location.line()).min(head.lines().count());
            at(line, &error.to_string().split(" at line ").next().unwrap_or_default())
        })?;
        let has = |wanted: &str| keys.iter().any(|key| key == wanted);
        for key in keys
            .iter()
            .filter(|key| !KEYS.contains(&key.as_str()) && !IDLE_KEYS.contains(&key.as_str()))
        {
            // A restriction that is mistyped must not pass for none.
            if let Some(meant) = nearest(key, KEYS) {
                return Err(at(
                    line_of(key),
                    &format!("{key} is not a key. Did you mean {meant}?"),
                ));
            }
            profile.warnings.push(at(line_of(key), &format!("this version does not use {key}.")));
        }
        if let Some(key) = ["allowedTools", "tools"].into_iter().find(|key| has(key)) {
            let tools = profile.allowed_tools.get_or_insert(Tools::List(Vec::new()));
            tools.globs().map_err(|error| at(line_of(key), &error))?;
        }
        let forbidden = profile.disallowed_tools.as_ref().map(Tools::forbidding_globs);
        forbidden.transpose().map_err(|error| at(line_of("disallowedTools"), &error))?;
        if is_claudes || has("tools") {
            profile.model.take_if(|model| CLAUDE_MODELS.iter().any(|name| model.starts_with(name)));
        }
        profile.budget.max_iterations = profile.budget.max_iterations.or(profile.max_turns);
        profile.description = profile.description.split_whitespace().collect::<Vec<_>>().join(" ");
        profile.prompt = body;
        Ok(profile)
    }

    /// No other mode of Claude Code counts, since each would loosen something.
    pub fn is_read_only(&self) -> bool {
        self.permission_mode.as_deref() == Some("plan")
    }

    /// A primary one is meant for `run --agent`.
    pub fn is_for_subagents(&self) -> bool {
        self.mode.as_deref() != Some("primary")
    }
}

/// Also returns every key that is written.
fn from_yaml(yaml: &str) -> Result<(Profile, Vec<String>), yaml_serde::Error> {
    let profile: Option<Profile> = yaml_serde::from_str(yaml)?;
    let keys: Option<BTreeMap<String, IgnoredAny>> = yaml_serde::from_str(yaml)?;
    Ok((profile.unwrap_or_default(), keys.unwrap_or_default().into_keys().collect()))
}

fn from_claudes(head: &str) -> Result<(Profile, Vec<String>), yaml_serde::Error> {
    let mut keys = front_matter::lenient(head);
    // There, an empty `tools` means all of them.
    keys.retain(|_, value| !value.is_null());
    if let Some(tools) = keys.remove("allowed-tools") {
        keys.entry("tools").or_insert(tools);
    }
    let (profile, written) = from_yaml(&yaml_serde::to_string(&keys)?)?;
    let name = keys.get("name").and_then(|name| name.as_str()).map(String::from);
    Ok((Profile { name, ..profile }, written))
}

/// People write `description: Reviews: fast`, which is not YAML.
fn with_quoted_description(line: &str) -> String {
    match line.strip_prefix("description:").map(str::trim) {
        Some(words) if !words.is_empty() && !words.starts_with(['|', '>']) => {
            format!("description: {}", serde_json::json!(words))
        }
        _ => line.into(),
    }
}
