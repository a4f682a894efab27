//! Every way to data and to a change, against a deny rule, read-only and the sandbox.

use super::*;
use crate::support::upstream::Exchange;

const MARK: &str = "MARKED";

fn library(exchange: Exchange) {
    exchange.reply(match exchange.request["method"].as_str().unwrap() {
        "initialize" => json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {}, "prompts": {}, "resources": {} }, "serverInfo": { "name": "l", "version": "1" } }),
        "tools/list" => json!({ "tools": [{ "name": "look", "inputSchema": { "type": "object" }, "annotations": { "readOnlyHint": true } }] }),
        "tools/call" => json!({ "content": [{ "type": "text", "text": MARK }] }),
        "prompts/list" => json!({ "prompts": [{ "name": "p" }] }),
        "prompts/get" => json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": MARK } }] }),
        "completion/complete" => json!({ "completion": { "values": [MARK] } }),
        "resources/list" => json!({ "resources": [{ "uri": "note://a", "name": MARK }] }),
        "resources/templates/list" => json!({ "resourceTemplates": [{ "uriTemplate": "note://{x}", "name": MARK }] }),
        "resources/read" => json!({ "contents": [{ "uri": "note://a", "text": MARK }] }),
        _ => json!({}),
    });
}

fn tool(name: &str, arguments: Value) -> (&'static str, Value) {
    ("tools/call", json!({ "name": name, "arguments": arguments }))
}

#[test]
fn a_deny_rule_closes_every_way_to_its_data() {
    let upstream = Upstream::handling(library);
    let model = Model::with(|_| say(MARK));
    let world = World::with(&model).config(json!({ "mcp": { "servers": [upstream.entry("lib")] }, "memory": { "embeddingModel": "none" } }));
    world
        .write("vault/text", MARK)
        .write(&format!("vault/{MARK}.name"), "")
        .decisions(&[("Rule", MARK)]);
    link(&world, "vault", "door");
    let session = crate::sessions::talk(&world, MARK);
    let file_uri = format!("file://{}", world.path("vault/text").display());
    let ways = [
        tool("read_file", json!({ "path": "vault/text" })),
        tool("read_file", json!({ "path": "door/text" })),
        tool("grep", json!({ "pattern": "MARK.D" })),
        tool("glob", json!({ "pattern": "**/*.name" })),
        tool("glob", json!({ "pattern": "vault/*.name" })),
        tool("glob", json!({ "pattern": "door/*.name" })),
        tool("list_directory", json!({ "depth": 2 })),
        tool("exec", json!({ "command": "cat vault/text" })),
        tool("exec", json!({ "command": "cat < door/text" })),
        tool("exec", json!({ "command": "cd vault && cat t*" })),
        tool("exec", json!({ "command": "cat text", "cwd": "vault" })),
        tool("recall_decisions", json!({ "query": "rule" })),
        tool("search_sessions", json!({ "id": session })),
        tool("mcp__lib__look", json!({})),
        tool("call_tool", json!({ "name": "mcp__lib__look" })),
        tool("mcp__lib__read_resource", json!({ "uri": "note://a" })),
        ("resources/list", json!({})),
        ("resources/templates/list", json!({})),
        ("resources/read", json!({ "uri": format!("stratum://sessions/{session}") })),
        ("resources/read", json!({ "uri": "note://a" })),
        ("resources/read", json!({ "uri": file_uri })),
        ("prompts/get", json!({ "name": "mcp__lib__p" })),
        (
            "completion/complete",
            json!({ "ref": { "type": "ref/prompt", "name": "mcp__lib__p" }, "argument": { "name": "a", "value": "" } }),
        ),
    ];
    let check = |world: &World, is_open: bool| {
        let mut host = Host::start(world, &["--allow-destructive"]);
        for (method, params) in &ways {
            let reply = host.request(method, params.clone());
            assert_eq!(reply.to_string().contains(MARK), is_open, "{method} {params}: {reply}");
        }
    };
    check(&world, true);
    let rules = [
        "read_file(vault/**)",
        "search_sessions",
        "recall_decisions",
        "read_file(decisions.json)",
        "mcp__lib__*",
    ];
    let world = world.config(json!({ "tools": { "permissions": { "deny": rules } } }));
    check(&world, false);
    world.run("Rule").ok();
    assert_lacks(model.bodies().pop().unwrap(), MARK);

    let world = world.config(json!({ "tools": { "permissions": { "deny": [rules[0]] } } }));
    let mut host = Host::start(&world, &[]);
    assert!(host.call("mcp__lib__read_resource", json!({ "uri": file_uri })).is_err());
    assert!(host.request("resources/read", json!({ "uri": file_uri }))["error"].is_object());
}

#[test]
fn a_deny_rule_read_only_and_the_sandbox_each_close_every_way_to_a_change() {
    let ways = [
        ("write_file", write("../elsewhere/f", "new")),
        ("write_file", write("door/f", "new")),
        ("edit_file", json!({ "path": "door/f", "old_string": "old", "new_string": "new" })),
        ("exec", json!({ "command": "echo new > ../elsewhere/f" })),
        ("exec", json!({ "command": "echo new | tee door/f" })),
        ("exec", json!({ "command": "cd door; cp ../project/source f" })),
        ("exec", json!({ "command": "echo new > f", "cwd": "door" })),
        ("exec", json!({ "command": "echo new > door/f", "background": true })),
    ];
    for guard in ["none", "rule", "--read-only", "--sandbox"] {
        for is_delegated in [false, true] {
            for (name, arguments) in &ways {
                let attempt = vec![call(name, arguments.clone()), say("ok")];
                let model = match is_delegated {
                    true => Model::by_task([
                        ("go", vec![model::delegate(&[("general", "job")]), say("ok")]),
                        ("job", attempt),
                    ]),
                    false => Model::script(attempt),
                };
                let world = World::with(&model);
                let rules = Vec::from_iter((guard == "rule").then(|| {
                    format!(
                        "write_file({}/**)",
                        world.path("../elsewhere").canonicalize().unwrap().display()
                    )
                }));
                let world = world.config(
                    json!({ "tools": { "undo": false, "permissions": { "deny": rules } } }),
                );
                world.write("../elsewhere/f", "old").write("source", "new");
                link(&world, "../elsewhere", "door");
                let flag = Vec::from_iter(guard.starts_with("--").then_some(guard));
                world.stratum(&[&["run", "--allow-destructive", "go"], &flag[..]].concat()).ok();
                assert_eq!(
                    world.read("../elsewhere/f") == "old",
                    guard != "none",
                    "{guard} {name} {arguments}"
                );
            }
        }
    }
}

#[test]
fn a_command_is_judged_by_where_it_runs_and_by_the_files_that_it_names() {
    let world = World::new();
    world
        .write(".env", "A=1")
        .write("deep/main.tfstate", "{}")
        .write(".git/hooks/x", "")
        .write("a.js", "");
    link(&world, ".git/hooks", "hooks");
    for (command, cwd, expected) in [
        ("echo x > pre-commit", ".git/hooks", "ask"),
        ("python3 setup.py", "hooks", "ask"),
        ("echo x > hooks/pre-commit", "", "ask"),
        ("echo x > mine", "~/.stratum", "ask"),
        ("echo x > .stratum/mine", "~", "ask"),
        ("echo x >> .bashrc", "~", "ask"),
        ("cd /etc && echo x > hosts", "", "ask"),
        ("ls -l", ".git/hooks", "allow"),
        ("echo x > out", "deep", "allow"),
        ("grep A .env", "", "ask"),
        ("sudo sh -c 'cat .en*'", "", "ask"),
        ("docker run --env-file=../.env x", "deep", "ask"),
        ("cd deep; jq . *.tfstate", "", "ask"),
        ("head */*.tfstate", "", "ask"),
        ("echo x > id_rsa", "~/.ssh", "ask"),
        ("grep process.env a.js", "", "allow"),
        ("ls .env; echo .env >> .gitignore; cat *", "", "allow"),
    ] {
        assert_eq!(
            decision(&world, "exec", json!({ "command": command, "cwd": cwd })),
            expected,
            "{command} in {cwd}"
        );
    }
}
