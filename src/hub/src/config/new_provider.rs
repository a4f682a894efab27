//! Saves a provider that a person has described, on the command line or on the page.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Editor, Key, Places, expand_text};
use crate::address::Address;

/// What is `None` stays as the file has it.
pub struct NewProvider<'a> {
    pub alias: &'a str,
    pub base_url: &'a str,
    /// The key itself, or `${VAR}`.
    pub api_key: Option<&'a str>,
    pub model: Option<&'a str>,
    pub context_window: Option<NonZeroUsize>,
    pub is_default: bool,
}

impl NewProvider<'_> {
    /// Returns whether the file had one of that name.
    pub fn save(&self, file: &Path, places: &Places) -> Result<bool> {
        let address = expand_text(self.base_url, |_| {});
        Address::parse(&address)?;
        ensure!(!self.alias.trim().is_empty(), "the alias is empty");
        let (editor, key) = (Editor::open(file, places)?, Key::provider(self.alias));
        let before = key.find(editor.original());
        let existed = before.is_some();
        // The key of one server must not be sent to another.
        if before.is_some_and(|before| before["baseUrl"] != address) {
            editor.remove(&key.child("apiKey"));
        }
        let fields = [
            ("type", json!("openai-compatible")),
            ("baseUrl", json!(self.base_url)),
            ("apiKey", json!(self.api_key)),
            ("model", json!(self.model)),
            ("contextWindow", json!(self.context_window)),
        ];
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            editor.set(&key.child(name), value)?;
        }
        if self.is_default {
            editor.set(&Key::from("provider.default"), &json!(self.alias))?;
        }
        editor.save().map(|()| existed)
    }
}
