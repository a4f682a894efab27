//! Turns the answer of a turn into JSON that fits the user's schema.
//!
//! It is a request of its own, since a server that is given a schema calls no tools.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use jsonschema::Validator;
use serde_json::{Deserializer, Value};
use stratum_protocol::message::Message;
use stratum_protocol::{Outcome, Stop};
use tokio_util::sync::CancellationToken;

use crate::provider::{Flaw, Progress, Reply, Request};
use crate::{Agent, Halt, Hook, compaction, gauge, history, prompt};

const TRIES: usize = 3;
const SHOWN_ERRORS: usize = 8;

#[derive(Clone)]
pub struct OutputSchema {
    schema: Value,
    validator: Arc<Validator>,
}

#[async_trait]
impl Hook for OutputSchema {
    async fn end_turn(&self, agent: &mut Agent, outcome: &mut Outcome, cancel: &CancellationToken) {
        if outcome.stop_reason != Stop::Answered {
            return;
        }
        match cancel.run_until_cancelled(self.ask(agent)).await.unwrap_or(Err(Halt::cancelled())) {
            Ok(value) => {
                outcome.text = value.to_string();
                agent.say(Message::note(format!("[The answer was given as JSON]\n{value}")));
            }
            Err(Halt(stop, why)) => {
                outcome.stop_reason = stop;
                outcome.error = Some(why);
            }
        }
    }
}

impl OutputSchema {
    pub fn new(schema: Value) -> Result<Self> {
        let validator = jsonschema::validator_for(&schema)
            .map_err(|error| anyhow!("it is no usable JSON schema: {error}"))?;
        Ok(Self { schema, validator: Arc::new(validator) })
    }

    async fn ask(&self, agent: &Agent) -> Result<Value, Halt> {
        let schema = self.schema.to_string();
        let room = gauge::bytes(agent.window() / 2).saturating_sub(schema.len());
        let conversation = compaction::render(agent.history(), room);
        let question = Message::user(format!("{conversation}\n\n{}\n{schema}", prompt::AS_JSON));
        let mut exchange = vec![question];
        let mut why = String::new();
        for _ in 0..TRIES {
            let reply = self.request(agent, &exchange).await?;
            why = match self.check(&reply) {
                Ok(value) => return Ok(value),
                Err(why) => why,
            };
            exchange.truncate(1);
            exchange.extend((!reply.text.is_empty()).then(|| Message::answer(reply.text)));
            exchange.push(Message::user(format!(
                "That does not fit: {why}. Reply with the corrected JSON alone."
            )));
        }
        Err(Halt(
            Stop::InvalidOutput,
            format!("the answer did not fit the schema in {TRIES} tries: {why}"),
        ))
    }

    async fn request(&self, agent: &Agent, history: &[Message]) -> Result<Reply, Halt> {
        let setup = agent.setup();
        let request = Request {
            system: &format!("{}{}", prompt::FORMATTER, setup.role),
            history,
            schema: Some(&self.schema),
            tokens: gauge::tokens(history::bytes(history)),
            ..Request::default()
        };
        let relay = |progress| {
            if let Progress::Retry { reason: text, .. } | Progress::Notice(text) = progress {
                setup.output.notice(text);
            }
        };
        let reply = setup.router.complete(&request, relay).await;
        let reply = reply.map_err(|failure| Halt(Stop::Error, failure.message))?;
        agent.account(reply.usage.unwrap_or_default());
        if reply.flaw == Some(Flaw::Filtered) { Err(Halt::filtered()) } else { Ok(reply) }
    }

    fn check(&self, reply: &Reply) -> Result<Value, String> {
        if reply.cut {
            return Err("it was cut off by the output limit".into());
        }
        let value = json_in(&reply.text).map_err(|error| format!("it is not JSON ({error})"))?;
        let errors = self.validator.iter_errors(&value).take(SHOWN_ERRORS);
        let errors: Vec<_> = errors
            .map(|error| match error.instance_path().as_str() {
                "" => error.masked().to_string(),
                place => format!("{place}: {}", error.masked()),
            })
            .collect();
        if errors.is_empty() { Ok(value) } else { Err(errors.join("; ")) }
    }
}

/// A server that ignores the schema lets a model put a code block or words around it.
fn json_in(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|error| {
        let in_block =
            text.split_once("```").and_then(|(_, block)| Some(block.split_once('\n')?.1));
        let rest = in_block.or_else(|| text.get(text.find(['{', '['])?..)).unwrap_or_default();
        Deserializer::from_str(rest).into_iter().next().unwrap_or(Err(error))
    })
}
