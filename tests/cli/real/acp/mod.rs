//! `stratum acp`, against the protocol's schema and its own clients.

mod editor;
mod sessions;
mod turns;

use crate::support::model::exec;
use crate::support::*;
use editor::Editor;

const STRATUM: &str = env!("CARGO_BIN_EXE_stratum");

fn node(world: &World, arguments: &[&str]) -> Ran {
    let mut command = world.program(&format!("{}/bin/node", part("MCP")));
    Ran::of(command.args(arguments).spawn().unwrap())
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn the_official_sdk_finishes_a_task_that_asks() {
    let model = Model::script([exec("rm old"), say("Gone.")]);
    let world = World::with(&model);
    let sdk =
        format!("{}/node_modules/@agentclientprotocol/sdk/dist/v1/stable/acp.js", part("ACP"));
    let ran = node(
        world.write("old", ""),
        &[&checkout("tests/cli/real/acp/client.mjs"), &sdk, STRATUM, "tidy"],
    )
    .ok();
    assert_eq!((&ran.json()["result"]["stopReason"], ran.err.as_str()), (&json!("end_turn"), ""));
    assert_has(ran.out, "Gone.");
    assert!(!world.has("old"));
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn acpx_allows_and_denies() {
    for (flag, is_kept) in [("--approve-all", false), ("--deny-all", true)] {
        let model = Model::script([exec("rm old"), say("Over.")]);
        let world = World::with(&model);
        let acpx = format!("{}/node_modules/.bin/acpx", part("ACP"));
        let agent = format!("'{STRATUM}' acp");
        let ran = node(world.write("old", ""), &[&acpx, "--agent", &agent, flag, "exec", "tidy"]);
        assert_has(ran.out, "Over.");
        assert_eq!(world.has("old"), is_kept);
    }
}
