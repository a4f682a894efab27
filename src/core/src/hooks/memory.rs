//! Offers saved decisions with a request, and saves those of a turn where the user wants that.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use stratum_agent::provider::Request;
use stratum_agent::{Agent, Hook, Setup, gauge};
use stratum_hub::bus::{Nobody, Requester, outcome};
use stratum_kit::Role;
use stratum_protocol::message::Message;
use stratum_protocol::{Outcome, Stop};
use tokio_util::sync::CancellationToken;

use crate::workspace::Workspace;

/// It gives the same data, so a rule that denies it stops the offers too.
const RECALL_TOOL: &str = "recall_decisions";
const MAX_EXTRACTED: usize = 3;

const DECISIONS: &str = "[Saved decisions that may bear on this]";

const EXTRACTOR: &str = "Read this exchange. Call the tool for each lasting decision or preference that the user \
stated or agreed to, and that will matter in later sessions. Most exchanges have none: then answer \"none\".";

pub struct Decisions(pub Arc<Workspace>);

#[async_trait]
impl Hook for Decisions {
    /// They follow the request, so that all before it stays in the server's cache.
    async fn after_request(&self, agent: &mut Agent, request: &str) {
        let memory = self.0.memory.clone();
        if memory.is_empty() || !self.0.bus.policy().lets_use(RECALL_TOOL) {
            return;
        }
        let request = request.to_owned();
        let (mut lines, faults) =
            tokio::task::spawn_blocking(move || memory.offer(&request)).await.unwrap_or_default();
        faults.into_iter().for_each(|fault| agent.warn_once(fault));
        let mut room = gauge::bytes(agent.window() / 25);
        lines.retain(|line| {
            let is_known =
                agent.history().iter().any(|message| message.content().contains(line.as_str()));
            !is_known && room.checked_sub(line.len()).inspect(|left| room = *left).is_some()
        });
        if !lines.is_empty() {
            agent.say(Message::Recalled { content: format!("{DECISIONS}\n{}", lines.join("\n")) });
        }
    }

    async fn end_turn(&self, agent: &mut Agent, outcome: &mut Outcome, cancel: &CancellationToken) {
        let settings = &self.0.config.settings.memory;
        if settings.auto_extract && outcome.stop_reason == Stop::Answered {
            extract(agent, settings.extraction_model.as_deref(), cancel).await;
        }
    }
}

/// A request of its own, with the one tool that saves.
async fn extract(agent: &Agent, model: Option<&str>, cancel: &CancellationToken) {
    let Setup { bus, router, caller, output, .. } = agent.setup();
    let authority = agent.authority();
    let catalogue = bus.snapshot();
    let saver = catalogue
        .entries()
        .find(|entry| entry.role() == Some(Role::Remembers) && authority.allows(entry));
    let Some(saver) = saver else { return };
    let content = exchange(agent);
    let request = Request {
        system: EXTRACTOR,
        tokens: gauge::tokens(content.len() + EXTRACTOR.len()),
        history: &[Message::user(content)],
        tools: &Vec::from_iter(stratum_agent::tool_spec(saver)),
        ..Request::default()
    };
    let reply = match cancel.run_until_cancelled(router.complete_aside(&request, model)).await {
        Some(Ok(reply)) => reply,
        Some(Err(failure)) => {
            return output.notice(format!("no decisions were extracted: {}", failure.message));
        }
        None => return,
    };
    agent.account(reply.usage.unwrap_or_default());
    for proposal in
        reply.calls.iter().filter(|proposal| proposal.fault.is_none()).take(MAX_EXTRACTED)
    {
        let arguments: Value = serde_json::from_str(&proposal.call.arguments).unwrap_or_default();
        let subject = saver.subject(&arguments).unwrap_or_default();
        let result = match bus.vet(&saver.name, arguments, caller.clone(), &authority).await {
            Ok(permit) => outcome::text(&bus.call(permit, Requester::new(&Nobody, cancel)).await),
            Err(refusal) => refusal.to_string(),
        };
        output.notice(format!("memory.autoExtract found \"{subject}\". {result}"));
    }
}

/// The latest request and the model's words. What a page or a file says must not become the user's decision.
fn exchange(agent: &Agent) -> String {
    let history = agent.history();
    let began =
        history.iter().rposition(|message| matches!(message, Message::User { .. })).unwrap_or(0);
    let said = history[began..]
        .iter()
        .filter(|message| matches!(message, Message::User { .. } | Message::Assistant { .. }));
    stratum_agent::render(&said.cloned().collect::<Vec<_>>(), gauge::bytes(agent.window() / 3))
}
