//! Black-box tests of the `stratum` binary. Those under `real` need `tests/run.sh`.

// They read /proc, and run GNU tools. `tests/portable.rs` is for every system.
#![cfg(target_os = "linux")]
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod chat;
mod compaction;
mod config;
mod confirmation;
mod conventions;
mod core;
mod crash;
mod doctor;
mod external;
mod fuzz;
mod gate;
mod images;
mod install;
mod manual;
mod memory;
mod page;
mod plan;
mod profiles;
mod provider;
mod real;
mod rewind;
mod run;
mod safety;
mod scripting;
mod serve;
mod sessions;
mod slash;
mod ssh;
mod subagents;
mod tool_search;
mod tools;
mod web;
