//! A conversation, in the form that the loop keeps and session files store.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    User {
        content: String,
    },
    Assistant {
        content: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<Reasoning>,
    },
    Tool {
        id: String,
        name: String,
        content: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        failed: bool,
    },
    /// Stratum's own words to the model.
    Note {
        content: String,
    },
    /// Saved decisions. The model reads them at the end of the request before.
    Recalled {
        content: String,
    },
    /// Stands for the messages that compaction took out.
    Summary {
        /// What the user asked in them, word for word, oldest first.
        requests: Vec<String>,
        content: String,
    },
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// A valid JSON object, as the model wrote it.
    pub arguments: String,
    /// An opaque signature that the provider wants back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Value>,
    /// The call as a guided model first wrote it, if the text for its file came in a second request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outline: Option<Value>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Reasoning {
    pub text: String,
    /// The alias of the only provider that gets it back.
    pub provider: String,
    /// The key it came under. `None` if it was part of the content, and is not sent back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// Opaque blocks that the provider wants back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Value>,
}

impl Message {
    pub fn answer(content: impl Into<String>) -> Self {
        Self::Assistant { content: content.into(), calls: Vec::new(), reasoning: None }
    }

    pub fn result(call: &ToolCall, content: impl Into<String>, failed: bool) -> Self {
        Self::Tool { id: call.id.clone(), name: call.name.clone(), content: content.into(), failed }
    }

    pub fn calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant { calls, .. } => calls,
            _ => &[],
        }
    }

    /// The text that the model reads.
    pub fn content(&self) -> Cow<'_, str> {
        match self {
            Self::User { content }
            | Self::Assistant { content, .. }
            | Self::Tool { content, .. }
            | Self::Note { content } | Self::Recalled { content } => content.into(),
            Self::Summary { requests, content } => format!(
                "My requests so far, oldest first:\n\n{}\n\n[Summary of the earlier work. Go on from it.]\n{content}",
                requests.join("\n\n")
            )
            .into(),
        }
    }
}
