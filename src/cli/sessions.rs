//! `stratum sessions`.

use anyhow::Result;
use clap::ValueEnum;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use stratum_kit::text;
use stratum_sessions::{Store, Summary};

use super::options::Listing;
use super::{Exit, chat};
use crate::cli::Loader;
use crate::term;
use stratum_core::workspace;
use stratum_hub::config::Places;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sessions of every project, newest first
    List {
        /// Only the newest N
        #[arg(long, value_name = "N")]
        last: Option<usize>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Find this project's sessions by their words
    Search {
        #[arg(required = true)]
        words: Vec<String>,
        /// How many to show
        #[arg(long, default_value_t = 10)]
        limit: usize,
        #[command(flatten)]
        listing: Listing,
    },
    /// Open a session in the chat
    Resume {
        /// The start of the id is enough
        id: String,
    },
    /// Print a whole transcript
    Export {
        /// The start of the id is enough
        id: String,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Delete a session
    Delete {
        /// The start of the id is enough
        id: String,
    },
    /// Delete the sessions that have not been used for a time
    Prune {
        /// A number with d, h, m or s
        #[arg(long, default_value = "30d", value_parser = super::options::age, value_name = "AGE")]
        older: SignedDuration,
    },
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Markdown,
    Json,
}

pub async fn run(command: Command, loader: Loader) -> Result<Exit> {
    if let Command::Resume { id } = command {
        return chat::start(chat::Args::resuming(id), loader).await;
    }
    let config = loader.load_trusted_part(Places::find()?)?;
    let store = workspace::store(&config);
    match command {
        Command::List { last, listing } => list(&store, last, &listing)?,
        Command::Search { words, limit, listing } => {
            let found = store.search(&config.places.project, &words.join(" "), limit)?;
            if listing.json {
                term::json(&found)?;
            } else if found.is_empty() {
                term::note("No session of this project matches.");
            } else {
                found.iter().try_for_each(|hit| {
                    term::line(term::safe(&format!(
                        "{}  {}\n    {}",
                        hit.summary.header.id, hit.summary.title, hit.excerpt
                    )))
                })?;
            }
        }
        Command::Export { id, format } => {
            let session = store.load(&store.find(&id)?)?;
            session.warnings.iter().for_each(term::warn);
            match format {
                Format::Markdown => term::out(&session.markdown())?,
                Format::Json => term::json(&session.json())?,
            }
        }
        Command::Resume { .. } => {}
        Command::Delete { id } => {
            let id = store.find(&id)?;
            store.delete(&id)?;
            term::note(format!("Deleted {id}."));
        }
        Command::Prune { older } => {
            let now = Timestamp::now();
            let old: Vec<_> = readable(&store)
                .filter(|summary| now.duration_since(summary.updated_at) > older)
                .collect();
            let deleted = old.iter().filter(|summary| {
                store
                    .delete(&summary.header.id)
                    .inspect_err(|error| term::warn(format!("{error:#}")))
                    .is_ok()
            });
            term::note(format!("Deleted {}.", text::count(deleted.count(), "session")));
        }
    }
    Ok(Exit::Done)
}

fn list(store: &Store, last: Option<usize>, listing: &Listing) -> Result<()> {
    let mut summaries: Vec<_> = readable(store).take(last.unwrap_or(usize::MAX)).collect();
    summaries.sort_by_key(|summary| std::cmp::Reverse(summary.updated_at));
    if listing.json {
        return term::json(&summaries);
    }
    if summaries.is_empty() {
        term::note("There are no sessions.");
        return Ok(());
    }
    let zone = TimeZone::system();
    let row = |Summary { header, updated_at, title }| {
        let project = header.project.file_name().unwrap_or_default().display().to_string();
        [
            header.id,
            updated_at.to_zoned_datetime(zone.clone()).strftime("%Y-%m-%d %H:%M").to_string(),
            project,
            title,
        ]
    };
    let heading = ["ID", "UPDATED", "PROJECT", "REQUEST"].map(String::from);
    term::table(&[heading].into_iter().chain(summaries.into_iter().map(row)).collect::<Vec<_>>())
}

/// One bad file costs a warning.
fn readable(store: &Store) -> impl Iterator<Item = Summary> {
    store
        .summaries()
        .filter_map(|summary| summary.inspect_err(|error| term::warn(format!("{error:#}"))).ok())
}
