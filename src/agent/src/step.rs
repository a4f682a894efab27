//! Gets one reply from the model, making room as needed.

use stratum_protocol::message::Message;
use stratum_protocol::{Event, Stop};

use crate::guided::Coach;
use crate::provider::{Failure, Kind, Progress, Reply, Request, Usage};
use crate::{Agent, Halt, Moment, gauge, history};

/// Compactions that one step may try when the server says that the prompt is too long.
const MAX_OVERFLOWS: usize = 3;

impl Agent {
    /// `text` follows the reply as it streams.
    pub(super) async fn ask(&mut self, step: usize, text: &mut String) -> Result<Reply, Halt> {
        self.make_room().await;
        let mut overflows = 0;
        loop {
            self.setup.output.emit(Event::Request { step });
            let outcome = match self.request(None, text).await {
                Err(failure) => self.retreat(failure, text).await,
                reply => reply,
            };
            // The server has only now told what the model is, and a reply in the wrong mode is worth nothing.
            let has_calls = outcome.as_ref().is_ok_and(|reply| !reply.calls.is_empty());
            if !has_calls
                && self.tools.guide.is_none()
                && self.setup.router.active().guidance().is_some()
            {
                self.discard(text);
                self.load_tools(Moment::BetweenSteps).await;
                continue;
            }
            let overflow = match outcome {
                Ok(reply) if overflows < MAX_OVERFLOWS && self.filled_window(&reply) => {
                    Default::default()
                }
                Ok(reply) => return Coach::of(self).guide_calls(reply).await,
                Err(Failure { kind: Kind::Overflow(overflow), .. })
                    if overflows < MAX_OVERFLOWS =>
                {
                    overflow
                }
                Err(Failure { kind: Kind::Overflow(_), message, .. }) => {
                    return Err(Halt(
                        Stop::Error,
                        format!(
                            "the conversation does not fit the context window. {message}\n{}",
                            self.explain_fill()
                        ),
                    ));
                }
                Err(failure) => return Err(Halt(Stop::Error, failure.message)),
            };
            // A smaller window than was thought takes fewer tools and instructions.
            let fixed_bytes = self.fixed_bytes();
            self.load_tools(Moment::BetweenSteps).await;
            self.discard(text);
            // With nothing to take out, only the next try tells a passing refusal from a lasting one.
            let has_shrunk = self.fixed_bytes() < fixed_bytes;
            let fits_now = has_shrunk && self.prompt_tokens() <= self.window();
            let has_recovered = !fits_now && self.recover_from(overflow).await;
            let is_shorter = has_shrunk || has_recovered;
            overflows += if is_shorter { 1 } else { MAX_OVERFLOWS };
        }
    }

    /// `trial` stands in for the history.
    pub(super) async fn request(
        &mut self,
        trial: Option<&[Message]>,
        text: &mut String,
    ) -> Result<Reply, Failure> {
        let history = trial.unwrap_or(&self.history);
        let bytes = self.fixed_bytes() + history::bytes(history);
        let tokens = self.gauge.tokens(bytes);
        let form = Coach::of(self).form();
        let request = Request {
            system: &self.system(),
            history,
            tools: &self.tools.specs,
            form: form.as_ref(),
            schema: None,
            tokens,
            max_tokens: None,
        };
        let relay = |progress| match progress {
            Progress::Text(piece) => {
                *text += &piece;
                self.setup.output.emit(Event::Text { text: piece });
            }
            Progress::Discard => {
                text.clear();
                self.setup.output.emit(Event::Discard);
            }
            Progress::Reasoning(text) => self.setup.output.emit(Event::Reasoning { text }),
            Progress::Call { name, bytes } => {
                self.setup.output.emit(Event::CallProgress { name, bytes })
            }
            Progress::Retry { reason, wait } => {
                self.setup.output.emit(Event::Retry { reason, wait_ms: wait.as_millis() as u64 })
            }
            Progress::Notice(text) => self.setup.output.notice(text),
            Progress::Restart => {}
        };
        let reply = self.setup.router.complete(&request, relay).await?;
        self.gauge.accepted_bytes = self.gauge.accepted_bytes.max(bytes);
        if let Some(usage) = reply.usage {
            self.gauge.correct(bytes, usage.prompt);
        }
        let arguments: usize =
            reply.calls.iter().map(|proposal| proposal.call.arguments.len()).sum();
        let written = reply.text.len()
            + arguments
            + reply.reasoning.as_ref().map_or(0, |reasoning| reasoning.text.len());
        self.account(reply.usage.unwrap_or(Usage {
            prompt: tokens,
            completion: gauge::tokens(written).max(1),
            cached: 0,
        }));
        Ok(reply)
    }

    /// The reply was cut because a long prompt left it no room.
    fn filled_window(&self, reply: &Reply) -> bool {
        let window = self.window();
        reply.cut
            && reply.usage.is_some_and(|usage| {
                usage.prompt + usage.completion >= window && usage.prompt > window / 2
            })
            && self.can_shrink()
    }
}
