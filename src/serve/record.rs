//! Follows one request. However it ends, it goes into the audit log, the metrics and a trace.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use rmcp::RoleServer;
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use stratum_hub::config::mask_secrets;
use stratum_kit::{Redactor, text};

use super::Hub;
use super::audit::Line;
use super::tenant::Tenant;
use crate::term;

const TEXT_CHARS: usize = 2000;
/// Far more is masked than is kept, so that the cut does not leave half of a secret.
const MASKED_BYTES: usize = 32 << 10;
const ARGUMENTS_CHARS: usize = 8000;

/// Who made a request.
#[derive(Clone)]
pub struct Origin {
    hub: Arc<Hub>,
    session: String,
    token: Option<String>,
    client: Option<String>,
    address: Option<SocketAddr>,
    /// The caller's trace, as the W3C header writes it.
    trace: Option<String>,
}

/// What the record needs of an HTTP request, which is much less to copy.
#[derive(Clone, Default)]
pub struct Connection {
    address: Option<SocketAddr>,
    trace: Option<String>,
}

pub struct Record {
    pub line: Line,
    pub origin: Origin,
    started: Instant,
}

impl Connection {
    pub fn of(http: &Parts) -> Self {
        Self {
            address: http.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.0),
            trace: http
                .headers
                .get("traceparent")
                .and_then(|it| it.to_str().ok())
                .map(String::from),
        }
    }
}

impl Origin {
    pub fn of(tenant: &Tenant, session: &str, context: &RequestContext<RoleServer>) -> Self {
        let connection = context.extensions.get::<Connection>().cloned();
        let Connection { address, trace } =
            connection.or_else(|| context.extensions.get().map(Connection::of)).unwrap_or_default();
        let in_meta = context.meta.get("traceparent").and_then(Value::as_str);
        Self {
            hub: Arc::clone(&tenant.hub),
            session: session.into(),
            token: tenant.grant.token.clone(),
            client: context.client_info().map(|it| format!("{} {}", it.name, it.version)),
            address,
            trace: in_meta.map(String::from).or(trace),
        }
    }
}

impl Record {
    /// Until it is told more, the request was given up before it ran.
    pub fn new(origin: Origin, method: &'static str, tool: &str, arguments: &Value) -> Self {
        let mut record = Self::of(origin, method);
        record.line.tool = Some(tool.into());
        record.line.arguments = shortened(arguments, &|text| text::head(text, MASKED_BYTES).into());
        record
    }

    fn of(origin: Origin, method: &'static str) -> Self {
        let line = Line {
            method,
            token: origin.token.clone(),
            client: origin.client.clone(),
            address: origin.address,
            decision: "undecided",
            outcome: "not_run",
            ..Line::default()
        };
        Self { line, origin, started: Instant::now() }
    }

    pub fn of_refused_login(
        hub: &Arc<Hub>,
        token: Option<String>,
        address: Option<SocketAddr>,
        reason: &str,
    ) {
        let session = format!("serve_{}", std::process::id());
        let origin =
            Origin { hub: Arc::clone(hub), session, token, client: None, address, trace: None };
        Self::of(origin, "login").refuse("denied", reason);
    }

    pub fn refuse(&mut self, decision: &'static str, reason: &str) {
        (self.line.decision, self.line.reason) = (decision, Some(reason.into()));
    }

    pub fn begin(&mut self, decision: &'static str) {
        (self.line.decision, self.line.outcome) = (decision, "cancelled");
    }

    pub fn has_begun(&self) -> bool {
        self.line.outcome != "not_run"
    }

    pub fn end(&mut self, has_failed: bool) {
        self.line.outcome = if has_failed { "error" } else { "ok" };
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let Origin { hub, session, trace, .. } = &self.origin;
        let (workspace, took) = (hub.workspace(), self.started.elapsed());
        self.line.duration_ms = took.as_micros() as f64 / 1000.0;
        mask(&mut self.line, &workspace.config.redactor);
        if let Err(error) = hub.audit.append(&workspace.config, session, &self.line) {
            term::warn(format!("a call was not audited: {error}"));
        }
        hub.metrics.count(&self.line, took);
        if let Some(traces) = &hub.traces {
            traces.add(&self.line, trace.as_deref(), took);
        }
    }
}

fn mask(line: &mut Line, redactor: &Redactor) {
    let cut = |text: &str| text::ellipsis(text, TEXT_CHARS).into_owned();
    for text in [&mut line.tool, &mut line.client, &mut line.reason].into_iter().flatten() {
        *text = cut(&redactor.mask(text::head(text, MASKED_BYTES)));
    }
    mask_secrets(&mut line.arguments, redactor);
    line.arguments = shortened(&line.arguments, &cut);
    let whole = line.arguments.to_string();
    if whole.len() > ARGUMENTS_CHARS {
        line.arguments = json!(text::ellipsis(&whole, ARGUMENTS_CHARS));
    }
}

fn shortened(value: &Value, cut: &impl Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => cut(text).into(),
        Value::Array(items) => {
            items.iter().take(ARGUMENTS_CHARS).map(|item| shortened(item, cut)).collect()
        }
        Value::Object(entries) => entries
            .iter()
            .take(ARGUMENTS_CHARS)
            .map(|(name, item)| (name, shortened(item, cut)))
            .collect(),
        other => other.clone(),
    }
}
