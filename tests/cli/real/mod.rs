//! Against real servers. `tests/run.sh` installs them and says where they are.

mod acp;
mod conformance;
mod debian_package;
mod desktop;
mod embeddings;
mod llama;
mod lsp;
mod mcp;
mod ollama;
mod packages;
mod page;
mod powershell;
mod small_model;
mod ssh;
mod sudo;
mod tasks;
mod tls;
mod tmux;

use crate::support::{Server, World, assert_lacks, json, part};

fn parts_file(name: &str) -> String {
    crate::support::checkout(&format!("tests/parts/{name}"))
}

/// Whatever the tiny model makes of the task, the server holds it to the schema. It cannot see.
fn takes_a_schema_and_an_effort_and_tells_of_sight(world: &World) {
    let schema = json!({ "type": "object", "properties": { "yes": { "type": "boolean" } }, "required": ["yes"], "additionalProperties": false });
    world.write("schema.json", schema.to_string()).write("a.png", crate::images::png(1));
    let ran = world
        .stratum(&["run", "--effort", "none", "--output-schema", "schema.json", "Say yes."])
        .ok();
    assert!(ran.json()["yes"].is_boolean(), "{ran:?}");
    assert_lacks(ran.err, "refuses");
    world
        .stratum(&["run", "--max-steps", "1", "--image", "a.png", "Say yes."])
        .tells("not known to see");
}
