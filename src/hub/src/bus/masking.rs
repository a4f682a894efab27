//! Masks secrets in all that a server sends back, before anyone reads it.

use rmcp::model::{
    CallToolResult, ContentBlock, ResourceContents, ServerNotification, ServerResult,
};
use stratum_kit::Redactor;

use super::Failure;

pub fn result(result: &mut ServerResult, redactor: &Redactor) {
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

pub fn failure(failure: &mut Failure, redactor: &Redactor) {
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
