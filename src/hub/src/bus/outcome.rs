//! Reading and making the result of a call.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents, ServerResult};
use serde::Deserialize;
use serde_json::{Value, json};

pub fn error(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}

pub fn failed(result: &CallToolResult) -> bool {
    result.is_error == Some(true)
}

/// For a result from a host. A small model is offered an argument only once a result has named it.
pub(super) fn hint_at_sudo(result: &mut CallToolResult) {
    let said = text(result).to_lowercase();
    let refusals = [
        "permission denied",
        "operation not permitted",
        "interactive authentication required",
        "are you root",
        "must be root",
    ];
    if failed(result)
        && refusals.iter().any(|refusal| said.contains(refusal))
        && !said.contains("(publickey")
    {
        *result = error(format!(
            "{}\n[if it needs root, call again with sudo set to true]",
            text(result)
        ));
    }
}

/// What is outside the protocol becomes text.
pub(super) fn mend(reply: ServerResult) -> CallToolResult {
    let reply = match reply {
        ServerResult::CallToolResult(result) => return result,
        other => json!(other),
    };
    let block = |block: &Value| {
        let text =
            || block.as_str().or(block["text"].as_str()).map_or(block.to_string(), String::from);
        ContentBlock::deserialize(block).unwrap_or_else(|_| ContentBlock::text(text()))
    };
    let mut result = CallToolResult::success(match &reply["content"] {
        Value::Array(blocks) => blocks.iter().map(block).collect(),
        Value::Null => vec![block(&reply)],
        other => vec![block(other)],
    });
    result.is_error = Some(reply["isError"] == true || reply["isError"] == "true");
    result
}

/// The result for a reader of text.
pub fn text(result: &CallToolResult) -> String {
    let mut parts: Vec<String> = result.content.iter().map(block_text).collect();
    if !result.content.iter().any(|block| block.as_text().is_some()) {
        parts.extend(result.structured_content.as_ref().map(ToString::to_string));
    }
    parts.join("\n")
}

/// What is not text is named and left out.
pub(super) fn block_text(block: &ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text.clone(),
        ContentBlock::Image(image) => format!("[{} image, not shown]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[{} audio, not shown]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[resource {}]", link.uri),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text.clone(),
            _ => "[binary resource, not shown]".into(),
        },
        _ => "[content of an unknown kind]".into(),
    }
}
