//! Runs the user's hooks for what happens to a session as a whole.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use stratum_agent::Output;
use stratum_hub::config::hooks::HookEvent;
use stratum_kit::lock;
use stratum_protocol::message::Message;
use stratum_protocol::{Event, Question};
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::hooks::from_hook;
use crate::scripts::{Occasion, Verdict};

impl Session {
    /// Returns what the hooks add to a request, or fails if one refuses it.
    ///
    /// `SessionStart` waits for the first request, so that no hook delays the start.
    pub(super) async fn submit_to_hooks(
        &self,
        prompt: &str,
        cancel: &CancellationToken,
    ) -> Result<Vec<Message>> {
        let run = async {
            let input = json!({ "prompt": self.workspace().config.redactor.hide_known(prompt) });
            let verdict = self.run_hooks(HookEvent::UserPromptSubmit, &[], input).await;
            if let Some(why) = verdict.block.or(verdict.halt) {
                bail!("a hook refused the message: {why}");
            }
            let mut context = Vec::new();
            let source = lock(&self.unannounced_start).take();
            if let Some(source) = source {
                let start = self
                    .run_hooks(HookEvent::SessionStart, &[source], json!({ "source": source }))
                    .await;
                start.block.into_iter().for_each(|why| self.feed.notice(why));
                context = start.for_model;
            }
            Ok(context
                .iter()
                .chain(&verdict.for_model)
                .map(|text| Message::note(from_hook(text)))
                .collect())
        };
        tokio::select! {
            biased;
            notes = run => notes,
            () = cancel.cancelled() => bail!("a hook was interrupted, so the message was not sent."),
        }
    }

    pub(super) async fn announce_end(&self) {
        if lock(&self.unannounced_start).is_none() {
            let verdict = self
                .run_hooks(HookEvent::SessionEnd, &["other"], json!({ "reason": "other" }))
                .await;
            verdict.block.into_iter().for_each(|why| self.feed.notice(why));
        }
    }

    pub(super) async fn notify_of_questions(self: Arc<Self>) {
        if !self.workspace().scripts.has(HookEvent::Notification) {
            return;
        }
        let mut updates = self.feed.subscribe();
        while let Some(update) = updates.recv().await {
            let (kind, message) = match update.event {
                Event::Question { question: Question::Confirm(confirmation), .. } => (
                    "permission_prompt",
                    format!("Stratum needs your permission to use {}", confirmation.tool),
                ),
                Event::Question { .. } => ("elicitation_dialog", "Stratum has a question".into()),
                Event::Result(_) if self.is_interactive => {
                    ("idle_prompt", "Stratum is waiting for your input".into())
                }
                _ => continue,
            };
            let input = json!({ "message": message, "notification_type": kind });
            self.run_hooks(HookEvent::Notification, &[kind], input).await;
        }
    }

    async fn run_hooks(&self, event: HookEvent, names: &[&str], input: Value) -> Verdict {
        let workspace = self.workspace();
        let output: Arc<dyn Output> = self.feed.clone();
        let caller = workspace.caller(&self.feed.session);
        workspace.scripts.run(Occasion { event, names, input }, &caller, &output).await
    }
}
