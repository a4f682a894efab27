//! One skill or command file. Both are a prompt with a name, so they are read alike.

use std::path::{Path, PathBuf};

use serde_json::Value;
use stratum_hub::config::Places;
use stratum_hub::config::front_matter::{self, Parts};
use stratum_kit::text;

const MAX_BYTES: usize = 256 << 10;
const NAME_CHARS: usize = 64;
const DESCRIPTION_CHARS: usize = 1024;
/// They would run it in another way, or spare it a question.
const IGNORED_KEYS: [&str; 6] = ["model", "agent", "subtask", "context", "hooks", "allowed-tools"];

pub struct Recipe {
    pub name: String,
    pub description: String,
    pub path: PathBuf,
    /// Whether the model is told of it, and whether `/name` runs it.
    pub is_for_model: bool,
    pub is_for_user: bool,
    pub(crate) is_skill: bool,
    pub(crate) hint: String,
    pub(crate) body: String,
    /// The number of the first argument: `$0` or `$1`.
    pub(crate) first_argument: usize,
    pub(crate) argument_names: Vec<String>,
    pub(crate) ignored_keys: Vec<&'static str>,
}

/// How the files of one folder are read.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub is_skill: bool,
    pub first_argument: usize,
}

impl Recipe {
    /// `name` is what its place calls it. A skill may name itself.
    pub(super) fn parse(
        source: &str,
        path: PathBuf,
        name: &str,
        format: Format,
    ) -> Result<Self, String> {
        if source.len() > MAX_BYTES {
            return Err(format!("{} is over 256 KiB", path.display()));
        }
        let Parts { head, body } = front_matter::split(source)
            .map_err(|line| format!("{}:{line}: this `---` is never closed", path.display()))?;
        let keys = Value::Object(front_matter::lenient(&head));
        let first_line = || body.lines().next().map(|line| line.trim_start_matches('#').into());
        let description = as_text(&keys["description"]).or_else(first_line);
        let description = description.ok_or_else(|| format!("{} is empty", path.display()))?;
        // Some skills give a title there, which nobody could type as a command.
        let own_name = as_text(&keys["name"]).filter(|own| format.is_skill && !own.contains(' '));
        let name = own_name.unwrap_or(name.into());
        let names = as_text(&keys["arguments"]).unwrap_or_default();
        let names = names.split(['[', ']', ',', ' ']).filter(|name| !name.is_empty());
        Ok(Self {
            name: text::one_line(&name, NAME_CHARS).replace(' ', "-"),
            description: text::one_line(&description, DESCRIPTION_CHARS),
            is_for_model: format.is_skill && keys["disable-model-invocation"] != true,
            is_for_user: keys["user-invocable"] != false,
            is_skill: format.is_skill,
            hint: text::one_line(&as_text(&keys["argument-hint"]).unwrap_or_default(), NAME_CHARS),
            first_argument: format.first_argument,
            argument_names: names.map(String::from).collect(),
            ignored_keys: IGNORED_KEYS.into_iter().filter(|key| !keys[key].is_null()).collect(),
            path,
            body,
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// What a skill's text starts with. The history is searched for it.
    pub(crate) fn heading(&self, places: &Places) -> String {
        format!("[The skill {}. Its files are in {}]", self.name, places.shown(self.folder()))
    }

    /// For a model that asks for it. Nothing in it is run.
    pub(crate) fn text(&self, places: &Places) -> String {
        let body = (self.body.replace("${CLAUDE_SKILL_DIR}", &self.folder().to_string_lossy()))
            .replace("${CLAUDE_PROJECT_DIR}", &places.project.to_string_lossy());
        format!("{}\n{body}", self.heading(places))
    }
}

/// People write a hint such as `[file]`, which YAML takes for a list.
fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.trim().is_empty()),
        Value::Array(items) => {
            Some(format!("[{}]", Vec::from_iter(items.iter().filter_map(as_text)).join(", ")))
        }
        other => Some(other.to_string()),
    }
}
