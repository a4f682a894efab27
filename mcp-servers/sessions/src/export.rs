//! A session as Markdown or as JSON. Scripts read the JSON, so its shape does not follow the file's.

use std::fmt::Write;

use serde_json::{Value, json};
use stratum_kit::text::fenced;
use stratum_protocol::message::Message;
use stratum_protocol::subagent::Transcript;

use crate::{Header, Session};

impl Session {
    pub fn json(&self) -> Value {
        let subagents = self.subagents.0.iter().map(|Transcript { subagent, messages }| {
            let mut object = json!(subagent);
            object["messages"] = with_text_content(messages);
            object
        });
        let mut object = json!(self.summary);
        object["messages"] = with_text_content(&self.transcript);
        object["plan"] = json!(self.plan);
        object["subagents"] = subagents.collect();
        object
    }

    pub fn markdown(&self) -> String {
        let Header { id, created_at, project, provider, model, .. } = &self.summary.header;
        let mut page =
            format!("# {id}\n\n{created_at:.0} · {} · {provider} · {model}\n", project.display());
        write_messages(&mut page, &self.transcript);
        for Transcript { subagent, messages } in &self.subagents.0 {
            page += &format!("\n# Subagent {} ({})\n", subagent.name, subagent.state);
            write_messages(&mut page, messages);
        }
        page
    }
}

fn write_messages(page: &mut String, messages: &[Message]) {
    for message in messages {
        let content = message.content();
        // Writing to a String cannot fail.
        let _ = match message {
            Message::User { .. } => write!(page, "\n## User\n\n{content}\n"),
            Message::Note { .. } | Message::Recalled { .. } | Message::Summary { .. } => {
                write!(page, "\n## Stratum\n\n{content}\n")
            }
            Message::Assistant { .. } if content.is_empty() => write!(page, "\n## Assistant\n"),
            Message::Assistant { .. } => write!(page, "\n## Assistant\n\n{content}\n"),
            Message::Tool { name, .. } => {
                write!(page, "\nResult of `{name}`:\n\n{}\n", fenced(&content))
            }
        };
        page.extend(
            message
                .calls()
                .iter()
                .map(|call| format!("\nCall to `{}`:\n\n{}\n", call.name, fenced(&call.arguments))),
        );
    }
}

fn with_text_content(messages: &[Message]) -> Value {
    let object = |message: &Message| {
        let mut object = json!(message);
        if object["content"].is_array() {
            object["content"] = message.content().into();
        }
        object
    };
    messages.iter().map(object).collect()
}
