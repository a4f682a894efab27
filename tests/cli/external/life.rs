//! When servers start, and what happens when they are late, silent or dead.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::{offered, with_servers};
use crate::support::model::exec;
use crate::support::upstream::tool;
use crate::support::*;

#[test]
fn a_lazy_server_is_offered_from_the_cache_and_starts_on_first_use() {
    let tools = Arc::new(Mutex::new(vec![tool("t")]));
    let listed = Arc::clone(&tools);
    let upstream =
        Upstream::handling(move |exchange| match exchange.request["method"] == "tools/call" {
            true => exchange.text("ran"),
            false => exchange.as_usual(&listed.lock().unwrap()),
        });
    let model = Model::script([
        say("cold"),
        say("warm"),
        call("mcp__s__t", json!({})),
        say("used"),
        say("fresh"),
        say("eager"),
    ])
    .allowing_new_prefix();
    let world = with_servers(World::with(&model), &[upstream.entry("s")]);
    let starts = || upstream.received("initialize").len();
    world.run("go").answers("cold");
    world.run("go").answers("warm");
    assert_eq!((starts(), offered(&model.last())), (1, vec!["mcp__s__t".into()]));

    // The call is judged by what the server says once it has started.
    tools.lock().unwrap()[0]["annotations"] = json!({ "destructiveHint": true });
    tools.lock().unwrap().push(tool("u"));
    world.run("go").answers("used");
    assert_has(&model.said_by("tool")[0], "marks it as destructive");
    world.run("go").answers("fresh");
    assert_eq!((starts(), offered(&model.last()).len()), (2, 2));
    world.config(json!({ "mcp": { "startup": "eager" } })).run("go").answers("eager");
    assert_eq!((starts(), upstream.received("server/discover").len()), (3, 2));
}

#[test]
fn a_changed_entry_or_a_broken_cache_starts_the_server() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let mut world = World::new();
    for (script, starts) in [(":", 1), (":", 1), ("true", 2), ("true", 3)] {
        world = with_servers(world, &[upstream.entry_after("s", script)]);
        assert_has(world.stratum(&["mcp", "tools"]).ok().out, "mcp__s__t");
        assert_eq!(upstream.received("initialize").len(), starts);
        for file in world.state("cache/mcp").read_dir().unwrap().filter(|_| starts == 2) {
            std::fs::write(file.unwrap().path(), "{\"version\":1,").unwrap();
        }
    }
}

#[test]
fn a_late_server_joins_between_turns() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let mut entry = upstream.entry_after("s", "until [ -e go ]; do sleep .01; done");
    entry["startupTimeout"] = 100.into();
    let model = Model::script([
        exec("touch go; until [ -e joined ]; do sleep .01; done"),
        say("One."),
        say("Two."),
    ])
    .allowing_new_prefix();
    let world = with_servers(World::with(&model), &[entry]);
    let mut pty = Pty::start(&world, &[]);
    pty.expect("MCP 0/1 ").keys("a\r").expect("MCP 1/1");
    world.write("joined", "");
    pty.expect("One.").expect("Ask anything").keys("b\r").expect("Two.");
    assert_eq!(
        model.requests().iter().map(|request| offered(request).len()).collect::<Vec<_>>(),
        [0, 0, 1]
    );
}

#[test]
fn a_server_that_never_answers_holds_up_no_other_call() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let mute =
        json!({ "name": "mute", "command": "sleep", "args": ["600"], "startupTimeout": 600_000 });
    let world = with_servers(World::new(), &[mute, upstream.entry("s")]);
    let mut host = Host::start(&world, &[]);
    assert_eq!(host.exec("echo fine").unwrap(), "fine");
    host.call("mcp__s__t", json!({})).unwrap();
}

#[test]
fn a_dead_server_comes_back_and_its_lost_call_is_not_replayed() {
    let upstream = Upstream::with(vec![tool("die"), tool("t")], |call| {
        if call.request["params"]["name"] == "die" { call.die() } else { call.text("alive") }
    });
    let world = with_servers(World::new(), &[upstream.entry("s")]);
    let mut host = Host::start(&world, &[]);
    for _ in 0..3 {
        assert_has(host.call("mcp__s__die", json!({})).unwrap_err(), "may have run");
        assert_eq!(host.call("mcp__s__t", json!({})).unwrap(), "alive");
    }
    assert_eq!(upstream.received("tools/call").len(), 6);
}

#[test]
fn the_heartbeat_of_either_era_finds_a_frozen_server() {
    for (is_new, beat) in [(false, "ping"), (true, "server/discover")] {
        let is_frozen = Arc::new(AtomicBool::new(false));
        let frozen = Arc::clone(&is_frozen);
        let upstream = Upstream::handling(move |exchange| {
            match exchange.request["method"].as_str().unwrap() {
                method if method == beat && frozen.load(Ordering::SeqCst) => {}
                "server/discover" if is_new => exchange.reply(super::transports::discovery()),
                _ => exchange.as_usual(&[]),
            }
        });
        let world = with_servers(World::new(), &[upstream.entry_after("s", "echo >>starts")])
            .config(json!({ "mcp": { "heartbeatInterval": 200 } }));
        let _host = Host::start(&world, &[]);
        eventually("some beats", || upstream.received(beat).len() > 3);
        assert_eq!(world.read("starts"), "\n");
        is_frozen.store(true, Ordering::SeqCst);
        eventually("a restart", || world.read("starts").len() > 1);
    }
}
