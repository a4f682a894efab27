//! Memory and tool search, with the real embedding model.

use std::time::Instant;

use crate::support::*;
use crate::{Ratio, median_ms};

fn world() -> World {
    World::new().config(json!({ "memory": { "embeddingModel": part("EMBEDDINGS") } }))
}

/// A search of one decision is the embedding of its query, and next to nothing else.
pub fn memory() -> Vec<Ratio> {
    let words: Vec<_> =
        "cache queue deploy schema index proxy token retry backup worker log build test lint route"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut phrase = |length| {
        (0..length).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ")
    };
    let mut hosts = [1, 10_000].map(|count| {
        let world = world();
        world.decisions(
            &(0..count).map(|number| (format!("Rule {number}"), phrase(8))).collect::<Vec<_>>(),
        );
        assert_lacks(world.stratum(&["memory", "search", "cache"]).ok().err, "warning");
        (Host::start(&world, &[]), Vec::new(), world)
    });
    for _ in 0..100 {
        let query = format!("what did we decide about {}?", phrase(3));
        for (host, times, _) in &mut hosts {
            let started = Instant::now();
            assert_lacks(
                host.call("recall_decisions", json!({ "query": query })).unwrap(),
                "words only",
            );
            times.push(started.elapsed());
        }
    }
    let [base, measured] = hosts.map(|(_, times, _)| median_ms(times));
    vec![Ratio {
        what: "a search of 10,000 decisions / of one",
        unit: "ms",
        base,
        measured,
        limit: 3.0,
    }]
}

/// Public data that is no part of the project. The benchmark is left out if `variable` names no file.
fn data_set(variable: &str) -> Option<Value> {
    let path = std::env::var(variable)
        .inspect_err(|_| println!("left out: {variable} is not set"))
        .ok()?;
    Some(serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
}

/// The file is `{"tools": {name: description}, "queries": [{"query", "tool"}]}`.
pub fn recall() -> Vec<Ratio> {
    let Some(data) = data_set("STRATUM_BENCH_QUERIES") else { return Vec::new() };
    let (tools, queries) =
        (data["tools"].as_object().unwrap(), data["queries"].as_array().unwrap());
    let tools = tools.iter().map(|(name, text)| json!({ "name": name, "description": text, "inputSchema": { "type": "object" } }));
    let upstream = Upstream::echoing(tools.collect());
    let world = world().config(json!({ "mcp": { "servers": [upstream.entry("all")] } }));
    let mut host = Host::start(&world, &["--tool-search", "--no-prefix"]);
    let is_missed = |case: &&Value| {
        !host
            .search_tools(case["query"].as_str().unwrap(), 5)
            .iter()
            .any(|name| case["tool"] == *name)
    };
    let (measured, base) = (queries.iter().filter(is_missed).count() as f64, queries.len() as f64);
    vec![Ratio {
        what: "tool not in the first five / all",
        unit: "queries",
        base,
        measured,
        limit: 0.2501,
    }]
}

/// The catalogue is `{server: [tool]}`. The requests are `{"short": [request], "long": [request]}`.
/// A request is `{"query", "needs"}`, and each need lists every `server/tool` that would serve.
pub fn requests() -> Vec<Ratio> {
    let Some(servers) = data_set("STRATUM_BENCH_CATALOGUE") else { return Vec::new() };
    let Some(sets) = data_set("STRATUM_BENCH_REQUESTS") else { return Vec::new() };
    let entries = servers.as_object().unwrap().iter().map(|(name, tools)| {
        // A mark in the schema tells which tool was found, whatever name the hub gave it.
        let mut tools = tools.as_array().unwrap().clone();
        for tool in &mut tools {
            tool["inputSchema"]["$comment"] =
                format!("{name}/{}", tool["name"].as_str().unwrap()).into();
        }
        Upstream::echoing(tools).entry(name)
    });
    let world = world().config(json!({ "mcp": { "servers": Vec::from_iter(entries) } }));
    let mut host = Host::start(&world, &["--tool-search"]);
    let mut measure = |set: &str, what, limit| {
        let (requests, mut missed, mut times) = (sets[set].as_array().unwrap(), 0.0, Vec::new());
        for request in requests {
            let started = Instant::now();
            let found = host.call("search_tools", json!({ "query": request["query"] })).unwrap();
            times.push(started.elapsed());
            let found: Value = serde_json::from_str(&found).unwrap();
            let is_found = |wanted: &Value| {
                let tools = found["tools"].as_array().unwrap();
                tools.iter().any(|tool| tool["inputSchema"]["$comment"] == *wanted)
            };
            let needs = request["needs"].as_array().unwrap();
            let unmet = needs.iter().filter(|need| !need.as_array().unwrap().iter().any(is_found));
            missed += unmet.count() as f64 / needs.len() as f64;
        }
        println!("a {set} search takes {:.0} ms", median_ms(times));
        Ratio { what, unit: "requests", base: requests.len() as f64, measured: missed, limit }
    };
    vec![
        measure("short", "tool not in the first five / all, short", 0.2),
        measure("long", "needs not met by the first five / all, long", 0.63),
    ]
}
