//! Against real servers. `tests/run.sh` installs them and says where they are.

mod conformance;
mod embeddings;
mod llama;
mod mcp;
mod ollama;
mod packages;
mod powershell;
mod small_model;
mod ssh;
mod tasks;
mod tmux;

use crate::support::{Server, part};

fn parts_file(name: &str) -> String {
    crate::support::checkout(&format!("tests/parts/{name}"))
}
