//! Reads the TypeScript Stratum's sessions: one JSON object with OpenAI-style messages.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use stratum_protocol::message::{Message, ToolCall};

use crate::record::{Header, Line, Record};
use crate::replay::Replay;
use crate::session::Summary;

pub const EXTENSION: &str = "json";

pub fn is_legacy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

pub fn read(path: &Path) -> Result<Replay> {
    let file: Value =
        serde_json::from_str(fs_err::read_to_string(path)?.trim_start_matches('\u{FEFF}'))
            .with_context(|| format!("{} is damaged", path.display()))?;
    let messages = file["messages"]
        .as_array()
        .with_context(|| format!("{} is not a session", path.display()))?;
    ensure!(
        file["schemaVersion"].as_u64().unwrap_or(1) <= 1,
        "{} has a newer schemaVersion than this Stratum reads",
        path.display()
    );
    let text = |key| file[key].as_str().unwrap_or_default().to_owned();
    let modified = fs_err::metadata(path)?.modified()?.try_into()?;
    let time = |key| Deserialize::deserialize(&file[key]).unwrap_or(modified);
    let header = Header {
        id: text("id"),
        created_at: time("createdAt"),
        project: text("project").into(),
        provider: text("provider"),
        model: text("model"),
        forked_from: None,
    };
    let at = header.created_at;
    let mut replay = Replay {
        summary: Summary { header, updated_at: time("updatedAt"), title: String::new() },
        ..Replay::default()
    };
    // The first system message is that program's prompt.
    for (entry, number) in
        messages.iter().zip(1..).filter(|(entry, number)| *number > 1 || entry["role"] != "system")
    {
        match message(entry) {
            Some(message) => {
                replay.add(Line { record: Record::Message { message: Cow::Owned(message) }, at })
            }
            None => replay
                .warnings
                .push(format!("{}: message {number} is damaged and was skipped.", path.display())),
        }
    }
    Ok(replay)
}

fn message(entry: &Value) -> Option<Message> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let content = match &entry["content"] {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).collect(),
        whole => text(whole),
    };
    let call = |call: &Value| ToolCall {
        id: text(&call["id"]),
        name: text(&call["function"]["name"]),
        arguments: match &call["function"]["arguments"] {
            Value::String(json) => json.clone(),
            other => other.to_string(),
        },
        ..ToolCall::default()
    };
    Some(match entry["role"].as_str()? {
        "user" => Message::user(content),
        "system" => Message::Note { content },
        "assistant" => Message::Assistant {
            content,
            calls: entry["tool_calls"].as_array().into_iter().flatten().map(call).collect(),
            reasoning: None,
        },
        "tool" => Message::Tool {
            id: text(&entry["tool_call_id"]),
            name: text(&entry["name"]),
            content: content.into(),
            failed: false,
        },
        _ => return None,
    })
}
