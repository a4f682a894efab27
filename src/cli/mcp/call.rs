//! `stratum mcp call`.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use futures::FutureExt;
use rmcp::model::{InputResponses, ServerNotification};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::cli::options::{Consent, Listing};
use crate::cli::{Exit, asking};
use crate::term;
use stratum_core::Parent;
use stratum_hub::bus::{Approver, Asks, Audience, Requester, answer_forms, outcome};
use stratum_hub::config::Config;

const NOBODY_TO_ASK: &str = "There is no terminal to ask on; give --allow-destructive.";

#[derive(clap::Args)]
pub struct Args {
    /// As `stratum mcp tools` names it
    tool: String,
    /// A JSON object
    #[arg(default_value = "{}", value_parser = object)]
    arguments: Value,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    consent: Consent,
}

struct Terminal;

#[async_trait]
impl Audience for Terminal {
    async fn hear(&self, notification: ServerNotification) {
        if let ServerNotification::ProgressNotification(report) = notification {
            term::passing(
                report.params.message.unwrap_or_default().lines().next_back().unwrap_or_default(),
            );
        }
    }

    async fn ask(&self, server: &str, asks: Asks) -> Result<InputResponses, String> {
        answer_forms(server, asks, asking::fill).await
    }
}

pub async fn run(Args { tool, arguments, listing, consent }: Args, config: Config) -> Result<Exit> {
    let authority = consent.authority().asking(match term::can_ask() {
        true => Approver::person(|question| asking::confirm(question).boxed()),
        false => Approver::Nobody { why: NOBODY_TO_ASK },
    });
    super::with_workspace(config, consent.scope(), async |workspace| {
        let caller =
            Parent::new(workspace, &authority, Arc::new(Terminal)).attend(workspace.caller("call"));
        let permit = workspace.bus.vet(&tool, arguments, caller, &authority).await;
        let permit = permit.inspect_err(|_| workspace.bus.failures().for_each(term::warn))?;
        let result =
            workspace.bus.call(permit, Requester::new(&Terminal, &CancellationToken::new())).await;
        term::passing("");
        if listing.json {
            term::json(&result)?
        } else {
            term::line(outcome::text(&result))?
        }
        Ok(if outcome::failed(&result) { Exit::Failed } else { Exit::Done })
    })
    .await
}

pub fn object(text: &str) -> Result<Value, String> {
    let object = serde_json::from_str(text).map(Value::Object);
    object.map_err(|error| {
        format!("{error}. Write a JSON object, such as '{{\"path\": \"README.md\"}}'")
    })
}
