//! Sits on a server's transport, and ties what the server says to the request that it is about.
//!
//! rmcp's own handlers run concurrently, which would reorder progress and results.
#![expect(deprecated, reason = "servers still send log messages")]

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientRequest, ClientResult, CustomResult, GetExtensions,
    GetMeta, Implementation, JsonRpcMessage, ProgressToken, ProtocolVersion, RequestId,
    ServerJsonRpcMessage, ServerNotification, ServerRequest, ServerResult,
};
use rmcp::service::{InboundStreamOrigin, NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use super::audience::{self, Ask, ClientId};
use super::link::{Link, News};

/// A request that was given up may still be running, and asking, for this long.
const AFTERLIFE: Duration = Duration::from_secs(10);

/// Put in a request's extensions to receive what is said about it. What finds it full is dropped.
#[derive(Clone)]
pub struct Listener {
    pub client: ClientId,
    pub sender: mpsc::Sender<Heard>,
}

pub enum Heard {
    Notification(Box<ServerNotification>),
    Ask(Ask, oneshot::Sender<Result<Value, String>>),
}

struct Open {
    listener: Listener,
    token: Option<ProgressToken>,
    sent: Instant,
    given_up: Option<Instant>,
}

pub struct Tap<T> {
    inner: T,
    link: Arc<Link>,
    open: HashMap<RequestId, Open>,
    /// How long an old server may ignore the probe for the new protocol.
    patience: Option<Duration>,
    /// With when to give up on it, until that has happened.
    probe: Option<(RequestId, Option<Instant>)>,
}

impl<T> Tap<T> {
    pub fn new(inner: T, link: &Arc<Link>) -> Self {
        Self { inner, link: Arc::clone(link), open: HashMap::new(), patience: None, probe: None }
    }

    /// Takes silence or nonsense, in answer to the first probe, for an old server's refusal.
    pub fn probing(self, patience: Option<Duration>) -> Self {
        Self { patience, ..self }
    }

    /// The request on whose stream it came, or else the latest, if all of them are one client's.
    fn listener(&mut self, origin: Option<&InboundStreamOrigin>) -> Option<&Listener> {
        self.forget_old();
        if let Some(InboundStreamOrigin::OutboundRequest(id)) = origin {
            return Some(&self.open.get(id)?.listener);
        }
        let alive = self.open.values().filter(|open| open.given_up.is_none());
        let latest = &alive.max_by_key(|open| open.sent)?.listener;
        self.open.values().all(|open| open.listener.client == latest.client).then_some(latest)
    }

    fn forget_old(&mut self) {
        self.open.retain(|_, open| {
            !open.listener.sender.is_closed()
                || open.given_up.get_or_insert_with(Instant::now).elapsed() < AFTERLIFE
        });
    }

    /// Gives back what rmcp has to see.
    fn sort(&mut self, mut message: ServerJsonRpcMessage) -> Option<ServerJsonRpcMessage> {
        let answered = match &mut message {
            JsonRpcMessage::Notification(received) => {
                return self.notice(&received.notification).then_some(message);
            }
            JsonRpcMessage::Request(received) => {
                let listener = self.listener(received.request.extensions().get()).cloned();
                received.request.extensions_mut().insert(listener);
                return Some(message);
            }
            JsonRpcMessage::Response(response) => Some(response.id.clone()),
            JsonRpcMessage::Error(error) => error.id.clone(),
        };
        answered.iter().for_each(|id| drop(self.open.remove(id)));
        let is_probe = |(id, deadline): &mut (RequestId, Option<Instant>)| {
            answered.as_ref().map_or(deadline.is_some(), |answered| answered == id)
        };
        match (self.probe.take_if(is_probe), &message) {
            (Some((_, None)), _) => None,
            (Some((id, _)), JsonRpcMessage::Response(response))
                if !matches!(response.result, ServerResult::DiscoverResult(_)) =>
            {
                Some(refusal(id))
            }
            _ => Some(message),
        }
    }

    /// Returns whether rmcp has to see it.
    fn notice(&mut self, notification: &ServerNotification) -> bool {
        let listener = match notification {
            ServerNotification::ProgressNotification(report) => {
                let token = Some(&report.params.progress_token);
                self.open
                    .values()
                    .find(|open| open.token.as_ref() == token)
                    .map(|open| &open.listener)
            }
            ServerNotification::LoggingMessageNotification(log) => {
                tracing::debug!(server = self.link.name, message = %log.params.data, "server log");
                self.listener(notification.extensions().get())
            }
            ServerNotification::ResourceUpdatedNotification(update) => {
                self.link.wire.tell(News::Updated(update.params.uri.clone()));
                None
            }
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_)
            | ServerNotification::ResourceListChangedNotification(_) => {
                self.link.standing.send_modify(|standing| standing.outdated += 1);
                None
            }
            _ => return true,
        };
        if let Some(listener) = listener {
            listener.sender.try_send(Heard::Notification(notification.clone().into())).ok();
        }
        false
    }
}

fn refusal(id: RequestId) -> ServerJsonRpcMessage {
    JsonRpcMessage::error(
        ErrorData::invalid_request("no usable answer to server/discover", None),
        Some(id),
    )
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        self.forget_old();
        if let JsonRpcMessage::Request(sent) = &message {
            if let Some(listener) = sent.request.extensions().get::<Listener>().cloned() {
                let token = sent.request.get_meta().get_progress_token();
                self.open.insert(
                    sent.id.clone(),
                    Open { listener, token, sent: Instant::now(), given_up: None },
                );
            }
            if let (Some(patience), ClientRequest::DiscoverRequest(_)) =
                (self.patience.take(), &sent.request)
            {
                self.probe = Some((sent.id.clone(), Some(Instant::now() + patience)));
            }
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let message = match &mut self.probe {
                Some((id, deadline @ Some(_))) => {
                    match timeout_at((*deadline)?, self.inner.receive()).await {
                        Ok(message) => message?,
                        Err(_) => {
                            *deadline = None;
                            return Some(refusal(id.clone()));
                        }
                    }
                }
                _ => self.inner.receive().await?,
            };
            if let Some(message) = self.sort(message) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.inner.close().await
    }
}

/// Stratum as a server sees it.
#[derive(Default)]
pub struct Client {
    /// For the old handshake.
    pub version: Option<ProtocolVersion>,
}

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if let ServerRequest::PingRequest(_) = request {
            return Ok(ClientResult::empty(()));
        }
        let ask: Ask = serde_json::from_value(json!(request))
            .map_err(|error| ErrorData::invalid_request(error.to_string(), None))?;
        let (sender, answer) = oneshot::channel();
        // With no listener the sender is dropped, which refuses.
        let listener = context.extensions.get::<Option<Listener>>().cloned().flatten();
        drop(listener.map(|listener| listener.sender.try_send(Heard::Ask(ask.clone(), sender))));
        let answer = context.ct.run_until_cancelled(answer).await.and_then(Result::ok);
        match answer.unwrap_or_else(|| ask.refusal()) {
            Ok(answer) => Ok(ClientResult::CustomResult(CustomResult(answer))),
            Err(why) => Err(ErrorData::invalid_request(why, None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    /// No roots: a server that all hosts share would take one host's for its own.
    fn get_info(&self) -> ClientConfig {
        let declared = json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {} });
        let mut info = ClientConfig::new(
            audience::capabilities(declared),
            Implementation::new("stratum", env!("CARGO_PKG_VERSION")),
        );
        info.protocol_version = self.version.clone().unwrap_or(ProtocolVersion::V_2025_11_25);
        info
    }
}
