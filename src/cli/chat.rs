//! `stratum chat`.

use std::io::IsTerminal;

use anyhow::Result;

use super::{Exit, options};
use crate::app::App;
use crate::cli::Loader;
use crate::provider::NoProvider;
use crate::term::{self, Signals};
use crate::tui::{self, Ending, Launch};
use stratum_hub::config::Config;

#[derive(clap::Args, Default, PartialEq)]
pub struct Args {
    #[command(flatten)]
    model: options::Model,
    #[command(flatten)]
    consent: options::Consent,
    #[command(flatten)]
    session: options::Session,
}

impl Args {
    pub fn resuming(id: String) -> Self {
        let mut args = Self::default();
        args.session.resume = Some(id);
        args
    }
}

pub async fn start(args: Args, loader: Loader) -> Result<Exit> {
    let is_dumb = std::env::var("TERM").is_ok_and(|name| name == "dumb");
    if is_dumb || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        term::error("the chat needs a terminal. Without one, use: stratum run \"<task>\"");
        return Ok(Exit::Usage);
    }

    let mut config = loader.load()?;
    let router = match args.model.router(&config).await {
        Err(error) if error.is::<NoProvider>() => {
            term::note(
                "No model server is configured, and none answers on a usual port. Where is yours?",
            );
            super::provider::add::run(super::provider::add::Args::global(), &config).await?;
            config = Config::load(config.places)?;
            args.model.router(&config).await?
        }
        router => router?,
    };
    // If there is no one model, the picker says why.
    router.active().settle_model().await.ok();
    config.settings.logging.stderr &= !std::io::stderr().is_terminal();
    loader.start_log(&config);

    let mut signals = Signals::catch()?;
    let (app, save) = (App::start(config, args.consent.agent_scope())?, !args.session.no_session);
    app.warnings().iter().for_each(term::warn);
    let memory = app.memory.clone();
    tokio::task::spawn_blocking(move || memory.warm());
    let chat = async {
        let opened = app.open(&args.session.opening(), &router, save)?;
        tui::run(
            Launch { app: &app, router, save, authority: args.consent.authority() },
            opened,
            &mut signals,
        )
        .await
    };
    let ending = chat.await;
    app.close().await;
    let Ending { session, by_signal } = ending?;
    session.into_iter().for_each(|id| term::note(format!("To go on: stratum chat --resume {id}")));
    Ok(if by_signal { Exit::Interrupted } else { Exit::Done })
}
