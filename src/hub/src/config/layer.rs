//! One config file: read, expanded and checked on its own, so that errors can name its lines.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::{Value, json};

use super::key::Key;
use super::settings::{SCHEMA_VERSION, Settings};

const MAX_BYTES: u64 = 1 << 20;
/// Of a secret that is read from a file, and of one that a command prints.
pub const SECRET_OPENINGS: [&str; 2] = ["${file:", "${cmd:"];
pub const BOM: &str = "\u{FEFF}";

pub struct Layer {
    pub path: PathBuf,
    /// Without its BOM.
    pub text: String,
    pub has_bom: bool,
    /// With variables expanded.
    pub value: Value,
    pub unset_variables: Vec<(Key, String)>,
}

impl Layer {
    /// A file that is missing or blank is an empty layer.
    pub fn read(path: &Path) -> Result<Self> {
        let text = match fs_err::metadata(path) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                String::new()
            }
            metadata => {
                let metadata = metadata?;
                ensure!(
                    metadata.is_file() && metadata.len() <= MAX_BYTES,
                    "{} is not a config file of at most 1 MiB",
                    path.display()
                );
                String::from_utf8(fs_err::read(path)?)
                    .with_context(|| format!("{} is not UTF-8; save it as UTF-8", path.display()))?
            }
        };
        Self::parse(path, &text)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let (has_bom, text) = (text.starts_with(BOM), text.trim_start_matches(BOM));
        let mut value = syntax_tree(text)
            .map_err(|error| {
                anyhow!(
                    "{}:{}:{}: {}",
                    path.display(),
                    error.line_display(),
                    error.column_display(),
                    error.kind()
                )
            })?
            .map_or(json!({}), Value::from);
        ensure!(value.is_object(), "{}:1: the config must be an object: {{ ... }}", path.display());
        spell_out(&mut value);
        let mut unset_variables = Vec::new();
        expand(&mut value, &Key::default(), &mut unset_variables);
        Ok(Self { path: path.into(), text: text.into(), has_bom, value, unset_variables })
    }

    /// With its variables as they are written.
    pub fn unexpanded(&self) -> Value {
        let mut value = syntax_tree(&self.text).ok().flatten().map_or(json!({}), Value::from);
        spell_out(&mut value);
        value
    }

    pub fn check(&self) -> Result<Settings> {
        if let Some(version) =
            self.value["schemaVersion"].as_u64().filter(|&version| version > SCHEMA_VERSION)
        {
            let place = self.locate(&Key::from("schemaVersion"));
            anyhow::bail!(
                "{place} is {version}, and this Stratum reads up to {SCHEMA_VERSION}. Upgrade Stratum."
            );
        }
        let settings: Settings =
            serde_path_to_error::deserialize(&self.value).map_err(|error| {
                anyhow!(
                    "{}: {}",
                    self.locate(&Key::from(error.path())),
                    in_plain_words(error.inner())
                )
            })?;
        let written = std::cell::LazyCell::new(|| self.unexpanded());
        for (index, server) in settings.mcp.servers.iter().enumerate() {
            let place = || self.locate(&Key::from("mcp.servers").child(index));
            let references = |config: &Value| {
                let entry = config["mcp"]["servers"][index].to_string();
                SECRET_OPENINGS.iter().map(|opening| entry.matches(opening).count()).sum::<usize>()
            };
            // Otherwise whoever sets a variable, as with a title in CI, could run a command.
            ensure!(
                references(&self.value) == 0 || references(&self.value) <= references(&written),
                "{} gets a ${{cmd:...}} or ${{file:...}} from a variable's value. Only the config itself may have one.",
                place()
            );
            ensure!(!server.name.is_empty(), "{} needs a \"name\"", place());
            let is_first = settings.mcp.servers.iter().position(|other| other.name == server.name)
                == Some(index);
            ensure!(
                is_first,
                "{} has the name \"{}\" of an earlier server; rename one",
                place(),
                server.name
            );
        }
        Ok(settings)
    }

    /// `file:line: key`
    pub fn locate(&self, key: &Key) -> String {
        let root = syntax_tree(&self.text).ok().flatten();
        let (mut node, mut offset) = (root.as_ref(), 0);
        for part in key.parts() {
            let found = match node {
                Some(ast::Value::Object(object)) => {
                    object.get(part).map(|entry| (&entry.value, entry.start()))
                }
                Some(ast::Value::Array(array)) => part
                    .parse()
                    .ok()
                    .and_then(|index: usize| array.elements.get(index))
                    .map(|item| (item, item.start())),
                _ => None,
            };
            let Some((child, start)) = found else { break };
            (node, offset) = (Some(child), start);
        }
        let line = stratum_kit::text::head(&self.text, offset).matches('\n').count() + 1;
        format!("{}:{line}: {key}", self.path.display())
    }
}

/// Comments and trailing commas are welcome. A missing comma is more likely a slip.
pub fn parse_options() -> ParseOptions {
    ParseOptions { allow_missing_commas: false, ..ParseOptions::default() }
}

fn syntax_tree(text: &str) -> Result<Option<ast::Value<'_>>, jsonc_parser::errors::ParseError> {
    Ok(jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &parse_options())?.value)
}

/// Gives `tools.sandbox` one form, so that a project's `true` keeps the user's limits.
fn spell_out(config: &mut Value) {
    match config.pointer_mut("/tools/sandbox") {
        Some(Value::Object(sandbox)) => drop(sandbox.entry("enabled").or_insert(true.into())),
        Some(flag @ Value::Bool(_)) => *flag = json!({ "enabled": flag }),
        _ => {}
    }
}

fn in_plain_words(error: &serde_json::Error) -> String {
    let words = [
        ("a nonzero usize", "a whole number above 0"),
        ("a nonzero u64", "a whole number above 0"),
        ("a nonzero u16", "a whole number from 1 to 65535"),
        ("expected u16", "expected a whole number up to 65535"),
        ("expected usize", "expected a whole number"),
        ("expected u64", "expected a whole number"),
        ("expected u32", "expected a whole number"),
        ("expected f64", "expected a number"),
        ("a sequence", "a list in square brackets"),
        ("a map", "an object"),
    ];
    words.iter().fold(error.to_string(), |text, (rust, plain)| text.replace(rust, plain))
}

fn expand(value: &mut Value, key: &Key, unset: &mut Vec<(Key, String)>) {
    match value {
        // A hook's variables are for its shell, and some are only set there.
        _ if key.parts() == ["hooks"] => {}
        Value::String(text) => {
            *text = expand_text(text, |name| unset.push((key.clone(), name.into())))
        }
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(index, item)| expand(item, &key.child(index), unset)),
        Value::Object(entries) => {
            entries.iter_mut().for_each(|(name, item)| expand(item, &key.child(name), unset))
        }
        _ => {}
    }
}

/// Replaces each `${NAME}` once. A variable's own value is never expanded.
pub fn expand_text(text: &str, mut on_unset: impl FnMut(&str)) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').filter(|(name, _)| is_variable_name(name)) {
            Some((name, rest)) => {
                expanded +=
                    &std::env::var(name).inspect_err(|_| on_unset(name)).unwrap_or_default();
                expanded += rest;
            }
            None => expanded.extend(["${", piece]),
        }
    }
    expanded
}

pub fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|char| char.is_ascii_alphanumeric() || char == '_')
}
