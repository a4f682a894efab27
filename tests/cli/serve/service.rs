//! The hub as a service: reloads, and its end.

use reqwest::Method;
use rustix::process::Signal;

use crate::external::with_servers;
use crate::support::upstream::tool;
use crate::support::*;

const WAIT: &str = "echo $$ >>began; until [ -e go ]; do sleep 0.02; done; echo finished";

#[test]
fn a_changed_config_drops_no_host_and_restarts_only_what_changed() {
    let (steady, moving) = (Upstream::echoing(vec![tool("t")]), Upstream::echoing(vec![tool("t")]));
    let world = with_servers(
        World::new(),
        &[steady.entry("steady"), moving.entry_after("gone", "echo $$ >pid")],
    );
    let served = Served::start(&world, &["--no-auth"]);
    let (mut host, mut waiting) = (served.old_host(), served.old_host());
    let (_, news) = served.old_host().open(Method::GET);
    assert_has(host.tool_names(), "mcp__gone__t");
    let call = std::thread::spawn(move || waiting.text_of("exec", json!({ "command": WAIT })));
    world.await_line("began");

    let world = with_servers(world, &[steady.entry("steady"), moving.entry("new")])
        .config(json!({ "tools": { "permissions": { "deny": ["glob"] } } }));
    served.says("Reloaded");
    assert!(host.tool_names().ends_with("mcp__steady__t mcp__new__t"));
    assert_has(host.text_of("glob", json!({ "pattern": "*" })), "Denied");
    world.write("go", "");
    assert_eq!(call.join().unwrap(), "finished");
    eventually("the old server's end", || !is_running(&world.read("pid")));

    std::fs::write(world.state(".stratumrc.json"), "{ \"mcp\": ").unwrap();
    served.says("the old config stays in force");
    assert_has(host.text_of("glob", json!({ "pattern": "*" })), "Denied");
    assert_eq!(host.text_of("mcp__steady__t", json!({})), "t {}");
    assert_eq!(steady.received("initialize").len(), 1);
    drop(served);
    assert_has(news(), "notifications/tools/list_changed");
}

#[test]
fn a_hangup_reads_secrets_again_and_lets_a_call_finish_on_the_old_server() {
    let (release, released) = std::sync::mpsc::channel();
    let upstream = Upstream::with(vec![tool("t")], move |call| release.send(call).unwrap());
    let mut entry = upstream.entry_after("s", "echo $KEY >>keys");
    entry["env"] = json!({ "KEY": "${file:key}/${cmd:echo from-a-command}" });
    let world =
        with_servers(World::new(), &[entry]).config(json!({ "mcp": { "startup": "eager" } }));
    world.write("key", "\u{FEFF}first-secret\r\n");
    let served = Served::start(&world, &["--no-auth"]);
    let mut host = served.new_host();
    let call = std::thread::spawn(move || host.text_of("mcp__s__t", json!({})));
    let running = released.recv_timeout(PATIENCE).unwrap();
    world.write("key", "second-secret");
    signal(served.child.id(), Signal::HUP);
    eventually("the new server", || {
        world.read("keys") == "first-secret/from-a-command\nsecond-secret/from-a-command\n"
    });
    running.text("it is first-secret");
    assert_eq!(call.join().unwrap(), "it is [redacted:secret]");
}

#[test]
fn a_termination_lets_calls_finish_up_to_a_limit() {
    for finishes in [true, false] {
        let world = World::new().config(
            json!({ "mcp": { "serve": { "drainTimeout": if finishes { 60_000 } else { 100 } } } }),
        );
        let mut served = Served::start(&world, &["--no-auth"]);
        let mut host = served.old_host();
        let call = std::thread::spawn(move || {
            host.request("tools/call", json!({ "name": "exec", "arguments": { "command": WAIT } }))
                .1
        });
        let pid = world.await_line("began");
        signal(served.child.id(), Signal::TERM);
        if finishes {
            eventually("not ready", || served.get("/readyz", "").0 == 503);
            assert_has(
                served.new_host().text_of("glob", json!({ "pattern": "*" })),
                "the hub is stopping",
            );
            world.write("go", "");
        }
        assert_eq!(json!(call.join().unwrap()).to_string().contains("finished"), finishes);
        assert_eq!((served.child.wait().unwrap().code(), is_running(&pid)), (Some(0), false));
    }
}

#[test]
fn commands_that_overlap_are_one_turn_to_undo() {
    let world = World::new();
    world.write("kept", "old");
    let mut host = Host::start(&world, &[]);
    let first =
        host.begin("tools/call", json!({ "name": "exec", "arguments": { "command": WAIT } }));
    world.await_line("began");
    host.exec("echo new >kept; touch go").unwrap();
    if !host.notifications.iter().any(|reply| reply["id"] == first) {
        host.reply_to(first);
    }
    world.stratum(&["undo", "--yes"]).ok();
    assert_eq!((world.read("kept"), world.has("began")), ("old".into(), false));
}

#[test]
fn a_session_closes_with_a_status_that_every_sdk_takes() {
    let world = World::new();
    let served = Served::start(&world, &["--no-auth"]);
    assert_eq!(served.old_host().open(Method::DELETE).0, 204);
}

#[test]
fn a_question_that_nobody_answers_does_not_keep_the_hub_running() {
    let upstream = Upstream::with(vec![tool("t")], |call| {
        let params =
            json!({ "message": "Who?", "requestedSchema": { "type": "object", "properties": {} } });
        call.send(json!({ "id": "q", "method": "elicitation/create", "params": params }));
    });
    let world = with_servers(World::new(), &[upstream.entry("s")]);
    let mut served = Served::start(&world, &["--no-auth"]);
    assert!(served.new_host().call("mcp__s__t", json!({})).1["result"]["requestState"].is_string());
    signal(served.child.id(), Signal::TERM);
    eventually("its end", || {
        served.child.try_wait().unwrap().is_some_and(|status| status.success())
    });
    assert_has(world.read_state("logs/hub-audit.jsonl"), r#""outcome":"cancelled""#);
}
