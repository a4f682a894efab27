//! A conversation, in the form that the loop keeps and session files store.

use std::borrow::Cow;
use std::sync::Arc;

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
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Part {
    Text { text: String },
    Image(Image),
}

const USER_CALL: &str = "[From the user: ";

/// Of the images in a conversation, the model gets this many of the latest.
pub const KEPT_IMAGES: usize = 4;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    /// Its name beside the session's log, made from its content.
    pub file: String,
    pub media_type: String,
    pub width: u32,
    pub height: u32,
    /// A server refused it, so it is not sent again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refused: bool,
    /// `None` until it is read from that file.
    #[serde(skip)]
    pub bytes: Option<Arc<[u8]>>,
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
    pub fn new(text: String, images: Vec<Image>) -> Self {
        Self([Part::Text { text }].into_iter().chain(images.into_iter().map(Part::Image)).collect())
    }

    /// Without its images.
    pub fn text(&self) -> Cow<'_, str> {
        let texts = self.0.iter().filter_map(|part| match part {
            Part::Text { text } => Some(Cow::from(text)),
            Part::Image(_) => None,
        });
        texts.reduce(|all, text| format!("{all}\n{text}").into()).unwrap_or_default()
    }

    /// Its images stay.
    pub fn set_text(&mut self, text: String) {
        self.0.retain(|part| matches!(part, Part::Image(_)));
        self.0.insert(0, Part::Text { text });
    }
}

/// The images that a model which sees is sent, newest first.
pub fn kept_images(messages: &[Message]) -> impl Iterator<Item = &Image> {
    let all = messages.iter().flat_map(Message::images);
    all.rev().filter(|image| !image.refused && image.bytes.is_some()).take(KEPT_IMAGES)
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

    /// What a call of the user's gave. `typed` is its `!command` or `@path`.
    pub fn from_user_call(typed: &str, output: &str) -> Self {
        Self::note(format!("{USER_CALL}{typed}]\n{output}"))
    }

    /// What was typed and what it gave, if this is such a note.
    pub fn as_user_call(&self) -> Option<(&str, &str)> {
        let Self::Note { content } = self else { return None };
        content.strip_prefix(USER_CALL)?.split_once("]\n")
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

    pub fn images(&self) -> impl DoubleEndedIterator<Item = &Image> {
        let parts = match self {
            Self::User { content } | Self::Tool { content, .. } => &content.0[..],
            _ => &[],
        };
        parts.iter().filter_map(|part| match part {
            Part::Image(image) => Some(image),
            Part::Text { .. } => None,
        })
    }

    pub fn images_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut Image> {
        let parts = match self {
            Self::User { content } | Self::Tool { content, .. } => &mut content.0[..],
            _ => &mut [],
        };
        parts.iter_mut().filter_map(|part| match part {
            Part::Image(image) => Some(image),
            Part::Text { .. } => None,
        })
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
