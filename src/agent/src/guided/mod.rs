//! Guided mode: few tools, and a schema that holds each reply to one call or an answer.
//!
//! What a step may be follows from the request and the history, so a resumed session goes on the same way.

mod briefing;
mod clues;
mod corrections;
mod draft;
mod form;
mod intent;
mod leftovers;
mod proofread;
mod steps;
mod strays;
mod targets;

use std::sync::Arc;

use serde_json::{Value, json};
use stratum_kit::{Caller, Role};
use tokio_util::sync::CancellationToken;

use super::provider::mint_id;
use super::{Agent, Review, UserCall, prompt};
pub use intent::Intent;
use stratum_hub::bus::{Authority, Catalogue, Entry, Nobody, Requester, outcome};
use stratum_hub::schema;

pub struct Guide {
    /// The start of the system prompt, with a line for each tool.
    pub prompt: String,
    /// A small model gets more help, which would hold a larger one back.
    pub is_small: bool,
    listed: Vec<Arc<Entry>>,
}

impl Guide {
    pub fn new(catalogue: &Catalogue, authority: &Authority, is_small: bool) -> Self {
        let is_listed = |entry: &&Arc<Entry>| {
            entry.declaration.brief.is_some()
                || matches!(entry.role(), Some(Role::ProposesPlan | Role::TracksPlan))
        };
        let mut listed: Vec<_> =
            catalogue.with_search(authority).filter(is_listed).cloned().collect();
        listed.sort_by_key(|entry| entry.declaration.brief.as_ref().map_or(0, |brief| brief.rank));
        let mut guide = Self { prompt: String::new(), is_small, listed };
        // The tools of a plan are named when one begins.
        let described = guide.listed.iter().filter(|entry| entry.declaration.brief.is_some());
        let lines: String = described.map(|entry| guide.line(entry)).collect();
        guide.prompt = format!("{}\n{lines}{}", prompt::GUIDED.0, prompt::GUIDED.1);
        guide
    }

    /// It names the required arguments, and the hosts if there are any.
    fn line(&self, entry: &Entry) -> String {
        let parameters = self.parameters(entry, "");
        let required =
            parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let target = entry.declaration.target.as_deref().and_then(|name| {
            Some(format!("{name}? ({})", parameters["properties"][name]["description"].as_str()?))
        });
        let arguments: Vec<_> = required.map(String::from).chain(target).collect();
        let brief = entry.declaration.brief.as_ref().map(|brief| brief.text.as_str());
        let text = brief.unwrap_or_default();
        format!("- {}({}): {text}\n", entry.name, arguments.join(", "))
    }

    /// A small model picks options at random, so it gets one only when `last_result` names it.
    fn parameters(&self, entry: &Entry, last_result: &str) -> Value {
        let mut parameters = schema::reduce(entry.schema());
        if self.is_small && entry.declaration.text.is_some() {
            draft::outline_parameters(&mut parameters, &entry.declaration);
        }
        let required = parameters["required"].as_array().cloned().unwrap_or_default();
        if self.is_small
            && entry.declaration.brief.is_some()
            && let Some(properties) = parameters["properties"].as_object_mut()
        {
            properties.retain(|name, _| {
                required.contains(&json!(name))
                    || entry.declaration.target.as_ref() == Some(name)
                    || last_result.contains(name)
            });
        }
        if parameters.get("additionalProperties").is_none() {
            parameters["additionalProperties"] = false.into();
        }
        parameters
    }
}

/// Decides what a guided model is shown and may do next. It only reads the agent.
pub struct Coach<'a> {
    agent: &'a Agent,
}

impl<'a> Coach<'a> {
    pub fn of(agent: &'a Agent) -> Self {
        Self { agent }
    }

    /// Makes a call that only reads, through the gate and outside the history.
    async fn look(
        &self,
        call: UserCall,
        caller: Caller,
        authority: &Authority,
    ) -> Result<String, String> {
        let mut review = Review::new(&mint_id(), call.tool, call.arguments);
        let permit = self.agent.pass_hooks_and_gate(&mut review, caller, authority.clone()).await?;
        let result = self
            .agent
            .setup
            .bus
            .call(permit, Requester::new(&Nobody, &CancellationToken::new()))
            .await;
        let text = outcome::text(&result);
        if outcome::failed(&result) { Err(text) } else { Ok(text) }
    }
}
