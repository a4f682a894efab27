//! HTTP to one model server, with separate limits for connecting, the first byte and silence.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Method, RequestBuilder, Response, redirect};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::Progress;
use super::failure::{self, Failure, Kind};
use super::headers::Headers;
use super::wire::Assembly;
use stratum_hub::address::Address;
use stratum_hub::config::settings::Provider;

const CONNECT: Duration = Duration::from_secs(10);
/// A local server sends nothing while it loads a model and reads the prompt, perhaps on a CPU.
const LOCAL_PATIENCE: Duration = Duration::from_secs(30 * 60);
const REMOTE_PATIENCE: Duration = Duration::from_secs(5 * 60);
/// For listings and health checks.
const QUERY_TIME: Duration = Duration::from_secs(5);
/// For what follows the end of a reply, which some servers never close.
const USAGE_TIME: Duration = Duration::from_secs(2);
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const TRUST_A_CA: &str = "If a CA of your own signed it, add that CA to the system's store, or set SSL_CERT_FILE to its PEM file.";

pub struct Client {
    pub address: Address,
    configured: Headers,
    connect: Duration,
    pub headers: Duration,
    idle: Duration,
    http: OnceLock<Result<reqwest::Client, String>>,
}

impl Client {
    pub fn new(settings: &Provider) -> Result<Self> {
        let address = Address::parse(settings.base_url.as_deref().context("it has no baseUrl")?)?;
        let patience = if address.is_private() { LOCAL_PATIENCE } else { REMOTE_PATIENCE };
        let limit = |configured: Option<u64>, default| match configured {
            Some(0) => Duration::MAX,
            Some(ms) => Duration::from_millis(ms),
            None => default,
        };
        Ok(Self {
            connect: limit(settings.timeouts.connect_ms, CONNECT),
            headers: limit(settings.timeouts.headers_ms, patience),
            idle: limit(settings.timeouts.idle_ms, patience),
            address,
            configured: Headers::new(settings)?,
            http: OnceLock::new(),
        })
    }

    pub async fn get(&self, url: Url) -> Result<Value, Failure> {
        self.query(self.request(Method::GET, url)?).await
    }

    pub async fn post(&self, url: Url, body: &Value) -> Result<Value, Failure> {
        self.query(self.request(Method::POST, url)?.json(body)).await
    }

    async fn query(&self, request: RequestBuilder) -> Result<Value, Failure> {
        let fetch = async { Ok::<_, Failure>(document(self.send(request).await?).await) };
        let body = timeout(QUERY_TIME, fetch)
            .await
            .map_err(|_| Failure::transient("it did not answer"))??;
        serde_json::from_str(&body)
            .map_err(|_| Failure::rejected("its answer is not JSON; check baseUrl"))
    }

    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        let listing = self.get(self.address.api("models")).await?;
        // Ollama with no models says `"data": null`.
        let models = listing.get("data").or(Some(&listing).filter(|listing| listing.is_array()));
        let models = models.ok_or_else(|| {
            Failure::rejected("its answer is not a list of models; check baseUrl")
        })?;
        Ok(models
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|model| Some(model["id"].as_str()?.into()))
            .collect())
    }

    pub async fn chat(&self, model: &str, body: Vec<u8>) -> Result<Response, Failure> {
        let request = self.request(Method::POST, self.address.api("chat/completions"))?;
        let json =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let sent =
            self.send(request.headers(json).headers(self.configured.of_model(model)).body(body));
        timeout(self.headers, sent).await.map_err(|_| silence(self.headers, "headersMs"))?
    }

    pub async fn read(
        &self,
        mut response: Response,
        mut assembly: Assembly,
        on: &mut impl FnMut(Progress),
    ) -> Result<Assembly, Failure> {
        let mut last_progress = Instant::now();
        while !assembly.is_done() {
            let limit = if assembly.is_finished() { USAGE_TIME.min(self.idle) } else { self.idle };
            match timeout(limit.saturating_sub(last_progress.elapsed()), response.chunk()).await {
                Ok(Ok(Some(bytes))) => {
                    let before = assembly.progress();
                    assembly.push(&bytes, on)?;
                    if assembly.progress() > before {
                        last_progress = Instant::now();
                    }
                }
                Ok(Ok(None)) => return Ok(assembly),
                _ if assembly.is_finished() => return Ok(assembly),
                Ok(Err(error)) => {
                    return Err(Failure::transient(format!(
                        "the reply broke off: {}",
                        root_cause(&error)
                    )));
                }
                Err(_) => return Err(silence(limit, "idleMs")),
            }
        }
        // The connection is only reused once its body has been read to the end. Closing it stops the model.
        if !assembly.is_runaway() {
            tokio::spawn(timeout(USAGE_TIME, document(response)));
        }
        Ok(assembly)
    }

    fn request(&self, method: Method, url: Url) -> Result<RequestBuilder, Failure> {
        let http = self.http.get_or_init(|| self.build().map_err(|error| root_cause(&error)));
        let request = http.as_ref().map_err(Failure::rejected)?.request(method, url);
        Ok(request.headers(self.configured.common.clone()))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        let response = request.send().await.map_err(|error| match root_cause(&error) {
            cause if cause.contains("certificate") => Failure::rejected(format!(
                "the certificate of {} is not trusted: {cause}. {TRUST_A_CA}",
                self.address
            )),
            cause if error.is_connect() => Failure::new(
                Kind::Unreachable,
                format!("cannot connect to {}: {cause}. Is the server running?", self.address),
            ),
            cause => Failure::transient(format!("the request failed: {cause}")),
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| failure::retry_after(value.to_str().ok()?));
        Err(Failure::from_http(response.status().as_u16(), &document(response).await, retry_after))
    }

    fn build(&self) -> reqwest::Result<reqwest::Client> {
        let mut builder = self.address.client_builder();
        if self.connect != Duration::MAX {
            builder = builder.connect_timeout(self.connect);
        }
        if self.configured.has_unusual() {
            builder = builder.redirect(redirect::Policy::custom(|attempt| {
                let stays =
                    attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
                if stays { redirect::Policy::default().redirect(attempt) } else { attempt.stop() }
            }));
        }
        builder.build()
    }
}

/// As much of a small body as arrives.
async fn document(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_DOCUMENT_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}

fn silence(limit: Duration, key: &str) -> Failure {
    Failure::transient(format!(
        "the server was silent for {limit:?}; if it is just slow, raise timeouts.{key}"
    ))
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    anyhow::Chain::new(error).last().unwrap_or(error).to_string()
}
