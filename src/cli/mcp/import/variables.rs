//! Other agents' ways to write a variable, as Stratum's.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use stratum_kit::files::expand_tilde;

static VARIABLE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\$?\{env:(?<env>\w+)\}|\$?\{file:(?<file>[^}]+)\}|\$\{(?<name>\w+)(?::-(?<default>[^}]*))?\}|\$(?<bare>[A-Za-z_]\w*)").ok()
});

#[derive(Clone, Copy)]
pub struct Variables<'a> {
    pub project: &'a str,
    /// That of their config.
    pub folder: &'a Path,
    /// As Gemini does. To the others, `$NAME` is text or is meant for a shell.
    pub takes_bare_names: bool,
}

impl Variables<'_> {
    /// A number becomes the text that a program gets.
    pub fn translate(&self, value: &Value) -> Value {
        match (value, &*VARIABLE) {
            (Value::String(text), Some(variable)) => {
                variable.replace_all(text, |found: &Captures| self.ours(found)).into()
            }
            (Value::Array(items), _) => items.iter().map(|item| self.translate(item)).collect(),
            (Value::Number(_) | Value::Bool(_), _) => value.to_string().into(),
            _ => value.clone(),
        }
    }

    /// In any format, a key that is nothing but `$NAME` was meant as a variable.
    pub fn translate_setting(&self, value: &Value) -> Value {
        let name =
            value.as_str().and_then(|text| text.trim_start_matches("Bearer ").strip_prefix('$'));
        let is_name = name.is_some_and(|name| {
            name.chars()
                .all(|char| char.is_ascii_uppercase() || char.is_ascii_digit() || char == '_')
        });
        Self { takes_bare_names: self.takes_bare_names || is_name, ..*self }.translate(value)
    }

    fn ours(&self, found: &Captures) -> String {
        let part = |name| found.name(name).map(|part| part.as_str());
        if let Some(file) = part("file") {
            return format!(
                "${{file:{}}}",
                self.folder.join(expand_tilde(Path::new(file))).display()
            );
        }
        match (
            part("env").or(part("name")).or(part("bare").filter(|_| self.takes_bare_names)),
            part("default"),
        ) {
            (None, _) => found[0].into(),
            (Some("workspaceFolder"), _) => self.project.into(),
            (Some("userHome"), _) => "${HOME}".into(),
            // Stratum has no defaults, so it is settled now.
            (Some(name), Some(default)) if std::env::var_os(name).is_none() => default.into(),
            (Some(name), _) => format!("${{{name}}}"),
        }
    }
}
