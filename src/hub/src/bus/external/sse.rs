//! The HTTP+SSE transport of revision 2024-11-05: replies come on one long stream.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::stream::BoxStream;
use futures::{StreamExt, future};
use reqwest::RequestBuilder;
use reqwest::header::ACCEPT;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::auth::AuthClient;
use sse_stream::{Sse, SseStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use url::Url;

use super::External;
use super::http::MAX_MESSAGE_BYTES;

pub struct Legacy {
    client: reqwest::Client,
    login: Option<AuthClient<reqwest::Client>>,
    endpoint: Url,
    events: BoxStream<'static, Sse>,
}

pub async fn connect(external: &External) -> Result<Legacy> {
    let (url, client, login) =
        (external.url()?, external.client()?, external.authorised_client().await?);
    let request =
        authorise(client.get(url.clone()).header(ACCEPT, "text/event-stream"), login.as_ref())
            .await;
    let body = request.send().await?.error_for_status()?.bytes_stream();

    // An event that never ends must not fill the memory.
    let unparsed = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&unparsed);
    let body = body.take_while(move |chunk| {
        let bytes = chunk.as_ref().map_or(0, |chunk| chunk.len());
        future::ready(counted.fetch_add(bytes, Ordering::Relaxed) <= MAX_MESSAGE_BYTES)
    });
    let events = SseStream::from_bytes_stream(body).scan((), move |(), event| {
        unparsed.store(0, Ordering::Relaxed);
        future::ready(event.ok())
    });
    let mut events = events
        .skip_while(|event| future::ready(event.event.as_deref() != Some("endpoint")))
        .boxed();

    let endpoint =
        events.next().await.and_then(|event| event.data).context("it named no endpoint")?;
    let endpoint = url.join(endpoint.trim())?;
    ensure!(endpoint.origin() == url.origin(), "its endpoint is on another host");
    Ok(Legacy { client, login, endpoint, events })
}

async fn authorise(
    request: RequestBuilder,
    login: Option<&AuthClient<reqwest::Client>>,
) -> RequestBuilder {
    // Without a token, the server's refusal says what is wrong.
    match future::OptionFuture::from(login.map(AuthClient::get_access_token)).await {
        Some(Ok(token)) => request.bearer_auth(token),
        _ => request,
    }
}

impl Transport<RoleClient> for Legacy {
    type Error = reqwest::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = reqwest::Result<()>> + Send + 'static {
        let (request, login) =
            (self.client.post(self.endpoint.clone()).json(&message), self.login.clone());
        async move {
            let response = authorise(request, login.as_ref()).await.send().await;
            response
                .and_then(reqwest::Response::error_for_status)
                .map(drop)
                .map_err(reqwest::Error::without_url)
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Ok(message) =
                serde_json::from_str(&self.events.next().await?.data.unwrap_or_default())
            {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> reqwest::Result<()> {
        Ok(())
    }
}
