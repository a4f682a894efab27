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
    #[command(flatten)]
    tools: options::Tools,
}

impl Args {
    pub fn launch(self, loader: Loader) -> Launch {
        let log = Once::new();
        Launch {
            load: Box::new(move |places| {
                loader.read(places).inspect(|config| log.call_once(|| loader.start_log(config)))
            }),
            scope: self.consent.agent_scope(),
            options: Options {
                save: true,
                tool_set: self.tools.profile,
                model: self.model.choice(),
                authority: self.consent.authority(),
                can_confirm: true,
                is_interactive: true,
                ..Options::default()
            },
        }
    }
}

pub async fn run(args: Args, loader: Loader) -> Result<()> {
    acp::serve_stdio(args.launch(loader), Signals::catch()?).await
}
