//! The JSON that `run` prints. Scripts rely on it, so it does not follow changes of the protocol.

use serde_json::{Value, json};
use stratum_protocol::{Event, Outcome, Question};

/// `None` for an event that `stream-json` does not have.
pub fn event(event: &Event) -> Option<Value> {
    Some(match event {
        Event::Request { .. }
        | Event::Text { .. }
        | Event::Reasoning { .. }
        | Event::Discard
        | Event::Retry { .. }
        | Event::Notice { .. }
        | Event::Compacting
        | Event::Compacted { .. }
        | Event::ToolCall { .. }
        | Event::ToolStart { .. }
        | Event::ToolOutput { .. }
        | Event::ToolResult { .. }
        | Event::Plan(_)
        | Event::Todos { .. }
        | Event::Subagent(_)
        | Event::FromSubagent { .. } => json!(event),
        Event::Status(status) => tagged("status", json!(status), "fill"),
        Event::Question { question: Question::Confirm(confirmation), .. } => {
            tagged("question", json!(confirmation), "reach")
        }
        Event::Question { question: Question::Form(form), .. } => {
            tagged("form", json!(form), "fields")
        }
        Event::Question { question: Question::Review(plan), .. } => {
            tagged("plan_review", json!(plan), "")
        }
        _ => return None,
    })
}

pub fn result(outcome: &Outcome, has_schema: bool) -> Value {
    let mut result = tagged("result", json!(outcome), "");
    result["filesChanged"] = json!(outcome.files_changed.files);
    if has_schema && outcome.error.is_none() {
        result["output"] = serde_json::from_str(&outcome.text).unwrap_or_default();
    }
    result
}

fn tagged(kind: &str, fields: Value, left_out: &str) -> Value {
    let mut object = json!({ "type": kind });
    for (name, value) in
        fields.as_object().into_iter().flatten().filter(|(name, _)| *name != left_out)
    {
        object[name] = value.clone();
    }
    object
}
