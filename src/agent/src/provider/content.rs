//! The content of a message on the wire: a string, or a list of parts if it has images.

use std::borrow::Cow;

use base64::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::json;
use stratum_protocol::message::Image;

#[derive(Default)]
pub struct WireContent<'a> {
    pub text: Cow<'a, str>,
    pub images: Vec<&'a Image>,
}

impl<'a> From<Cow<'a, str>> for WireContent<'a> {
    fn from(text: Cow<'a, str>) -> Self {
        Self { text, images: Vec::new() }
    }
}

impl WireContent<'_> {
    pub fn append(&mut self, more: Self) {
        self.text.to_mut().extend(["\n\n", &more.text]);
        self.images.extend(more.images);
    }
}

impl Serialize for WireContent<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.images.is_empty() {
            return serializer.serialize_str(&self.text);
        }
        let images = self.images.iter().map(|Image { media_type, bytes, .. }| {
            let data = BASE64_STANDARD.encode(bytes.as_deref().unwrap_or_default());
            json!({ "type": "image_url", "image_url": { "url": format!("data:{media_type};base64,{data}") } })
        });
        serializer
            .collect_seq([json!({ "type": "text", "text": self.text })].into_iter().chain(images))
    }
}
