//! The user's hooks, in Claude Code's format: those of our configs, and those of other agents that are opted in to.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Key, Layer, Places, Trust, nearest};

pub type Hooks = IndexMap<String, Vec<HookGroup>>;

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(expecting = "an object")]
pub struct HookGroup {
    /// Names with `|` between them, or a regex. Without it, all match.
    #[serde(default)]
    matcher: Option<String>,
    hooks: Vec<Handler>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Handler {
    /// Only `command` runs.
    r#type: Option<String>,
    pub command: String,
    /// With these, `command` is a program, and no shell is used.
    pub args: Option<Vec<String>>,
    /// In seconds.
    pub timeout: Option<f64>,
    /// A rule such as `Bash(git *)`, which a call must match too.
    pub r#if: Option<String>,
    /// Nothing waits for it.
    pub r#async: bool,
    pub on_failure: OnFailure,
    /// Shown in place of the command while it takes long.
    pub status_message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Continue,
    Block,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum OtherAgent {
    Claude,
    Codex,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HookEvent {
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    UserPromptSubmit,
    Stop,
    SubagentStop,
    SessionStart,
    SessionEnd,
    PreCompact,
    Notification,
}

/// One handler, ready to run.
#[derive(Clone)]
pub struct UserHook {
    pub event: HookEvent,
    pub handler: Handler,
    pub file: PathBuf,
    /// `None` matches all.
    matcher: Option<Regex>,
}

#[derive(Clone, Default)]
pub struct UserHooks {
    pub all: Vec<UserHook>,
    /// Why each of the others does not run.
    pub skipped: Vec<String>,
}

impl HookEvent {
    const ALL: [Self; 11] = [
        Self::PreToolUse,
        Self::PermissionRequest,
        Self::PostToolUse,
        Self::PostToolUseFailure,
        Self::UserPromptSubmit,
        Self::Stop,
        Self::SubagentStop,
        Self::SessionStart,
        Self::SessionEnd,
        Self::PreCompact,
        Self::Notification,
    ];

    pub fn name(self) -> String {
        format!("{self:?}")
    }
}

impl OtherAgent {
    pub const ALL: [Self; 2] = [Self::Claude, Self::Codex];

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Those that exist, the user's first.
    pub fn files(self, places: &Places) -> Vec<PathBuf> {
        let own = Some(places.home().join(self.file_names()[0])).filter(|file| file.exists());
        own.into_iter().chain(self.project_files(places)).collect()
    }

    pub(super) fn project_files(self, places: &Places) -> Vec<PathBuf> {
        let files = self.file_names().iter().map(|name| places.project.join(name));
        files
            .filter(|file| file.exists() && places.has_project() && places.trust != Trust::Withheld)
            .collect()
    }

    fn file_names(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[".claude/settings.json", ".claude/settings.local.json"],
            Self::Codex => &[".codex/hooks.json"],
        }
    }
}

impl UserHook {
    /// Whether it is for one of `names`. An event that has none matches every hook.
    pub fn matches(&self, names: &[&str]) -> bool {
        names.is_empty()
            || self
                .matcher
                .as_ref()
                .is_none_or(|matcher| names.iter().any(|name| matcher.is_match(name)))
    }
}

impl UserHooks {
    pub(super) fn add(&mut self, layer: &Layer) -> Result<()> {
        let Some(written) = written_in(layer) else { return Ok(()) };
        let key = Key::from("hooks");
        let events = Hooks::deserialize(written)
            .map_err(|error| anyhow!("{}: {error}", layer.locate(&key)))?;
        for (name, groups) in events {
            let place = || layer.locate(&key.child(&name));
            let Some(event) = HookEvent::ALL.into_iter().find(|event| event.name() == name) else {
                let meant = nearest(&name, HookEvent::ALL.map(HookEvent::name));
                let hint = meant.map(|meant| format!(" Did you mean {meant}?")).unwrap_or_default();
                self.skipped.push(format!("{} is no event that Stratum has.{hint}", place()));
                continue;
            };
            for HookGroup { matcher, hooks } in groups {
                let matcher = compile(matcher.as_deref().unwrap_or_default());
                let matcher = matcher.map_err(|error| {
                    anyhow!("{} has a matcher that is no regex: {error}", place())
                })?;
                for handler in hooks {
                    match handler.r#type.as_deref().unwrap_or("command") {
                        "command" if handler.command.trim().is_empty() => {
                            self.skipped.push(format!("{} has a hook with no command.", place()))
                        }
                        "command" => self.all.push(UserHook {
                            event,
                            handler,
                            file: layer.path.clone(),
                            matcher: matcher.clone(),
                        }),
                        other => self.skipped.push(format!(
                            "{} has a hook of the type {other}, and only commands run.",
                            place()
                        )),
                    }
                }
            }
        }
        Ok(())
    }

    /// Their settings and the scripts that they name. Whoever writes one decides what runs outside the gate.
    pub fn files(&self, places: &Places) -> Vec<PathBuf> {
        let of_word = |word: &str| {
            let in_project = ["${CLAUDE_PROJECT_DIR}/", "$CLAUDE_PROJECT_DIR/"]
                .iter()
                .find_map(|start| word.strip_prefix(start));
            let path = word
                .strip_prefix("$HOME/")
                .map_or(in_project.unwrap_or(word).into(), |rest| format!("~/{rest}"));
            Some(stratum_kit::files::resolve(&places.project, Path::new(&path)))
                .filter(|file| file.is_file())
        };
        let of_hook = |UserHook { handler, file, .. }: &UserHook| {
            let words = [stratum_kit::program::words(&handler.command), handler.args.clone()]
                .into_iter()
                .flatten()
                .flatten();
            // A later word is more likely a file that the script works on.
            let script =
                words.filter_map(|word| of_word(&word)).find(|file| !file.starts_with("/usr"));
            script.into_iter().chain([places.resolve(file)])
        };
        self.all.iter().flat_map(of_hook).collect()
    }
}

/// `None` if it has no hooks, or has turned them off.
pub fn written_in(layer: &Layer) -> Option<&Value> {
    layer
        .value
        .get("hooks")
        .filter(|hooks| **hooks != json!({}) && layer.value["disableAllHooks"] != true)
}

fn compile(matcher: &str) -> Result<Option<Regex>, regex::Error> {
    let is_list =
        matcher.chars().all(|char| char.is_ascii_alphanumeric() || "_-|, ".contains(char));
    match matcher {
        "" | "*" => Ok(None),
        _ if is_list => {
            Regex::new(&format!("^({})$", matcher.replace(' ', "").replace(',', "|"))).map(Some)
        }
        _ => Regex::new(matcher).map(Some),
    }
}
