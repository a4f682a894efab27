//! One request to a server: bounded in time, cancellable, and with the questions that it raises.

use std::time::Duration;

use rmcp::model::{ClientRequest, GetExtensions, InputResponses, ServerResult};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{ErrorData, RoleClient, ServiceError};
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::audience::{Asks, Audience};
use super::link::Link;
use super::tap::{Heard, Listener};
use super::{masking, outcome};

const MAX_ROUNDS: usize = 20;
/// Before asking again a server that only said to come back.
const POLL: Duration = Duration::from_millis(250);
/// How long a cancelled built-in gets to end its processes.
const WIND_DOWN: Duration = Duration::from_secs(3);
const BACKLOG: usize = 4096;
const BUILTIN_TIME: Duration = Duration::from_secs(120);

/// For whom a request is made.
#[derive(Clone, Copy)]
pub struct Requester<'a> {
    pub audience: &'a dyn Audience,
    pub cancel: &'a CancellationToken,
    /// Answers that a host brought before it was asked.
    pub answers: Option<&'a InputResponses>,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}", refusal_text(.0))]
    Refused(ErrorData),
    /// No answer came, and the request is not made again: it may have run.
    #[error("{0}")]
    Lost(String),
}

/// With the pages at which the server wants the user to log in.
fn refusal_text(error: &ErrorData) -> String {
    let asks = error.data.iter().filter_map(|data| data["elicitations"].as_array()).flatten();
    let pages = asks.filter_map(|ask| {
        Some(format!(
            "\n{} The user must open: {}",
            ask["message"].as_str().unwrap_or_default(),
            ask["url"].as_str()?
        ))
    });
    pages.fold(error.message.to_string(), |text, page| text + &page)
}

impl<'a> Requester<'a> {
    pub fn new(audience: &'a dyn Audience, cancel: &'a CancellationToken) -> Self {
        Self { audience, cancel, answers: None }
    }

    async fn ask(&self, server: &str, asks: Asks) -> Result<InputResponses, String> {
        let mut answers = self.audience.ask(server, asks.clone()).await?;
        for (key, answer) in &mut answers {
            asks.get(key).into_iter().for_each(|ask| ask.complete(answer));
        }
        Ok(answers)
    }
}

impl From<Failure> for ErrorData {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(error) => error,
            Failure::Lost(why) => Self::internal_error(why, None),
        }
    }
}

/// Cancels the request if it is dropped with no answer.
struct Pending(Option<RequestHandle<RoleClient>>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(handle), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(handle.cancel(None));
        }
    }
}

fn interrupted() -> Failure {
    Failure::Lost("Interrupted, and may have partly run.".into())
}

impl Link {
    pub(super) fn time_limit(&self) -> Duration {
        self.external
            .as_ref()
            .map_or(BUILTIN_TIME, |external| Duration::from_millis(external.server.tool_timeout))
    }

    /// The time that a person takes to answer does not count towards `limit`.
    pub(super) async fn request(
        &self,
        request: ClientRequest,
        requester: Requester<'_>,
        limit: Duration,
    ) -> Result<ServerResult, Failure> {
        let _busy = self.requests.token();
        let is_call = matches!(request, ClientRequest::CallToolRequest(_));
        let mut reply = self.rounds(request, requester, limit).await;
        if is_call {
            reply = reply.map(|result| ServerResult::CallToolResult(outcome::mend(result)));
        }
        masking::reply(reply, &self.wire.redactor).await
    }

    async fn rounds(
        &self,
        mut request: ClientRequest,
        requester: Requester<'_>,
        limit: Duration,
    ) -> Result<ServerResult, Failure> {
        set_round(&mut request, requester.answers.cloned(), None);
        for _ in 0..MAX_ROUNDS {
            let round = match self.exchange(request.clone(), requester, limit).await? {
                ServerResult::InputRequiredResult(round) => round,
                result => return Ok(result),
            };
            let asks: Asks =
                serde_json::from_value(json!(round.input_requests)).unwrap_or_default();
            let answer = async {
                if asks.is_empty() {
                    sleep(POLL).await;
                    return Ok(None);
                }
                requester.ask(&self.name, asks).await.map(Some).map_err(Failure::Lost)
            };
            let answers =
                requester.cancel.run_until_cancelled(answer).await.ok_or_else(interrupted)??;
            set_round(&mut request, answers, round.request_state);
        }
        Err(Failure::Lost(format!(
            "The server {} still had questions after {MAX_ROUNDS} rounds.",
            self.name
        )))
    }

    async fn exchange(
        &self,
        mut request: ClientRequest,
        requester: Requester<'_>,
        limit: Duration,
    ) -> Result<ServerResult, Failure> {
        let peer = requester
            .cancel
            .run_until_cancelled(self.ready())
            .await
            .ok_or_else(interrupted)?
            .map_err(Failure::Lost)?;
        let (sender, mut heard) = mpsc::channel(BACKLOG);
        request.extensions_mut().insert(Listener { client: requester.audience.client(), sender });
        // A built-in holds its request until it is done, and so this token. rmcp sends no reply to a cancelled call.
        let handler = TaskTracker::new();
        if self.external.is_none() {
            request.extensions_mut().insert(handler.token());
        }
        handler.close();
        let mut options = PeerRequestOptions::no_options();
        if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize()) {
            options = options.with_meta(requester.audience.meta());
        }
        let mut pending = Pending(None);
        let handle = pending.0.insert(
            peer.send_cancellable_request(request, options)
                .await
                .map_err(|error| self.failure(error))?,
        );

        let mut deadline = Instant::now() + limit;
        let stopped = loop {
            let reply = tokio::select! {
                biased;
                () = requester.cancel.cancelled() => break interrupted(),
                () = sleep_until(deadline) => {
                    self.note_overdue(true);
                    break Failure::Lost(format!("The call timed out after {} ms, and may have partly run.", limit.as_millis()));
                }
                Some(heard) = heard.recv() => {
                    let asked = Instant::now();
                    let is_ask = matches!(heard, Heard::Ask(..));
                    requester.cancel.run_until_cancelled(self.relay(heard, requester)).await;
                    deadline += if is_ask { asked.elapsed() } else { Duration::ZERO };
                    continue;
                }
                reply = &mut handle.rx => reply,
            };
            pending.0 = None;
            self.note_overdue(false);
            // On another thread, both may have come since the last look.
            while let Ok(late @ Heard::Notification(_)) = heard.try_recv() {
                requester.cancel.run_until_cancelled(self.relay(late, requester)).await;
            }
            return reply
                .unwrap_or(Err(ServiceError::TransportClosed))
                .map_err(|error| self.failure(error));
        };
        let wind_down = async {
            if let Some(handle) = pending.0.take() {
                handle.cancel(Some(stopped.to_string())).await.ok();
            }
            handler.wait().await;
        };
        timeout(WIND_DOWN, wind_down).await.ok();
        Err(stopped)
    }

    async fn relay(&self, heard: Heard, requester: Requester<'_>) {
        const KEY: &str = "question";
        match heard {
            Heard::Notification(mut notification) => {
                masking::notification(&mut notification, &self.wire.redactor);
                requester.audience.hear(*notification).await
            }
            Heard::Ask(ask, mut reply) => {
                let answers = tokio::select! {
                    answers = requester.ask(&self.name, [(KEY.into(), ask.clone())].into()) => answers,
                    // The server has stopped waiting.
                    () = reply.closed() => return,
                };
                reply
                    .send(answers.and_then(|mut answers| {
                        answers.remove(KEY).map_or_else(|| ask.refusal(), Ok)
                    }))
                    .ok();
            }
        }
    }

    fn failure(&self, error: ServiceError) -> Failure {
        match error {
            ServiceError::McpError(error) => Failure::Refused(error),
            error => Failure::Lost(
                match self
                    .external
                    .as_ref()
                    .zip(error.auth_challenge())
                    .map(|(external, challenge)| external.challenged(challenge))
                {
                    Some(advice) => format!("The server {} refused the call: {advice}", self.name),
                    None => format!(
                        "The server {} gave no result ({}). The call may have run.",
                        self.name,
                        super::external::explain(&error.into())
                    ),
                },
            ),
        }
    }
}

fn set_round(request: &mut ClientRequest, answers: Option<InputResponses>, state: Option<String>) {
    let (input_responses, request_state) = match request {
        ClientRequest::CallToolRequest(request) => {
            (&mut request.params.input_responses, &mut request.params.request_state)
        }
        ClientRequest::GetPromptRequest(request) => {
            (&mut request.params.input_responses, &mut request.params.request_state)
        }
        ClientRequest::ReadResourceRequest(request) => {
            (&mut request.params.input_responses, &mut request.params.request_state)
        }
        _ => return,
    };
    (*input_responses, *request_state) = (answers, state);
}
