//! Writes the body of a request, in the form that one provider accepts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use stratum_protocol::Effort;
use stratum_protocol::message::{Image, Message, Reasoning, ToolCall, kept_images};

use super::content::WireContent;
use super::quirks::{Quirk, Quirks};
use super::served::Server;
use super::tuning::Tuning;
use super::{Request, guided};
use crate::prompt;

/// What Google documents for a call that has none.
const STAND_IN_SIGNATURE: &str = "skip_thought_signature_validator";

/// What varies between providers, and between tries at one.
#[derive(Clone)]
pub struct Dialect {
    pub provider: String,
    pub model: String,
    pub quirks: Quirks,
    pub max_tokens: Option<usize>,
    pub server: Server,
    /// The request has images, and the model is sent them.
    pub sees: bool,
    pub tuning: Tuning,
    /// Tools whose schema this provider refused.
    pub set_aside: Vec<String>,
}

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    messages: Vec<WireMessage<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<&'a RawValue>,
    stream: bool,
    #[serde(flatten)]
    options: Map<String, Value>,
}

#[derive(Default, Serialize)]
struct WireMessage<'a> {
    role: &'a str,
    content: Option<WireContent<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<WireCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reasoning_details: &'a [Value],
}

#[derive(Serialize)]
struct WireCall<'a> {
    id: Cow<'a, str>,
    r#type: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

impl Dialect {
    pub fn body(&self, request: &Request) -> serde_json::Result<Vec<u8>> {
        let has = |quirk| self.quirks.has(quirk);
        let limit_key =
            if has(Quirk::MaxCompletionTokens) { "max_completion_tokens" } else { "max_tokens" };
        let own = [
            (
                "stream_options",
                (!has(Quirk::OmitStreamOptions)).then(|| json!({ "include_usage": true })),
            ),
            (limit_key, self.max_tokens.map(Value::from)),
        ];
        let mut options: Map<_, _> =
            own.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        self.tuning.write(&mut options, self.server, &self.quirks);
        if let Some(schema) = request.form.or(request.schema).filter(|_| !has(Quirk::OmitSchema)) {
            let format = json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": schema } });
            options.insert("response_format".into(), format);
        }
        if has(Quirk::NoEffortWithTools) && self.tools(request).next().is_some() {
            options.insert("reasoning_effort".into(), json!(Effort::None));
        }
        serde_json::to_vec(&Body {
            model: &self.model,
            messages: self.messages(request),
            tools: self.tools(request).map(|tool| &*tool.definition).collect(),
            stream: true,
            options,
        })
    }

    /// What the server gets, in words, if it is not `effort`.
    pub fn instead_of(&self, effort: Effort) -> Option<&'static str> {
        match self.server {
            _ if self.quirks.has(Quirk::NoEffortWithTools) && effort != Effort::None => {
                Some("it gets the effort none whenever it has tools")
            }
            _ if !self.quirks.has(Quirk::OmitEffort) => None,
            Server::Templated => Some("only its template is told"),
            _ => Some("that is not sent"),
        }
    }

    pub fn tools<'a>(&self, request: &Request<'a>) -> impl Iterator<Item = &'a super::ToolSpec> {
        request
            .tools
            .iter()
            .filter(|tool| request.form.is_none() && !self.set_aside.contains(&tool.name))
    }

    fn messages<'a>(&self, request: &Request<'a>) -> Vec<WireMessage<'a>> {
        let first_role = if self.quirks.has(Quirk::NoSystemRole) { "user" } else { "system" };
        let mut messages = vec![plain(first_role, request.system.into())];
        let kept: Vec<_> = kept_images(request.history).filter(|_| self.sees).collect();
        // Few servers take an image in a result, so those of one step follow it in a message of their own.
        let mut waiting = Vec::new();
        for (index, message) in request.history.iter().enumerate() {
            let mut next = self.message(message, request);
            if let Some(content) = &mut next.content {
                self.add_images(message, &kept, content);
                if next.role == "tool" {
                    waiting.append(&mut content.images);
                }
            }
            self.push(&mut messages, next);
            let ends_step = !matches!(request.history.get(index + 1), Some(Message::Tool { .. }));
            if ends_step && !waiting.is_empty() {
                let images = std::mem::take(&mut waiting);
                let content = Some(WireContent { text: prompt::TOOL_IMAGES.into(), images });
                self.push(
                    &mut messages,
                    WireMessage { role: "user", content, ..Default::default() },
                );
            }
        }
        messages
    }

    fn message<'a>(&self, message: &'a Message, request: &Request) -> WireMessage<'a> {
        match message {
            _ if request.form.is_some() => {
                let (role, content) = guided::plain(message);
                plain(role, content.into())
            }
            Message::Assistant { content, calls, reasoning } => {
                self.assistant(content, calls, reasoning.as_ref())
            }
            Message::Tool { id, content, .. } => {
                let content = content.text();
                let content =
                    if content.trim().is_empty() { "[no output]".into() } else { content };
                WireMessage { tool_call_id: Some(self.id(id)), ..plain("tool", content) }
            }
            _ => plain("user", message.content()),
        }
    }

    fn add_images<'a>(&self, message: &'a Message, kept: &[&Image], content: &mut WireContent<'a>) {
        for image in message.images() {
            let note = match image {
                _ if kept.iter().any(|kept| std::ptr::eq(*kept, image)) => {
                    content.images.push(image);
                    continue;
                }
                Image { refused: true, .. } => prompt::REFUSED_IMAGE,
                Image { bytes: Some(_), .. } if !self.sees => prompt::CANNOT_SEE,
                _ => prompt::OLD_IMAGE,
            };
            content.text.to_mut().extend(["\n", note]);
        }
    }

    /// Strict templates want the assistant to speak before each user message. A reply made up for that
    /// would be copied by small models, so the two messages become one. Only an image needs such a reply.
    fn push<'a>(&self, messages: &mut Vec<WireMessage<'a>>, next: WireMessage<'a>) {
        let is_strict = self.quirks.has(Quirk::NoUserAfterTool);
        let has_images = next.content.as_ref().is_some_and(|content| !content.images.is_empty());
        match messages.last_mut().filter(|_| next.role == "user") {
            Some(last) if last.role == "tool" && is_strict && has_images => {
                messages.extend([plain("assistant", prompt::READY_FOR_IMAGES.into()), next])
            }
            Some(last) if last.role == "user" || last.role == "tool" && is_strict => {
                last.content.get_or_insert_default().append(next.content.unwrap_or_default())
            }
            _ => messages.push(next),
        }
    }

    fn assistant<'a>(
        &self,
        content: &'a str,
        calls: &'a [ToolCall],
        reasoning: Option<&'a Reasoning>,
    ) -> WireMessage<'a> {
        let own = reasoning.filter(|reasoning| {
            reasoning.provider == self.provider && !self.quirks.has(Quirk::OmitReasoning)
        });
        let echo = match own {
            // Some servers take an empty one for a missing one.
            _ if self.quirks.has(Quirk::RequireReasoning) => Some((
                "reasoning_content",
                own.map(|own| &*own.text).filter(|text| !text.is_empty()).unwrap_or(" "),
            )),
            Some(Reasoning { field: Some(field), text, .. }) => Some((&**field, &**text)),
            _ => None,
        };
        let needs_stand_in = self.quirks.has(Quirk::StandInSignatures)
            && calls.first().is_some_and(|first| first.extra.is_none());
        let signature = |call: &'a ToolCall| match &call.extra {
            _ if self.quirks.has(Quirk::OmitSignatures) => None,
            Some(extra) => Some(Cow::Borrowed(extra)),
            None => needs_stand_in.then(|| {
                Cow::Owned(json!({ "google": { "thought_signature": STAND_IN_SIGNATURE } }))
            }),
        };
        let call = |call: &'a ToolCall| WireCall {
            id: self.id(&call.id),
            r#type: "function",
            function: Function { name: &call.name, arguments: &call.arguments },
            extra_content: signature(call),
        };
        WireMessage {
            role: "assistant",
            content: (!content.is_empty() || !self.quirks.has(Quirk::NullContent))
                .then(|| Cow::from(content).into()),
            tool_calls: calls.iter().map(call).collect(),
            tool_call_id: None,
            reasoning: echo.into_iter().collect(),
            reasoning_details: own.map_or(&[], |own| &own.details),
        }
    }

    /// A foreign id always maps to the same short one, so that calls and results still pair up.
    fn id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        let is_short = id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_short || !self.quirks.has(Quirk::ShortIds) {
            return id.into();
        }
        format!("c{:08x}", crc32fast::hash(id.as_bytes())).into()
    }
}

fn plain<'a>(role: &'a str, text: Cow<'a, str>) -> WireMessage<'a> {
    WireMessage { role, content: Some(text.into()), ..WireMessage::default() }
}
