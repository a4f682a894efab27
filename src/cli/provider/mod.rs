//! `stratum provider` and `stratum providers`.

pub mod add;

use std::time::Instant;

use anyhow::{Context, Result};
use futures::future::join_all;
use serde::Serialize;
use serde_json::json;

use super::options::Listing;
use crate::term;
use stratum_agent::provider::{self, Client, Router};
use stratum_hub::config::settings::Provider;
use stratum_hub::config::{Config, Editor, Key};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the providers and check that they answer
    List(Listing),
    /// Save a provider. With no --base-url, a wizard asks
    Add(add::Args),
    /// List the models that a provider has
    Models {
        alias: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Make a provider the default
    Use {
        alias: String,
        /// Write the global config, even in a project that has its own
        #[arg(long)]
        global: bool,
    },
    /// Delete a provider from the config
    Remove {
        alias: String,
        /// Delete the global one, even if the project has one of that name
        #[arg(long)]
        global: bool,
    },
}

pub async fn run(command: Command, config: &Config) -> Result<()> {
    let settings = &config.settings.provider;
    match command {
        Command::List(listing) => list(config, &listing).await,
        Command::Add(args) => add::run(args, config).await,
        Command::Models { alias, listing } => {
            let (router, notices) = Router::new(config, alias.as_deref(), None).await?;
            notices.iter().for_each(term::note);
            let endpoint = router.active();
            let models = endpoint.client.models().await.with_context(|| endpoint.alias.clone())?;
            if listing.json { term::json(&models) } else { models.iter().try_for_each(term::line) }
        }
        Command::Use { alias, global } => {
            provider::choose(settings, Some(&alias))?;
            let file = config.places.config_to_write(global);
            let editor = Editor::open(&file, &config.places)?;
            editor.set(&default_key(), &json!(alias))?;
            editor.save()?;
            term::note(format!("{alias} is now the default, in {}.", file.display()));
            Ok(())
        }
        Command::Remove { alias, global } => {
            provider::choose(settings, Some(&alias))?;
            remove(config, &alias, global)
        }
    }
}

fn default_key() -> Key {
    Key::from("provider.default")
}

fn remove(config: &Config, alias: &str, global: bool) -> Result<()> {
    let key = Key::provider(alias);
    let file = if global { config.places.global_config() } else { config.file_with(&key)? };
    let editor = Editor::open(&file, &config.places)?;
    key.find(editor.original())
        .with_context(|| format!("{} has no provider \"{alias}\"", file.display()))?;
    editor.remove(&key);
    editor.save()?;
    term::note(format!("Removed {alias} from {}.", file.display()));

    // A default that names nothing would stop every run.
    if !Config::load(config.places.clone())?.settings.provider.providers.contains_key(alias) {
        for file in [config.places.project_config(), config.places.global_config()] {
            let editor = Editor::open(&file, &config.places)?;
            if default_key().find(editor.original()).is_some_and(|default| default == alias) {
                editor.remove(&default_key());
                editor.save()?;
            }
        }
    }
    Ok(())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    alias: &'a str,
    default: bool,
    base_url: Option<String>,
    model: Option<&'a str>,
    status: Status,
    latency_ms: Option<u64>,
    error: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Up,
    Down,
}

async fn list(config: &Config, listing: &Listing) -> Result<()> {
    let settings = &config.settings.provider;
    let default = provider::choose(settings, None).ok();
    let rows = join_all(
        settings
            .providers
            .iter()
            .map(|(alias, provider)| check(alias, provider, default == Some(alias), config)),
    )
    .await;
    if listing.json {
        return term::json(&rows);
    }
    if rows.is_empty() {
        term::note("No provider is configured. Add one with `stratum provider add`.");
        return Ok(());
    }
    let cells = rows.into_iter().map(|row| {
        let status =
            row.error.map_or(format!("up ({} ms)", row.latency_ms.unwrap_or(0)), |error| {
                format!("down: {error}")
            });
        let alias = format!("{} {}", if row.default { '*' } else { ' ' }, row.alias);
        [alias, row.base_url.unwrap_or("-".into()), row.model.unwrap_or("-").into(), status]
    });
    term::table(
        &[["  ALIAS", "URL", "MODEL", "STATUS"].map(String::from)]
            .into_iter()
            .chain(cells)
            .collect::<Vec<_>>(),
    )
}

async fn check<'a>(
    alias: &'a str,
    provider: &'a Provider,
    default: bool,
    config: &Config,
) -> Row<'a> {
    let (client, started) = (Client::new(provider), Instant::now());
    let error = match &client {
        Ok(client) => client.models().await.err().map(|failure| failure.message),
        Err(error) => Some(format!("{error:#}")),
    };
    Row {
        alias,
        default,
        base_url: client.ok().map(|client| client.address.to_string()),
        model: provider.model.as_deref(),
        status: if error.is_none() { Status::Up } else { Status::Down },
        latency_ms: error.is_none().then(|| started.elapsed().as_millis() as u64),
        error: error.map(|error| config.redactor.mask(&error)),
    }
}
