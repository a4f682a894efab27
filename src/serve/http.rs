//! The hub at `/mcp` and its metrics, behind a token and a check of where each request says it is from.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::serve::Listener;

use super::names::Names;
use super::quick::{self, Attempt};
use super::record::Record;
use super::roster::{Member, Refused, Roster};
use super::{Hub, connections};

pub const PATH: &str = "/mcp";
/// For each token.
const MAX_SESSIONS: usize = 4096;
/// How soon an open stream ends after its token was revoked. A request is refused at once.
const REVOCATION_TIME: Duration = Duration::from_millis(100);

struct Site {
    hub: Arc<Hub>,
    roster: Roster,
    names: Names,
}

type Shared = State<Arc<Site>>;

/// With no `owner_secret`, everyone comes in. It returns when the hub has stopped and the last reply is sent.
pub async fn serve(
    hub: &Arc<Hub>,
    listener: impl Listener<Addr = SocketAddr>,
    owner_secret: Option<&str>,
    names: Names,
) {
    let site =
        Arc::new(Site { hub: Arc::clone(hub), roster: Roster::new(hub, owner_secret), names });
    let routes = Router::new()
        .route(PATH, any(mcp))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(Arc::clone(&site));
    let sweep = async {
        loop {
            site.roster.refresh();
            tokio::time::sleep(REVOCATION_TIME).await;
        }
    };
    tokio::select! {
        () = connections::serve(listener, routes, &hub.stop) => {}
        never = sweep => never,
    }
}

async fn mcp(site: Shared, request: Request) -> Result<Response, Response> {
    let member = site.admit(&request).map_err(|refusal| *refusal)?;
    let opens_session =
        !["mcp-session-id", "mcp-method"].iter().any(|name| request.headers().contains_key(*name));
    if opens_session && member.sessions.sessions.read().await.len() >= MAX_SESSIONS {
        return Err(
            (StatusCode::SERVICE_UNAVAILABLE, "too many sessions are open\n").into_response()
        );
    }
    let closes_session = request.method() == Method::DELETE;
    let mut response = match quick::attempt(&member, request).await {
        Attempt::Answered(response) => response,
        Attempt::Passed(request) => Box::pin(member.service.handle(request)).await.into_response(),
    };
    // The Python SDK takes rmcp's 202 for a failure.
    if closes_session && response.status().is_success() {
        *response.status_mut() = StatusCode::NO_CONTENT;
    }
    Ok(response)
}

/// A server that is down does not count, since the others still work.
async fn readiness(site: Shared) -> (StatusCode, &'static str) {
    if site.hub.calls.is_closed() {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    } else if site.hub.has_started.load(Ordering::Relaxed) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
    }
}

async fn metrics(site: Shared, request: Request) -> Result<impl IntoResponse, Response> {
    let reader = site.admit(&request).map_err(|refusal| *refusal)?;
    let page = site.hub.metrics.page(&reader, &site.roster.members()).await;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], page))
}

impl Site {
    fn admit(&self, request: &Request) -> Result<Arc<Member>, Box<Response>> {
        let header =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let note = |token, reason| {
            let address = request.extensions().get::<ConnectInfo<SocketAddr>>().map(|peer| peer.0);
            Record::of_refused_login(&self.hub, token, address, reason);
        };
        if !self.names.is_local(header(HOST).unwrap_or_default(), header(ORIGIN)) {
            note(None, "foreign Host or Origin");
            let why = "the Host or Origin is foreign; --allow-host <name> admits another name\n";
            return Err((StatusCode::FORBIDDEN, why).into_response().into());
        }
        let given = header(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let secret = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, secret)| secret.trim());
        self.roster.admit(secret).map_err(|refused| {
            let (token, reason) = match refused {
                Refused::Missing => (None, "no token"),
                Refused::Unknown => (None, "unknown or revoked token"),
                Refused::Expired(name) => (Some(name), "expired token"),
            };
            note(token, reason);
            let why = format!("{reason}: send the header Authorization: Bearer <token>; `stratum mcp token` prints or adds one\n");
            (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response().into()
        })
    }
}
