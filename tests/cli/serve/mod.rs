//! `stratum mcp serve`.

mod audit;
mod http;
mod questions;
mod quick;
mod service;
pub mod tokens;

use crate::support::upstream::tool;
use crate::support::*;

#[test]
fn it_offers_every_tool_behind_the_same_gate() {
    let upstream = Upstream::echoing(vec![tool("find"), tool("delete_note")]);
    let world = World::new().config(json!({ "mcp": { "servers": [upstream.entry("notes")] } }));
    world.write("a", "");
    let mut host = Host::start(&world, &[]);
    let names = "edit_file glob grep list_directory read_file write_file exec job web_fetch web_search recall_decisions store_decision search_sessions delegate_task mcp__notes__find mcp__notes__delete_note";
    assert_eq!(host.tool_names().join(" "), names);
    assert_eq!(host.call("mcp__notes__find", json!({ "q": 1 })).unwrap(), "find {\"q\":1}");
    assert_has(host.call("mcp__notes__delete_note", json!({})).unwrap_err(), "--allow-destructive");
    assert_has(host.exec("rm a").unwrap_err(), "--allow-destructive");
    assert_eq!(host.request("tools/call", json!({ "name": "nope" }))["error"]["code"], -32602);
    assert!(world.has("a") && upstream.received("tools/call").len() == 1);

    Host::start(&world, &["--allow-destructive"]).exec("rm a").unwrap();
    assert!(!world.has("a"));
}

#[test]
fn a_host_that_leaves_takes_its_commands_with_it() {
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    host.begin(
        "tools/call",
        json!({ "name": "exec", "arguments": { "command": "echo $$ >pid; sleep 600" } }),
    );
    let pid = world.await_line("pid");
    drop(host);
    assert!(!is_running(&pid));
}

#[test]
fn a_config_that_lists_stratum_itself_comes_to_an_end() {
    let itself = json!({ "name": "self", "command": world::BINARY, "args": ["mcp", "serve"] });
    let world = World::new().config(json!({ "mcp": { "servers": [itself] } }));
    let names = Host::start(&world, &[]).tool_names().join(" ");
    assert_has(&names, "mcp__self__exec");
    assert_lacks(&names, "mcp__self__mcp__");
}

#[test]
fn flags_narrow_what_is_offered() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let world = World::new().config(
        json!({ "mcp": { "servers": [upstream.entry("shell"), upstream.entry("other")] } }),
    );
    for (flags, names) in [
        ("--only builtin:shell", "exec job"),
        ("--only shell,sessions", "search_sessions mcp__shell__t"),
        ("--only other --no-prefix", "t"),
        (
            "--read-only",
            "glob grep list_directory read_file web_fetch web_search recall_decisions search_sessions",
        ),
    ] {
        let mut host = Host::start(&world, &flags.split(' ').collect::<Vec<_>>());
        assert_eq!(host.tool_names().join(" "), names);
        assert_eq!(
            host.request("tools/call", json!({ "name": "write_file" }))["error"]["code"],
            -32602
        );
    }
    world.stratum(&["mcp", "serve", "--no-prefix"]).exits(1).tells("one server");
}

#[test]
fn the_project_is_where_the_flag_says_and_never_home() {
    let world = World::new();
    let mut host = Host::start(&world, &["--project", "../elsewhere"]);
    host.call("write_file", json!({ "path": "a", "content": "" })).unwrap();
    assert!(world.has("../elsewhere/a"));
    assert_has(
        host.call("write_file", json!({ "path": "../project/a", "content": "" })).unwrap_err(),
        "outside the project",
    );
    for wide in ["/", "~", "../home"] {
        world.stratum(&["mcp", "serve", "--project", wide]).exits(1).tells("too wide");
    }
}

#[test]
fn it_survives_an_unknown_first_method_and_speaks_both_eras() {
    let world = World::new();
    let mut host = Host::spawn(&world, &[]);
    assert!(host.request("no/such", json!({}))["error"].is_object());
    assert_has(
        host.request_anew("server/discover", json!({}))["result"]["supportedVersions"].to_string(),
        "2026-07-28",
    );
    assert_eq!(host.initialize(json!({})).exec("echo old").unwrap(), "old");
}

#[test]
fn progress_keeps_its_order_and_a_cancellation_reaches_the_server() {
    let upstream = Upstream::with(vec![tool("t")], |call| {
        let token = &call.request["params"]["_meta"]["progressToken"];
        (0..2000).for_each(|done| call.send(json!({ "method": "notifications/progress", "params": { "progressToken": token, "progress": done } })));
    });
    let world = World::new().config(json!({ "mcp": { "servers": [upstream.entry("s")] } }));
    let mut host = Host::start(&world, &[]);
    let id = host
        .begin("tools/call", json!({ "name": "mcp__s__t", "_meta": { "progressToken": "mine" } }));
    for done in 0..2000 {
        let report = host.next("notifications/progress");
        assert_eq!(
            (report["params"]["progressToken"].as_str(), report["params"]["progress"].as_f64()),
            (Some("mine"), Some(done.into()))
        );
    }
    host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    eventually("the cancellation", || upstream.received("notifications/cancelled").len() == 1);
}
