//! The wire form of guided mode: the schema of a reply, and a history with no `tool` role in it.

use serde_json::{Map, Value, json};
use stratum_kit::text;
use stratum_protocol::message::{Message, Reasoning};

pub const THOUGHT: &str = "thought";
/// The name that ends a turn, and its one argument.
pub const ANSWER: &str = "answer";
pub const ANSWER_TEXT: &str = "text";
const THOUGHT_CHARS: usize = 200;
/// Without it after each result, a small model goes on calling.
const WHEN_TO_ANSWER: &str = "If you now have the answer, or the whole task is done, use answer.";

/// One thing that a reply may be.
pub struct Choice {
    pub name: String,
    /// The schema of its arguments.
    pub parameters: Value,
}

impl Choice {
    pub fn answer() -> Self {
        Self {
            name: ANSWER.into(),
            parameters: object([(ANSWER_TEXT, json!({ "type": "string" }))]),
        }
    }
}

/// What a reply says before its call.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Preamble {
    None,
    Thought,
    /// Also whether the task is done. A small model that is not asked that copies its last call.
    ThoughtAndVerdict,
}

/// A server turns it into a grammar, so it costs the prompt nothing and may differ at each step.
pub fn form(choices: impl IntoIterator<Item = Choice>, preamble: Preamble) -> Value {
    let reply = |Choice { name, parameters }| {
        let fields = [
            (preamble >= Preamble::Thought)
                .then(|| (THOUGHT, json!({ "type": "string", "maxLength": THOUGHT_CHARS }))),
            (preamble == Preamble::ThoughtAndVerdict)
                .then(|| ("task_is_done", json!({ "const": name == ANSWER }))),
            Some(("name", json!({ "const": name }))),
            Some(("arguments", parameters)),
        ];
        object(fields.into_iter().flatten())
    };
    json!({ "anyOf": choices.into_iter().map(reply).collect::<Vec<_>>() })
}

/// It has exactly these properties, in this order.
pub fn object<'a>(properties: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    let properties: Map<_, _> =
        properties.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
    let required: Vec<_> = properties.keys().collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

/// A role and its text. The model's own replies are written as it must write them, since it copies their form.
pub fn plain(message: &Message) -> (&'static str, String) {
    match message {
        Message::Assistant { content, calls, reasoning } if calls.is_empty() => {
            let arguments = json!({ ANSWER_TEXT: content });
            ("assistant", reply(thought(reasoning.as_ref()), ANSWER, &arguments))
        }
        Message::Assistant { content, calls, reasoning } => {
            let thought = if content.is_empty() { thought(reasoning.as_ref()) } else { content };
            let replies = calls.iter().map(|call| {
                let arguments =
                    call.outline.clone().or_else(|| serde_json::from_str(&call.arguments).ok());
                reply(thought, &call.name, &arguments.unwrap_or_default())
            });
            ("assistant", replies.collect::<Vec<_>>().join("\n"))
        }
        Message::Tool { name, content, failed, .. } => {
            let content = content.text();
            let content = if content.trim().is_empty() { "[no output]" } else { &content };
            (
                "user",
                match failed {
                    true => format!("{name} failed:\n{content}"),
                    false => format!("{name} result:\n{content}\n\n{WHEN_TO_ANSWER}"),
                },
            )
        }
        _ => ("user", message.content().into()),
    }
}

fn thought(reasoning: Option<&Reasoning>) -> &str {
    reasoning.and_then(|reasoning| reasoning.text.lines().next_back()).unwrap_or_default()
}

/// Spaced as models space it, so that the server finds the reply in its cache.
fn reply(thought: &str, name: &str, arguments: &Value) -> String {
    let pairs = arguments
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, value)| format!("{}: {value}", json!(key)));
    let thought = match thought {
        "" => String::new(),
        _ => format!(r#""{THOUGHT}": {}, "#, json!(text::ellipsis(thought, THOUGHT_CHARS))),
    };
    format!(
        r#"{{{thought}"name": {}, "arguments": {{{}}}}}"#,
        json!(name),
        pairs.collect::<Vec<_>>().join(", ")
    )
}
