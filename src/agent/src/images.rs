//! Takes the images out of a result, for a model that sees. Any other gets a note.

use anyhow::{Context, Result};
use base64::prelude::*;
use base64::read::DecoderReader;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use sha2::{Digest, Sha256};
use stratum_kit::picture::Picture;
use stratum_protocol::message::{Image, KEPT_IMAGES};

use crate::{Agent, prompt};

/// Of the hash in a file's name.
const NAME_BYTES: usize = 12;

impl Agent {
    /// Returns them, with a line about each for the result's text.
    pub(super) async fn take_images(
        &self,
        result: &mut CallToolResult,
    ) -> (Vec<Image>, Vec<String>) {
        let mut found = Vec::new();
        result.content.retain_mut(|block| {
            base64_of(block).map(|data| found.push(std::mem::take(data))).is_none()
        });
        let (mut images, mut lines) = (Vec::new(), Vec::new());
        if found.is_empty() {
            return (images, lines);
        }
        let endpoint = self.setup.router.active();
        if !endpoint.sees().await {
            self.setup.output.notice(endpoint.explain_blindness());
            return (images, vec![prompt::CANNOT_SEE.into()]);
        }
        let surplus = found.len().saturating_sub(KEPT_IMAGES);
        if surplus > 0 {
            lines.push(format!(
                "[Of its {} images, only the last {KEPT_IMAGES} are shown.]",
                found.len()
            ));
        }
        for data in found.into_iter().skip(surplus) {
            match prepare(data).await {
                Ok(image) => {
                    lines.push(format!("[image, shown at {}×{}]", image.width, image.height));
                    images.push(image);
                }
                Err(error) => {
                    self.setup.output.notice(format!("an image is left out: {error:#}"));
                    lines.push(format!("[An image is left out: {error:#}]"));
                }
            }
        }
        (images, lines)
    }
}

fn base64_of(block: &mut ContentBlock) -> Option<&mut String> {
    match block {
        ContentBlock::Image(image) => Some(&mut image.data),
        ContentBlock::Resource(embedded) => match &mut embedded.resource {
            ResourceContents::BlobResourceContents { mime_type: Some(kind), blob, .. } => {
                kind.starts_with("image/").then_some(blob)
            }
            _ => None,
        },
        _ => None,
    }
}

async fn prepare(mut data: String) -> Result<Image> {
    let work = move || {
        // Some encoders wrap their lines.
        data.retain(|char| !char.is_ascii_whitespace());
        let Picture { bytes, media_type, width, height } =
            Picture::read(DecoderReader::new(data.as_bytes(), &BASE64_STANDARD))?;
        let hash = Sha256::digest(&bytes);
        let name: String = hash.iter().take(NAME_BYTES).map(|byte| format!("{byte:02x}")).collect();
        Ok(Image {
            file: format!("{name}.{}", media_type.trim_start_matches("image/")),
            media_type: media_type.into(),
            width,
            height,
            refused: false,
            bytes: Some(bytes.into()),
        })
    };
    tokio::task::spawn_blocking(work).await.context("the image is broken")?
}
