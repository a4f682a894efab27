//! `stratum memory`.

use std::io::IsTerminal;

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use stratum_index::Patience;
use stratum_kit::text;
use stratum_memory::{Draft, Found};

use super::Exit;
use super::options::Listing;
use crate::term;
use stratum_core::workspace;
use stratum_hub::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the project's decisions and yours, newest first
    List(Listing),
    /// Find decisions by their meaning and their words, best first
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        /// How many to show
        #[arg(long)]
        limit: Option<usize>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Save a decision for this project
    Add {
        title: String,
        /// What was decided, and why. The title, if there is no more to say
        content: Option<String>,
        #[arg(long, default_value = "convention", value_parser = ["architectural", "tooling", "convention", "bug_fix", "security", "user_preference"])]
        r#type: String,
        #[arg(long, value_delimiter = ',')]
        tags: Vec<String>,
        #[arg(long, default_value = "medium", value_parser = ["low", "medium", "high"])]
        importance: String,
        /// The decision that it overturns. The start of the id is enough
        #[arg(long, value_name = "ID")]
        replaces: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Delete a decision
    Forget {
        /// The start of the id is enough
        id: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Print the STRATUM.md files in force, or one decision
    Show {
        id: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
}

/// Shows progress in passing on a terminal, and otherwise tells once of each kind of work.
#[derive(Default)]
pub struct Progress(std::cell::RefCell<String>);

impl Patience for Progress {
    fn report(&self, doing: &str) {
        let kind = doing.split(':').next().unwrap_or_default();
        if self.0.replace(kind.into()) != kind && !std::io::stderr().is_terminal() {
            term::note(format!("{kind}…"));
        }
        term::passing(doing);
    }

    fn is_spent(&self) -> bool {
        false
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        term::passing("");
    }
}

/// It blocks.
pub fn run(command: Command, config: &Config) -> Result<Exit> {
    let memory = workspace::memory(config);
    match command {
        Command::List(listing) => {
            return print(memory.list(), &listing, "There are no decisions yet.");
        }
        Command::Search { query, limit, listing } => {
            let found = memory.search(&query.join(" "), limit, &Progress::default())?;
            return print(found, &listing, "No decision matches.");
        }
        Command::Add { title, content, r#type, tags, importance, replaces, listing } => {
            let content = content.unwrap_or(title.clone());
            let draft = Draft::deserialize(
                json!({ "title": title, "content": content, "type": r#type, "tags": tags, "importance": importance, "replaces": replaces }),
            )?;
            let stored = memory.store(draft, "user", &Progress::default())?;
            if listing.json { term::json(&[stored.decision])? } else { term::line(stored)? }
        }
        Command::Forget { id, listing } => {
            let decision = memory.forget(&id)?;
            if listing.json {
                term::json(&[decision])?
            } else {
                term::note(format!("Forgot {}: {}", decision.id(), decision.title()))
            }
        }
        Command::Show { id: Some(id), listing } => {
            let decision = memory.find(&id)?;
            if listing.json { term::json(&[decision])? } else { term::json(&decision)? }
        }
        Command::Show { id: None, listing } => show_instructions(config, &listing)?,
    }
    Ok(Exit::Done)
}

fn print(
    Found { decisions, caveat, faults }: Found,
    listing: &Listing,
    if_none: &str,
) -> Result<Exit> {
    caveat.iter().for_each(term::warn);
    faults.iter().for_each(term::error);
    if listing.json {
        term::json(&decisions)?;
    } else if decisions.is_empty() && faults.is_empty() {
        term::note(if_none);
    } else {
        for decision in decisions {
            let content = decision.content().split_whitespace().collect::<Vec<_>>().join(" ");
            let heading = format!("{}  {}  {}", decision.id(), decision.date(), decision.title());
            term::line(term::safe(&format!("{heading}\n    {}", text::ellipsis(&content, 300))))?;
        }
    }
    Ok(if faults.is_empty() { Exit::Done } else { Exit::Failed })
}

fn show_instructions(config: &Config, listing: &Listing) -> Result<()> {
    let instructions = stratum_core::conventions::Instructions::read(config);
    let files: Vec<_> =
        instructions.files().collect::<Result<_, _>>().map_err(anyhow::Error::msg)?;
    if listing.json {
        return term::json(
            &files
                .iter()
                .map(|(path, text)| json!({ "path": path.to_string_lossy(), "content": text }))
                .collect::<Vec<_>>(),
        );
    }
    if files.is_empty() {
        term::note("There is no STRATUM.md yet. `stratum init` writes one.");
    }
    files
        .iter()
        .try_for_each(|(path, text)| term::line(format!("==> {} <==\n{text}\n", path.display())))
}
