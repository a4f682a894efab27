//! Whoever a request is made for: they hear its progress, and answer its server's questions.

use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use rmcp::model::{ClientCapabilities, InputResponses, RequestMetaObject, ServerNotification};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const ELICITATION: &str = "elicitation/create";

/// A server's request to its client, in either era.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Ask {
    pub method: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub params: Value,
}

/// By the keys that their answers take.
pub type Asks = BTreeMap<String, Ask>;

/// Nothing that is meant for one goes to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClientId(u64);

impl std::fmt::Display for ClientId {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl ClientId {
    /// The person who started Stratum.
    pub const USER: Self = Self(0);

    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

#[async_trait]
pub trait Audience: Send + Sync {
    fn client(&self) -> ClientId {
        ClientId::USER
    }

    /// What a server of the new era is told of this client.
    fn meta(&self) -> RequestMetaObject {
        let mut meta = RequestMetaObject::new();
        meta.set_client_capabilities(capabilities(
            json!({ "elicitation": { "form": {}, "url": {} } }),
        ));
        meta
    }

    /// Progress or a log message.
    async fn hear(&self, _notification: ServerNotification) {}

    async fn ask(&self, _server: &str, asks: Asks) -> Result<InputResponses, String> {
        asks.into_iter().map(|(key, ask)| Ok((key, ask.refusal()?))).collect()
    }
}

/// Hears nothing, and declines everything.
pub struct Nobody;

impl Audience for Nobody {}

impl Ask {
    /// The answer when there is nobody who could give one.
    pub fn refusal(&self) -> Result<Value, String> {
        match self.method.as_str() {
            ELICITATION => Ok(json!({ "action": "decline" })),
            method => Err(format!("{method} is not available to this client")),
        }
    }

    /// Fills in the defaults of a form that was accepted.
    pub(super) fn complete(&self, answer: &mut Value) {
        let fields = self.params["requestedSchema"]["properties"].as_object();
        let defaults = fields
            .into_iter()
            .flatten()
            .filter_map(|(name, field)| Some((name, field.get("default")?)));
        for (name, default) in defaults {
            let content = &answer["content"];
            if answer["action"] == "accept"
                && (content.is_object() || content.is_null())
                && content[name].is_null()
            {
                answer["content"][name] = default.clone();
            }
        }
    }
}

pub(super) fn capabilities(declared: Value) -> ClientCapabilities {
    serde_json::from_value(declared).unwrap_or_default()
}
