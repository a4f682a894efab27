//! `stratum ssh`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use futures::future::join_all;
use indexmap::IndexSet;
use serde::Serialize;
use stratum_ssh::import::OpenSsh;
use stratum_ssh::{Inventory, KnownHosts, Remote};

use super::Exit;
use super::options::Listing;
use crate::term;
use stratum_core::workspace;
use stratum_hub::config::{Config, Editor, Key};

const NO_HOSTS: &str =
    "There are no hosts. Add them under ssh.hosts in the config, or with `stratum ssh import`.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the hosts, log in to each, and show its latency
    List(Listing),
    /// Show a host's key, and trust it
    Trust(Trust),
    /// Copy hosts from ~/.ssh/config, with their keys from ~/.ssh/known_hosts
    Import {
        /// All, if none is named
        alias: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct Trust {
    #[arg(required_unless_present = "all")]
    alias: Option<String>,
    /// Ask about every host whose key is not known yet
    #[arg(long, conflicts_with_all = ["alias", "force", "remove", "fingerprint"])]
    all: bool,
    /// Replace the stored key, as after a reinstall
    #[arg(long)]
    force: bool,
    /// Forget the stored key
    #[arg(long, conflicts_with_all = ["force", "fingerprint"])]
    remove: bool,
    /// Trust it without a question if it has this fingerprint
    #[arg(long, value_name = "SHA256:...")]
    fingerprint: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    alias: &'a str,
    host: &'a str,
    port: u16,
    user: String,
    jump_host: Option<&'a str>,
    tags: &'a [String],
    reachable: bool,
    latency_ms: Option<f64>,
    error: Option<String>,
}

pub async fn run(command: Command, config: &Config) -> Result<Exit> {
    let inventory = workspace::inventory(config);
    match command {
        Command::List(listing) => list(&inventory, &listing).await.map(|()| Exit::Done),
        Command::Trust(args) => trust(&args, &inventory, config).await,
        Command::Import { alias } => import(alias, config),
    }
}

async fn list(inventory: &Inventory, listing: &Listing) -> Result<()> {
    let statuses = join_all(inventory.0.values().map(async |remote| {
        let (settings, latency) = (&remote.settings, remote.latency().await);
        Status {
            alias: &remote.alias,
            host: &settings.host,
            port: settings.port,
            user: settings.login(),
            jump_host: settings.jump_host.as_deref(),
            tags: &settings.tags,
            reachable: latency.is_ok(),
            latency_ms: latency.as_ref().ok().map(|time| time.as_micros() as f64 / 1000.0),
            error: latency.err().map(|error| format!("{error:#}")),
        }
    }));
    let statuses = statuses.await;
    if listing.json {
        return term::json(&statuses);
    }
    if statuses.is_empty() {
        term::note(NO_HOSTS);
        return Ok(());
    }
    let rows =
        statuses.iter().map(|Status { alias, host, port, user, jump_host, latency_ms, .. }| {
            let (state, latency) =
                latency_ms.map_or(("failed", "-".into()), |ms| ("ok", format!("{ms:.1} ms")));
            [
                alias.to_string(),
                format!("{user}@{host}:{port}"),
                jump_host.unwrap_or("-").into(),
                state.into(),
                latency,
            ]
        });
    term::table(
        &[["ALIAS", "ADDRESS", "VIA", "STATE", "LATENCY"].map(String::from)]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
    )?;
    let mut failures =
        statuses.iter().filter_map(|status| Some((status.alias, status.error.as_ref()?)));
    failures.try_for_each(|(alias, error)| term::line(term::safe(&format!("\n{alias}: {error}"))))
}

async fn trust(args: &Trust, inventory: &Inventory, config: &Config) -> Result<Exit> {
    if let (Some(alias), true) = (&args.alias, args.remove) {
        let had_key = KnownHosts::new(&config.places.state).remove(alias)?;
        term::note(if had_key {
            format!("Forgot the key of {alias}.")
        } else {
            format!("No key of {alias} was stored.")
        });
        return Ok(Exit::Done);
    }
    ensure!(!inventory.0.is_empty(), NO_HOSTS);
    let chosen: Vec<&Arc<Remote>> = match &args.alias {
        Some(alias) => vec![inventory.0.get(alias).with_context(|| {
            format!("there is no host \"{alias}\". See them with `stratum ssh list`.")
        })?],
        None => inventory.0.values().collect(),
    };
    let (mut met, mut exit) = (IndexSet::new(), Exit::Done);
    for remote in chosen {
        // If the route is broken, its own turn says why.
        let jumps = remote
            .jumps()
            .unwrap_or_default()
            .into_iter()
            .rev()
            .filter(|jump| jump.may_be_trusted());
        for hop in jumps.chain([Arc::clone(remote)]).filter(|hop| met.insert(hop.alias.clone())) {
            let is_named = args.alias.as_ref() == Some(&hop.alias);
            if let Err(error) =
                meet(&hop, is_named && args.force, args.fingerprint.as_deref().filter(|_| is_named))
                    .await
            {
                term::error(format!("{}: {error:#}", hop.alias));
                exit = Exit::Failed;
                break;
            }
        }
    }
    Ok(exit)
}

async fn meet(remote: &Remote, force: bool, expected: Option<&str>) -> Result<()> {
    let (alias, pinned) = (&remote.alias, remote.pinned()?);
    if remote.settings.host_key_hash.is_some() {
        term::note(format!("The key of {alias} is set by its hostKeyHash in the config."));
        return Ok(());
    }
    if remote.may_be_trusted() && !remote.is_stranger().await {
        term::note(format!("One of its hostAuthorities vouches for {alias}."));
        return Ok(());
    }
    let key = remote.probe().await?;
    term::line(term::safe(&format!(
        "{alias} ({})\n  {} {}",
        remote.settings.address(),
        key.algorithm,
        key.fingerprint
    )))?;
    ensure!(
        expected.is_none_or(|expected| key.is(expected)),
        "that is not the fingerprint that you gave, so it is not trusted"
    );
    match pinned {
        Some(old) if old.is(&key.fingerprint) => {
            term::note("It is trusted already.");
            return Ok(());
        }
        Some(old) if force => term::warn(format!("this replaces {}.", old.fingerprint)),
        Some(old) => bail!(
            "its key has CHANGED from {}. If the host was reinstalled, add --force.",
            old.fingerprint
        ),
        None => {}
    }
    if expected.is_none() && (term::can_ask() || !force) {
        let answer = term::ask_anywhere("Is that the host's own fingerprint? [y]es, [N]o:").await;
        let answer =
            answer.context("there is nobody to ask. Use a terminal, or give --fingerprint.")?;
        ensure!(term::is_yes(&answer), "it is not trusted");
    }
    remote.known_hosts.set(alias, &key, &remote.settings.host)?;
    term::note(format!("Trusted {alias}."));
    Ok(())
}

fn import(named: Vec<String>, config: &Config) -> Result<Exit> {
    let mut source =
        OpenSsh::read(&config.places.resolve(Path::new("~/.ssh")), &config.settings.ssh.hosts)?;
    let (all, file) = (source.aliases(), config.places.global_config());
    if let Some(unknown) = named.iter().find(|alias| !all.contains(*alias)) {
        bail!("~/.ssh/config has no Host {unknown}. It has: {}.", Vec::from_iter(all).join(", "));
    }
    let (editor, known_hosts) =
        (Editor::open(&file, &config.places)?, KnownHosts::new(&config.places.state));
    let (mut met, mut added, mut exit) = (IndexSet::new(), Vec::new(), Exit::Done);
    for alias in all.iter().filter(|alias| named.is_empty() || named.contains(alias)) {
        let route = source.route(alias).unwrap_or_else(|error| {
            term::warn(format!("{alias} is left out: {error:#}."));
            exit = if named.is_empty() { exit } else { Exit::Failed };
            Vec::new()
        });
        for found in route.into_iter().filter(|found| met.insert(found.alias.clone())) {
            if config.settings.ssh.hosts.contains_key(&found.alias) {
                term::note(format!(
                    "{} is in the config already, and stays as it is.",
                    found.alias
                ));
                continue;
            }
            editor.set(&Key::from("ssh.hosts").child(&found.alias), &found.entry)?;
            added.push((known_hosts.get(&found.alias)?.is_some(), found));
        }
    }
    if added.is_empty() {
        term::note("Nothing was imported.");
        return Ok(exit);
    }
    editor.save()?;
    for (is_known, found) in added {
        let trust = match found.key.filter(|_| !is_known) {
            Some(key) => {
                known_hosts.set(&found.alias, &key, &found.host).map(|()| "with its host key")?
            }
            None if is_known => "whose host key was known",
            None if found.entry["hostAuthorities"].is_array() => {
                "with the authority that signs its host key"
            }
            None => "whose host key is not known yet",
        };
        term::note(format!("Added {}, {trust}.", found.alias));
        found.notes.iter().for_each(|note| term::warn(format!("{}: {note}.", found.alias)));
    }
    term::note(format!("They are in {}. Try them with `stratum ssh list`.", file.display()));
    Ok(exit)
}
