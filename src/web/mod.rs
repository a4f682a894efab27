//! The page, and the WebSocket on which it speaks ACP.

mod access;

use std::future::ready;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, ORIGIN, REFERRER_POLICY,
    SEC_WEBSOCKET_PROTOCOL, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use futures::{SinkExt, StreamExt, TryStreamExt};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::acp::{self, Sessions};
pub use access::Access;

const FILES: [(&str, &str, &str); 4] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("page/dist/page.js")),
];
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; connect-src 'self'";
/// A browser can set no header on a WebSocket, so the token is offered as a second protocol.
const PROTOCOL: &str = "acp";
const MAX_TABS: usize = 32;
const MAX_CODE_BYTES: usize = 1024;
/// A tab that has stopped reading is dropped, so that its updates do not pile up.
const SEND_TIME: Duration = Duration::from_secs(30);

#[derive(Clone)]
struct Shared {
    access: Arc<Access>,
    sessions: Arc<Sessions>,
    tabs: Arc<Semaphore>,
}

pub async fn serve(
    listener: TcpListener,
    access: Arc<Access>,
    sessions: Arc<Sessions>,
) -> Result<()> {
    let routes = axum::Router::new().route("/token", post(trade_code)).route("/acp", get(upgrade));
    let routes = FILES.into_iter().fold(routes, |routes, (path, kind, text)| {
        routes.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
    });
    let app = routes
        .layer(DefaultBodyLimit::max(MAX_CODE_BYTES))
        .layer(middleware::from_fn(guard))
        .with_state(Shared { access, sessions, tabs: Arc::new(Semaphore::new(MAX_TABS)) });
    Ok(axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), app).await?)
}

/// The port counts too, since every other local server has an origin on loopback.
async fn guard(request: Request, next: Next) -> Response {
    let host = header(request.headers(), HOST).to_owned();
    let is_file = FILES.iter().any(|(path, ..)| *path == request.uri().path());
    if !access::is_loopback(&host)
        || !is_file && header(request.headers(), ORIGIN) != format!("http://{host}")
    {
        return (StatusCode::FORBIDDEN, "open the link that `stratum web` printed\n")
            .into_response();
    }
    let headers = [
        // Older WebKit does not count a WebSocket as 'self'.
        (CONTENT_SECURITY_POLICY, format!("{POLICY} ws://{host}")),
        (X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        (REFERRER_POLICY, "no-referrer".into()),
        (CACHE_CONTROL, "no-store".into()),
    ];
    (headers, next.run(request).await).into_response()
}

/// It takes the token itself too, so that a page can tell a lost connection from a new server.
async fn trade_code(
    State(Shared { access, .. }): State<Shared>,
    code: String,
) -> Result<String, StatusCode> {
    let token = access.redeem(&code, Instant::now()).or(access.admits(&code).then_some(&code));
    token.map(String::from).ok_or(StatusCode::UNAUTHORIZED)
}

async fn upgrade(
    State(shared): State<Shared>,
    headers: HeaderMap,
    socket: WebSocketUpgrade,
) -> Result<Response, StatusCode> {
    if !header(&headers, SEC_WEBSOCKET_PROTOCOL)
        .split(',')
        .any(|offered| shared.access.admits(offered.trim()))
    {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let place = shared.tabs.try_acquire_owned().map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?;
    let socket = socket
        .protocols([PROTOCOL])
        .max_message_size(acp::MAX_MESSAGE_BYTES)
        .max_frame_size(acp::MAX_MESSAGE_BYTES);
    Ok(socket.on_upgrade(async move |socket| {
        if let Err(error) = speak(socket, shared.sessions).await {
            tracing::debug!("a page has gone: {error:#}");
        }
        drop(place);
    }))
}

async fn speak(socket: WebSocket, sessions: Arc<Sessions>) -> Result<()> {
    let (output, input) = socket.split();
    let output = futures::sink::unfold(output, |mut output, line: String| async move {
        tokio::time::timeout(SEND_TIME, output.send(Message::text(line)))
            .await?
            .map_err(io::Error::other)?;
        io::Result::Ok(output)
    });
    let input = input.map_err(io::Error::other).try_filter_map(|message| {
        ready(Ok(if let Message::Text(line) = message { Some(line.to_string()) } else { None }))
    });
    acp::serve_page(sessions, output, input).await
}

fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
