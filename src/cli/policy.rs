//! `stratum policy` and `stratum trust`.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::options::{Consent, Listing};
use super::{Exit, Loader, mcp};
use crate::term;
use stratum_hub::bus;
use stratum_hub::config::{Ledger, Places};
use stratum_hub::policy::{Demand, Verdict};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge a call, and do not make it
    #[command(
        after_help = "Example:\n  stratum policy check exec '{\"command\": \"git push --force\"}'"
    )]
    Check {
        tool: String,
        /// A JSON object
        #[arg(default_value = "{}", value_parser = mcp::call::object)]
        arguments: Value,
        #[command(flatten)]
        listing: Listing,
        #[command(flatten)]
        consent: Consent,
    },
    /// List the calls that you have always allowed in this project
    List(Listing),
    /// Ask again for one of those, by its number in the list, or for all
    Forget { number: Option<usize> },
}

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

pub async fn run(command: Command, loader: Loader) -> Result<Exit> {
    let ledger = Ledger::of(&Places::find()?);
    match command {
        Command::Check { tool, arguments, listing, consent } => {
            return mcp::with_workspace(loader.load()?, consent.agent_scope(), async |workspace| {
                workspace.warnings().iter().for_each(term::warn);
                let authority = consent.authority();
                let (decision, reason) = match (
                    workspace
                        .bus
                        .explain(&tool, arguments, workspace.caller(""), &authority)
                        .await?,
                    authority.consent(),
                ) {
                    (Verdict::Allow(None), _) => ("allow", "nothing speaks against it".into()),
                    (Verdict::Allow(Some(rules)), _) => {
                        ("allow", format!("it is allowed by {rules}"))
                    }
                    (
                        Verdict::Ask(reason, _) | Verdict::Demand(Demand { reason, .. }),
                        bus::Consent::Ask,
                    )
                    | (
                        Verdict::Demand(Demand { reason, is_firm: true, .. }),
                        bus::Consent::Allow,
                    ) => ("ask", reason),
                    (
                        Verdict::Ask(reason, _) | Verdict::Demand(Demand { reason, .. }),
                        bus::Consent::Allow,
                    ) => ("allow", format!("{reason}, but --allow-destructive is given")),
                    (
                        Verdict::Ask(reason, _) | Verdict::Demand(Demand { reason, .. }),
                        bus::Consent::Deny,
                    ) => ("deny", format!("{reason}, and --deny-destructive is given")),
                    (Verdict::Deny(reason), _) => ("deny", reason),
                };
                match listing.json {
                    true => term::json(&json!({ "decision": decision, "reason": reason }))?,
                    false => term::line(format!("{decision}: {reason}"))?,
                }
                Ok(Exit::Done)
            })
            .await;
        }
        Command::List(listing) => match ledger.allowed()? {
            allowed if listing.json => term::json(&allowed)?,
            allowed if allowed.is_empty() => {
                term::note("No call is always allowed in this project.")
            }
            allowed => (1..)
                .zip(allowed)
                .try_for_each(|(number, call)| term::line(format!("{number}  {call}")))?,
        },
        Command::Forget { number } => {
            let mut numbers = 1..;
            let forgotten = ledger.change_allowed(|all| {
                all.extract_if(.., |_| numbers.next() == number || number.is_none()).count()
            })?;
            ensure!(
                forgotten > 0 || number.is_none(),
                "the list has no such number; see `stratum policy list`"
            );
            term::note(format!("Forgot {}.", stratum_kit::text::count(forgotten, "call")));
        }
    }
    Ok(Exit::Done)
}

pub fn trust(args: TrustArgs) -> Result<()> {
    let places = Places::find()?;
    if args.revoke {
        Ledger::of(&places).revoke()?;
        term::note(format!("{} is no longer trusted.", places.project.display()));
        return Ok(());
    }
    let claims = Ledger::trust(&places)?;
    match claims.is_empty() {
        true => term::note(
            "This project has no setting that needs trust. With lsp.enabled, language servers may now run in it.",
        ),
        false => term::note(format!("Trusted in {}, until they change:", places.project.display())),
    }
    claims.iter().try_for_each(|claim| term::line(term::exact(&format!("  {}", claim.shown()))))
}
