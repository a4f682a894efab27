//! The files that people keep for their other agents.

mod commands;
mod hooks;
mod instructions;
mod mentions;
mod profiles;
mod skills;

use crate::support::*;

fn read(path: &str) -> Reply {
    call("read_file", json!({ "path": path }))
}

fn agreeable() -> Model {
    Model::with(|_| say("ok"))
}
