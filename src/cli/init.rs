//! `stratum init`.

use anyhow::Result;

use super::run::{self, Report};
use super::{Exit, options};
use crate::agent::{self, Job, Op, Stop};
use crate::app::{App, Opening};
use crate::cli::Loader;
use crate::init::Init;
use crate::term::{self, Signals};
use stratum_hub::bus::{Authority, Scope};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    init: Init,
    #[command(flatten)]
    model: options::Model,
}

pub async fn run(Args { init, model }: Args, loader: Loader) -> Result<Exit> {
    let (config, mut signals) = (loader.load_with_log()?, Signals::catch()?);
    let task = init.task(&config)?;
    let app = App::start(
        config,
        Scope { only: vec!["builtin:fs".into(), "builtin:shell".into()], ..Scope::default() },
    )?;
    let study = async {
        let router = model.router(&app.config).await?;
        router.active().settle_model().await?;
        let setup = app.setup(
            app.open(&Opening::New, &router, false)?,
            router.clone(),
            Authority::default(),
        );
        let conversation = agent::start(setup);
        conversation.send(Op::Job(Job::Study { typed: String::new(), task }));
        anyhow::Ok((
            run::follow(conversation, false, &mut Report::of_work_only(), &mut signals).await?,
            router,
        ))
    };
    let studied = study.await.inspect_err(|error| term::warn(format!("{error:#}"))).ok();
    app.close().await;
    let (outcome, router) = studied.unzip();
    if outcome.as_ref().is_some_and(|outcome| outcome.stop_reason == Stop::Cancelled) {
        return Ok(Exit::Interrupted);
    }
    outcome.iter().flat_map(|outcome| &outcome.error).for_each(term::warn);
    let answer =
        outcome.filter(|outcome| outcome.stop_reason == Stop::Answered).map(|outcome| outcome.text);
    let done = init.finish(&app.config, answer.as_deref(), router.as_deref())?;
    done.warning.into_iter().for_each(term::warn);
    done.notes.iter().for_each(term::note);
    if init.dry_run {
        term::out(&done.text)?;
    }
    Ok(Exit::Done)
}
