//! Masks secrets in all that a server sends back, before anyone reads it.

use rmcp::model::{
    CallToolResult, ContentBlock, ResourceContents, ServerNotification, ServerResult,
};
use stratum_kit::Redactor;

use super::Failure;

/// A larger result is masked on another thread, so that it holds up no other session.
const LARGE_BYTES: usize = 128 << 10;

pub async fn reply(
    reply: Result<ServerResult, Failure>,
    redactor: &Redactor,
) -> Result<ServerResult, Failure> {
    let is_small = matches!(&reply, Ok(ServerResult::CallToolResult(result)) if is_small(result));
    let redactor = redactor.clone();
    let mask = move || {
        let mut reply = reply;
        match &mut reply {
            Ok(answer) => result(answer, &redactor),
            Err(error) => failure(error, &redactor),
        }
        reply
    };
    if is_small {
        return mask();
    }
    tokio::task::spawn_blocking(mask).await.map_err(|error| Failure::Lost(error.to_string()))?
}

fn is_small(result: &CallToolResult) -> bool {
    let lengths = result.content.iter().map(|block| Some(block.as_text()?.text.len()));
    result.structured_content.is_none()
        && lengths.sum::<Option<usize>>().is_some_and(|bytes| bytes < LARGE_BYTES)
}

fn result(result: &mut ServerResult, redactor: &Redactor) {
    match result {
        ServerResult::CallToolResult(result) => call(result, redactor),
        ServerResult::ReadResourceResult(read) => {
            read.contents.iter_mut().for_each(|part| resource(part, redactor))
        }
        ServerResult::GetPromptResult(prompt) => {
            prompt.messages.iter_mut().for_each(|message| block(&mut message.content, redactor))
        }
        _ => {}
    }
}

fn failure(failure: &mut Failure, redactor: &Redactor) {
    match failure {
        Failure::Lost(why) => *why = redactor.hide(why),
        Failure::Refused(error) => {
            error.message = redactor.hide(&error.message).into();
            error.data.iter_mut().for_each(|data| redactor.hide_within(data));
        }
    }
}

#[expect(deprecated, reason = "servers still send log messages")]
pub fn notification(notification: &mut ServerNotification, redactor: &Redactor) {
    match notification {
        ServerNotification::ProgressNotification(report) => {
            report.params.message.iter_mut().for_each(|text| *text = redactor.hide(text))
        }
        ServerNotification::LoggingMessageNotification(log) => {
            redactor.hide_within(&mut log.params.data)
        }
        _ => {}
    }
}

fn call(result: &mut CallToolResult, redactor: &Redactor) {
    result.content.iter_mut().for_each(|part| block(part, redactor));
    result.structured_content.iter_mut().for_each(|value| redactor.hide_within(value));
}

fn block(block: &mut ContentBlock, redactor: &Redactor) {
    match block {
        ContentBlock::Text(block) => block.text = redactor.hide(&block.text),
        ContentBlock::Resource(embedded) => resource(&mut embedded.resource, redactor),
        ContentBlock::ResourceLink(link) => link.uri = redactor.hide(&link.uri),
        _ => {}
    }
}

fn resource(contents: &mut ResourceContents, redactor: &Redactor) {
    if let ResourceContents::TextResourceContents { text, .. } = contents {
        *text = redactor.hide(text);
    }
}
