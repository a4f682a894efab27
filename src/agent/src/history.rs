//! Keeps a history valid: each call has one result, right after it, and arguments that parse.

use std::collections::HashSet;

use stratum_protocol::message::{Image, Message, ToolCall, kept_images};

use super::{gauge, prompt};
use crate::provider;

/// What a role and a template's markers add to a message, and to a call.
const FRAMING_BYTES: usize = 30;
/// Models differ, and the server's count corrects both.
const PIXELS_PER_TOKEN: usize = 750;
const MIN_IMAGE_TOKENS: usize = 256;

/// About how much of a prompt `messages` take.
pub fn bytes(messages: &[Message]) -> usize {
    let of = |message: &Message| {
        let calls = message
            .calls()
            .iter()
            .map(|call| call.name.len() + call.arguments.len() + FRAMING_BYTES);
        let echoed = match message {
            Message::Assistant { reasoning: Some(reasoning), .. } if reasoning.field.is_some() => {
                reasoning.text.len()
            }
            _ => 0,
        };
        FRAMING_BYTES + message.content().len() + calls.sum::<usize>() + echoed
    };
    let tokens_of = |image: &Image| image.width as usize * image.height as usize / PIXELS_PER_TOKEN;
    let images = kept_images(messages).map(|image| tokens_of(image).max(MIN_IMAGE_TOKENS));
    messages.iter().map(of).sum::<usize>() + gauge::bytes(images.sum())
}

/// Mends what a crash, a damaged record or another program left. A valid history comes back as it is.
pub fn repair(stored: Vec<Message>) -> Vec<Message> {
    let mut history = Vec::with_capacity(stored.len());
    let mut ids = HashSet::new();
    // Calls with no result yet, each with the id that it was stored under.
    let mut open: Vec<(String, ToolCall)> = Vec::new();
    let mut orphans = Vec::new();
    for message in stored.into_iter().map(Some).chain([None]) {
        if let Some(Message::Tool { id, name, content, failed }) = message {
            match open.iter().position(|(stored_id, _)| *stored_id == id) {
                Some(position) => {
                    history.push(Message::result(&open.remove(position).1, content, failed))
                }
                None => orphans.push(Message::Note {
                    content: format!(
                        "[The result of a call to {name} that was lost]\n{}",
                        content.text()
                    ),
                }),
            }
            continue;
        }
        history.extend(
            open.drain(..).map(|(_, call)| Message::result(&call, prompt::MAYBE_RUN, true)),
        );
        history.append(&mut orphans);
        let Some(mut message) = message else { break };
        if let Message::Assistant { content, calls, .. } = &mut message {
            if content.trim().is_empty() && calls.is_empty() {
                continue;
            }
            if history.is_empty() {
                history.push(Message::Note {
                    content: "[The start of this conversation was lost.]".into(),
                });
            }
            for call in calls {
                let stored_id = call.id.clone();
                mend(call, &mut ids);
                open.push((stored_id, call.clone()));
            }
        }
        history.push(message);
    }
    history
}

fn mend(call: &mut ToolCall, ids: &mut HashSet<String>) {
    while call.id.is_empty() || !ids.insert(call.id.clone()) {
        call.id = provider::mint_id();
    }
    if !serde_json::from_str(&call.arguments)
        .is_ok_and(|arguments: serde_json::Value| arguments.is_object())
    {
        call.arguments = "{}".into();
    }
}
