//! Reads the TypeScript Stratum's sessions: one JSON object with OpenAI-style messages.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;
use stratum_protocol::message::{Message, ToolCall};

use crate::record::Header;
use crate::session::{Session, Summary};

pub const EXTENSION: &str = "json";

pub fn is_legacy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION)
}

pub fn read(path: &Path) -> Result<Session> {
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
    };
    let mut session = Session {
        summary: Summary { header, updated_at: time("updatedAt"), title: String::new() },
        ..Session::default()
    };
    // The first system message is that program's prompt.
    for (entry, number) in
        messages.iter().zip(1..).filter(|(entry, number)| *number > 1 || entry["role"] != "system")
    {
        match message(entry) {
            Some(message) => session.transcript.push(message),
            None => session
                .warnings
                .push(format!("{}: message {number} is damaged and was skipped.", path.display())),
        }
    }
    session.history = session.transcript.clone();
    Ok(session)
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
        "user" => Message::User { content },
        "system" => Message::Note { content },
        "assistant" => Message::Assistant {
            content,
            calls: entry["tool_calls"].as_array().into_iter().flatten().map(call).collect(),
            reasoning: None,
        },
        "tool" => Message::Tool {
            id: text(&entry["tool_call_id"]),
            name: text(&entry["name"]),
            content,
            failed: false,
        },
        _ => return None,
    })
}
