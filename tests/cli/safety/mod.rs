//! Project trust, secrets, rules, the sandbox and undo.

pub mod commands;
mod environments;
mod processes;
mod rules;
#[cfg(target_os = "linux")]
mod sandbox;
mod secrets;
mod trust;
mod undo;
#[cfg(target_os = "linux")]
mod ways;

use crate::support::model::exec;
use crate::support::*;

/// `allow`, `ask` or `deny`.
#[track_caller]
fn decision(world: &World, tool: &str, arguments: Value) -> String {
    let ran = world.stratum(&["policy", "check", tool, &arguments.to_string(), "--json"]).ok();
    ran.json()["decision"].as_str().unwrap().into()
}

fn write(path: &str, content: &str) -> Value {
    json!({ "path": path, "content": content })
}

fn link(world: &World, target: &str, name: &str) {
    std::os::unix::fs::symlink(target, world.path(name)).unwrap();
}
