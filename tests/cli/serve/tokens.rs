//! Named tokens: what each reaches, and what is its own.

use reqwest::Method;

use crate::external::with_servers;
use crate::support::upstream::tool;
use crate::support::*;

pub fn add(world: &World, words: &str) -> String {
    let words = Vec::from_iter("mcp token add".split(' ').chain(words.split(' ')));
    world.stratum(&words).ok().out.trim().into()
}

/// With a tool that reads, one that writes, a prompt and a resource.
fn library(scheme: &'static str) -> Upstream {
    Upstream::handling(move |call| {
        let uri = format!("{scheme}://one");
        let mut look = tool("look");
        look["annotations"] = json!({ "readOnlyHint": true });
        match call.request["method"].as_str().unwrap() {
            "initialize" => call.reply(json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {}, "prompts": {}, "resources": {} }, "serverInfo": { "name": scheme, "version": "1" } })),
            "prompts/list" => call.reply(json!({ "prompts": [{ "name": "p" }] })),
            "prompts/get" => call.reply(json!({ "messages": [] })),
            "resources/list" => call.reply(json!({ "resources": [{ "uri": uri, "name": "one" }] })),
            "resources/read" => call.reply(json!({ "contents": [{ "uri": uri, "text": "kept" }] })),
            "tools/call" => call.text("ran"),
            _ => call.as_usual(&[look, tool("put")]),
        }
    })
}

#[test]
fn a_token_is_shown_once_and_stored_as_a_hash() {
    let world = World::new();
    let secret = add(&world, "ci --only fs --read-only --expires 30d");
    assert_lacks(world.read_state("mcp-tokens.json"), secret.trim_start_matches("stratum_"));
    assert_has(world.stratum(&["mcp", "token", "list"]).ok().out, "builtin:fs (read-only)");
    assert_eq!(world.stratum(&["mcp", "token", "list", "--json"]).ok().json()[0]["expired"], false);
    world.stratum(&["mcp", "token", "add", "ci"]).exits(1).tells("already");
    world.stratum(&["mcp", "token", "add", "x", "--only", "nope"]).exits(1).tells("no server");
    world.stratum(&["mcp", "token", "add", "owner"]).exits(2);
    world.stratum(&["mcp", "token", "revoke", "cd"]).exits(1).tells("no token");
}

#[test]
fn a_token_reaches_only_its_scope() {
    let (notes, vault) = (library("note"), library("vault"));
    let world = with_servers(World::new(), &[notes.entry("notes"), vault.entry("vault")]);
    let served = Served::start(&world, &[]);
    let mut all = served.host_of(&add(&world, "all"));
    assert_eq!(
        all.tool_names(),
        "mcp__notes__look mcp__notes__put mcp__vault__look mcp__vault__put"
    );
    assert_has(all.text_of("exec", json!({ "command": "touch x" })), "no tool exec");

    let narrow = add(&world, "narrow --only notes --read-only");
    for mut host in [served.host_of(&narrow), served.host_of(&narrow).with_session()] {
        assert_eq!(host.tool_names(), "mcp__notes__look");
        assert_eq!(host.text_of("mcp__notes__look", json!({})), "ran");
        assert_has(host.text_of("mcp__notes__put", json!({})), "your token");
        assert_has(host.text_of("call_tool", json!({ "name": "mcp__vault__look" })), "no tool");
        for seen in [
            host.call("search_tools", json!({ "query": "look" })).1,
            host.ask("prompts/list", json!({})),
            host.ask("resources/list", json!({})),
        ] {
            assert_has(seen.to_string(), "note");
            assert_lacks(seen.to_string(), "vault");
        }
        assert!(host.ask("prompts/get", json!({ "name": "mcp__vault__p" }))["error"].is_object());
        assert!(host.ask("prompts/get", json!({ "name": "mcp__notes__p" }))["result"].is_object());
        host.ask("resources/read", json!({ "uri": "vault://one" }));
    }
    assert!(
        ["tools/call", "prompts/get", "resources/read"]
            .iter()
            .all(|method| vault.received(method).is_empty())
    );
    assert_eq!((notes.received("tools/call").len(), world.has("x")), (2, false));
}

#[test]
fn a_subagent_has_the_scope_and_the_rules_of_its_token() {
    let model = Model::script([
        calls(&[
            ("exec", json!({ "command": "touch x" })),
            ("read_file", json!({ "path": "pay" })),
        ]),
        say("Done."),
    ]);
    let world = World::with(&model)
        .config(json!({ "tools": { "permissions": { "deny": ["token:c*:read_file(pay)", "token:owner:glob"] } } }));
    world.write("pay", "a thousand");
    let served = Served::start(&world, &[]);
    let mut ci = served.host_of(&add(&world, "ci --only delegate,fs"));
    assert_has(ci.text_of("delegate_task", json!({ "task": "go" })), "Done.");
    assert!(!world.has("x") && !model::tool_names(&model.last()).contains(&"exec"));
    assert_has(model.last().to_string(), "token:c*:read_file(pay)");
    assert_lacks(ci.text_of("grep", json!({ "pattern": "thou" })), "thousand");
    let mut owner = served.host_of(world.stratum(&["mcp", "token"]).ok().out.trim());
    assert_has(owner.text_of("glob", json!({ "pattern": "*" })), "token:owner:glob");
    let mut other = served.host_of(&add(&world, "other --only fs"));
    assert_has(other.text_of("read_file", json!({ "path": "pay" })), "a thousand");
}

#[test]
fn sessions_jobs_and_questions_are_one_tokens_own() {
    let world = World::new();
    world.write("kept", "");
    let served = Served::start(&world, &[]);
    let [first, second] =
        ["first", "second"].map(|name| add(&world, &format!("{name} --only shell")));
    let (mut own, mut other) = (served.host_of(&first), served.host_of(&second));
    own.text_of("exec", json!({ "command": "sleep 600", "background": true }));
    assert_has(own.text_of("job", json!({ "id": "job-1" })), "running");
    assert_lacks(other.text_of("job", json!({ "id": "job-1" })), "running");

    let mut removal = json!({ "name": "exec", "arguments": { "command": "rm kept" } });
    removal["requestState"] =
        own.ask("tools/call", removal.clone())["result"]["requestState"].take();
    removal["inputResponses"] = json!({ "confirmation": { "action": "accept", "content": {} } });
    assert_has(other.ask("tools/call", removal.clone()).to_string(), "requestState is unknown");
    assert!(world.has("kept"));
    own.ask("tools/call", removal);
    assert!(!world.has("kept"));

    let mut borrowed = own.with_session();
    borrowed.headers[0] = other.headers[0].clone();
    assert_eq!(borrowed.request("tools/list", json!({})).0, 404);
}

#[test]
fn revoking_ends_streams_calls_and_jobs() {
    let world = World::new();
    let (served, secret) = (Served::start(&world, &[]), add(&world, "ci --only shell"));
    let (status, end_of_stream) = served.host_of(&secret).with_session().open(Method::GET);
    assert_eq!(status, 200);
    let mut host = served.host_of(&secret);
    host.text_of("exec", json!({ "command": "echo $$ >job; sleep 600", "background": true }));
    let call = std::thread::spawn(move || {
        host.request(
            "tools/call",
            json!({ "name": "exec", "arguments": { "command": "echo $$ >call; sleep 600" } }),
        )
    });
    let pids = ["job", "call"].map(|file| world.await_line(file));
    world.stratum(&["mcp", "token", "revoke", "ci"]).ok();
    assert_eq!(served.host_of(&secret).request("tools/list", json!({})).0, 401);
    end_of_stream();
    assert_has(json!(call.join().unwrap().1).to_string(), "Interrupted");
    eventually("their end", || !pids.iter().any(|pid| is_running(pid)));
    assert_eq!(
        served.host_of(&add(&world, "old --expires 0s")).request("tools/list", json!({})).0,
        401
    );
}

#[test]
fn each_token_has_its_own_limit_of_jobs() {
    let world = World::new();
    let served = Served::start(&world, &[]);
    let [mut greedy, mut other] = ["greedy", "other"]
        .map(|name| served.host_of(&add(&world, &format!("{name} --only shell"))));
    let job = json!({ "command": "sleep 600", "background": true });
    let at_once = |_| {
        let (mut host, job) = (served.new_host(), job.clone());
        host.headers = greedy.headers.clone();
        std::thread::spawn(move || host.text_of("exec", job))
    };
    for start in Vec::from_iter((0..32).map(at_once)) {
        assert_has(start.join().unwrap(), "job-");
    }
    assert_has(greedy.text_of("exec", job.clone()), "32 jobs are running");
    assert_has(other.text_of("exec", job), "job-33");
}

#[test]
fn the_calls_of_a_subagent_are_audited_under_its_token() {
    let model = Model::script([
        call("exec", json!({ "command": "echo hello" })),
        call("write_file", json!({ "path": "a", "content": "b" })),
        say("done"),
    ]);
    let world = World::with(&model);
    let served = Served::start(&world, &[]);
    let mut host = served.host_of(&add(&world, "ci --only delegate,shell"));
    assert_has(host.text_of("delegate_task", json!({ "task": "go" })), "done");
    let lines = world.stratum(&["audit", "--token", "ci", "--json"]).ok().json();
    let told =
        |line: &Value| json!([line["tool"], line["subagent"], line["decision"], line["outcome"]]);
    assert_eq!(
        Value::from_iter(lines.as_array().unwrap().iter().map(told)),
        json!([
            ["exec", "general-1", "allowed", "ok"],
            ["write_file", "general-1", "denied", "not_run"],
            ["delegate_task", null, "allowed", "ok"],
        ])
    );
    served.host_of("wrong").request("tools/list", json!({}));
    assert_has(world.stratum(&["audit", "--tool", "login"]).ok().out, "unknown or revoked token");
}

#[test]
fn a_call_of_a_subagent_that_is_cut_short_is_audited_as_having_run() {
    let model = Model::script([call("exec", json!({ "command": "echo >begun; sleep 600" }))]);
    let world = World::with(&model);
    let served = Served::start(&world, &[]);
    let mut host = served.host_of(&add(&world, "ci --only delegate,shell"));
    let task = json!({ "name": "delegate_task", "arguments": { "task": "go" } });
    let calling = std::thread::spawn(move || host.request("tools/call", task));
    world.await_line("begun");
    world.stratum(&["mcp", "token", "revoke", "ci"]).ok();
    calling.join().unwrap();
    let line = || world.stratum(&["audit", "--tool", "exec", "--json"]).json()[0].take();
    eventually("its line", || !line().is_null());
    assert!(line()["decision"] == "allowed" && line()["outcome"] != "not_run", "{}", line());
}

#[test]
fn a_hung_server_and_a_greedy_token_block_nobody_else() {
    let (hung, well) = (
        Upstream::with(vec![tool("t"), tool("quick")], |call| {
            if call.request["params"]["name"] == "quick" {
                call.text("quick");
            }
        }),
        Upstream::echoing(vec![tool("t")]),
    );
    let world = with_servers(World::new(), &[hung.entry("hung"), well.entry("well")])
        .config(json!({ "mcp": { "serve": { "callsPerServer": 1 } } }));
    let served = Served::start(&world, &[]);
    let greedy = add(&world, "greedy");
    let (mut stuck, mut same) = (served.host_of(&greedy), served.host_of(&greedy));
    stuck.tool_names();
    let call =
        std::thread::spawn(move || stuck.request("tools/call", json!({ "name": "mcp__hung__t" })));
    eventually("the call", || hung.received("tools/call").len() == 1);
    assert_has(same.text_of("mcp__hung__quick", json!({})), "callsPerServer");
    assert_eq!(same.text_of("mcp__well__t", json!({})), "t {}");
    assert_eq!(
        served.host_of(&add(&world, "modest")).text_of("mcp__hung__quick", json!({})),
        "quick"
    );
    drop(served);
    call.join().unwrap();
}
