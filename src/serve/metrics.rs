//! Counts requests, and writes them in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stratum_hub::bus::State;
use stratum_kit::lock;

use super::audit::Line;
use super::roster::Member;

const BUCKET_SECONDS: [f64; 8] = [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 15.0, 120.0];

#[derive(Default)]
pub struct Metrics(Mutex<Counts>);

/// No label is of a host's choosing, so no host can make them many.
#[derive(Default)]
struct Counts {
    /// By token, server, decision and outcome.
    calls: BTreeMap<[String; 4], u64>,
    /// By token and server.
    times: BTreeMap<[String; 2], Times>,
    refused_logins: u64,
    reloads: u64,
    failed_reloads: u64,
}

#[derive(Default)]
struct Times {
    within: [u64; BUCKET_SECONDS.len()],
    count: u64,
    seconds: f64,
}

#[derive(Default)]
struct Page(String);

impl Metrics {
    pub fn count(&self, line: &Line, took: Duration) {
        let mut counts = lock(&self.0);
        if line.method == "login" {
            return counts.refused_logins += 1;
        }
        let [token, server] =
            [&line.token, &line.server].map(|name| name.clone().unwrap_or_default());
        *counts
            .calls
            .entry([token.clone(), server.clone(), line.decision.into(), line.outcome.into()])
            .or_default() += 1;
        let (times, seconds) =
            (counts.times.entry([token, server]).or_default(), took.as_secs_f64());
        times.count += 1;
        times.seconds += seconds;
        for (within, bound) in times.within.iter_mut().zip(BUCKET_SECONDS) {
            *within += u64::from(seconds <= bound);
        }
    }

    pub fn count_reload(&self, has_worked: bool) {
        let mut counts = lock(&self.0);
        *if has_worked { &mut counts.reloads } else { &mut counts.failed_reloads } += 1;
    }

    /// Of what `reader` may see.
    pub async fn page(&self, reader: &Member, members: &[Arc<Member>]) -> String {
        let name = |member: &Member| member.tenant.grant.token.clone().unwrap_or_default();
        let is_shown = |token: &str| reader.sees_all_metrics || name(reader) == token;
        let members = Vec::from_iter(members.iter().filter(|member| is_shown(&name(member))));
        let mut page = Page::default();
        page.family("sessions", "gauge", "Open MCP sessions.");
        for member in &members {
            page.add(
                "sessions",
                &[("token", &name(member))],
                member.sessions.sessions.read().await.len(),
            );
        }
        page.family("running_calls", "gauge", "Calls that are running now.");
        for member in &members {
            page.add("running_calls", &[("token", &name(member))], member.tenant.count_running());
        }
        page.family("server_up", "gauge", "1 if the server is ready, or idle until it is needed.");
        for link in reader.tenant.hub.workspace().bus.links() {
            if link.external.is_some()
                && (reader.sees_all_metrics || reader.tenant.grant.reaches(&link))
            {
                page.add(
                    "server_up",
                    &[("server", &link.name)],
                    u8::from(matches!(link.state(), State::Ready(_) | State::Idle)),
                );
            }
        }
        let counts = lock(&self.0);
        page.family("calls_total", "counter", "Calls that have ended.");
        for ([token, server, decision, outcome], count) in
            counts.calls.iter().filter(|(key, _)| is_shown(&key[0]))
        {
            page.add(
                "calls_total",
                &[
                    ("token", token),
                    ("server", server),
                    ("decision", decision),
                    ("outcome", outcome),
                ],
                count,
            );
        }
        page.family("call_seconds", "histogram", "How long calls took.");
        for ([token, server], times) in counts.times.iter().filter(|(key, _)| is_shown(&key[0])) {
            let (token, server) = (("token", &**token), ("server", &**server));
            let buckets =
                BUCKET_SECONDS.map(|bound| bound.to_string()).into_iter().zip(times.within);
            for (bound, within) in buckets.chain([("+Inf".into(), times.count)]) {
                page.add("call_seconds_bucket", &[token, server, ("le", &bound)], within);
            }
            page.add("call_seconds_sum", &[token, server], times.seconds);
            page.add("call_seconds_count", &[token, server], times.count);
        }
        if reader.sees_all_metrics {
            page.family("refused_logins_total", "counter", "Requests with a bad token or origin.");
            page.add("refused_logins_total", &[], counts.refused_logins);
            page.family("reloads_total", "counter", "Reloads of the config.");
            page.add("reloads_total", &[("outcome", "error")], counts.failed_reloads);
            page.add("reloads_total", &[("outcome", "ok")], counts.reloads);
        }
        page.0
    }
}

impl Page {
    fn family(&mut self, name: &str, kind: &str, help: &str) {
        self.0 += &format!("# HELP stratum_{name} {help}\n# TYPE stratum_{name} {kind}\n");
    }

    fn add(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        let escaped =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels = Vec::from_iter(
            labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escaped(text))),
        );
        let labels =
            if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        self.0 += &format!("stratum_{name}{labels} {value}\n");
    }
}
