//! `stratum mcp approve`.

use anyhow::Result;
use serde_json::Value;
use similar::TextDiff;
use stratum_hub::bus::external::pins::pin_of;
use stratum_hub::bus::{Link, Scope};
use stratum_hub::config::Config;
use stratum_hub::config::settings::Startup;
use stratum_kit::text::count;

use crate::cli::Exit;
use crate::term;

#[derive(clap::Args)]
pub struct Args {
    server: Option<String>,
    /// Show the differences, and approve nothing
    #[arg(long, conflicts_with = "yes")]
    diff: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, mut config: Config) -> Result<Exit> {
    config.settings.mcp.startup = Startup::Eager;
    let scope = args.server.as_deref().map(Scope::only).unwrap_or_default();
    super::with_workspace(config, scope, async |workspace| {
        workspace.bus.catalogue().await;
        let failures = workspace.bus.failures().inspect(|failure| term::warn(failure)).count();
        let mut changed = 0;
        for link in workspace.bus.links() {
            changed += review(&link, &args).await?;
        }
        if changed == 0 && failures == 0 {
            term::note("No tool has changed.");
        }
        Ok(if failures > 0 { Exit::Failed } else { Exit::Done })
    })
    .await
}

/// Returns how many of its tools have changed.
async fn review(link: &Link, args: &Args) -> Result<usize> {
    let Some((external, offer)) = link.external.as_ref().zip(link.offer()) else { return Ok(0) };
    let named = |name| offer.tools.iter().find(|tool| tool.name == name).cloned();
    let (changed, pins) = (
        Vec::from_iter(offer.changed.iter().map(String::as_str).filter_map(named)),
        external.pins()?,
    );
    for tool in &changed {
        let [before, now] = [pins.get(&*tool.name).unwrap_or(&Value::Null), &pin_of(tool)]
            .map(|pin| format!("{pin:#}\n"));
        let name = format!("{} of {}", tool.name, link.name);
        let diff = TextDiff::from_lines(&before, &now)
            .unified_diff()
            .header(&format!("{name}, as approved"), &format!("{name}, now"))
            .to_string();
        term::line(term::exact(&diff))?;
    }
    if changed.is_empty() || args.diff {
        return Ok(changed.len());
    }
    let what = format!("{} of {}", count(changed.len(), "tool"), link.name);
    if args.yes
        || !term::can_ask()
        || term::ask(&format!("Approve {what}? [y]es, [N]o:"))
            .await
            .is_some_and(|answer| term::is_yes(&answer))
    {
        external.approve(&changed)?;
        term::note(format!("Approved {what}."));
    }
    Ok(changed.len())
}
