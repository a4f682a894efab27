//! Offers saved decisions with a request, and saves those of a turn where the user wants that.

use stratum_kit::Role;
use stratum_protocol::message::Message;
use tokio_util::sync::CancellationToken;

use super::{Agent, compaction, gauge, prompt};
use crate::provider::Request;
use stratum_hub::bus::{Errand, Nobody, outcome};

const MAX_EXTRACTED: usize = 3;

impl Agent {
    /// They follow the request, so that all before it stays in the server's cache.
    pub(super) async fn offer_decisions(&mut self, request: String) {
        let memory = self.workshop.memory.clone();
        if memory.is_empty() || self.caller.subagent.is_some() {
            return;
        }
        let (mut lines, faults) =
            tokio::task::spawn_blocking(move || memory.offer(&request)).await.unwrap_or_default();
        faults.into_iter().for_each(|fault| self.tell_once(fault));
        let mut room = gauge::bytes(self.window() / 25);
        lines.retain(|line| {
            let is_known =
                self.history.iter().any(|message| message.content().contains(line.as_str()));
            !is_known && room.checked_sub(line.len()).inspect(|left| room = *left).is_some()
        });
        if !lines.is_empty() {
            self.say(Message::Recalled {
                content: format!("{}\n{}", prompt::DECISIONS, lines.join("\n")),
            });
        }
    }

    /// A request of its own, with the one tool that saves.
    pub(super) async fn extract_decisions(&mut self, cancel: &CancellationToken) {
        let (settings, authority, catalogue) =
            (&self.workshop.config.settings.memory, self.authority(), self.bus.snapshot());
        let saver =
            catalogue.offered(&authority).find(|entry| entry.role() == Some(Role::Remembers));
        let Some(saver) = saver.filter(|_| settings.auto_extract && self.caller.subagent.is_none())
        else {
            return;
        };
        let began = self
            .history
            .iter()
            .rposition(|message| matches!(message, Message::User { .. }))
            .unwrap_or(0);
        // What a page or a file says must not become the user's decision.
        let said = self.history[began..]
            .iter()
            .filter(|message| matches!(message, Message::User { .. } | Message::Assistant { .. }));
        let content =
            compaction::render(&said.cloned().collect::<Vec<_>>(), gauge::bytes(self.window() / 3));
        let request = Request {
            system: prompt::EXTRACTOR,
            tokens: gauge::tokens(content.len() + prompt::EXTRACTOR.len()),
            history: &[Message::User { content }],
            tools: &Vec::from_iter(super::toolbox::spec(saver)),
            form: None,
            max_tokens: None,
        };
        let asked = self.router.complete_aside(&request, settings.extraction_model.as_deref());
        let reply = match cancel.run_until_cancelled(asked).await {
            Some(Ok(reply)) => reply,
            Some(Err(failure)) => {
                return self
                    .events
                    .notice(format!("no decisions were extracted: {}", failure.message));
            }
            None => return,
        };
        self.account(reply.usage.unwrap_or_default());
        for proposal in
            reply.calls.iter().filter(|proposal| proposal.fault.is_none()).take(MAX_EXTRACTED)
        {
            let arguments: serde_json::Value =
                serde_json::from_str(&proposal.call.arguments).unwrap_or_default();
            let subject = saver.subject(&arguments).unwrap_or_default();
            let result =
                match self.bus.vet(&saver.name, arguments, self.caller.clone(), &authority).await {
                    Ok(permit) => {
                        outcome::text(&self.bus.call(permit, Errand::new(&Nobody, cancel)).await)
                    }
                    Err(refusal) => refusal.to_string(),
                };
            self.events.notice(format!("memory.autoExtract found \"{subject}\". {result}"));
        }
    }
}
