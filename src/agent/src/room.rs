//! Decides when to compact and how far, and asks the model for the summary.

use stratum_protocol::message::Message;
use stratum_protocol::{Event, Fill};

use super::compaction::{self, Compaction};
use super::{Agent, gauge, history, prompt};
use crate::provider::{Failure, Kind, Overflow, Request};

/// After this many compactions that gain nothing, the threshold is no longer a reason for one.
const MAX_STALLS: usize = 2;
/// Taken for the least that a window can be, when a server refuses a prompt and gives no number.
pub(super) const SMALLEST_GUESS: usize = 4096;

impl Agent {
    pub(super) async fn make_room(&mut self) {
        let threshold = self.setup.settings.compression_threshold.of(self.window());
        if self.prompt_tokens() <= threshold {
            self.gauge.stalls = 0;
            return;
        }
        // A server may drop the start of a long prompt without a word, so growth is still checked.
        if self.gauge.stalls >= MAX_STALLS
            && history::bytes(&self.history) < gauge::bytes(self.window() / 2)
        {
            return;
        }
        self.shrink(self.history_budget(), None).await;
        self.gauge.stalls =
            if self.prompt_tokens() > threshold { self.gauge.stalls + 1 } else { 0 };
        if self.gauge.stalls == MAX_STALLS {
            self.setup.output.notice(format!(
                "compaction cannot bring the context under its threshold, and is paused. {}",
                self.explain_fill()
            ));
        }
    }

    /// Returns whether the prompt is now shorter.
    pub(super) async fn recover_from(&mut self, overflow: Overflow) -> bool {
        if let Some(tokens) = overflow.prompt.filter(|&tokens| tokens > self.prompt_tokens()) {
            self.gauge.correct(self.prompt_bytes(), tokens);
        }
        if overflow.window.is_none() && self.can_shrink() {
            self.setup.router.active().limit_window(self.prompt_tokens().max(SMALLEST_GUESS));
        }
        self.shrink(self.history_budget().min(history::bytes(&self.history) / 2), None).await
    }

    pub(super) fn can_shrink(&self) -> bool {
        history::bytes(&self.history) > self.history_budget()
    }

    /// Bytes of history to keep: half of what the threshold allows, so that the next one is far off.
    pub(super) fn history_budget(&self) -> usize {
        let window = self.window();
        let allowed = self
            .gauge
            .bytes(self.setup.settings.compression_threshold.of(window))
            .saturating_sub(self.fixed_bytes());
        // With less than this, the model could not see the result of its last call.
        (allowed / 2).max(gauge::bytes(window / 8))
    }

    /// At the user's wish. `focus` tells the summariser what matters. Returns whether the history is now shorter.
    pub async fn compact(&mut self, focus: &str) -> bool {
        self.shrink(self.history_budget().min(history::bytes(&self.history) / 4), Some(focus)).await
    }

    async fn shrink(&mut self, budget: usize, focus: Option<&str>) -> bool {
        let shorter = self.shortened(budget, focus).await;
        shorter.map(|history| self.adopt_shorter(history)).is_some()
    }

    pub(super) fn adopt_shorter(&mut self, history: Vec<Message>) {
        let tokens_before = self.prompt_tokens();
        self.setup.output.compacted(&history);
        self.history = history;
        let tokens_after = self.prompt_tokens();
        self.setup.output.emit(Event::Compacted { tokens_before, tokens_after });
    }

    /// `None` if nothing can be gained. `focus` is there if the user asked for it.
    pub(super) async fn shortened(
        &mut self,
        budget: usize,
        focus: Option<&str>,
    ) -> Option<Vec<Message>> {
        for hook in self.hooks() {
            hook.allows_compaction(self, focus).await.then_some(())?;
        }
        let mut carried = Vec::new();
        for hook in self.hooks() {
            carried.extend(hook.carry_over(self).await.into_iter().map(Message::note));
        }
        let focus = focus.unwrap_or_default();
        let recap: Vec<_> =
            self.setup.hooks.iter().filter_map(|hook| hook.restate()).map(Message::note).collect();
        let reserved = history::bytes(&recap) + history::bytes(&carried);
        let budget = budget.saturating_sub(reserved).max(budget / 2);
        let mut shorter = match compaction::plan(
            &self.history,
            budget,
            self.setup.settings.compression_keep_rounds,
            !focus.is_empty(),
        ) {
            Compaction::Done(history) => history,
            Compaction::NeedsSummary(plan) => {
                self.setup.output.emit(Event::Compacting);
                let summary = self.summarise(&plan.dropped, plan.room, focus).await;
                plan.finish(summary)
            }
        };
        carried
            .retain(|note| !shorter.iter().any(|kept| kept.content().contains(&*note.content())));
        shorter.extend(carried.into_iter().chain(recap));
        (history::bytes(&shorter) < history::bytes(&self.history)).then_some(shorter)
    }

    async fn summarise(&mut self, dropped: &[Message], room: usize, focus: &str) -> Option<String> {
        let focus =
            if focus.is_empty() { String::new() } else { format!("\n{} {focus}", prompt::FOCUS) };
        // The first try may teach that the window is smaller than it seemed.
        let mut why = String::new();
        for share in [2, 3] {
            let window = self.window();
            let content = format!(
                "{}\n\n{}{focus}",
                compaction::render(dropped, gauge::bytes(window / share)),
                prompt::SUMMARISE
            );
            let request = Request {
                system: prompt::SUMMARISER,
                tokens: gauge::tokens(content.len() + prompt::SUMMARISER.len()),
                history: &[Message::user(content)],
                tools: &[],
                form: None,
                schema: None,
                max_tokens: Some(
                    gauge::tokens(room).clamp(128.min(window / 4), (window / 4).min(4096)),
                ),
            };
            match self
                .setup
                .router
                .complete_aside(&request, self.setup.settings.compressor_model.as_deref())
                .await
            {
                Ok(reply) => {
                    self.account(reply.usage.unwrap_or_default());
                    if !reply.text.is_empty() {
                        return Some(reply.text);
                    }
                    why = "it was empty".into();
                }
                Err(Failure { kind: Kind::Overflow(_), message, .. }) => {
                    why = message;
                    continue;
                }
                Err(failure) => why = failure.message,
            }
            break;
        }
        self.setup.output.notice(format!(
            "the summary failed ({why}), so the earlier steps were trimmed instead."
        ));
        None
    }

    pub(super) fn explain_fill(&self) -> String {
        let Fill { system, tools, conversation } = self.fill();
        format!(
            "The context window holds {} tokens and the prompt takes about {}: system prompt {system}, {} tools {tools}, conversation {conversation}. \
             Use a larger window, fewer MCP servers or a shorter request.",
            self.window(),
            self.prompt_tokens(),
            self.tools.specs.len()
        )
    }
}
