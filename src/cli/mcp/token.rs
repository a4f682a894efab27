//! `stratum mcp token`.

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use stratum_core::workspace::BUILTINS;
use stratum_hub::bus::Scope;
use stratum_hub::config::Places;

use crate::cli::Loader;
use crate::cli::options::{self, Listing};
use crate::serve::tokens::{self, OWNER, Store, Token};
use crate::term;

const MAX_NAME_CHARS: usize = 64;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a token with a scope of its own, and print it once
    Add(Add),
    /// List the named tokens
    List(Listing),
    /// End a token, also in a hub that is running
    Revoke { name: String },
}

#[derive(clap::Args)]
pub struct Add {
    #[arg(value_parser = name)]
    name: String,
    /// Reach only these servers. Without it, every external server and no built-in
    #[arg(long, value_name = "SERVER", value_delimiter = ',')]
    only: Vec<String>,
    /// Reach only the tools that can change nothing
    #[arg(long)]
    read_only: bool,
    /// Read all of /metrics, and reach no server but those of --only
    #[arg(long)]
    metrics: bool,
    /// End after this time, such as 30d or 12h
    #[arg(long, value_name = "TIME", value_parser = options::age)]
    expires: Option<SignedDuration>,
}

pub fn run(command: Option<Command>, loader: Loader) -> Result<()> {
    let places = Places::find()?;
    let store = Store::of(&places);
    match command {
        None => term::line(tokens::of_owner(&places)?),
        Some(Command::Add(args)) => add(args, &store, loader),
        Some(Command::List(listing)) => list(&store.read()?, &listing),
        Some(Command::Revoke { name }) => {
            store.change(|all| {
                let revoked = all.extract_if(.., |token| token.name == name).count();
                ensure!(
                    revoked > 0,
                    "there is no token \"{name}\". See them with `stratum mcp token list`."
                );
                Ok(())
            })?;
            term::note(format!("Revoked {name}."));
            Ok(())
        }
    }
}

fn add(
    Add { name, only, read_only, metrics, expires }: Add,
    store: &Store,
    loader: Loader,
) -> Result<()> {
    let only = Scope { only, ..Scope::default() }
        .resolve(&BUILTINS, &loader.inspect()?.settings.mcp.servers)?
        .only;
    let (secret, now) = (format!("stratum_{}", tokens::new_secret()), Timestamp::now());
    let token = Token {
        name: name.clone(),
        sha256: tokens::hash(&secret),
        only: Some(only).filter(|only| metrics || !only.is_empty()),
        read_only,
        metrics,
        created_at: now,
        expires_at: expires.map(|time| now.checked_add(time)).transpose()?,
    };
    let reach = scope(&token);
    store.change(|all| {
        ensure!(
            all.iter().all(|other| other.name != name),
            "there is a token \"{name}\" already. Revoke it first, or choose another name."
        );
        all.push(token);
        Ok(())
    })?;
    term::note(format!("Added {name}, for {reach}. Copy it now, since only its hash is kept."));
    term::line(secret)
}

fn list(all: &[Token], listing: &Listing) -> Result<()> {
    if listing.json {
        let shown = all.iter().map(|token| json!({
            "name": token.name, "only": token.only, "readOnly": token.read_only, "metrics": token.metrics,
            "createdAt": token.created_at, "expiresAt": token.expires_at, "expired": token.has_expired(),
        }));
        return term::json(&Vec::from_iter(shown));
    }
    if all.is_empty() {
        term::note("There are no named tokens. Make one with `stratum mcp token add <name>`.");
        return Ok(());
    }
    let rows = all.iter().map(|token| {
        let expiry = match token.expires_at {
            _ if token.has_expired() => "expired".into(),
            time => time.map_or("never".into(), |time| format!("{time:.0}")),
        };
        [token.name.clone(), scope(token), expiry]
    });
    term::table(&Vec::from_iter(
        [["NAME", "SCOPE", "EXPIRES"].map(String::from)].into_iter().chain(rows),
    ))
}

fn scope(token: &Token) -> String {
    let mut parts = token.only.clone().unwrap_or_else(|| vec!["every external server".into()]);
    parts.extend(token.metrics.then(|| "metrics".into()));
    format!("{}{}", parts.join(", "), if token.read_only { " (read-only)" } else { "" })
}

fn name(text: &str) -> Result<String, String> {
    let is_plain = text.chars().all(|char| char.is_alphanumeric() || "._-@".contains(char));
    match text {
        OWNER => Err("that is the name of the token that `stratum mcp token` prints".into()),
        _ if is_plain && (1..=MAX_NAME_CHARS).contains(&text.chars().count()) => Ok(text.into()),
        _ => Err(format!("write up to {MAX_NAME_CHARS} letters, digits, dots, dashes, _ and @")),
    }
}
