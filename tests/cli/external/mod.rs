//! External servers on the bus.

mod commands;
mod configured;
mod life;
mod lists;
mod oauth;
mod pins;
pub mod questions;
mod transports;

use std::sync::Barrier;

use rustix::process::Signal;

use crate::support::http::Step;
use crate::support::model::stream;
use crate::support::upstream::tool;
use crate::support::*;

pub fn with_servers(world: World, servers: &[Value]) -> World {
    world.config(json!({ "mcp": { "servers": servers } }))
}

pub fn offered(request: &Value) -> Vec<String> {
    let names = request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap());
    names.filter(|name| name.starts_with("mcp__")).map(String::from).collect()
}

#[test]
fn the_first_request_waits_for_slow_servers_and_names_the_broken_ones() {
    let (upstream, model) = (Upstream::echoing(vec![tool("t")]), Model::script([say("ok")]));
    let servers = [
        upstream.entry_after("slow", "sleep 1"),
        json!({ "name": "mute", "command": "sleep", "args": ["600"], "startupTimeout": 300 }),
        json!({ "name": "missing", "command": "no-such-program" }),
        json!({ "name": "dies", "command": "sh", "args": ["-c", "echo no token set >&2; exit 4"] }),
    ];
    let ran = with_servers(World::with(&model), &servers).run("go").answers("ok");
    ran.tells("raise its startupTimeout").tells("cannot run no-such-program").tells("no token set");
    assert_eq!(offered(&model.last()), ["mcp__slow__t"]);
}

#[test]
fn noise_on_stdout_and_a_flood_on_stderr_do_no_harm() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let noise = r#"printf 'ready\n{"level":"info"}\n\377\376\n'; head -c 1048576 /dev/zero | tr '\0' e >&2"#;
    let model = Model::script([call("mcp__s__t", json!({})), say("ok")]);
    let ran = with_servers(World::with(&model), &[upstream.entry_after("s", noise)]).run("go").ok();
    assert_eq!(model.said_by("tool"), ["t {}"]);
    assert_lacks(ran.err, "eeee");
}

#[test]
fn odd_names_become_unique_valid_ones_and_the_server_gets_its_own() {
    let long = |end| format!("{}{end}", "x".repeat(69));
    let originals = ["a.b".into(), "a_b".into(), long(1), long(2), "read_file".into()];
    let upstream = Upstream::echoing(originals.iter().map(|name| tool(name)).collect());
    let world =
        with_servers(World::new(), &[upstream.entry("my notes"), upstream.entry("my_notes")]);
    let mut host = Host::start(&world, &[]);
    let names: Vec<_> =
        host.tool_names().into_iter().filter(|name| name.starts_with("mcp__")).collect();
    assert_eq!(names.len(), 10);
    for (name, original) in names.iter().zip(originals.iter().cycle()) {
        assert!(
            name.len() <= 64
                && name.chars().all(|char| char.is_ascii_alphanumeric() || char == '_'),
            "{name}"
        );
        assert_eq!(host.call(name, json!({})).unwrap(), format!("{original} {{}}"));
    }
    assert!(Host::start(&world, &[]).tool_names().ends_with(&names));
}

#[test]
fn a_huge_result_is_cut_like_any_other() {
    let upstream = Upstream::with(vec![tool("t")], |call| {
        call.text(format!("first{}last", "x".repeat(5 << 20)))
    });
    let model = Model::script([call("mcp__s__t", json!({})), say("ok")]);
    with_servers(World::with(&model), &[upstream.entry("s")])
        .provider(json!({ "contextWindow": 8192 }))
        .run("go")
        .ok();
    let result = &model.said_by("tool")[0];
    assert!(result.len() <= 8192 && result.starts_with("first") && result.ends_with("last"));
}

#[test]
fn read_only_calls_of_one_batch_run_together() {
    let (mut hinted, all_three) = (tool("hinted"), Barrier::new(3));
    hinted["annotations"] = json!({ "readOnlyHint": true });
    let upstream = Upstream::with(vec![hinted, tool("listed")], move |call| {
        all_three.wait();
        call.text(&call.request["params"]["arguments"]["n"]);
    });
    let batch = [
        ("mcp__s__hinted", json!({ "n": 1 })),
        ("mcp__s__listed", json!({ "n": 2 })),
        ("mcp__s__hinted", json!({ "n": 3 })),
    ];
    let model = Model::script([calls(&batch), say("ok")]);
    let world = with_servers(World::with(&model), &[upstream.entry("s")]);
    world.config(json!({ "mcp": { "readOnlyTools": { "s": ["listed"] } } })).run("go").ok();
    assert_eq!(model.said_by("tool"), ["1", "2", "3"]);
}

#[test]
fn a_call_that_hangs_or_kills_its_server_costs_one_call() {
    let upstream = Upstream::with(vec![tool("hang"), tool("die")], |call| {
        if call.request["params"]["name"] == "die" {
            call.die();
        }
    });
    let mut entry = upstream.entry("s");
    entry["toolTimeout"] = 1000.into();
    let model =
        Model::script([call("mcp__s__hang", json!({})), call("mcp__s__die", json!({})), say("ok")]);
    with_servers(World::with(&model), &[entry]).run("go").answers("ok");
    let results = model.said_by("tool");
    assert_has(&results[0], "timed out after 1000 ms");
    assert_has(&results[1], "may have run");
    assert_eq!(
        (upstream.received("notifications/cancelled").len(), upstream.received("tools/call").len()),
        (1, 2)
    );
}

#[test]
fn no_child_outlives_stratum_or_sees_its_keys() {
    for terminated in [false, true] {
        let upstream = Upstream::echoing(Vec::new());
        let mut entry =
            upstream.entry_after("s", "env >env; (trap '' TERM HUP; sleep 600) & echo $! >pid");
        entry["env"] = json!({ "GIVEN": "1" });
        let model =
            Model::script([if terminated { stream([]).then(Step::Hang) } else { say("ok") }]);
        let world = with_servers(World::with(&model), &[entry]).env("OPENAI_API_KEY", "secret");
        let child = world.spawn(&["run", "go"]);
        eventually("the request", || model.count() == 1);
        if terminated {
            signal(child.id(), Signal::TERM);
        }
        Ran::of(child).exits(if terminated { 130 } else { 0 });
        assert!(!is_running(&world.read("pid")));
        assert_has(world.read("env"), "GIVEN=1");
        assert_lacks(world.read("env"), "OPENAI_API_KEY");
    }
}

#[test]
fn not_even_a_killed_stratum_leaves_a_child() {
    let upstream = Upstream::echoing(Vec::new());
    let world = with_servers(
        World::new(),
        &[upstream.entry_after("s", "(trap '' TERM HUP; sleep 600) & echo $! >pid")],
    );
    let mut host = Host::start(&world, &[]);
    host.tool_names();
    host.child.kill().unwrap();
    eventually("the child's end", || !is_running(&world.read("pid")));
}

#[test]
fn a_server_says_which_tools_are_offered_and_which_ask() {
    let upstream = Upstream::echoing(["get_a", "get_b", "delete_c"].map(tool).into());
    let entry = |name, settings: Value| {
        let mut entry = upstream.entry(name);
        entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        entry
    };
    let servers = [
        entry(
            "some",
            json!({ "includeTools": ["get_*"], "excludeTools": ["get_b"], "approval": "always" }),
        ),
        entry("trusted", json!({ "excludeTools": ["get_*"], "approval": "never" })),
        entry("off", json!({ "enabled": false })),
    ];
    let world = with_servers(World::new(), &servers);
    let mut host = Host::start(&world, &["--only", "some,trusted"]);
    assert_eq!(host.tool_names(), ["mcp__some__get_a", "mcp__trusted__delete_c"]);
    assert_has(host.call("mcp__some__get_a", json!({})).unwrap_err(), "approval is set to always");
    host.call("mcp__trusted__delete_c", json!({})).unwrap();
    assert_eq!(
        host.request("tools/call", json!({ "name": "mcp__some__get_b" }))["error"]["code"],
        -32602
    );
    assert_eq!(upstream.received("initialize").len(), 2);
}
