//! `stratum mcp import`.

mod entry;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use stratum_kit::text::count;

use super::edit;
use crate::term;
use entry::Entry;
use stratum_hub::config::settings::McpServer;
use stratum_hub::config::{Config, Editor, Layer};
use variables::Variables;

/// Claude keeps its history in the same file.
const MAX_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Such as .mcp.json, ~/.claude.json, ~/.codex/config.toml, ~/.gemini/settings.json or opencode.json
    file: PathBuf,
    /// Write the global config, even in a project that has its own
    #[arg(long)]
    global: bool,
}

pub fn run(args: &Args, config: &Config) -> Result<()> {
    let (source, project) = (read(&args.file)?, config.places.project.to_string_lossy());
    let of_project = &source["projects"][&*project];
    let lists = [
        &of_project["mcpServers"],
        &source["mcpServers"],
        &source["mcp_servers"],
        &source["servers"],
        &source["mcp"]["servers"],
    ];
    let of_opencode = source["mcp"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, server)| *name != "servers" && server.is_object());
    let servers: Vec<_> =
        lists.into_iter().filter_map(Value::as_object).flatten().chain(of_opencode).collect();
    ensure!(
        !servers.is_empty(),
        "{} has no servers under \"mcpServers\", \"mcp_servers\", \"servers\" or \"mcp\"",
        args.file.display()
    );
    let variables = Variables {
        project: &project,
        folder: &std::path::absolute(
            args.file.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new(".")),
        )?,
        takes_bare_names: args.file.to_string_lossy().contains("gemini")
            || servers.iter().any(|(_, server)| server["httpUrl"].is_string()),
    };

    let file = config.places.config_to_write(args.global);
    let (editor, mut added) = (Editor::open(&file, &config.places)?, Vec::new());
    for (name, theirs) in servers {
        let Entry { mut ours, left_out } = Entry::of(name, theirs, &variables);
        let names =
            |list: &Value| list.as_array().map(|names| names.contains(&name.as_str().into()));
        let switched_off = [
            &of_project["disabledMcpServers"],
            &of_project["disabledMcpjsonServers"],
            &source["disabledMcpjsonServers"],
            &source["mcp"]["excluded"],
        ];
        if switched_off.into_iter().any(|list| names(list) == Some(true))
            || names(&source["mcp"]["allowed"]) == Some(false)
        {
            ours["enabled"] = false.into();
        }
        filter_as_opencode(&mut ours, name, &source);
        let is_known = added.contains(&name.as_str()) || edit::position(&editor, name).is_some();
        if let Some(why) =
            is_known.then(|| "the config has it already".into()).or_else(|| objection(&ours))
        {
            term::warn(format!("{name} is skipped: {why}."));
            continue;
        }
        if ours.to_string().contains("${input:") || !theirs["envFile"].is_null() {
            term::warn(format!(
                "{name} takes a value from a prompt or an envFile. In {}, write that value or a ${{VARIABLE}}.",
                file.display()
            ));
        }
        if !left_out.is_empty() {
            term::warn(format!(
                "of {name}, these keys are not carried over: {}.",
                left_out.join(", ")
            ));
        }
        edit::push(&editor, ours)?;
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

fn read(file: &Path) -> Result<Value> {
    ensure!(
        fs_err::metadata(file)?.len() <= MAX_BYTES,
        "{} is over {} MiB",
        file.display(),
        MAX_BYTES >> 20
    );
    let text = fs_err::read_to_string(file)?;
    if file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        return toml::from_str(text.trim_start_matches('\u{FEFF}'))
            .with_context(|| format!("{} is not TOML", file.display()));
    }
    Ok(Layer::parse(file, &text)?.unexpanded())
}

/// opencode turns tools on and off in two lists of its own, as `<server>_<tool>`. The last match wins.
fn filter_as_opencode(ours: &mut Value, name: &str, source: &Value) {
    let own = |pattern: &String| match pattern.strip_suffix('*') {
        Some(start) if name.starts_with(start) => Some("*".to_owned()),
        _ => pattern.strip_prefix(name)?.strip_prefix('_').map(String::from),
    };
    let mut excluded = Vec::new();
    for list in ["tools", "permission"] {
        let (mut only, mut off) = (None, Vec::new());
        for (pattern, verdict) in source[list].as_object().into_iter().flatten() {
            let Some(tool) = own(pattern) else { continue };
            let is_off = *verdict == false || *verdict == "deny";
            if tool == "*" {
                (only, off) = (is_off.then(Vec::new), Vec::new());
            } else if is_off {
                off.push(tool);
            } else if let Some(only) = &mut only {
                only.push(tool);
            }
            if list == "permission" && !is_off {
                term::warn(format!(
                    "of {name}, the permission {pattern} is not carried over. Write it as a rule in tools.permissions."
                ));
            }
        }
        match only {
            Some(only) if only.is_empty() => off.push("*".into()),
            Some(only) => ours["includeTools"] = only.into(),
            None => {}
        }
        excluded.extend(off);
    }
    if !excluded.is_empty() {
        ours["excludeTools"] = excluded.into();
    }
}

fn objection(entry: &Value) -> Option<String> {
    let program = entry["command"].as_str().and_then(|command| Path::new(command).file_stem());
    if program.is_some_and(|program| program == "stratum") {
        Some("it is Stratum itself".into())
    } else if program.is_none() && !entry["url"].is_string() {
        Some("it has no command and no url".into())
    } else if entry.to_string().contains("${cmd:") {
        Some("it has a ${cmd:...}, which Stratum would run".into())
    } else {
        serde_json::from_value::<McpServer>(entry.clone())
            .err()
            .map(|error| format!("a value is of the wrong kind ({error})"))
    }
}
