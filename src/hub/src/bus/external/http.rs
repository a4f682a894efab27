//! Reaches a server over Streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use url::Url;

use super::External;
use crate::address::Address;

pub(super) const MAX_MESSAGE_BYTES: usize = 16 << 20;
const MAX_REQUESTS: usize = 256;
const MAX_REDIRECTS: usize = 5;
/// Tries to resume a broken stream, after which its call fails.
const MAX_RESUMES: usize = 2;
const CONNECT_TIME: Duration = Duration::from_secs(10);

impl External {
    pub(super) fn url(&self) -> Result<Url> {
        let url = self.server.url.as_deref().and_then(|url| Url::parse(url.trim()).ok());
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("it needs a \"url\" that starts with https:// or http://")
    }

    pub(super) fn client(&self) -> Result<reqwest::Client> {
        let (url, mut headers) = (self.url()?, HeaderMap::new());
        for (name, value) in &self.server.headers {
            let header =
                HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.trim()).ok());
            let (name, value) = header.with_context(|| {
                format!("its header {name:?} has a character that a header cannot hold")
            })?;
            headers.insert(name, value);
        }
        // The headers may hold a key, which is for this server alone.
        let origin = url.origin();
        let redirects = Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let builder = Address::parse(url.as_str())?.client_builder();
        Ok(builder
            .default_headers(headers)
            .redirect(redirects)
            .connect_timeout(CONNECT_TIME)
            .build()?)
    }

    pub(super) fn transport<C: StreamableHttpClient>(
        &self,
        client: C,
    ) -> Result<StreamableHttpClientTransport<C>> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url()?.as_str())
            .max_concurrent_requests(MAX_REQUESTS)
            .max_sse_event_size(MAX_MESSAGE_BYTES)
            .max_json_response_size(MAX_MESSAGE_BYTES);
        let mut resumes = ExponentialBackoff::default();
        resumes.max_times = Some(MAX_RESUMES);
        config.retry_config = Arc::new(resumes);
        Ok(StreamableHttpClientTransport::with_client(client, config))
    }

    /// Why the server is down, and what to do about it.
    pub(super) fn reason(&self, error: &anyhow::Error) -> String {
        match cause(error) {
            _ if status(error) == Some(401) => self.challenged(""),
            Some(StreamableHttpError::Auth(error)) => {
                format!("{error}; run `stratum mcp login {}`", self.server.name)
            }
            cause => match cause.and_then(StreamableHttpError::auth_challenge) {
                Some(challenge) => self.challenged(challenge),
                None => super::explain(error),
            },
        }
    }
}

/// Any other failure is the server's real answer, and a second transport would only hide it.
pub(super) fn may_be_legacy(error: &anyhow::Error) -> bool {
    matches!(status(error), Some(400 | 404 | 405))
}

fn status(error: &anyhow::Error) -> Option<u16> {
    match cause(error)? {
        StreamableHttpError::HttpStatus(refusal) => Some(refusal.status),
        StreamableHttpError::UnexpectedServerResponse(words) => {
            words.strip_prefix("HTTP ")?.get(..3)?.parse().ok()
        }
        _ => None,
    }
}

pub(super) fn explain(error: &anyhow::Error) -> Option<String> {
    Some(match cause(error) {
        Some(StreamableHttpError::Client(error)) => anyhow::Chain::new(error).last()?.to_string(),
        Some(StreamableHttpError::UnexpectedServerResponse(words)) => {
            words.trim_end_matches([':', ' ']).into()
        }
        Some(other) => other.to_string(),
        None => match last_try(error.downcast_ref()?) {
            ClientInitializeError::TransportError { error, .. } => error.error.to_string(),
            other => other.to_string(),
        },
    })
}

fn cause(error: &anyhow::Error) -> Option<&StreamableHttpError<reqwest::Error>> {
    let transport = match (error.downcast_ref(), error.downcast_ref().map(last_try)) {
        (Some(ServiceError::TransportSend(error)), _)
        | (_, Some(ClientInitializeError::TransportError { error, .. })) => error,
        _ => return None,
    };
    transport.error.downcast_ref()
}

fn last_try(error: &ClientInitializeError) -> &ClientInitializeError {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => fallback,
        error => error,
    }
}
