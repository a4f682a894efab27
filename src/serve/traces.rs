//! Sends a span for each request to an OpenTelemetry collector, as OTLP in JSON over HTTP.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use stratum_kit::{Redactor, lock, net};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::audit::Line;
use crate::term;

const INTERVAL: Duration = Duration::from_secs(1);
const SEND_TIME: Duration = Duration::from_secs(5);
/// While the collector is slow, more are dropped.
const MAX_WAITING: usize = 20_000;
const SERVER_SPAN: u8 = 2;
const FAILED: u8 = 2;

pub struct Traces {
    exporter: Arc<Exporter>,
    _sending: AbortOnDropHandle<()>,
}

struct Exporter {
    client: reqwest::Client,
    url: Url,
    resource: Vec<Value>,
    waiting: Mutex<Vec<Value>>,
}

impl Traces {
    pub fn from_environment(redactor: &Redactor) -> Option<Self> {
        let is =
            |name, wanted| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(wanted));
        let base = || {
            Some(format!("{}/v1/traces", variable("EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')))
        };
        let url = variable("EXPORTER_OTLP_TRACES_ENDPOINT").or_else(base)?;
        if is("SDK_DISABLED", "true") || is("TRACES_EXPORTER", "none") {
            return None;
        }
        let exporter = Exporter::new(&url, redactor)
            .inspect_err(|error| term::warn(format!("no traces are sent: {error:#}")));
        let exporter = Arc::new(exporter.ok()?);
        let sending = tokio::spawn(Arc::clone(&exporter).keep_sending());
        Some(Self { exporter, _sending: AbortOnDropHandle::new(sending) })
    }

    /// It holds no arguments.
    pub fn add(&self, line: &Line, parent: Option<&str>, took: Duration) {
        let is_id = |text: &str, digits| {
            text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let (trace, parent) = match Vec::from_iter(parent.unwrap_or_default().split('-'))[..] {
            [_, trace, parent, _] if is_id(trace, 32) && is_id(parent, 16) => {
                (trace.into(), parent)
            }
            _ => (uuid::Uuid::new_v4().simple().to_string(), ""),
        };
        let end = Timestamp::now().as_nanosecond();
        let attributes = [
            ("mcp.method.name", Some(line.method)),
            ("gen_ai.tool.name", line.tool.as_deref()),
            ("stratum.server", line.server.as_deref()),
            ("stratum.token", line.token.as_deref()),
            ("stratum.decision", Some(line.decision)),
            ("stratum.outcome", Some(line.outcome)),
        ];
        let span = json!({
            "traceId": trace,
            "spanId": format!("{:016x}", fastrand::u64(1..)),
            "parentSpanId": parent,
            "name": format!("{} {}", line.method, line.tool.as_deref().unwrap_or_default()).trim_end(),
            "kind": SERVER_SPAN,
            "startTimeUnixNano": (end - took.as_nanos() as i128).to_string(),
            "endTimeUnixNano": end.to_string(),
            "attributes": Vec::from_iter(attributes.into_iter().filter_map(|(key, text)| Some(attribute(key, text?)))),
            "status": { "code": if line.outcome == "ok" { 0 } else { FAILED } },
        });
        let mut waiting = lock(&self.exporter.waiting);
        if waiting.len() < MAX_WAITING {
            waiting.push(span);
        }
    }

    pub async fn flush(&self) {
        self.exporter.send().await.ok();
    }
}

impl Exporter {
    fn new(url: &str, redactor: &Redactor) -> Result<Self> {
        let url = Url::parse(url).context("the OTLP endpoint is not a URL")?;
        let of_traces = |name| {
            variable(&format!("EXPORTER_OTLP_TRACES_{name}"))
                .or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
        };
        ensure!(
            of_traces("PROTOCOL").is_none_or(|protocol| protocol != "grpc"),
            "Stratum sends OTLP over HTTP; name the collector's HTTP port, and set the protocol to http/json"
        );
        let mut headers = HeaderMap::new();
        for (name, value) in pairs(of_traces("HEADERS")) {
            headers.insert(reqwest::header::HeaderName::try_from(name)?, value.parse()?);
            redactor.learn(&Redactor::new([value]));
        }
        let mut resource = pairs(variable("RESOURCE_ATTRIBUTES"));
        let given =
            resource.extract_if(.., |(key, _)| key == "service.name").last().map(|(_, name)| name);
        resource.push((
            "service.name".into(),
            variable("SERVICE_NAME").or(given).unwrap_or("stratum".into()),
        ));
        let builder = reqwest::Client::builder().default_headers(headers).timeout(SEND_TIME);
        Ok(Self {
            client: if net::looks_private(&url) { builder.no_proxy() } else { builder }.build()?,
            url,
            resource: resource.iter().map(|(key, text)| attribute(key, text)).collect(),
            waiting: Mutex::default(),
        })
    }

    async fn keep_sending(self: Arc<Self>) {
        let mut has_warned = false;
        loop {
            tokio::time::sleep(INTERVAL).await;
            if let Err(error) = self.send().await
                && !std::mem::replace(&mut has_warned, true)
            {
                term::warn(format!(
                    "the collector did not take some traces: {:#}",
                    anyhow::Error::from(error.without_url())
                ));
            }
        }
    }

    async fn send(&self) -> reqwest::Result<()> {
        let spans = std::mem::take(&mut *lock(&self.waiting));
        if !spans.is_empty() {
            let of_scope = json!({ "scope": { "name": "stratum" }, "spans": spans });
            let body = json!({ "resourceSpans": [{ "resource": { "attributes": self.resource }, "scopeSpans": [of_scope] }] });
            self.client.post(self.url.clone()).json(&body).send().await?.error_for_status()?;
        }
        Ok(())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty())
}

/// Of `a=1,b=2`, in which `%20` is a space and `+` is itself.
fn pairs(list: Option<String>) -> Vec<(String, String)> {
    let query = list.unwrap_or_default().replace('&', "%26").replace('+', "%2B").replace(',', "&");
    url::form_urlencoded::parse(query.as_bytes())
        .map(|(key, value)| (key.trim().into(), value.trim().into()))
        .collect()
}

fn attribute(key: &str, text: &str) -> Value {
    json!({ "key": key, "value": { "stringValue": text } })
}
