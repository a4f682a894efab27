//! Reads one profile: YAML between two lines of `---`, and then the prompt.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::config::{Consent, nearest};

const FENCE: &str = "---";
const KEYS: [&str; 7] =
    ["description", "mode", "allowedTools", "provider", "model", "destructivePolicy", "budget"];

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "lines of `key: value`")]
pub struct Profile {
    pub description: String,
    mode: Option<String>,
    pub allowed_tools: Option<Tools>,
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
    pub fn globs(&self) -> Result<GlobSet, globset::Error> {
        let patterns = match self {
            Self::List(patterns) => patterns.iter().map(String::as_str).collect(),
            Self::WithCommas(patterns) => Vec::from_iter(patterns.split(',')),
        };
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            set.add(Glob::new(pattern.trim())?);
        }
        set.build()
    }
}

impl Profile {
    /// An error starts with the path and the line.
    pub fn parse(text: &str, path: &Path) -> Result<Self, String> {
        let at = |line: usize, what: &dyn std::fmt::Display| {
            format!("{}:{line}: {what}", path.display())
        };
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<&str> = text.trim_start_matches('\u{FEFF}').lines().collect();
        let mut fences = (0..lines.len()).filter(|&index| lines[index].trim_end() == FENCE);
        let (head, body) = match fences
            .next()
            .filter(|&first| lines[..first].iter().all(|line| line.trim().is_empty()))
        {
            None => (&[][..], &lines[..]),
            Some(first) => {
                let last =
                    fences.next().ok_or_else(|| at(first + 1, &"this `---` is never closed"))?;
                (&lines[..last], &lines[last + 1..])
            }
        };
        let line_of =
            |key: &str| head.iter().position(|line| line.starts_with(key)).unwrap_or(0) + 1;
        let (mut profile, keys) = from_yaml(&head.join("\n"))
            .or_else(|_| {
                from_yaml(
                    &head
                        .iter()
                        .map(|line| with_quoted_description(line))
                        .collect::<Vec<_>>()
                        .join("\n"),
                )
            })
            .map_err(|error| {
                let line = error.location().map_or(1, |location| location.line()).min(head.len());
                at(line, &error.to_string().split(" at line ").next().unwrap_or_default())
            })?;
        for key in keys.iter().filter(|key| !KEYS.contains(&key.as_str()) && *key != "name") {
            // A restriction that is mistyped must not pass for none.
            match nearest(key, KEYS).or((key == "tools").then_some("allowedTools")) {
                Some(meant) => {
                    return Err(at(
                        line_of(key),
                        &format!("{key} is not a key. Did you mean {meant}?"),
                    ));
                }
                None => profile
                    .warnings
                    .push(at(line_of(key), &format!("this version does not use {key}."))),
            }
        }
        if keys.iter().any(|key| key == "allowedTools") {
            let tools = profile.allowed_tools.get_or_insert(Tools::List(Vec::new()));
            tools.globs().map_err(|error| at(line_of("allowedTools"), &error))?;
        }
        profile.description = profile.description.split_whitespace().collect::<Vec<_>>().join(" ");
        profile.prompt = body.join("\n").trim().into();
        Ok(profile)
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

/// People write `description: Reviews: fast`, which is not YAML.
fn with_quoted_description(line: &str) -> String {
    match line.strip_prefix("description:").map(str::trim) {
        Some(words) if !words.is_empty() && !words.starts_with(['|', '>']) => {
            format!("description: {}", serde_json::json!(words))
        }
        _ => line.into(),
    }
}
