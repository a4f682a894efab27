//! `stratum config`.

use std::io::Read;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::options::Listing;
use crate::term;
use stratum_hub::config::{self, Editor, Key, Places};

const MAX_VALUE_BYTES: u64 = 64 << 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a setting as it is in force, or all of them. Secrets are masked
    Get {
        /// Such as agent.maxIterations
        key: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Change a setting in the project's file. Comments and ${VAR} placeholders stay
    Set {
        key: String,
        /// Text, a number, true, false, or a JSON list or object
        #[arg(allow_negative_numbers = true, required_unless_present = "stdin")]
        value: Option<String>,
        /// Read the value from stdin, which keeps a key out of the process list
        #[arg(long, conflicts_with = "value")]
        stdin: bool,
        /// Change the global file instead
        #[arg(long)]
        global: bool,
    },
    /// Print the JSON Schema of .stratumrc.json, for an editor
    Schema,
    /// Print a commented example of .stratumrc.json
    Example,
}

pub fn run(command: Command, loader: super::Loader) -> Result<()> {
    match command {
        Command::Get { key, listing } => {
            let (all, key) =
                (loader.inspect()?.shown(), Key::from(key.as_deref().unwrap_or_default()));
            match key.find(&all).ok_or_else(|| missing(&key, &all))? {
                Value::String(text) if !listing.json => term::line(text),
                value => term::json(value),
            }
        }
        Command::Schema => term::json(&schemars::schema_for!(config::settings::Settings)),
        Command::Example => term::out(include_str!("../../docs/stratumrc.example.jsonc")),
        Command::Set { key, value, global, stdin: _ } => {
            let value = value.map_or_else(piped_value, Ok)?;
            let (places, key) = (Places::find()?, Key::from(key.as_str()));
            let file = if global { places.global_config() } else { places.project_config() };
            let editor = Editor::open(&file, &places)?;
            let is_used = config::set_typed(&editor, &key, &value)?;
            editor.save()?;
            term::note(format!("Set {key} in {}.", file.display()));
            if !is_used {
                term::warn(format!("this version does not use {key}."));
            }
            Ok(())
        }
    }
}

/// Without the line end that `echo` and most files add.
fn piped_value() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MAX_VALUE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_VALUE_BYTES, "stdin is over 64 KiB, so nothing was set.");
    let value = encoding_rs::UTF_8.decode(&bytes).0.trim_end_matches(['\r', '\n']).to_owned();
    ensure!(!value.is_empty(), "stdin was empty, so nothing was set.");
    Ok(value)
}

fn missing(key: &Key, all: &Value) -> anyhow::Error {
    let meant = key.parts().iter().try_fold(Key::default(), |found, part| {
        Some(found.child(config::nearest(part, found.find(all)?.as_object()?.keys())?))
    });
    match meant {
        Some(meant) => anyhow!("{key} is not set. Did you mean {meant}?"),
        None => anyhow!("{key} is not set. `stratum config get` shows every setting."),
    }
}
