//! One entry of `decisions.json`.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stratum_index::Document;

/// The entry as it is stored, so that fields which we do not know are kept.
#[derive(Clone, Serialize)]
pub struct Decision(pub(crate) Value);

#[derive(Deserialize, JsonSchema)]
pub struct Draft {
    pub title: String,
    pub content: String,
    #[serde(default)]
    pub r#type: Kind,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub importance: Importance,
    pub replaces: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Kind {
    Architectural,
    Tooling,
    #[default]
    Convention,
    BugFix,
    Security,
    UserPreference,
}

#[derive(
    Clone, Copy, Default, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Importance {
    Low,
    #[default]
    Medium,
    High,
}

impl Decision {
    pub(crate) fn new(draft: &Draft, source: &str) -> Self {
        let now = Timestamp::now();
        let random: String = std::iter::repeat_with(|| fastrand::digit(36)).take(6).collect();
        let (id, time) = (format!("dec_{}_{random}", now.strftime("%Y%m%d")), format!("{now:.3}"));
        Self(json!({
            "id": id, "timestamp": time, "type": draft.r#type, "title": draft.title, "content": draft.content,
            "tags": draft.tags, "importance": draft.importance, "embedding_ref": format!("vec_{id}"),
            "source": source, "updatedAt": time,
        }))
    }

    /// `None` for an entry that is no decision. Such a one stays in its file.
    pub(crate) fn read(entry: Value) -> Option<Self> {
        Some(Self(entry))
            .filter(|decision| !decision.id().is_empty() && !decision.text().trim().is_empty())
    }

    pub fn field(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    pub fn id(&self) -> &str {
        self.field("id")
    }

    pub fn title(&self) -> &str {
        self.field("title")
    }

    pub fn content(&self) -> &str {
        self.field("content")
    }

    /// Of its latest change.
    pub fn date(&self) -> &str {
        let time = self.0["updatedAt"].as_str().unwrap_or(self.field("timestamp"));
        time.split(['T', ' ']).next().unwrap_or_default()
    }

    pub(crate) fn text(&self) -> String {
        format!("{}\n{}", self.title(), self.content())
    }

    pub(crate) fn tags(&self) -> Vec<&str> {
        self.0["tags"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }

    pub(crate) fn document(&self) -> Document {
        Document::new(self.text(), self.tags().join(" "))
    }

    /// Takes the words of `newer`. Its own stay in the entry, under `replaced`.
    pub(crate) fn give_way_to(&mut self, newer: &Self) {
        if self.text() != newer.text() {
            let mut replaced = self.0["replaced"].as_array().cloned().unwrap_or_default();
            replaced.push(json!({ "title": self.title(), "content": self.content(), "until": newer.0["timestamp"] }));
            self.0["replaced"] = replaced.into();
        }
        let mut tags = self.tags();
        tags.extend(newer.tags().into_iter().filter(|tag| !self.tags().contains(tag)));
        self.0["tags"] = json!(tags);
        let importance = |decision: &Self| Importance::deserialize(&decision.0["importance"]).ok();
        self.0["importance"] = json!(importance(self).max(importance(newer)));
        for field in ["title", "content", "type", "updatedAt"] {
            self.0[field] = newer.0[field].clone();
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "- {}: {} ({})", self.title(), self.content(), self.id())
    }
}
