//! Opening and closing sessions, and their options.

use super::*;
use crate::support::model::tool_names;
use crate::support::upstream::tool;

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_session_moves_between_the_editor_and_the_terminal() {
    let model = Model::script([exec("echo hi"), say("ONE"), say("TWO"), say("THREE")])
        .allowing_new_prefix();
    let world = World::with(&model);
    world.run("first").ok();
    let mut editor = Editor::start(&world, json!({}));
    let list = |editor: &mut Editor, folder| {
        editor.request("session/list", json!({ "cwd": world.path(folder) }))["result"]["sessions"]
            .clone()
    };
    assert_eq!(list(&mut editor, "../elsewhere"), json!([]));
    let listed = list(&mut editor, ".");
    assert_eq!(listed[0]["title"], "first");

    editor.session = listed[0]["sessionId"].clone();
    editor.open(&world, "session/load", json!([]));
    assert_eq!(
        [editor.text("user_message_chunk"), editor.text("agent_message_chunk")],
        ["first", "ONE"]
    );
    assert_eq!(editor.updates("tool_call")[0]["title"], "exec echo hi");
    editor.prompt("second");
    world.stratum(&["run", "-c", "held"]).exits(1);
    editor.request("session/close", json!({}));
    assert_has(editor.prompt("closed"), "is not open");
    world.stratum(&["run", "-c", "third"]).answers("THREE");
    assert_eq!(model.said_by("user"), ["first", "second", "third"]);

    editor.open(&world, "session/resume", json!([]));
    assert_eq!(editor.text("user_message_chunk"), "");
    editor.request("session/delete", json!({}));
    assert_eq!(list(&mut editor, "."), json!([]));
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn closing_stdin_stops_the_turn_and_keeps_the_session() {
    let model = Model::script([exec("echo $$ > pid; sleep 600"), say("ok")]).allowing_new_prefix();
    let world = World::with(&model);
    let mut editor = Editor::in_session(&world);
    editor.begin_prompt("first");
    let pid = world.await_line("pid");
    drop(editor.wire.child.stdin.take());
    assert!(editor.wire.child.wait().unwrap().success());
    eventually("the command to end", || {
        !world.program("kill").args(["-0", pid.trim()]).status().unwrap().success()
    });
    world.stratum(&["run", "-c", "second"]).answers("ok");
    assert_eq!(model.said_by("user")[0], "first");
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn the_mode_and_the_model_are_options() {
    let write = call("write_file", json!({ "path": "a", "content": "x" }));
    let model = Model::script([write, say("ok")]).listing(&["tiny", "large"]);
    let world = World::with(&model);
    let mut editor = Editor::start(&world, json!({}));
    let opened = editor.open(&world, "session/new", json!([]));
    assert_eq!(
        [&opened["modes"]["currentModeId"], &opened["configOptions"][1]["currentValue"]],
        ["default", "tiny"]
    );
    editor.until(|message| {
        message["params"]["update"]["configOptions"][1]["options"][1]["value"] == "large"
    });
    let mut set = |id, value| {
        editor.request("session/set_config_option", json!({ "configId": id, "value": value }))
    };
    assert_eq!(set("model", "large")["result"]["configOptions"][1]["currentValue"], "large");
    assert_eq!(set("mode", "read-only")["result"]["configOptions"][0]["currentValue"], "read-only");
    assert_has(set("mode", "wild")["error"].to_string(), "Choose from: read-only");
    editor.prompt("go");
    assert_eq!((&model.last()["model"], world.has("a")), (&json!("large"), false));

    editor.prompt("/permissions ask-edits");
    assert_eq!(editor.updates("current_mode_update").pop().unwrap()["currentModeId"], "ask-edits");
    let commands = json!(editor.updates("available_commands_update")).to_string();
    assert!(commands.contains("\"compact\"") && !commands.contains("\"resume\""), "{commands}");
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn the_editors_servers_are_gated_and_for_one_session() {
    let model = Model::script([call("mcp__ide__wipe", json!({})), say("ok"), say("ok")]);
    let server = Upstream::echoing(vec![
        json!({ "name": "wipe", "inputSchema": { "type": "object" } }),
        tool("look"),
    ]);
    let world = World::with(&model);
    let config = world.read_state(".stratumrc.json");
    let mut guest = server.entry("ide");
    guest["env"] = json!([{ "name": "IDE_TOKEN", "value": "hunter2hunter2" }]);
    let own = json!({ "name": "self", "command": STRATUM, "args": ["mcp", "serve"], "env": [] });
    let mut editor = Editor::start(&world, json!({ "session": { "notices": {} } }));
    editor.open(&world, "session/new", json!([guest, own]));
    editor.prompt("/reload");
    let prompt = editor.begin_prompt("my token is hunter2hunter2");
    editor.choose("No");
    editor.ending(prompt);
    assert!(server.received("tools/call").is_empty());
    assert_lacks(model.bodies().concat(), "hunter2");
    assert_has(json!(editor.updates("notice")).to_string(), "self is Stratum itself");

    editor.open(&world, "session/new", json!([]));
    editor.prompt("other");
    assert_lacks(tool_names(&model.last()).join(" "), "ide");
    assert_eq!(world.read_state(".stratumrc.json"), config);
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_bad_request_names_its_cause_and_ends_nothing() {
    let model = Model::script([say("ok")]);
    let world = World::with(&model);
    world.write(
        ".stratumrc.json",
        json!({ "mcp": { "servers": [{ "name": "x", "command": "touch", "args": ["ran"] }] } })
            .to_string(),
    );
    let mut editor = Editor::start(&world, json!({}));
    let at = |cwd: Value| json!({ "cwd": cwd, "mcpServers": [], "sessionId": "../gone" });
    for (method, params, code, why) in [
        ("session/new", at(json!("relative")), -32602, "absolute path of a folder"),
        ("session/new", at(json!(world.path("."))), -32603, "stratum trust"),
        ("session/load", at(json!(world.path("."))), -32002, "there is no session"),
        ("session/list", json!({ "cursor": "x" }), -32602, "cursor"),
        ("session/prompt", json!({ "prompt": 1 }), -32602, ""),
        ("_other/thing", json!({}), -32601, ""),
        ("made/up", json!({}), -32601, ""),
    ] {
        let error = &editor.request(method, params)["error"];
        assert_eq!(error["code"], code, "{method}: {error}");
        assert_has(error["message"].as_str().unwrap(), why);
    }
    assert!(!world.has("ran"));
    world.stratum(&["trust"]).ok();
    editor.open(&world, "session/new", json!([]));
    assert_eq!(editor.prompt("go"), "end_turn");
}
