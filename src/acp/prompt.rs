//! A prompt's blocks, as one input for a session.

use std::path::Path;

use agent_client_protocol::v1::schema::{ContentBlock, EmbeddedResourceResource as Resource};
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use stratum_kit::picture::Picture;
use stratum_protocol::Input;
use tempfile::NamedTempFile;
use url::Url;

use super::invalid;

const IMAGE_PREFIX: &str = "stratum-image-";

#[derive(Default)]
pub struct Prompt {
    words: String,
    /// It stays apart from the words, where an `@path` in it would attach a file.
    embedded: Vec<String>,
    linked: Vec<String>,
    /// They are attached as any image is, and the session keeps its own copies.
    images: Vec<NamedTempFile>,
}

impl Prompt {
    pub fn command(words: String) -> Self {
        Self { words, ..Self::default() }
    }

    pub fn read(blocks: Vec<ContentBlock>, cwd: &Path) -> Result<Self> {
        let mut prompt = Self::default();
        for block in blocks {
            match block {
                ContentBlock::Text(block) => prompt.add_words(&block.text),
                ContentBlock::Image(image) => prompt.add_image(&image.data)?,
                ContentBlock::ResourceLink(link) => {
                    let path = local_path(&link.uri, cwd);
                    prompt.add_words(path.as_ref().unwrap_or(&link.uri));
                    prompt.linked.extend(path);
                }
                ContentBlock::Resource(embedded) => match embedded.resource {
                    Resource::TextResourceContents(file) => {
                        let name = local_path(&file.uri, cwd).unwrap_or_else(|| file.uri.clone());
                        prompt.add_words(&name);
                        prompt
                            .embedded
                            .push(format!("[From the editor: {}]\n{}", file.uri, file.text));
                    }
                    Resource::BlobResourceContents(file) => prompt.add_image(&file.blob)?,
                    _ => return Err(invalid("only text and images can be attached.")),
                },
                _ => return Err(invalid("only text and images can be attached.")),
            }
        }
        if prompt.words.trim().is_empty() {
            if prompt.images.is_empty() {
                return Err(invalid("the prompt is empty."));
            }
            prompt.words = "Look at this image.".into();
        }
        Ok(prompt)
    }

    pub fn input(&self) -> Input {
        // To a command, a linked file is an argument.
        let linked =
            self.linked.iter().filter(|_| !self.words.trim_start().starts_with('/')).cloned();
        let images = self.images.iter().map(|image| image.path().to_string_lossy().into());
        Input::Task {
            words: self.words.clone(),
            piped: self.embedded.join("\n\n"),
            files: linked.chain(images).collect(),
            starts_plan: false,
            resumes_plan: false,
        }
    }

    fn add_words(&mut self, words: &str) {
        let is_joined = |char: char| !char.is_whitespace();
        if self.words.ends_with(is_joined) && words.starts_with(is_joined) {
            self.words.push(' ');
        }
        self.words += words;
    }

    fn add_image(&mut self, data: &str) -> Result<()> {
        let bytes = BASE64_STANDARD
            .decode(data)
            .map_err(|error| invalid(format!("an image is not base64: {error}")))?;
        let picture = Picture::read(&bytes[..])
            .map_err(|error| invalid(format!("an attachment cannot be used: {error:#}")))?;
        let file = NamedTempFile::with_prefix(IMAGE_PREFIX)?;
        fs_err::write(file.path(), picture.bytes)?;
        self.images.push(file);
        Ok(())
    }
}

pub fn is_pasted_image(path: &Path) -> bool {
    path.strip_prefix(std::env::temp_dir())
        .is_ok_and(|name| name.to_string_lossy().starts_with(IMAGE_PREFIX))
}

/// Relative, if it is in the working directory.
fn local_path(uri: &str, cwd: &Path) -> Option<String> {
    let path = Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
    let inside = path.strip_prefix(cwd).ok().filter(|inside| !inside.as_os_str().is_empty());
    Some(inside.unwrap_or(&path).to_string_lossy().into())
}
