//! A conversation, in the form that the loop keeps and session files store.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub enum Message {
    User {
        content: Content,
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
        content: Content,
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

/// What a user or a tool gives a model. Version 1 of the session format has a string in its place.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(from = "StoredContent")]
pub struct Content(pub Vec<Part>);

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Part {
    Text {
        text: String,
    },
    /// `data` is in base64.
    Image {
        media_type: String,
        data: String,
    },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum StoredContent {
    Text(String),
    Parts(Vec<Part>),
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

impl Content {
    /// An image is named, and left out.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0[..] {
            [only] => only.text(),
            parts => parts.iter().map(Part::text).collect::<Vec<_>>().join("\n").into(),
        }
    }
}

impl Part {
    fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Text { text } => text.into(),
            Self::Image { media_type, .. } => format!("[{media_type} image, not shown]").into(),
        }
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self(vec![Part::Text { text }])
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<StoredContent> for Content {
    fn from(stored: StoredContent) -> Self {
        match stored {
            StoredContent::Text(text) => text.into(),
            StoredContent::Parts(parts) => Self(parts),
        }
    }
}

impl Message {
    pub fn user(content: impl Into<Content>) -> Self {
        Self::User { content: content.into() }
    }

    pub fn note(content: impl Into<String>) -> Self {
        Self::Note { content: content.into() }
    }

    pub fn answer(content: impl Into<String>) -> Self {
        Self::Assistant { content: content.into(), calls: Vec::new(), reasoning: None }
    }

    pub fn result(call: &ToolCall, content: impl Into<Content>, failed: bool) -> Self {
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
            Self::User { content } | Self::Tool { content, .. } => content.text(),
            Self::Assistant { content, .. } | Self::Note { content } | Self::Recalled { content } => content.into(),
            Self::Summary { requests, content } => format!(
                "My requests so far, oldest first:\n\n{}\n\n[Summary of the earlier work. Go on from it.]\n{content}",
                requests.join("\n\n")
            )
            .into(),
        }
    }
}
