//! The hub at `/mcp`, behind a token and a check of where each request says it is from.

use std::io::{ErrorKind, Write};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use stratum_hub::config::Places;
use stratum_kit::files;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use url::{Host, Url};

use super::{Handler, Hub};

pub const PATH: &str = "/mcp";
pub const TOKEN_VARIABLE: &str = "STRATUM_MCP_TOKEN";
const MAX_BODY_BYTES: usize = 16 << 20;
const MAX_SESSIONS: usize = 4096;
/// An old host that is left open overnight keeps its session.
const IDLE_TIME: Duration = Duration::from_secs(24 * 3600);
/// How long a reply is kept for a host that lost its stream.
const REPLAY_TIME: Duration = Duration::from_secs(1);

pub struct Guard {
    /// `None` lets everyone in.
    pub token: Option<String>,
    pub bound: IpAddr,
    /// Other names that this machine goes by.
    pub names: Vec<String>,
}

pub async fn serve(hub: &Arc<Hub>, listener: TcpListener, guard: Guard) -> Result<()> {
    let mut sessions = LocalSessionManager::default();
    let limits = &mut sessions.session_config;
    (limits.keep_alive, limits.completed_cache_ttl, limits.sse_retry) =
        (Some(IDLE_TIME), REPLAY_TIME, None);
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_json_response(true)
        .with_sse_retry(None)
        .with_max_request_body_bytes(MAX_BODY_BYTES)
        .with_cancellation_token(hub.stop.child_token());
    let (hub, sessions) = (Arc::clone(hub), Arc::new(sessions));
    let service =
        StreamableHttpService::new(move || Ok(Handler::new(&hub)), Arc::clone(&sessions), config);

    let shared = Arc::new((guard, sessions, service));
    let answer = async move |request: Request| {
        let (guard, sessions, service) = &*shared;
        if let Some(refusal) = guard.refusal(request.headers()) {
            return refusal;
        }
        let opens_session = !["mcp-session-id", "mcp-method"]
            .iter()
            .any(|name| request.headers().contains_key(*name));
        if opens_session && sessions.sessions.read().await.len() >= MAX_SESSIONS {
            return (StatusCode::SERVICE_UNAVAILABLE, "too many sessions are open\n")
                .into_response();
        }
        service.handle(request).await.into_response()
    };
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    Ok(axum::serve(listener, axum::Router::new().route(PATH, axum::routing::any(answer))).await?)
}

impl Guard {
    fn refusal(&self, headers: &HeaderMap) -> Option<Response> {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        if !self.is_local(header(HOST).unwrap_or_default(), header(ORIGIN)) {
            let why = "the Host or Origin is foreign; --allow-host <name> admits another name\n";
            return Some((StatusCode::FORBIDDEN, why).into_response());
        }
        let given = header(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let given = given
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, token)| token.trim());
        let is_right: bool = given.as_bytes().ct_eq(self.token.as_ref()?.as_bytes()).into();
        let why =
            "send the header Authorization: Bearer <token>; `stratum mcp token` prints the token\n";
        (!is_right).then(|| {
            (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], why).into_response()
        })
    }

    /// A web page can make its own name lead here, and its Host and Origin then give it away.
    fn is_local(&self, host: &str, origin: Option<&str>) -> bool {
        let is_ours = |url: &str, any_address: bool| {
            let ip: IpAddr = match Url::parse(url).ok().as_ref().and_then(Url::host) {
                Some(Host::Ipv4(ip)) => ip.into(),
                Some(Host::Ipv6(ip)) => ip.into(),
                Some(Host::Domain(name)) => {
                    return name == "localhost"
                        || self.names.iter().any(|known| known.eq_ignore_ascii_case(name));
                }
                None => return false,
            };
            any_address
                || ip.is_loopback()
                || ip == self.bound
                || self.names.contains(&ip.to_string())
        };
        is_ours(&format!("http://{host}"), self.bound.is_unspecified())
            && origin.is_none_or(|origin| is_ours(origin, false))
    }
}

/// The variable's, or else the stored one, which is made if there is none.
pub fn token(places: &Places) -> Result<String> {
    if let Some(token) = std::env::var(TOKEN_VARIABLE).ok().filter(|token| !token.trim().is_empty())
    {
        return Ok(token.trim().into());
    }
    let state = &places.state;
    let file = places.hub_token();
    if !file.exists() {
        files::create_private_dir(state)?;
        let mut draft = tempfile::NamedTempFile::new_in(state)?;
        writeln!(draft, "{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())?;
        match draft.persist_noclobber(&file) {
            // Another Stratum got there first.
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {}
            saved => drop(saved.with_context(|| format!("cannot write {}", file.display()))?),
        }
    }
    let token = fs_err::read_to_string(&file)?.trim_start_matches('\u{FEFF}').trim().to_owned();
    ensure!(!token.is_empty(), "{} is empty. Delete it, and a new token is made.", file.display());
    Ok(token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_its_own_names_from_foreign_ones() {
        for (bound, host, origin, expected) in [
            ("127.0.0.1", "localhost:80", None, true),
            ("127.0.0.1", "[::1]:80", Some("http://127.0.0.1:6274"), true),
            ("127.0.0.1", "Desk.lan", None, true),
            ("127.0.0.1", "203.0.113.7", None, false),
            ("127.0.0.1", "localhost.example.com", None, false),
            ("127.0.0.1", "localhost", Some("null"), false),
            ("127.0.0.1", "", None, false),
            ("0.0.0.0", "192.168.1.9:80", None, true),
            ("0.0.0.0", "192.168.1.9:80", Some("http://203.0.113.7"), false),
            ("0.0.0.0", "example.com", None, false),
        ] {
            let guard = Guard {
                token: None,
                bound: bound.parse().unwrap(),
                names: vec!["desk.lan".into()],
            };
            assert_eq!(guard.is_local(host, origin), expected, "{bound} {host} {origin:?}");
        }
    }
}
