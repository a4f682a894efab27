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
use super::{Agent, Setup, UserCall, prompt};
use crate::provider::{Proposal, mint_id};
use stratum_hub::bus::{Authority, Catalogue, Permit, Requester, outcome};

const MAX_PARALLEL_CALLS: usize = 64;
/// A call that may wait and returns sooner than this has nothing left to wait for.
const SHORTEST_WAIT: Duration = Duration::from_millis(50);
/// Bounds on one result, in bytes. Between them it gets a little over a quarter of the window.
const OUTPUT_LIMITS: (usize, usize) = (1000, 64 << 10);
/// A small model loses the task in a longer result, and takes minutes to read one on a CPU.
const SMALL_MODEL_OUTPUT: usize = 2000;

struct Ran<'a> {
    call: &'a ToolCall,
    output: String,
    images: Vec<Image>,
    failed: bool,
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
                let permit = self.vet(proposal, &caller, &self.authority(), cancel).await;
                runs.push(self.run_call(&proposal.call, permit, &caller, cancel).boxed());
            }
            let mut finished = stream::iter(runs).buffered(MAX_PARALLEL_CALLS);
            while let Some(Ran { call, mut output, images, failed }) = finished.next().await {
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

    pub async fn run_for_user(&mut self, calls: &[UserCall], cancel: &CancellationToken) {
        for UserCall { typed, tool, arguments } in calls {
            let found = self.setup.bus.catalogue_with(|catalogue| catalogue.get(tool).is_some());
            let Some(catalogue) = cancel.run_until_cancelled(found).await else { return };
            let (id, name, arguments) = (mint_id(), tool.to_string(), arguments.to_string());
            let proposal = Proposal {
                call: ToolCall { id, name, arguments, ..ToolCall::default() },
                fault: None,
            };
            self.announce(&proposal.call, &catalogue);
            let caller = self.caller_of(calls.len());
            let permit =
                self.vet(&proposal, &caller, &self.setup.authority.of_user(), cancel).await;
            let Ran { output, images, .. } =
                self.run_call(&proposal.call, permit, &caller, cancel).await;
            self.attached.extend(images);
            self.say(Message::Note { content: format!("[From the user: {typed}]\n{output}") });
        }
    }

    fn announce(&self, call: &ToolCall, catalogue: &Catalogue) {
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

    async fn vet(
        &self,
        proposal: &Proposal,
        caller: &Caller,
        authority: &Authority,
        cancel: &CancellationToken,
    ) -> Result<Permit, String> {
        if let Some(fault) = &proposal.fault {
            return Err(fault.clone());
        }
        let ToolCall { id, name, .. } = &proposal.call;
        let caller = self
            .setup
            .hooks
            .iter()
            .fold(caller.clone(), |caller, hook| hook.equip(caller, self, id, cancel));
        let vetted = self.setup.bus.vet(
            name,
            arguments(&proposal.call, &self.setup.bus.snapshot()),
            caller,
            authority,
        );
        self.clock
            .paused(cancel.run_until_cancelled(vetted))
            .await
            .ok_or(prompt::NOT_RUN)?
            .map_err(|refusal| refusal.to_string())
    }

    async fn run_call<'a>(
        &self,
        call: &'a ToolCall,
        permit: Result<Permit, String>,
        caller: &Caller,
        cancel: &CancellationToken,
    ) -> Ran<'a> {
        let id = &call.id;
        let started = Instant::now();
        let mut result = match permit {
            Ok(_) if cancel.is_cancelled() => outcome::error(prompt::NOT_RUN),
            Ok(permit) => {
                self.setup.output.emit(Event::ToolStart { id: id.clone() });
                self.call_with_hooks(id, permit, cancel).await
            }
            Err(refusal) => outcome::error(refusal),
        };
        let failed = outcome::failed(&result);
        let (images, mut lines) = self.take_images(&mut result).await;
        let text = fit(outcome::text(&result), caller).await;
        lines.splice(..0, (!text.is_empty()).then_some(text));
        let output = lines.join("\n");
        let duration_ms = started.elapsed().as_millis() as u64;
        self.setup.output.emit(Event::ToolResult {
            id: id.clone(),
            name: call.name.clone(),
            failed,
            output: output.clone(),
            duration_ms,
        });
        Ran { call, output, images, failed }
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
