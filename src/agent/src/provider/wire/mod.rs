//! From the bytes of a reply to a [`Reply`], trusting no field and no framing. It does no I/O.

mod calls;
mod content;
mod details;
mod dialects;
mod frames;
mod guided;
mod live;
mod printed;
mod runaway;
#[cfg(test)]
mod tests;
mod unparsed;

use serde_json::Value;
use stratum_protocol::message::Reasoning;

use calls::Calls;
pub use calls::mint_id;
use frames::{Frame, Frames};
use live::Live;

use super::{Failure, Flaw, Progress, Reply, Request, Usage};

/// Far above any real reply, envelopes included.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// Some servers send both, with the same text.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];
const FAILED_FINISHES: [&str; 4] =
    ["error", "network_error", "abort", "insufficient_system_resource"];
const FILTERED_FINISHES: [&str; 7] = [
    "content_filter",
    "safety",
    "sensitive",
    "recitation",
    "prohibited_content",
    "blocklist",
    "spii",
];

#[derive(Default)]
pub struct Assembly {
    frames: Frames,
    received: usize,
    content: String,
    live: Live,
    reasoning: Reasoning,
    calls: Calls,
    finish: Option<String>,
    done: bool,
    usage: Option<Usage>,
    chunks: usize,
    is_runaway: bool,
    is_filtered: bool,
}

impl Assembly {
    pub fn new(request: &Request) -> Self {
        Self { live: Live::new(request.form.is_some()), ..Self::default() }
    }

    pub fn push(&mut self, bytes: &[u8], on: &mut impl FnMut(Progress)) -> Result<(), Failure> {
        self.received += bytes.len();
        if self.received > MAX_REPLY_BYTES {
            return Err(Failure::rejected(format!(
                "the reply passed {} MiB",
                MAX_REPLY_BYTES >> 20
            )));
        }
        for frame in self.frames.push(bytes) {
            match frame {
                _ if self.done => {}
                Frame::Json(chunk) => {
                    self.chunk(&chunk, on)?;
                    self.watch_for_runaway();
                }
                Frame::Error(error) => return Err(Failure::in_stream(&error)),
                Frame::Broken(why) => return Err(Failure::transient(why)),
                Frame::Done => self.done = true,
            }
        }
        Ok(())
    }

    /// It grows whenever the server sends more than a sign of life.
    pub fn progress(&self) -> usize {
        self.frames.payload_bytes
    }

    /// The server has said that nothing follows.
    pub fn is_done(&self) -> bool {
        self.done
    }

    /// It repeats itself, and is not worth reading on.
    pub fn is_runaway(&self) -> bool {
        self.is_runaway
    }

    fn watch_for_runaway(&mut self) {
        self.chunks += 1;
        self.is_runaway = self.chunks.is_multiple_of(runaway::CHUNKS_BETWEEN_CHECKS)
            && (runaway::repeats(&self.reasoning.text, runaway::REASONING_BYTES)
                || runaway::repeats(&self.content, runaway::CONTENT_BYTES)
                || runaway::repeats(self.calls.latest_arguments(), runaway::ARGUMENT_BYTES));
        self.done |= self.is_runaway;
    }

    /// The reply is whole, though its usage may still follow.
    pub fn is_finished(&self) -> bool {
        self.done || self.finish.is_some()
    }

    pub fn finish(
        mut self,
        request: &Request,
        provider: &str,
        on: &mut impl FnMut(Progress),
    ) -> Result<Reply, Failure> {
        self.push(b"\n", on)?;
        if self.is_runaway {
            return Ok(Reply { flaw: Some(Flaw::Runaway), ..Reply::default() });
        }
        if !self.is_finished() {
            return Err(self.frames.explain_silence());
        }
        let cut = matches!(self.finish.as_deref(), Some("length" | "max_tokens" | "model_length"));
        let tools = if self.calls.is_empty() { request.tools } else { &[] };
        let mut parts =
            content::split(&self.content, tools, request.form.is_some() && self.calls.is_empty());
        if self.is_filtered {
            let flaw = Some(Flaw::Filtered);
            return Ok(Reply { text: parts.answer, usage: self.usage, flaw, ..Reply::default() });
        }
        self.reasoning.text += &parts.reasoning;
        if parts.answer.is_empty() && parts.calls.is_empty() && !cut {
            parts.calls = printed::ending(&self.reasoning.text, tools);
        }
        let flaw = match &*parts.answer {
            _ if !parts.calls.is_empty() => None,
            "" => (!cut && unparsed::is_call(&self.reasoning.text, tools))
                .then_some(Flaw::CallInReasoning),
            // Inside the form of a guided answer, nothing is a call.
            _ if parts.is_in_form => None,
            answer => unparsed::is_call(answer, tools).then_some(Flaw::UnparsedCall),
        };
        parts.calls.into_iter().for_each(|call| self.calls.add_printed(call));
        let has_reasoning = self.reasoning != Reasoning::default();
        Ok(Reply {
            text: parts.answer,
            reasoning: has_reasoning
                .then(|| Reasoning { provider: provider.into(), ..self.reasoning }),
            calls: self.calls.finish(request.history, cut),
            cut,
            usage: self.usage,
            flaw,
        })
    }

    fn chunk(&mut self, chunk: &Value, on: &mut impl FnMut(Progress)) -> Result<(), Failure> {
        let choice = &chunk["choices"][0];
        let is_error = |error: &Value| {
            error.as_object().is_some_and(|fields| !fields.is_empty()) || nonempty(error).is_some()
        };
        if let Some(failed) = [chunk, choice]
            .into_iter()
            .find(|part| is_error(&part["error"]) || part["object"] == "error")
        {
            return Err(Failure::in_stream(failed));
        }
        self.usage = usage(&chunk["usage"]).or(self.usage);

        // A server that ignores `stream` sends one whole message.
        let is_whole = !choice["delta"].is_object() && choice["message"].is_object();
        if is_whole && self.content.is_empty() && self.calls.is_empty() {
            self.delta(&choice["message"], on)?;
            self.finish = Some("stop".into());
        } else {
            self.delta(&choice["delta"], on)?;
        }
        let reasons = ["finish_reason", "native_finish_reason"]
            .map(|key| nonempty(&choice[key]).map(str::to_lowercase));
        if let Some(reason) =
            reasons.iter().flatten().find(|reason| FAILED_FINISHES.contains(&reason.as_str()))
        {
            return Err(Failure::transient(format!("the reply ended with \"{reason}\"")));
        }
        // Gemini writes `content_filter: SAFETY`.
        self.is_filtered |= (reasons.iter().flatten())
            .any(|reason| FILTERED_FINISHES.iter().any(|word| reason.starts_with(word)));
        if let [Some(reason), _] = reasons
            && reason != "null"
        {
            self.finish = Some(reason);
        }
        Ok(())
    }

    fn delta(&mut self, delta: &Value, on: &mut impl FnMut(Progress)) -> Result<(), Failure> {
        if let Some((field, text)) =
            REASONING_FIELDS.into_iter().find_map(|field| Some((field, nonempty(&delta[field])?)))
        {
            self.reasoning.field.get_or_insert_with(|| field.into());
            self.think(text, on);
        }
        for piece in delta["reasoning_details"].as_array().into_iter().flatten() {
            details::add(&mut self.reasoning.details, piece);
        }
        for part in one_or_many(&delta["content"]).iter().chain([&delta["refusal"]]) {
            if let Some(text) = part.as_str().or(part["text"].as_str()) {
                self.content += text;
                self.live.push(text, on);
            }
            for thought in one_or_many(&part["thinking"]) {
                self.think(thought.as_str().or(thought["text"].as_str()).unwrap_or_default(), on);
            }
        }
        if delta["function_call"].is_object() {
            self.calls.add(&delta["function_call"])?;
        }
        for fragment in one_or_many(&delta["tool_calls"]) {
            self.calls.add(fragment)?;
            on(Progress::Call {
                name: self.calls.latest_name().into(),
                bytes: self.calls.latest_arguments().len(),
            });
        }
        Ok(())
    }

    fn think(&mut self, text: &str, on: &mut impl FnMut(Progress)) {
        self.reasoning.text += text;
        on(Progress::Reasoning(text.into()));
    }
}

/// Zero means that the server did not count.
fn usage(usage: &Value) -> Option<Usage> {
    // No window is this large, and sums of counts must not overflow.
    let count = |value: &Value| number(value).unwrap_or(0).min(u32::MAX as usize);
    let cached = count(&usage["prompt_tokens_details"]["cached_tokens"])
        .max(count(&usage["prompt_cache_hit_tokens"]));
    let usage = Usage {
        prompt: count(&usage["prompt_tokens"]),
        completion: count(&usage["completion_tokens"]),
        cached,
    };
    (usage.prompt > 0).then_some(usage)
}

/// Servers write `1`, `1.0` and `"1"`.
pub fn number(value: &Value) -> Option<usize> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(|number| number as usize)
}

fn nonempty(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}
