//! Language servers that may not start, or do not answer. Those that work are in `real::lsp`.

use super::*;

fn world_with(model: &Model, script: &str) -> World {
    let server = json!({ "command": "sh", "args": ["-c", script], "extensions": [".x"] });
    World::with(model).config(json!({ "lsp": { "enabled": true, "startupTimeoutMs": 2000, "servers": { "mine": server } } }))
}

fn editor() -> Model {
    Model::with(|request| match model::contents(request, "tool").len() {
        0 => call("write_file", json!({ "path": "a.x", "content": "x" })),
        _ => say("ok"),
    })
}

#[test]
fn a_server_starts_at_first_use_and_only_with_trust() {
    let model = editor();
    let world = world_with(&model, "touch ../started");
    world.run("go").ok().tells("language servers need your trust");
    world.stratum(&["trust"]).ok();
    world.run("/context").ok();
    assert!(!world.has("../started"));
    world.run("go").ok();
    assert!(world.has("../started"));
    world.stratum(&["trust", "--revoke"]).ok();
    world.run("go").ok().tells("language servers need your trust");
}

#[test]
fn silence_and_a_crash_never_count_as_clean() {
    let greeting = r#"{"jsonrpc":"2.0","id":1,"result":{"capabilities":{}}}"#;
    let greets = format!(
        "echo $$ >../pid; printf 'Content-Length: {}\\r\\n\\r\\n%s' '{greeting}'; sleep 600",
        greeting.len()
    );
    for (script, why) in [
        (greets.as_str(), "mine: it gave no answer within 2000 ms"),
        ("echo $$ >../pid; sleep 600", "mine: it did not start: it gave no answer"),
        ("echo $$ >../pid; echo nonsense", "mine: it did not start: it has stopped"),
    ] {
        let model = editor();
        let world = world_with(&model, script);
        world.stratum(&["run", "--trust-project", "go"]).answers("ok").tells("a.x is NOT checked");
        assert_has(&model.said_by("tool")[0], why);
        eventually("the server's end", || !is_running(&world.read("../pid")));
    }
}
