//! Runs a host's request, and carries the questions that it raises to that host, in the host's era.
//!
//! An old host is asked in the middle of its request. A new one cannot be: its request is parked,
//! and goes on when the host comes back with the answers.
#![expect(deprecated, reason = "hosts still take log messages")]

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;
use rmcp::model::{
    ClientCapabilities, CustomRequest, InputRequiredResult, InputResponses, LoggingLevel,
    RequestMetaObject, ServerNotification, ServerRequest, ServerResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};
use stratum_kit::lock;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use stratum_hub::bus::{Ask, Asks, Audience, ClientId, ELICITATION};

const ANSWER_TIME: Duration = Duration::from_secs(10 * 60);
const MAX_PARKED: usize = 1024;
const BACKLOG: usize = 64;

type Reply = oneshot::Sender<Result<InputResponses, String>>;

enum Signal {
    Notification(Box<ServerNotification>),
    Asks(Asks, Reply),
}

/// The host of one request, as the bus sees it.
pub struct Host {
    client: ClientId,
    meta: RequestMetaObject,
    capabilities: ClientCapabilities,
    log_level: Option<LoggingLevel>,
    signals: mpsc::Sender<Signal>,
}

pub struct Work {
    future: BoxFuture<'static, Result<ServerResult, ErrorData>>,
    signals: mpsc::Receiver<Signal>,
    pub cancel: Arc<CancellationToken>,
}

struct Parked {
    work: Work,
    /// The request's method, name and arguments.
    subject: Value,
    reply: Reply,
    _expiry: AbortOnDropHandle<()>,
}

/// By a handle that cannot be guessed.
#[derive(Clone, Default)]
pub struct Parking(Arc<Mutex<HashMap<String, Parked>>>);

impl Host {
    pub fn can_answer(&self, ask: &Ask) -> bool {
        let capabilities = json!(self.capabilities);
        let modes = &capabilities["elicitation"];
        match ask.method.as_str() {
            ELICITATION if ask.params["url"].is_string() => modes["url"].is_object(),
            ELICITATION => {
                modes.is_object() && (modes["form"].is_object() || modes["url"].is_null())
            }
            "sampling/createMessage" => capabilities["sampling"].is_object(),
            "roots/list" => capabilities["roots"].is_object(),
            _ => false,
        }
    }
}

#[async_trait]
impl Audience for Host {
    fn client(&self) -> ClientId {
        self.client
    }

    fn meta(&self) -> RequestMetaObject {
        self.meta.clone()
    }

    async fn hear(&self, notification: ServerNotification) {
        if let ServerNotification::LoggingMessageNotification(log) = &notification
            && self.log_level.is_none_or(|least| (log.params.level as u8) < least as u8)
        {
            return;
        }
        self.signals.send(Signal::Notification(notification.into())).await.ok();
    }

    async fn ask(&self, _server: &str, asks: Asks) -> Result<InputResponses, String> {
        let (askable, others): (Asks, Asks) =
            asks.into_iter().partition(|(_, ask)| self.can_answer(ask));
        let refusals = others.into_iter().map(|(key, ask)| Ok((key, ask.refusal()?)));
        let refusals = refusals.collect::<Result<InputResponses, String>>()?;
        if askable.is_empty() {
            return Ok(refusals);
        }
        let (reply, answers) = oneshot::channel();
        self.signals.send(Signal::Asks(askable, reply)).await.ok();
        let mut answers = answers.await.map_err(|_| "the host did not answer")??;
        answers.extend(refusals);
        Ok(answers)
    }
}

impl Work {
    pub fn new(
        (client, log_level): (ClientId, Option<LoggingLevel>),
        context: &RequestContext<RoleServer>,
        cancel: CancellationToken,
        start: impl FnOnce(
            Arc<Host>,
            CancellationToken,
        ) -> BoxFuture<'static, Result<ServerResult, ErrorData>>,
    ) -> Self {
        let (mut capabilities, log_level) = (
            context.client_capabilities().unwrap_or_default(),
            context.meta.log_level().or(log_level),
        );
        // What the hub does not speak, it must not promise.
        capabilities.extensions = None;
        let (mut meta, (sender, signals)) = (RequestMetaObject::new(), mpsc::channel(BACKLOG));
        meta.set_client_capabilities(capabilities.clone());
        log_level.into_iter().for_each(|level| meta.set_log_level(level));
        let host = Host { client, meta, capabilities, log_level, signals: sender };
        Self { future: start(Arc::new(host), cancel.clone()), signals, cancel: cancel.into() }
    }

    /// Its answer, if that comes in `time` and with nothing for the host to hear first.
    pub async fn end_quietly(&mut self, time: Duration) -> Option<Result<ServerResult, ErrorData>> {
        // A signal is sent while the future is polled, so it needs no waker.
        let answer_or_signal = poll_fn(|context| match self.future.as_mut().poll(context) {
            Poll::Pending if !self.signals.is_empty() => Poll::Ready(None),
            poll => poll.map(Some),
        });
        let answer = tokio::time::timeout(time, answer_or_signal).await.ok()??;
        if self.signals.is_empty() {
            return Some(answer);
        }
        self.future = Box::pin(std::future::ready(answer));
        None
    }

    /// Its questions get no answer.
    pub async fn end_unheard(self) {
        drop(self.signals);
        self.future.await.ok();
    }

    pub async fn drive(
        mut self,
        subject: Value,
        parking: &Parking,
        context: &RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let result = loop {
            let signal = tokio::select! {
                biased;
                () = context.ct.cancelled(), if !self.cancel.is_cancelled() => {
                    self.cancel.cancel();
                    continue;
                }
                result = &mut self.future => break result,
                Some(signal) = self.signals.recv() => signal,
            };
            match signal {
                Signal::Notification(notification) => notify(*notification, context).await,
                Signal::Asks(asks, reply) if !is_old(context) => {
                    return parking.park(self, subject, asks, reply);
                }
                Signal::Asks(asks, reply) => tokio::select! {
                    answers = context.ct.run_until_cancelled(ask_now(asks, context)) => drop(answers.map(|answers| reply.send(answers))),
                    result = &mut self.future => break result,
                },
            }
        };
        while let Ok(Signal::Notification(notification)) = self.signals.try_recv() {
            notify(*notification, context).await;
        }
        result
    }
}

impl Parking {
    fn park(
        &self,
        work: Work,
        subject: Value,
        asks: Asks,
        reply: Reply,
    ) -> Result<ServerResult, ErrorData> {
        let asks = serde_json::from_value(json!(asks)).map_err(|_| {
            ErrorData::internal_error(
                "the server asked a question that is outside the protocol",
                None,
            )
        })?;
        let (handle, mut parked) = (uuid::Uuid::new_v4().to_string(), lock(&self.0));
        if parked.len() >= MAX_PARKED {
            return Err(ErrorData::internal_error(
                format!("{MAX_PARKED} questions wait for answers already; try again later"),
                None,
            ));
        }
        let (parking, expired, cancel) = (self.clone(), handle.clone(), work.cancel.clone());
        let _expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            // Nothing drives it here, and the bus waits for it when it closes.
            tokio::time::timeout(ANSWER_TIME, cancel.cancelled()).await.ok();
            lock(&parking.0).remove(&expired);
        }));
        parked.insert(handle.clone(), Parked { work, subject, reply, _expiry });
        Ok(ServerResult::InputRequiredResult(InputRequiredResult::new(Some(asks), Some(handle))))
    }

    /// A handle works once, and only for the request that it was given to.
    pub fn resume(
        &self,
        handle: &str,
        subject: &Value,
        answers: InputResponses,
    ) -> Result<Work, ErrorData> {
        let parked = lock(&self.0).remove(handle).filter(|parked| parked.subject == *subject).ok_or_else(|| {
            ErrorData::invalid_params("this requestState is unknown, used, expired or another request's; send the request again without it", None)
        })?;
        parked.reply.send(Ok(answers)).ok();
        Ok(parked.work)
    }
}

pub fn is_old(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_none_or(|version| version.has_initialize())
}

async fn ask_now(
    asks: Asks,
    context: &RequestContext<RoleServer>,
) -> Result<InputResponses, String> {
    let mut answers = InputResponses::new();
    for (key, Ask { method, params }) in asks {
        let request = ServerRequest::CustomRequest(CustomRequest::new(
            method,
            Some(params).filter(Value::is_object),
        ));
        let options = rmcp::service::PeerRequestOptions::with_timeout(ANSWER_TIME);
        let answer = async {
            context.peer.send_request_with_option(request, options).await?.await_response().await
        };
        answers.insert(
            key,
            json!(answer.await.map_err(|error| format!("the host did not answer: {error}"))?),
        );
    }
    Ok(answers)
}

async fn notify(mut notification: ServerNotification, context: &RequestContext<RoleServer>) {
    if let ServerNotification::ProgressNotification(report) = &mut notification {
        let Some(token) = context.meta.get_progress_token() else { return };
        report.params.progress_token = token;
    }
    // A host that has gone also cancels the request.
    context.ct.run_until_cancelled(context.peer.send_notification(notification)).await;
}
