//! `stratum undo`.

use anyhow::Result;

use super::Exit;
use crate::term::{self, Signals};
use stratum_core::undo::{Store, Target};
use stratum_hub::config::Places;

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Print the turn's changes, and undo nothing
    #[arg(long, conflicts_with = "yes")]
    diff: bool,
}

/// It needs no config, so a turn that broke the config can be undone too.
pub fn run(args: Args) -> Result<Exit> {
    let store = Store::new(&Places::find()?);
    let shown = (!args.yes).then(|| store.plan(&Target::Latest)).transpose()?;
    match &shown {
        Some(latest) if args.diff => {
            return term::out(&String::from_utf8_lossy(&store.diff(latest)?)).map(|()| Exit::Done);
        }
        Some(latest) => {
            term::line(term::exact(&latest.report.to_string()))?;
            if !term::can_ask()
                || !term::ask_now("Undo? [y]es, [N]o:").is_some_and(|word| term::is_yes(&word))
            {
                term::note("Nothing was undone. `stratum undo --yes` does it with no question.");
                return Ok(Exit::Unfinished);
            }
        }
        None => {}
    }
    // Neither Ctrl-C nor a limit on the size of files may end it halfway.
    let _signals = Signals::catch()?;
    let report = store.restore(&Target::Latest, shown.as_ref(), true)?.report;
    term::line(term::exact(&report.to_string()))?;
    Ok(if report.conflicts.is_empty() { Exit::Done } else { Exit::Failed })
}
