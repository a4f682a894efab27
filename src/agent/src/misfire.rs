//! A reply that is neither a call nor an answer: what to tell the model, and when to give up.

use stratum_protocol::Stop;

use super::prompt;
use super::turn::Halt;
use crate::provider::{Flaw, Reply};

#[derive(Clone, Copy, PartialEq)]
pub enum Misfire {
    Empty { cut: bool, reasoned: bool },
    Flawed(Flaw),
}

impl Misfire {
    pub fn of(reply: &Reply) -> Option<Self> {
        let is_empty = reply.text.is_empty() && reply.calls.is_empty();
        let empty =
            is_empty.then_some(Self::Empty { cut: reply.cut, reasoned: reply.reasoning.is_some() });
        reply.flaw.map(Self::Flawed).or(empty)
    }

    /// For the model, after `count` misfires in a row.
    pub fn note(self, count: usize) -> Result<&'static str, Halt> {
        let error = |why: &str| Err(Halt(Stop::Error, why.into()));
        match (self, count) {
            (Self::Empty { cut: true, .. }, 1) => Ok(prompt::CUT_REPLY),
            (Self::Empty { .. }, 1) => Ok(prompt::EMPTY_REPLY),
            (Self::Empty { cut, reasoned }, _) => error(explain_silence(cut, reasoned)),
            (Self::Flawed(Flaw::Runaway), 1) => Ok(prompt::RUNAWAY),
            (Self::Flawed(Flaw::Runaway), _) => {
                Err(Halt(Stop::Repetition, "the model's reply kept repeating itself".into()))
            }
            (Self::Flawed(Flaw::UnparsedCall), ..=2) => Ok(prompt::UNPARSED_CALL),
            (Self::Flawed(Flaw::CallInReasoning), ..=2) => Ok(prompt::CALL_IN_REASONING),
            (Self::Flawed(_), _) => error(
                "the model kept writing calls that cannot be parsed, and none of them ran. \
                 Set toolMode to guided on a server that takes JSON schemas, or try another model.",
            ),
        }
    }
}

fn explain_silence(cut: bool, reasoned: bool) -> &'static str {
    match (cut, reasoned) {
        (true, true) => {
            "the model spent all of its output on reasoning, twice. Raise maxTokens or the context window, or lower its reasoning effort."
        }
        (true, false) => {
            "the model hit the output limit with nothing to show, twice. Raise maxTokens or the context window."
        }
        (false, true) => {
            "the model gave reasoning and no answer, twice. Try again, or try another model."
        }
        (false, false) => {
            "the model's reply was empty, twice. The server may be dropping a call that it cannot parse; try another model."
        }
    }
}
