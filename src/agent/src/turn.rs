//! One turn: ask the model, run its calls, and ask again until it answers.

use std::time::Duration;

use stratum_protocol::message::{Content, KEPT_IMAGES, Message};
use stratum_protocol::{Changes, Event, Outcome, Stop};
use tokio_util::sync::CancellationToken;

use crate::guided::Coach;
use crate::misfire::Misfire;
use crate::provider::{FILTERED, Flaw, Reply};
use crate::repetition::Repetition;
use crate::{Agent, Moment, Phase, Steering};

/// A turn that ended without an answer.
pub struct Halt(pub Stop, pub String);

impl Halt {
    pub fn cancelled() -> Self {
        Self(Stop::Cancelled, "interrupted".into())
    }

    pub(crate) fn filtered() -> Self {
        Self(Stop::ContentFilter, FILTERED.into())
    }
}

impl Agent {
    /// Adds the user's message to the conversation. [`Self::turn`] then answers it.
    pub async fn hear(&mut self, request: &str, cancel: &CancellationToken) {
        cancel.run_until_cancelled(self.brief(request)).await;
        for hook in self.hooks() {
            hook.before_request(self);
        }
        let images = std::mem::take(&mut self.attached);
        if images.len() > KEPT_IMAGES {
            let count = images.len();
            self.setup.output.notice(format!(
                "of these {count} images, the model gets only the last {KEPT_IMAGES}."
            ));
        }
        self.say(Message::user(Content::new(request.into(), images)));
        for hook in self.hooks() {
            hook.after_request(self, request).await;
        }
    }

    async fn brief(&mut self, request: &str) {
        let endpoint = self.setup.router.active();
        endpoint.settle_tool_mode().await;
        if endpoint.guidance().is_none() {
            return;
        }
        self.tools.intent = Coach::of(self).intent_of(request).await;
        if let Some(briefing) = Coach::of(self).briefing(request).await {
            self.say(Message::note(briefing));
        }
    }

    pub async fn turn(&mut self, steering: &dyn Steering, cancel: &CancellationToken) -> Outcome {
        let mut text = String::new();
        let (stop_reason, error) = match self.within_time(&mut text, steering, cancel).await {
            Ok(()) => (Stop::Answered, None),
            Err(Halt(stop, why)) => (stop, Some(why)),
        };
        let mut outcome = Outcome {
            stop_reason,
            text,
            usage: self.spent(),
            session_id: None,
            files_changed: Changes::default(),
            error,
        };
        for hook in self.hooks() {
            hook.end_turn(self, &mut outcome, cancel).await;
        }
        outcome.usage = self.spent();
        self.report_status();
        tracing::info!(
            ?stop_reason,
            error = outcome.error,
            tokens = outcome.usage.total_tokens,
            "turn ended"
        );
        outcome
    }

    async fn within_time(
        &mut self,
        text: &mut String,
        steering: &dyn Steering,
        cancel: &CancellationToken,
    ) -> Result<(), Halt> {
        let Some(ms) = self.setup.budget.timeout_ms else {
            return self.steps(text, steering, cancel).await;
        };
        let clock = self.clock.clone();
        let work = cancel.child_token();
        let alarm = async {
            clock.run_for(Duration::from_millis(ms.get())).await;
            work.cancel();
            std::future::pending().await
        };
        let ending = tokio::select! {
            ending = self.steps(text, steering, &work) => ending,
            never = alarm => never,
        };
        ending.map_err(|halt| match work.is_cancelled() && !cancel.is_cancelled() {
            true => Halt(Stop::Timeout, format!("the budget of {ms} ms is spent")),
            false => halt,
        })
    }

    /// Leaves the model's latest words in `text`.
    async fn steps(
        &mut self,
        text: &mut String,
        steering: &dyn Steering,
        cancel: &CancellationToken,
    ) -> Result<(), Halt> {
        let mut repetition = Repetition::default();
        let mut misfires = 0;
        let mut step = 0;
        loop {
            for hook in self.hooks() {
                if hook.before_step(self, text, cancel).await? == Phase::New {
                    step = 0;
                    repetition = Repetition::default();
                }
            }
            step += 1;
            self.check_budget(step)?;
            let moment = if step == 1 { Moment::BetweenTurns } else { Moment::BetweenSteps };
            cancel
                .run_until_cancelled(self.load_tools(moment))
                .await
                .ok_or_else(Halt::cancelled)?;
            text.clear();
            let Some(reply) = cancel.run_until_cancelled(self.ask(step, text)).await else {
                return Err(self.break_off(text, Halt::cancelled()));
            };
            let reply = reply.inspect_err(|_| text.clear())?;
            if reply.flaw == Some(Flaw::Filtered) {
                return Err(self.break_off(text, Halt::filtered()));
            }
            if let Some(misfire) = Misfire::of(&reply) {
                misfires += 1;
                self.discard(text);
                self.recover_from_misfire(misfire, misfires)?;
                continue;
            }
            misfires = 0;
            let Reply { reasoning, calls, cut, .. } = reply;
            let stored = calls.iter().map(|proposal| proposal.call.clone()).collect();
            self.say(Message::Assistant { content: text.clone(), calls: stored, reasoning });
            self.report_status();

            let repeats = self.run_calls(&calls, &mut repetition, cancel).await;
            if cancel.is_cancelled() {
                return Err(Halt::cancelled());
            }
            if !calls.is_empty()
                && let Some(Some(reminder)) =
                    cancel.run_until_cancelled(Coach::of(self).reminder()).await
            {
                self.say(Message::note(reminder));
            }
            if steering.steer(self, cancel).await {
                repetition = Repetition::default();
            } else if calls.is_empty() && cut {
                return Err(Halt(
                    Stop::Length,
                    "the answer was cut off by the output limit or the context window".into(),
                ));
            } else if calls.is_empty() {
                let objection = cancel.run_until_cancelled(self.objection_to(text)).await;
                let Some(objection) = objection.ok_or_else(Halt::cancelled)?? else {
                    return Ok(());
                };
                self.say(Message::note(objection));
            } else if repeats >= self.setup.settings.max_tool_retries.max(1) {
                return Err(Halt(
                    Stop::Repetition,
                    "the model kept repeating the same calls with the same results".into(),
                ));
            }
        }
    }

    async fn objection_to(&self, answer: &str) -> Result<Option<String>, Halt> {
        for hook in &self.setup.hooks {
            if let Some(objection) = hook.object_to_answer(self, answer).await? {
                return Ok(Some(objection));
            }
        }
        Ok(None)
    }

    /// Keeps what there is of the reply.
    fn break_off(&mut self, text: &str, halt: Halt) -> Halt {
        if !text.trim().is_empty() {
            self.say(Message::answer(text));
        }
        halt
    }

    fn check_budget(&self, step: usize) -> Result<(), Halt> {
        let budget = self.setup.budget;
        let limit = budget.max_iterations.unwrap_or(self.setup.settings.max_iterations).get();
        if step > limit {
            let why = match budget.max_iterations {
                Some(_) => format!("the budget of {limit} steps is spent"),
                None => {
                    format!("the limit of {limit} steps was reached; agent.maxIterations raises it")
                }
            };
            return Err(Halt(Stop::MaxIterations, why));
        }
        match budget.max_tokens.filter(|most| self.spent().total_tokens >= most.get()) {
            Some(tokens) => {
                Err(Halt(Stop::MaxTokens, format!("the budget of {tokens} tokens is spent")))
            }
            None => Ok(()),
        }
    }

    fn recover_from_misfire(&mut self, misfire: Misfire, count: usize) -> Result<(), Halt> {
        let content = misfire.note(count)?.into();
        let endpoint = self.setup.router.active();
        match misfire {
            Misfire::Flawed(Flaw::Runaway) => {
                self.setup.output.notice("the reply repeated itself, and was stopped.".into())
            }
            // A hosted model is a strong one, so its first slip is forgiven.
            Misfire::Flawed(Flaw::UnparsedCall)
                if count > 1 || endpoint.client.address.is_private() =>
            {
                endpoint.note_unparsed_call();
                if self.tools.guide.is_none() && endpoint.guidance().is_some() {
                    self.setup.output.notice("the model wrote a call that did not parse, so it is guided from now on. To prevent that, set toolMode to native.".into());
                }
            }
            _ => {}
        }
        self.say(Message::Note { content });
        Ok(())
    }

    pub(super) fn discard(&self, text: &mut String) {
        if !std::mem::take(text).is_empty() {
            self.setup.output.emit(Event::Discard);
        }
    }
}
