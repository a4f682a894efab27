//! `stratum chat`.

use std::io::IsTerminal;

use anyhow::Result;

use stratum_agent::provider;
use stratum_core::{Options, Runtime};
use stratum_hub::config::Config;

use super::{Exit, options};
use crate::cli::Loader;
use crate::term::{self, Signals};
use crate::tui::{self, Ending, Launch};

#[derive(clap::Args, Default, PartialEq)]
pub struct Args {
    /// The first message
    message: Vec<String>,
    #[command(flatten)]
    model: options::Model,
    #[command(flatten)]
    consent: options::Consent,
    #[command(flatten)]
    tools: options::Tools,
    #[command(flatten)]
    session: options::Session,
}

impl Args {
    pub fn resuming(id: String) -> Self {
        let mut args = Self::default();
        args.session.resume = Some(Some(id));
        args
    }

    /// With no `chat` before it, a word is more likely a mistyped command than a message.
    pub fn stray_word(&self) -> Option<&str> {
        let is_word = |text: &&String| {
            text.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char))
        };
        self.message.first().filter(is_word).map(String::as_str)
    }
}

pub async fn start(args: Args, loader: Loader) -> Result<Exit> {
    let is_dumb = std::env::var("TERM").is_ok_and(|name| name == "dumb");
    if is_dumb || !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        term::error("the chat needs a terminal. Without one, use: stratum run \"<task>\"");
        return Ok(Exit::Usage);
    }

    if args.session.is_unnamed() && args.session.fork {
        term::error("--fork needs the id of a session, or --continue.");
        return Ok(Exit::Usage);
    }

    let opening = args.session.opening();
    let mut config = loader.load_for(&opening)?;
    if has_no_provider(&config).await {
        term::note(
            "No model server is configured, and none answers on a usual port. Where is yours?",
        );
        super::provider::add::run(super::provider::add::Args::global(), &config).await?;
        config = Config::load(config.places)?;
        config.share_redactor(&term::REDACTOR);
    }
    config.settings.logging.stderr &= !std::io::stderr().is_terminal();
    loader.start_log(&config);

    let mut signals = Signals::catch()?;
    let options = Options {
        cwd: config.places.cwd.clone(),
        opening,
        fork: args.session.fork,
        save: !args.session.no_session,
        model: args.model.choice(),
        profile: None,
        tool_set: args.tools.profile.clone(),
        authority: args.consent.authority(),
        can_confirm: true,
        is_interactive: true,
        terms: Default::default(),
    };
    let launch = Launch::new(&config, options, args.message.join(" "), args.session.is_unnamed());
    let runtime = Runtime::start(config, args.consent.agent_scope())?;
    runtime.warnings().iter().for_each(term::warn);
    let ending = tui::run(&runtime, launch, &mut signals).await;
    runtime.close().await;
    let Ending { session, by_signal } = ending?;
    if runtime.is_saved(&session) {
        term::note(format!("To go on: stratum chat --resume {session}"));
    }
    Ok(if by_signal { Exit::Interrupted } else { Exit::Done })
}

async fn has_no_provider(config: &Config) -> bool {
    config.settings.provider.providers.is_empty() && provider::discover().await.is_err()
}
