//! `stratum acp`.

use std::sync::Once;

use anyhow::Result;
use stratum_core::Options;

use super::{Loader, options};
use crate::acp::{self, Launch};
use crate::term::Signals;

#[derive(clap::Args)]
#[command(
    after_help = "An editor starts this command. Examples:\n  stratum acp\n  stratum acp --provider desk --sandbox"
)]
pub struct Args {
    #[command(flatten)]
    model: options::Model,
    #[command(flatten)]
    consent: options::Consent,
}

pub async fn run(args: Args, loader: Loader) -> Result<()> {
    let log = Once::new();
    let launch = Launch {
        load: Box::new(move |places| {
            loader.read(places).inspect(|config| log.call_once(|| loader.start_log(config)))
        }),
        scope: args.consent.agent_scope(),
        options: Options {
            save: true,
            model: args.model.choice(),
            authority: args.consent.authority(),
            can_confirm: true,
            is_interactive: true,
            ..Options::default()
        },
    };
    acp::serve_stdio(launch, Signals::catch()?).await
}
