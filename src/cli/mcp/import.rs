//! `stratum mcp import`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stratum_kit::text::count;

use super::edit;
use crate::term;
use stratum_hub::config::{Config, Editor, Layer};

/// Claude keeps its history in the same file.
const MAX_BYTES: u64 = 64 << 20;
const COPIED: [&str; 6] = ["command", "args", "env", "cwd", "url", "headers"];

#[derive(clap::Args)]
pub struct Args {
    /// Such as .mcp.json, ~/.claude.json, ~/.cursor/mcp.json or .vscode/mcp.json
    file: PathBuf,
    /// Write the global config, even in a project that has its own
    #[arg(long)]
    global: bool,
}

pub fn run(args: &Args, config: &Config) -> Result<()> {
    ensure!(
        fs_err::metadata(&args.file)?.len() <= MAX_BYTES,
        "{} is over {} MiB",
        args.file.display(),
        MAX_BYTES >> 20
    );
    let source = Layer::parse(&args.file, &fs_err::read_to_string(&args.file)?)?.unexpanded();
    let project = config.places.project.to_string_lossy();
    let lists = [
        &source["projects"][&*project]["mcpServers"],
        &source["mcpServers"],
        &source["servers"],
        &source["mcp"]["servers"],
    ];
    let servers: Vec<_> = lists.into_iter().filter_map(Value::as_object).flatten().collect();
    ensure!(
        !servers.is_empty(),
        "{} has no servers under \"mcpServers\" or \"servers\"",
        args.file.display()
    );

    let file = config.places.config_to_write(args.global);
    let (editor, mut added) = (Editor::open(&file, &config.places)?, Vec::new());
    for (name, theirs) in servers {
        let mut entry = json!({ "name": name, "url": theirs["serverUrl"] });
        for key in COPIED.into_iter().filter(|key| !theirs[key].is_null()) {
            entry[key] = translate(&theirs[key], &project);
        }
        if theirs["disabled"] == true || theirs["enabled"] == false {
            entry["enabled"] = false.into();
        }
        let is_known = added.contains(&name.as_str()) || edit::position(&editor, name).is_some();
        if let Some(why) =
            is_known.then_some("the config has it already").or_else(|| objection(&entry))
        {
            term::warn(format!("{name} is skipped: {why}."));
            continue;
        }
        if entry.to_string().contains("${input:") || !theirs["envFile"].is_null() {
            term::warn(format!(
                "{name} takes a value from a prompt or an envFile. In {}, write that value or a ${{VARIABLE}}.",
                file.display()
            ));
        }
        edit::push(&editor, entry)?;
        added.push(name);
    }
    if !added.is_empty() {
        editor.save()?;
    }
    term::note(
        format!(
            "Added {} to {}. {}",
            count(added.len(), "server"),
            file.display(),
            added.join(", ")
        )
        .trim_end(),
    );
    Ok(())
}

fn objection(entry: &Value) -> Option<&'static str> {
    let program = entry["command"].as_str().and_then(|command| Path::new(command).file_stem());
    if program.is_some_and(|program| program == "stratum") {
        Some("it is Stratum itself")
    } else if program.is_none() && !entry["url"].is_string() {
        Some("it has no command and no url")
    } else {
        let is_valid =
            serde_json::from_value::<stratum_hub::config::settings::McpServer>(entry.clone())
                .is_ok();
        (!is_valid).then_some("its args, env or headers are not a list and objects of text")
    }
}

/// Their variables become ours, and their numbers the text that a program gets.
fn translate(value: &Value, project: &str) -> Value {
    match value {
        Value::String(text) => {
            let text = text
                .replace("${env:", "${")
                .replace("${userHome}", "${HOME}")
                .replace("${workspaceFolder}", project);
            // Claude's ${NAME:-default} is settled now.
            let mut pieces = text.split("${");
            let start = pieces.next().unwrap_or_default().to_owned();
            let settle = |piece: &str| {
                let (inside, rest) = piece.split_once('}')?;
                let (name, default) = inside.split_once(":-")?;
                Some(if std::env::var_os(name).is_some() {
                    format!("${{{name}}}{rest}")
                } else {
                    format!("{default}{rest}")
                })
            };
            pieces
                .fold(start, |all, piece| {
                    all + &settle(piece).unwrap_or_else(|| format!("${{{piece}"))
                })
                .into()
        }
        Value::Array(items) => items.iter().map(|item| translate(item, project)).collect(),
        Value::Object(entries) => {
            let set = entries.iter().filter(|(_, item)| !item.is_null());
            Value::Object(
                set.map(|(name, item)| (name.clone(), translate(item, project))).collect(),
            )
        }
        other => other.to_string().into(),
    }
}
