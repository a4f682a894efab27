//! What the hub records: the audit log, metrics and traces.

use std::sync::{Arc, Mutex};

use super::tokens::add;
use crate::external::with_servers;
use crate::support::upstream::tool;
use crate::support::*;

fn audit(world: &World, filters: &[&str]) -> Vec<Value> {
    serde_json::from_value(world.stratum(&[&["audit", "--json"], filters].concat()).ok().json())
        .unwrap()
}

#[test]
fn each_call_and_each_refused_login_is_a_line() {
    let upstream = Upstream::echoing(vec![tool("find")]);
    let world = with_servers(World::new(), &[upstream.entry("notes")]);
    let (served, secret) = (Served::start(&world, &[]), add(&world, "ci"));
    let mut host = served.host_of(&secret).with_session();
    host.text_of("mcp__notes__find", json!({ "q": format!("\u{1b}[2J {secret}"), "password": "hunter22", "long": "é".repeat(100_000) }));
    host.text_of("exec", json!({ "command": "id" }));
    served.host_of("a wrong one").request("tools/list", json!({}));

    let lines = audit(&world, &[]);
    let told = lines.iter().map(|line| {
        ["token", "client", "tool", "decision", "outcome"]
            .map(|key| line[key].as_str().unwrap_or("-"))
            .join(", ")
    });
    assert_eq!(
        Vec::from_iter(told),
        [
            "ci, test 1, mcp__notes__find, allowed, ok",
            "ci, test 1, exec, denied, not_run",
            "-, -, -, denied, not_run"
        ]
    );
    assert!(
        lines[0]["durationMs"].is_f64()
            && lines[2]["address"].as_str().unwrap().starts_with("127.0.0.1:")
    );
    let log = world.read_state("logs/hub-audit.jsonl");
    assert!(
        log.len() < 10_000
            && ![&secret, "hunter22", "a wrong one"].iter().any(|secret| log.contains(secret))
    );
    for (filters, count) in [
        (&["--token", "ci"][..], 2),
        (&["--tool", "mcp__*"], 1),
        (&["--since", "1h"], 3),
        (&["--until", "2020-01-01"], 0),
        (&["--last", "1"], 1),
    ] {
        assert_eq!(audit(&world, filters).len(), count, "{filters:?}");
    }
    assert_lacks(world.stratum(&["audit"]).ok().out, "\u{1b}");
    world.stratum(&["audit", "--since", "soon"]).exits(2).tells("such as 2h");
}

#[test]
fn the_log_is_rotated_and_read_in_order() {
    let world = World::new()
        .config(json!({ "mcp": { "serve": { "auditMaxBytes": 1, "auditMaxFiles": 3 } } }));
    let mut hosts = [(); 2].map(|()| Host::start(&world, &[]));
    for number in 0..5 {
        hosts[number % 2].call("glob", json!({ "pattern": number.to_string() })).unwrap();
    }
    assert_eq!(
        Vec::from_iter(audit(&world, &[]).iter().map(|line| &line["arguments"]["pattern"])),
        ["2", "3", "4"]
    );
}

#[test]
fn a_log_that_is_moved_away_or_shared_loses_no_line() {
    let world = World::new();
    let mut hosts = [(); 2].map(|()| Host::start(&world, &[]));
    let mut call =
        |host: usize, pattern| hosts[host].call("glob", json!({ "pattern": pattern })).unwrap();
    call(0, "a");
    std::fs::rename(world.state("logs/hub-audit.jsonl"), world.state("moved")).unwrap();
    for (host, pattern) in [(0, "b"), (0, "c"), (1, "d"), (0, "e")] {
        call(host, pattern);
    }
    assert_eq!(
        Vec::from_iter(audit(&world, &[]).iter().map(|line| &line["arguments"]["pattern"])),
        ["b", "c", "d", "e"]
    );
    assert_eq!(world.read_state("moved").lines().count(), 1);
}

#[test]
fn a_token_sees_its_own_metrics() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let world = with_servers(World::new(), &[upstream.entry("s")]);
    let served = Served::start(&world, &[]);
    let [busy, idle, scraper] =
        ["busy", "idle", "scraper --metrics"].map(|words| add(&world, words));
    served.host_of(&busy).text_of("mcp__s__t", json!({}));
    let counted =
        r#"stratum_calls_total{token="busy",server="s",decision="allowed",outcome="ok"} 1"#;
    assert_eq!(
        [&busy, &idle, &scraper].map(|token| served.get("/metrics", token).1.contains(counted)),
        [true, false, true]
    );
    assert_eq!(served.host_of(&scraper).tool_names(), "");
    assert_eq!(
        ["/metrics", "/healthz", "/readyz"].map(|path| served.get(path, "").0),
        [401, 200, 200]
    );
}

#[test]
fn a_span_goes_to_the_collector_in_the_callers_trace() {
    let received = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&received);
    let collector = http::serve(move |request| {
        kept.lock().unwrap().push(request);
        http::Response::json(200, json!({}))
    });
    let world = World::new()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector)
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-key=a%20b+c");
    let (trace, parent) = ("a1".repeat(16), "b2".repeat(8));
    let call = json!({ "name": "glob", "arguments": { "pattern": "private" }, "_meta": { "traceparent": format!("00-{trace}-{parent}-01") } });
    Host::start(&world, &[]).request("tools/call", call);
    let request = received.lock().unwrap().pop().unwrap();
    let body: Value = serde_json::from_str(&request.body).unwrap();
    let span = &body["resourceSpans"][0]["scopeSpans"][0]["spans"][0];
    assert_eq!(
        [&span["name"], &span["traceId"], &span["parentSpanId"]],
        ["tools/call glob", &trace, &parent]
    );
    assert_eq!((&*request.path, &*request.headers["x-key"]), ("/v1/traces", "a b+c"));
    assert_lacks(&request.body, "private");
}
