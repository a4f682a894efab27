//! Runs the calls of one reply: neighbours that only read, or only delegate, together; changes one by one.

use std::time::{Duration, Instant};

use futures::{FutureExt, StreamExt, stream};
use rmcp::model::CallToolResult;
use serde_json::Value;
use stratum_kit::{Caller, Guided};
use stratum_protocol::Event;
use stratum_protocol::message::{Content, Image, Message, ToolCall};
use tokio_util::sync::CancellationToken;

use super::progress::CallAudience;
use super::repetition::Repetition;
use super::vetting::{Author, Vetted};
use super::{Agent, Finished, Setup, prompt};
use crate::provider::Proposal;
use stratum_hub::bus::{Catalogue, Permit, Requester, outcome};

const MAX_PARALLEL_CALLS: usize = 64;
/// A call that may wait and returns sooner than this has nothing left to wait for.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
/// Bounds on one result, in bytes. Between them it gets a little over a quarter of the window.
const OUTPUT_LIMITS: (usize, usize) = (1000, 64 << 10);
/// A small model loses the task in a longer result, and takes minutes to read one on a CPU.
const SMALL_MODEL_OUTPUT: usize = 2000;

pub struct Ran {
    pub output: String,
    pub images: Vec<Image>,
    pub failed: bool,
    pub has_run: bool,
}

impl Agent {
    /// Gives each call exactly one result. Returns how often the model has now repeated itself.
    pub(super) async fn run_calls(
        &mut self,
        proposals: &[Proposal],
        repetition: &mut Repetition,
        cancel: &CancellationToken,
    ) -> usize {
        let catalogue = self.setup.bus.snapshot();
        proposals.iter().for_each(|proposal| self.announce(&proposal.call, &catalogue));
        let caller = self.caller_of(proposals.len());
        let together = |a: &Proposal, b: &Proposal| {
            let [a, b] = [a, b].map(|proposal| catalogue.get(&proposal.call.name));
            a.zip(b).is_some_and(|(a, b)| a.runs_beside(b))
        };

        let started = Instant::now();
        let waits = || {
            proposals.iter().any(|Proposal { call, .. }| {
                catalogue
                    .get(&call.name)
                    .is_some_and(|entry| entry.waits(&arguments(call, &catalogue)))
            })
        };
        let mut results = Vec::new();
        let mut step = Vec::new();
        let mut repeats = 0;
        for group in proposals.chunk_by(together) {
            // Vetted only now, since an earlier change may have moved what a path leads to.
            let mut runs = Vec::new();
            for proposal in group {
                let vetted = self.vet(proposal, &caller, Author::Other, cancel).await;
                runs.push(self.run_call(&proposal.call, vetted, &caller, cancel).boxed());
            }
            let mut finished = stream::iter(runs).buffered(MAX_PARALLEL_CALLS);
            for Proposal { call, .. } in group {
                let Some(Ran { mut output, images, failed, .. }) = finished.next().await else {
                    break;
                };
                let mut seen = without_spill_names(&output, &caller);
                seen.extend(images.iter().map(|image| image.file.as_str()));
                step.push((&call.name, &call.arguments, seen));
                if step.len() == proposals.len() {
                    repeats = repetition.observe(&step);
                    if repeats > 0 && started.elapsed() >= SHORTEST_WAIT && waits() {
                        (*repetition, repeats) = (Repetition::default(), 0);
                    }
                    if repeats > 0 && repeats + 1 >= self.setup.settings.max_tool_retries {
                        output = format!("{output}\n{}", prompt::REPEATING);
                    }
                }
                let result = Message::result(call, Content::new(output, images), failed);
                self.setup.output.said(&result);
                results.push(result);
            }
        }
        self.history.extend(results);
        repeats
    }

    pub(super) fn announce(&self, call: &ToolCall, catalogue: &Catalogue) {
        let arguments = arguments(call, catalogue);
        let subject = catalogue.get(&call.name).and_then(|entry| entry.subject(&arguments));
        let (id, name) = (call.id.clone(), call.name.clone());
        self.setup.output.emit(Event::ToolCall { id, name, subject, arguments });
    }

    /// Many results at once share the room of two.
    pub fn caller_of(&self, calls: usize) -> Caller {
        let is_small = self.tools.guide.as_ref().is_some_and(|guide| guide.is_small);
        let most = if is_small { SMALL_MODEL_OUTPUT } else { OUTPUT_LIMITS.1 };
        let output_limit = (self.window() * 2 / calls.max(2)).clamp(OUTPUT_LIMITS.0, most);
        let caller = Caller { output_limit, ..self.setup.caller.clone() };
        if self.tools.guide.is_some() { caller.with_handle(Guided) } else { caller }
    }

    pub(super) async fn run_call(
        &self,
        call: &ToolCall,
        Vetted { permit, author, mut notes }: Vetted,
        caller: &Caller,
        cancel: &CancellationToken,
    ) -> Ran {
        let id = &call.id;
        let started = Instant::now();
        let (mut result, made) = match permit {
            Ok(_) if cancel.is_cancelled() => (outcome::error(prompt::NOT_RUN), None),
            Ok(permit) => {
                self.setup.output.emit(Event::ToolStart { id: id.clone() });
                let made = permit.tool_and_arguments();
                (self.call_with_hooks(id, permit, cancel).await, Some(made))
            }
            Err(refusal) => (outcome::error(refusal), None),
        };
        let failed = outcome::failed(&result);
        let (images, mut lines) = self.take_images(&mut result).await;
        let text = fit(outcome::text(&result), caller).await;
        lines.splice(..0, (!text.is_empty()).then_some(text));
        let mut output = lines.join("\n");
        let has_run = made.is_some();
        if let Some((entry, arguments)) = made {
            let is_users = author == Author::User;
            let mut finished =
                Finished { id: id.clone(), entry, arguments, is_users, output, failed, notes };
            for hook in &self.setup.hooks {
                cancel.run_until_cancelled(hook.amend_result(self, &mut finished)).await;
            }
            Finished { output, notes, .. } = finished;
        }
        self.setup.output.emit(Event::ToolResult {
            id: id.clone(),
            name: call.name.clone(),
            failed,
            output: output.clone(),
            duration_ms: started.elapsed().as_millis() as u64,
            notes: notes.clone(),
        });
        output.extend(notes.iter().map(|note| format!("\n\n{note}")));
        Ran { output, images, failed, has_run }
    }

    async fn call_with_hooks(
        &self,
        id: &str,
        permit: Permit,
        cancel: &CancellationToken,
    ) -> CallToolResult {
        let Setup { bus, hooks, audience, output, .. } = &self.setup;
        let effect = permit.effect();
        if let Some(effect) = &effect {
            for hook in hooks {
                if cancel.run_until_cancelled(hook.before_change(effect)).await.is_none() {
                    return outcome::error("Interrupted, and not run.");
                }
            }
        }
        // A subagent stops with the turn by itself, and then reports.
        let cancel = if permit.entry().delegates() { &CancellationToken::new() } else { cancel };
        let audience = CallAudience {
            audience: &**audience,
            output: &**output,
            call: id,
            streams: permit.entry().streams(),
        };
        let result = bus.call(permit, Requester::new(&audience, cancel)).await;
        hooks.iter().for_each(|hook| hook.after_call(effect.as_ref(), outcome::failed(&result)));
        result
    }
}

pub(super) fn arguments(call: &ToolCall, catalogue: &Catalogue) -> Value {
    let mut arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
    if let Some(entry) = catalogue.get(&call.name) {
        entry.rename(&mut arguments);
    }
    arguments
}

/// The same long output is saved under a new name each time.
fn without_spill_names(output: &str, caller: &Caller) -> String {
    let dir = caller.spill_dir.to_string_lossy();
    output.lines().filter(|line| !line.contains(&*dir)).collect()
}

/// What is too long goes to a file, which must not hold up other sessions.
async fn fit(output: String, caller: &Caller) -> String {
    if output.len() <= caller.output_limit {
        return output;
    }
    let clip = caller.clip();
    tokio::task::spawn_blocking(move || clip.fit(output))
        .await
        .unwrap_or_else(|error| error.to_string())
}
