//! Embeddings from an OpenAI-compatible server.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stratum_kit::{net, text};
use tokio::runtime::Handle;
use url::Url;

use super::Model;

const CONNECT_TIME: Duration = Duration::from_secs(5);
/// A local server may have to load its model.
const REPLY_TIME: Duration = Duration::from_secs(45);
/// Every model takes a text of this size, so a refusal of it has another cause.
const SHORT_BYTES: usize = 128;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Endpoint {
    /// In full, such as `http://localhost:11434/v1/embeddings`.
    pub url: String,
    pub model: String,
    pub api_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    OpenAi { data: Vec<Embedded> },
    Ollama { embeddings: Vec<Vec<f32>> },
}

#[derive(Deserialize)]
struct Embedded {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refused(String);

impl Endpoint {
    pub(super) fn connect(&self) -> Result<Model> {
        let url = Url::parse(&self.url).context("memory.embeddingEndpoint.url is not a URL")?;
        let builder = reqwest::Client::builder().connect_timeout(CONNECT_TIME).timeout(REPLY_TIME);
        let client = if net::looks_private(&url) { builder.no_proxy() } else { builder }.build()?;
        let (endpoint, runtime) = (self.clone(), Handle::current());
        Ok(Model {
            identity: format!("{url} {}", self.model),
            embed: Box::new(move |texts| {
                runtime
                    .block_on(endpoint.embed_or_shorten(&client, texts))
                    .context("memory.embeddingEndpoint gave no embeddings")
            }),
        })
    }

    /// A server may refuse a whole batch for one text that is too long for it. That text is then embedded by its start.
    async fn embed_or_shorten(
        &self,
        client: &reqwest::Client,
        texts: &[&str],
    ) -> Result<Vec<Vec<f32>>> {
        match self.embed(client, texts).await {
            Err(error)
                if error.is::<Refused>() && texts.iter().any(|text| text.len() > SHORT_BYTES) => {}
            embedded => return embedded,
        }
        let mut vectors = Vec::new();
        for mut text in texts.iter().copied() {
            vectors.extend(loop {
                match self.embed(client, &[text]).await {
                    Err(error) if error.is::<Refused>() && text.len() > SHORT_BYTES => {
                        text = text::head(text, text.len() / 2)
                    }
                    embedded => break embedded?,
                }
            });
        }
        Ok(vectors)
    }

    async fn embed(&self, client: &reqwest::Client, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut request =
            client.post(&self.url).json(&json!({ "model": self.model, "input": texts }));
        if let Some(key) = self.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()) {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let (status, body) =
            (response.status(), response.text().await.map_err(reqwest::Error::without_url)?);
        ensure!(
            status.is_success(),
            Refused(format!("{status}: {}", text::ellipsis(body.trim(), 200)))
        );
        Ok(
            match serde_json::from_str(&body)
                .ok()
                .context("its answer holds none; the url must be the full one")?
            {
                Reply::Ollama { embeddings } => embeddings,
                Reply::OpenAi { mut data } => {
                    data.sort_by_key(|embedded| embedded.index);
                    data.into_iter().map(|embedded| embedded.embedding).collect()
                }
            },
        )
    }
}
