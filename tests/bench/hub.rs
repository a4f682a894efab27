//! The hub under load, and what lazy servers cost.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, kill_process_group};

use crate::support::upstream::tool;
use crate::support::*;
use crate::{Ratio, median_ms};

const HOSTS: usize = 50;
const CALLS: usize = 10_000;
const SERVERS: usize = 10;

/// Also a soak test: each call must get one answer, and it must be its own.
pub fn soak() -> Vec<Ratio> {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let world = World::new()
        .config(json!({ "mcp": { "servers": [upstream.entry_after("s", "echo $$ >pid")] } }));
    let served = Served::start(&world, &["--no-auth"]);
    let (sent, lost, sizes) = (AtomicUsize::new(0), AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = |host: usize| {
        let mut host = if host.is_multiple_of(2) { served.old_host() } else { served.new_host() };
        while let number @ ..CALLS = sent.fetch_add(1, Ordering::SeqCst) {
            if [CALLS / 5, CALLS / 2].contains(&number) {
                // The relay is three processes.
                let shell = Pid::from_raw(world.read("pid").trim().parse().unwrap());
                kill_process_group(getpgid(shell).unwrap(), Signal::KILL).unwrap();
            }
            let result = host.call("mcp__s__t", json!({ "n": number })).1["result"].take();
            if result["isError"] == true {
                assert_has(result.to_string(), "The server s ");
                lost.fetch_add(1, Ordering::SeqCst);
            } else {
                assert_eq!(result["content"][0]["text"], format!("t {{\"n\":{number}}}"));
            }
            if number.is_multiple_of(100) {
                sizes.lock().unwrap().push(memory(served.child.id(), "VmRSS") as f64 / 1000.0);
            }
        }
    };
    std::thread::scope(|scope| (0..HOSTS).for_each(|host| drop(scope.spawn(move || work(host)))));

    let mut numbers: Vec<_> = upstream
        .received("tools/call")
        .iter()
        .map(|call| call["params"]["arguments"]["n"].as_u64())
        .collect();
    numbers.sort();
    assert!(numbers.windows(2).all(|pair| pair[0] != pair[1]), "a call was replayed");
    assert_eq!(upstream.received("initialize").len(), 3);
    let sizes = sizes.into_inner().unwrap();
    let [base, measured] =
        [&sizes[..40], &sizes[40..]].map(|sizes| sizes.iter().copied().fold(0.0, f64::max));
    vec![
        Ratio {
            what: "the hub's memory, calls 4,000-10,000 / the first 4,000",
            unit: "MB",
            base,
            measured,
            limit: 1.1,
        },
        Ratio {
            what: "calls lost to two kills / all",
            unit: "calls",
            base: CALLS as f64,
            measured: lost.into_inner() as f64,
            limit: 0.05,
        },
    ]
}

pub fn lazy() -> Vec<Ratio> {
    let asked = Arc::new(Mutex::new(Instant::now()));
    let stamp = Arc::clone(&asked);
    let model = Model::with(move |_| {
        *stamp.lock().unwrap() = Instant::now();
        say("ok")
    });
    let described = |name| json!({ "name": name, "description": "Does one thing.", "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } } });
    let upstream = Upstream::echoing(["a", "b", "c"].map(described).into());
    let servers: Vec<_> =
        (0..SERVERS).map(|number| upstream.entry(&format!("s{number}"))).collect();
    let worlds =
        [World::with(&model), World::with(&model).config(json!({ "mcp": { "servers": servers } }))];
    let first_request = |world: &World| {
        let started = Instant::now();
        Ran::of(world.spawn(&["run", "go"])).ok();
        *asked.lock().unwrap() - started
    };
    let rounds: Vec<_> = (0..201).map(|_| worlds.each_ref().map(first_request)).collect();
    assert_eq!(upstream.received("initialize").len(), SERVERS);
    let [base, measured] = [0, 1].map(|which| median_ms(rounds.iter().map(|round| round[which])));
    vec![Ratio {
        what: "to the first request, with ten lazy servers / with none",
        unit: "ms",
        base,
        measured,
        limit: 1.2,
    }]
}

/// The slowest small call while another host fetches a large result, against how long that fetch takes.
pub fn large_result() -> Vec<Ratio> {
    let line = "A line of an ordinary log, with nothing secret in it.\n";
    let large = Upstream::with(vec![tool("t")], |call| call.text(line.repeat(200_000)));
    let small = Upstream::echoing(vec![tool("t")]);
    let servers = [large.entry("large"), small.entry("small")];
    let world = World::new().config(json!({ "mcp": { "servers": servers } }));
    let served = Served::start(&world, &["--no-auth"]);
    let (mut fetcher, mut other) = (served.old_host(), served.old_host());
    fetcher.tool_names();
    let mut round = || {
        std::thread::scope(|scope| {
            let fetch = scope.spawn(|| timed(|| fetcher.text_of("mcp__large__t", json!({}))));
            let mut slowest = Duration::ZERO;
            while !fetch.is_finished() {
                slowest = slowest.max(timed(|| other.text_of("mcp__small__t", json!({}))));
            }
            [fetch.join().unwrap(), slowest]
        })
    };
    let rounds: Vec<_> = (0..9).map(|_| round()).collect();
    let [base, measured] = [0, 1].map(|which| median_ms(rounds.iter().map(|round| round[which])));
    let what = "the slowest call beside a result of 11 MB / that result";
    vec![Ratio { what, unit: "ms", base, measured, limit: 0.25 }]
}

fn timed(call: impl FnOnce() -> String) -> Duration {
    let started = Instant::now();
    assert!(call().starts_with(['A', 't']));
    started.elapsed()
}
