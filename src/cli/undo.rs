//! `stratum undo`.

use anyhow::Result;

use super::{Exit, Loader};
use crate::term::{self, Signals};
use stratum_core::undo::{Store, Target};
use stratum_core::workspace;
use stratum_hub::config::Places;
use stratum_kit::host;
use stratum_ssh::Inventory;

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print the turn's changes, and undo nothing
    #[arg(long, conflicts_with = "yes")]
    diff: bool,
}

/// Only a file on a host needs the config, so a turn that broke the config can be undone too.
pub async fn run(args: Args, loader: Loader) -> Result<Exit> {
    let store = Store::new(&Places::find()?);
    let latest = store.plan(&Target::Latest)?;
    if args.diff {
        let patch = String::from_utf8_lossy(&store.diff(&latest)?).into_owned();
        return term::out(&patch).map(|()| Exit::Done);
    }
    if !args.yes {
        term::line(term::exact(&latest.report.to_string()))?;
        if !term::can_ask()
            || !term::ask_now("Undo? [y]es, [N]o:").is_some_and(|word| term::is_yes(&word))
        {
            term::note("Nothing was undone. `stratum undo --yes` does it with no question.");
            return Ok(Exit::Unfinished);
        }
    }
    // With no config the files here still go back, and those on hosts can be tried again.
    let config = latest
        .on_hosts
        .has_files()
        .then(|| loader.load().inspect_err(|error| term::warn(format!("{error:#}"))).ok());
    let inventory = config.flatten().map(|config| workspace::inventory(&config));
    let hosts = inventory.as_ref().map(Inventory::hosts).unwrap_or_default();
    // Neither Ctrl-C nor a limit on the size of files may end it halfway.
    let mut signals = Signals::catch()?;
    let as_root = latest.on_hosts.needing_sudo(&hosts);
    tokio::select! {
        biased;
        () = host::unlock(&as_root, async |what| term::ask_password(&what).await) => {}
        () = signals.stop() => return Ok(Exit::Interrupted),
    }
    let restore =
        move || store.restore(&Target::Latest, Some(&latest).filter(|_| !args.yes), &hosts, true);
    let report = tokio::task::spawn_blocking(restore).await??.report;
    term::line(term::exact(&report.to_string()))?;
    Ok(if report.is_whole() { Exit::Done } else { Exit::Failed })
}
