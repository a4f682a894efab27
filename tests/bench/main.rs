//! Benchmarks. Each compares two figures of one run, and fails if their ratio passes its limit.
//!
//! `cargo bench --bench bench [name]`

// They do not run on Windows. This lets `clippy --all-targets` pass there.
#![cfg_attr(windows, no_main)]
#![cfg(unix)]
#![allow(clippy::expect_used, clippy::panic, clippy::print_stdout, clippy::unwrap_used)]

#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
#[path = "../support/mod.rs"]
mod support;

mod chat;
mod conversation;
mod crowd;
mod hub;
mod masks;
mod page;
mod scaling;
mod search;
mod ssh;
mod subagents;
mod undo;

use std::process::ExitCode;
use std::time::Duration;

pub struct Ratio {
    what: &'static str,
    unit: &'static str,
    base: f64,
    measured: f64,
    limit: f64,
}

type Benchmark = fn() -> Vec<Ratio>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("steps", conversation::steps),
    ("listing", conversation::listing),
    ("chat", chat::cost),
    ("page", page::cost),
    ("soak", hub::soak),
    ("crowd", crowd::soak),
    ("large", hub::large_result),
    ("lazy", hub::lazy),
    ("subagents", subagents::together),
    ("ssh", ssh::beside_openssh),
    ("fleet", ssh::fleet),
    ("memory", search::memory),
    ("undo", undo::snapshots),
    ("scaling", scaling::all),
    ("masks", masks::in_source),
    ("recall", search::recall),
    ("requests", search::requests),
];

fn main() -> ExitCode {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let chosen =
        BENCHMARKS.iter().filter(|(name, _)| only.as_ref().is_none_or(|only| only == name));
    let mut exit = ExitCode::SUCCESS;
    for Ratio { what, unit, base, measured, limit } in chosen.flat_map(|(_, run)| run()) {
        let ratio = measured / base;
        let verdict = if ratio < limit { "ok" } else { "FAILED" };
        println!("{what}: {measured:.3} / {base:.3} {unit} = {ratio:.3} (limit {limit}) {verdict}");
        if ratio >= limit {
            exit = ExitCode::FAILURE;
        }
    }
    exit
}

fn median_ms(times: impl IntoIterator<Item = Duration>) -> f64 {
    let mut times: Vec<_> = times.into_iter().collect();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
