//! The editor, as one session speaks to it.

use std::sync::{Arc, Mutex};

use agent_client_protocol::UntypedMessage;
use serde_json::{Value, json};
use stratum_kit::lock;

use super::{Connection, Peer};

/// What the editor has declared.
#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub shows_notices: bool,
    pub fills_forms: bool,
    pub opens_urls: bool,
}

#[derive(Clone)]
pub struct Client {
    pub connection: Connection,
    pub session: String,
    pub peer: Peer,
    pub abilities: Abilities,
    /// While there is a list, updates are added to it and not sent.
    pub held: Arc<Mutex<Option<Vec<Value>>>>,
}

impl Abilities {
    pub fn of(capabilities: &Value) -> Self {
        Self {
            shows_notices: capabilities["session"]["notices"].is_object(),
            fills_forms: capabilities["elicitation"]["form"].is_object(),
            opens_urls: capabilities["elicitation"]["url"].is_object(),
        }
    }
}

impl Client {
    pub fn update(&self, kind: &str, mut update: Value) {
        update["sessionUpdate"] = kind.into();
        if let Some(held) = &mut *lock(&self.held) {
            return held.push(update);
        }
        let params = json!({ "sessionId": self.session, "update": update });
        // If the editor has gone, the end of stdin tells.
        self.connection
            .send_notification(UntypedMessage { method: "session/update".into(), params })
            .ok();
    }

    pub fn chunk(&self, kind: &str, text: &str) {
        if !text.is_empty() {
            self.update(kind, json!({ "content": { "type": "text", "text": text } }));
        }
    }

    /// Stratum's own words, set apart from the model's.
    pub fn say(&self, text: &str) {
        match self.peer {
            Peer::Page => self.update("notice", json!({ "severity": "info", "title": text })),
            Peer::Editor => {
                self.chunk("agent_message_chunk", &format!("\n\n{}\n\n", fenced("", text)))
            }
        }
    }

    pub fn notice(&self, severity: &str, text: &str) {
        if self.abilities.shows_notices {
            self.update("notice", json!({ "severity": severity, "title": text }));
        } else {
            self.say(text);
        }
    }

    /// For the page alone, since it may show a turn that it did not start.
    pub fn tell_page(&self, news: Value) {
        if self.peer == Peer::Page {
            self.update("session_info_update", json!({ "_meta": { "stratum": news } }));
        }
    }

    /// The page gets all that `send` sends as one message, since a browser is slow to take thousands.
    pub fn at_once(&self, send: impl FnOnce()) {
        *lock(&self.held) = (self.peer == Peer::Page).then(Vec::new);
        send();
        let held = lock(&self.held).take();
        if let Some(updates) = held {
            self.tell_page(json!({ "updates": updates }));
        }
    }

    /// Null if an editor fails to answer. Dropping it withdraws the request.
    pub async fn ask(&self, method: &str, mut params: Value) -> Value {
        params["sessionId"] = self.session.as_str().into();
        let asked = self.connection.send_request(UntypedMessage { method: method.into(), params });
        match asked.block_task().await {
            // A page that has gone has not said no. It is asked again when it comes back.
            Err(_) if self.peer == Peer::Page => std::future::pending().await,
            reply => reply.unwrap_or_default(),
        }
    }
}

/// Editors draw text as markdown. No line of `text` can end this fence.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}
