//! Answers a quick call of a session on HTTP as plain JSON.
//!
//! rmcp opens an event stream for every such request, and that costs as much as the rest of the
//! call. So the call starts here. If it takes long, or has anything to tell or ask, rmcp gets the
//! request with the running call inside, and goes on as usual.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use rmcp::model::{
    CallToolRequestParams, JsonRpcVersion2_0, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::NotificationContext;
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use serde_json::value::RawValue;
use stratum_kit::lock;

use super::client::{Answer, Client, Context, Running};
use super::roster::Member;

const QUICK_TIME: Duration = Duration::from_millis(10);
const MAX_BODY_BYTES: usize = 64 << 10;
/// rmcp ends a session that looks idle to it, so it gets a call at least this often.
const RENEWAL_TIME: Duration = Duration::from_secs(600);
const SESSION_HEADER: &str = "mcp-session-id";
const JSON: &str = "application/json";

/// By id.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    client: Arc<Client>,
    peer: Peer<RoleServer>,
    renewed: Instant,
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
            context.extensions.insert(http.clone());
            match begin(&client, params, context) {
                Some(Ok(mut running)) => match running.work.end_quietly(QUICK_TIME).await {
                    Some(answer) => return Attempt::Answered(reply(id, answer)),
                    None => drop(http.extensions.insert(Handover(Arc::new(Some(running).into())))),
                },
                Some(Err(refusal)) => return Attempt::Answered(reply(id, Err(refusal))),
                None => {}
            }
        }
        // rmcp can cancel a call only once it has been given it.
        Ok(Message { method: "notifications/cancelled", .. }) => {
            tokio::time::sleep(3 * QUICK_TIME).await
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
    let accepts = |kind| {
        header(http, ACCEPT.as_str()).is_some_and(|all| all.split(',').any(|it| it.trim() == kind))
    };
    let is_usual = http.method == Method::POST
        && http.headers.len() == http.headers.keys_len()
        && !http.headers.contains_key("mcp-method")
        && header(http, CONTENT_TYPE.as_str())?.split(';').next() == Some(JSON)
        && accepts(JSON)
        && accepts("text/event-stream");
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

fn header<'a>(http: &'a Parts, name: &str) -> Option<&'a str> {
    http.headers.get(name)?.to_str().ok()
}
