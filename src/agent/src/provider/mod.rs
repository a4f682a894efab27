//! Talks to OpenAI-compatible servers, and keeps their quirks out of the loop.

mod body;
mod client;
mod content;
mod discover;
mod endpoint;
mod failure;
pub mod guided;
mod headers;
mod quirks;
mod router;
pub mod served;
mod shown;
mod tool_mode;
mod tuning;
pub mod window;
mod wire;

use std::time::Duration;

use serde_json::Value;
use serde_json::value::RawValue;
use stratum_kit::text;
use stratum_protocol::message::{Message, Reasoning, ToolCall};

pub use client::Client;
pub use discover::{NoProvider, discover, local_servers};
pub use endpoint::Endpoint;
pub use failure::{Failure, Kind, Overflow};
pub use router::{Router, choose};
pub use tool_mode::Guidance;
pub use wire::{Assembly, mint_id};

use stratum_hub::schema;

pub const FILTERED: &str = "the provider's content filter ended the reply";
/// OpenAI refuses longer ones.
const MAX_DESCRIPTION_CHARS: usize = 1023;

#[derive(Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub history: &'a [Message],
    pub tools: &'a [ToolSpec],
    /// In guided mode, the JSON schema of the reply. The tools are then not sent.
    pub form: Option<&'a Value>,
    /// The JSON schema of an answer that is to be plain JSON. It goes with no tools and no form.
    pub schema: Option<&'a Value>,
    /// The caller's estimate of all the above.
    pub tokens: usize,
    pub max_tokens: Option<usize>,
}

pub struct ToolSpec {
    pub name: String,
    pub parameters: Value,
    /// Written once, so that every request has the same bytes.
    definition: Box<RawValue>,
}

#[derive(serde::Serialize)]
struct Typed<'a> {
    r#type: &'a str,
    function: Definition<'a>,
}

#[derive(serde::Serialize)]
struct Definition<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

impl ToolSpec {
    pub fn new(name: &str, description: &str, schema: &Value) -> serde_json::Result<Self> {
        let parameters = schema::reduce(schema);
        let description = text::ellipsis(description, MAX_DESCRIPTION_CHARS);
        let function = Definition { name, description: &description, parameters: &parameters };
        let definition = serde_json::value::to_raw_value(&Typed { r#type: "function", function })?;
        Ok(Self { name: name.into(), parameters, definition })
    }

    pub fn bytes(&self) -> usize {
        self.definition.get().len()
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub reasoning: Option<Reasoning>,
    pub calls: Vec<Proposal>,
    /// The output limit or the window ended it.
    pub cut: bool,
    pub usage: Option<Usage>,
    pub flaw: Option<Flaw>,
}

/// Why a reply with no call is no answer either.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    UnparsedCall,
    CallInReasoning,
    Runaway,
    /// The provider's content filter ended it.
    Filtered,
}

#[derive(Debug, PartialEq)]
pub struct Proposal {
    pub call: ToolCall,
    /// Why it must not run, in words for the model.
    pub fault: Option<String>,
}

/// In tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    pub prompt: usize,
    pub completion: usize,
    /// The part of `prompt` that the server had cached.
    pub cached: usize,
}

/// What happens on the way to a reply.
#[derive(Debug)]
pub enum Progress {
    Text(String),
    Reasoning(String),
    /// A call is being written. Its name is empty until it is known.
    Call {
        name: String,
        bytes: usize,
    },
    /// The text so far is not part of the reply after all.
    Discard,
    /// Another try begins. The router keeps this to itself.
    Restart,
    Retry {
        reason: String,
        wait: Duration,
    },
    Notice(String),
}
