//! Answers a quick call of a session on HTTP as plain JSON.
//!
//! rmcp opens an event stream for every such request, and that costs as much as the rest of the
//! call. So the call starts here. If it takes long, or has anything to tell or ask, rmcp gets the
//! request with the running call inside, and goes on as usual.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_TYPE, HeaderName};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use rmcp::model::{
    CallToolRequestParams, CancelledNotificationParam, JsonRpcVersion2_0, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::NotificationContext;
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use serde_json::value::RawValue;
use stratum_kit::lock;
use tokio_util::sync::CancellationToken;

use super::client::{Answer, Client, Context, Running};
use super::record::Connection;
use super::roster::Member;

/// Most calls end sooner. A session whose calls reach rmcp grows to three times the memory.
const QUICK_TIME: Duration = Duration::from_millis(200);
const MAX_BODY_BYTES: usize = 64 << 10;
/// rmcp ends a session that looks idle to it, so it gets a call at least this often.
const RENEWAL_TIME: Duration = Duration::from_secs(600);
const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
const JSON: &str = "application/json";
const STREAM: &str = "text/event-stream";

/// By id.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    client: Arc<Client>,
    peer: Peer<RoleServer>,
    renewed: Instant,
    /// The calls that began here. rmcp cannot cancel one until it has been given it.
    calls: Vec<(RequestId, Weak<CancellationToken>)>,
}

/// Keeps a session among its tenant's [`Sessions`] until it is dropped.
pub struct Enrolment {
    client: Arc<Client>,
    id: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message<'a> {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    id: Option<RequestId>,
    method: &'a str,
    #[serde(borrow)]
    params: &'a RawValue,
}

#[derive(Clone)]
struct Handover(Arc<Mutex<Option<Running>>>);

/// A client that hangs up has not cancelled, so a call that is dropped in here still runs to its end.
struct Attended(Option<Running>);

pub enum Attempt {
    Answered(Response),
    /// For rmcp.
    Passed(Request),
}

impl Enrolment {
    /// `None` on stdio.
    pub fn of(client: &Arc<Client>, context: &NotificationContext<RoleServer>) -> Option<Self> {
        let id = header(context.extensions.get()?, SESSION_HEADER)?.to_owned();
        let session = Session {
            client: Arc::clone(client),
            peer: context.peer.clone(),
            renewed: Instant::now(),
            calls: Vec::new(),
        };
        lock(&client.tenant.sessions.0).insert(id.clone(), session);
        Some(Self { client: Arc::clone(client), id })
    }
}

impl Drop for Enrolment {
    fn drop(&mut self) {
        lock(&self.client.tenant.sessions.0).remove(&self.id);
    }
}

impl Sessions {
    fn note_call(&self, http: &Parts, id: RequestId, running: &Running) -> Option<()> {
        let mut sessions = lock(&self.0);
        let calls = &mut sessions.get_mut(header(http, SESSION_HEADER)?)?.calls;
        calls.retain(|(_, cancel)| cancel.strong_count() > 0);
        calls.push((id, Arc::downgrade(&running.work.cancel)));
        Some(())
    }

    fn cancel_call(&self, http: &Parts, params: &RawValue) -> Option<()> {
        let params: CancelledNotificationParam = serde_json::from_str(params.get()).ok()?;
        let sessions = lock(&self.0);
        let calls = &sessions.get(header(http, SESSION_HEADER)?)?.calls;
        let (_, cancel) = calls.iter().rfind(|(id, _)| params.request_id.as_ref() == Some(id))?;
        cancel.upgrade().map(|cancel| cancel.cancel())
    }
}

impl Attended {
    async fn end_quietly(&mut self) -> Option<Answer<ServerResult>> {
        let answer = self.0.as_mut()?.work.end_quietly(QUICK_TIME).await?;
        self.0 = None;
        Some(answer)
    }
}

impl Drop for Attended {
    fn drop(&mut self) {
        if let (Some(running), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(running.end_unheard());
        }
    }
}

pub async fn attempt(member: &Member, request: Request) -> Attempt {
    let (mut http, body) = request.into_parts();
    let is_small = body.size_hint().upper().is_some_and(|bytes| bytes <= MAX_BODY_BYTES as u64);
    let Some((client, peer)) = session_of(member, &http).await.filter(|_| is_small) else {
        return Attempt::Passed(Request::from_parts(http, body));
    };
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        return Attempt::Answered(
            (StatusCode::BAD_REQUEST, "the body broke off\n").into_response(),
        );
    };
    match serde_json::from_slice(&body) {
        Ok(Message { method: "tools/call", id: Some(id), params, .. }) => {
            let mut context = Context::new(id.clone(), peer);
            context.extensions.insert(Connection::of(&http));
            match begin(&client, params, context) {
                Some(Ok(running)) => {
                    member.tenant.sessions.note_call(&http, id.clone(), &running);
                    let cancel = Arc::clone(&running.work.cancel);
                    let mut call = Attended(Some(running));
                    match call.end_quietly().await {
                        // A call that its client has cancelled gets no reply.
                        Some(_) if cancel.is_cancelled() && !member.tenant.stop.is_cancelled() => {
                            return Attempt::Answered([(CONTENT_TYPE, STREAM)].into_response());
                        }
                        Some(answer) => return Attempt::Answered(reply(id, answer)),
                        None => http.extensions.insert(Handover(Arc::new(call.0.take().into()))),
                    };
                }
                Some(Err(refusal)) => return Attempt::Answered(reply(id, Err(refusal))),
                None => {}
            }
        }
        Ok(Message { method: "notifications/cancelled", params, .. }) => {
            member.tenant.sessions.cancel_call(&http, params);
        }
        _ => {}
    }
    Attempt::Passed(Request::from_parts(http, Body::from(body)))
}

/// The call that [`attempt`] began for this request.
pub fn handed_over(context: &Context) -> Option<Running> {
    lock(&context.extensions.get::<Parts>()?.extensions.get::<Handover>()?.0).take()
}

/// `None` unless rmcp is sure to accept these headers, since the call will have begun by then.
async fn session_of(member: &Member, http: &Parts) -> Option<(Arc<Client>, Peer<RoleServer>)> {
    let id = header(http, SESSION_HEADER)?;
    let accepts =
        |kind| header(http, ACCEPT).is_some_and(|all| all.split(',').any(|it| it.trim() == kind));
    let is_usual = http.method == Method::POST
        && http.headers.len() == http.headers.keys_len()
        && !http.headers.contains_key("mcp-method")
        && header(http, CONTENT_TYPE)?.split(';').next() == Some(JSON)
        && accepts(JSON)
        && accepts(STREAM);
    if !is_usual || !member.sessions.sessions.read().await.contains_key(id) {
        return None;
    }
    let mut sessions = lock(&member.tenant.sessions.0);
    let session = sessions.get_mut(id)?;
    if session.renewed.elapsed() > RENEWAL_TIME {
        session.renewed = Instant::now();
        return None;
    }
    let agreed = &session.peer.peer_info()?.protocol_version;
    let is_agreed = http.headers.get("mcp-protocol-version").is_none_or(|it| it == agreed.as_str());
    is_agreed.then(|| (Arc::clone(&session.client), session.peer.clone()))
}

/// `None` if nothing has begun. A built-in is left to rmcp, which lets it finish if its host hangs up.
fn begin(client: &Client, params: &RawValue, mut context: Context) -> Option<Answer<Running>> {
    let mut call: CallToolRequestParams = serde_json::from_str(params.get()).ok()?;
    context.meta = call.meta.take().unwrap_or_default();
    let is_plain = call.request_state.is_none()
        && !context.meta.keys().any(|key| key.starts_with("io.modelcontextprotocol/"))
        && client.bus().snapshot().get(&call.name)?.link.external.is_some();
    is_plain.then(|| client.begin_call(call, &context).now_or_never())?
}

fn reply(id: RequestId, answer: Answer<ServerResult>) -> Response {
    let message = match answer {
        Ok(mut result) => {
            result.strip_result_type_for_legacy_peer();
            result.strip_non_object_output_for_legacy_peer();
            ServerJsonRpcMessage::response(result, id)
        }
        Err(error) => ServerJsonRpcMessage::error(error, Some(id)),
    };
    axum::Json(message).into_response()
}

fn header(http: &Parts, name: HeaderName) -> Option<&str> {
    http.headers.get(name)?.to_str().ok()
}
