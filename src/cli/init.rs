//! `stratum init`.

use anyhow::Result;
use stratum_core::init::Init;
use stratum_core::{Options, Runtime};
use stratum_hub::bus::Scope;
use stratum_protocol::{Op, Stop};

use super::run::{self, Report};
use super::{Exit, options};
use crate::cli::Loader;
use crate::term::{self, Signals};

#[derive(clap::Args)]
pub struct Args {
    /// Replace all of the file, what people wrote too
    #[arg(long)]
    force: bool,
    /// Print the file, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    model: options::Model,
}

pub async fn run(Args { force, dry_run, model }: Args, loader: Loader) -> Result<Exit> {
    let config = loader.load_with_log()?;
    let mut signals = Signals::catch()?;
    let options =
        Options { cwd: config.places.cwd.clone(), model: model.choice(), ..Options::default() };
    let scope =
        Scope { only: vec!["builtin:fs".into(), "builtin:shell".into()], ..Scope::default() };
    let runtime = Runtime::start(config.clone(), scope)?;
    let line = format!(
        "/init{}{}",
        if force { " --force" } else { "" },
        if dry_run { " --dry-run" } else { "" }
    );
    let study = async {
        let handle = runtime.open(options).await?;
        let mut report = Report::of_work_only();
        let updates = run::subscribe(&handle, &mut report).await?.updates;
        handle.send(Op::line(line));
        run::follow(&handle, updates, false, &mut report, &mut signals).await
    };
    let studied = study.await;
    runtime.close().await;
    let text = match studied {
        Ok(outcome) if outcome.stop_reason == Stop::Cancelled => return Ok(Exit::Interrupted),
        Ok(outcome) => outcome.error.map_or(Ok(outcome.text), |why| Err(anyhow::anyhow!(why)))?,
        // With no model, the manifests still tell something.
        Err(error) => {
            term::warn(format!("{error:#}"));
            let done = Init { force, dry_run }.finish(&config, None, None)?;
            done.warning.into_iter().for_each(term::warn);
            done.notes.iter().for_each(term::note);
            done.text
        }
    };
    if dry_run {
        term::out(&text)?;
    }
    Ok(Exit::Done)
}
