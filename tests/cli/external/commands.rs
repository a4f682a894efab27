//! `stratum mcp list`, `add`, `remove`, `import`, `call` and `install`, and `/mcp`.

use super::with_servers;
use crate::support::upstream::tool;
use crate::support::*;

fn servers(world: &World) -> Value {
    world.stratum(&["config", "get", "mcp.servers"]).ok().json()
}

#[test]
fn list_shows_every_server_and_why_one_is_down() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let world = with_servers(
        World::new(),
        &[
            upstream.entry("fs"),
            json!({ "name": "dies", "command": "sh", "args": ["-c", "echo no token set >&2; exit 4"] }),
            json!({ "name": "packed", "package": "left-pad" }),
            json!({ "name": "off", "url": "http://127.0.0.1:1", "enabled": false }),
        ],
    ).config(json!({ "mcp": { "autoInstall": false } }));
    insta::assert_snapshot!(world.stratum(&["mcp", "list"]).ok().out);
    world.stratum(&["mcp", "tools", "dies"]).exits(1).tells("no token set");
    world
        .stratum(&["mcp", "tools", "nope"])
        .exits(1)
        .tells("Choose from: fs, shell, web, memory, sessions, plan, delegate, fs, dies, packed");
    assert_eq!(
        world.stratum(&["mcp", "tools", "fs", "--json"]).ok().json()[0]["name"],
        "mcp__fs__t"
    );
    assert_eq!(
        world.stratum(&["mcp", "tools", "builtin:fs", "--json"]).ok().json()[0]["name"],
        "edit_file"
    );
}

#[test]
fn call_passes_the_gate() {
    let world = World::new();
    world.write("a", "banana");
    world.stratum(&["mcp", "call", "read_file", r#"{"path":"a"}"#]).answers("1\tbanana");
    world.stratum(&["mcp", "call", "read_file", "{path"]).exits(2).tells("Write a JSON object");
    world
        .stratum(&["mcp", "call", "exec", r#"{"command":"rm a"}"#])
        .exits(1)
        .tells("--allow-destructive");
    assert_eq!(
        world
            .stratum(&["mcp", "call", "exec", r#"{"command":"exit 3"}"#, "--json"])
            .exits(1)
            .json()["isError"],
        true
    );
    assert!(world.has("a"));
}

#[test]
fn add_and_remove_keep_the_rest_of_the_file() {
    let world = World::new().env("TOKEN", "t");
    let before = "{\n  // mine\n  \"agent\": { \"maxIterations\": 9 }\n}\n";
    world.write(".stratumrc.json", before);
    world.stratum(&["mcp", "add", "a", "-e", "K=v=w", "--", "python3", "-u", "my server.py"]).ok();
    world
        .stratum(&[
            "mcp",
            "add",
            "b",
            "--url",
            "https://example.com/mcp",
            "-H",
            "Authorization: Bearer ${TOKEN}",
        ])
        .ok();
    world.stratum(&["mcp", "add", "c", "--global", "--package", "pypi:x", "--", "--flag"]).ok();
    world.stratum(&["mcp", "add", "a", "other"]).exits(1).tells("already");
    let [c, a, _] = &servers(&world).as_array().unwrap().clone()[..] else { panic!() };
    assert_eq!(
        [&a["args"], &a["env"], &c["args"]],
        [&json!(["-u", "my server.py"]), &json!({ "K": "v=w" }), &json!(["--flag"])]
    );
    for name in ["a", "c"] {
        world.stratum(&["mcp", "remove", name]).ok();
    }
    world.stratum(&["mcp", "remove", "a"]).exits(1).tells("no MCP server");
    assert_eq!(servers(&world).as_array().unwrap().len(), 1);
    assert_has(world.read(".stratumrc.json"), "// mine");
    assert_has(world.read(".stratumrc.json"), "Bearer ${TOKEN}");
}

#[test]
fn import_reads_the_files_of_other_hosts() {
    let world = World::new().env("TOKEN", "correct-horse");
    let claude = json!({ "mcpServers": {
        "files": { "command": "npx", "args": ["-y", "añil", 8], "env": { "A": "${UNSET:-dos}", "B": "${TOKEN}" }, "disabled": true },
        "hub": { "command": "/usr/bin/stratum", "args": ["mcp", "serve"] },
        "odd": { "command": "x", "args": "not a list" },
    } });
    world.write("claude.json", format!("\u{FEFF}{claude:#}").replace('\n', "\r\n"));
    world.write("code.json", r#"{ // VS Code
        "servers": { "web": { "type": "http", "url": "https://example.com/${input:id}", "headers": { "X": "${env:TOKEN}" } }, "files": { "command": "other" }, } }"#);
    world
        .stratum(&["mcp", "import", "claude.json"])
        .ok()
        .tells("Stratum itself")
        .tells("odd is skipped")
        .tells("Added 1 server");
    world
        .stratum(&["mcp", "import", "code.json"])
        .ok()
        .tells("has it already")
        .tells("from a prompt");
    let written: Value = serde_json::from_str(&world.read_state(".stratumrc.json")).unwrap();
    assert_eq!(
        written["mcp"]["servers"],
        json!([
            { "name": "files", "command": "npx", "args": ["-y", "añil", "8"], "env": { "A": "dos", "B": "${TOKEN}" }, "enabled": false },
            { "name": "web", "url": "https://example.com/${input:id}", "headers": { "X": "${TOKEN}" } },
        ])
    );
    world
        .write("none.json", "{}")
        .stratum(&["mcp", "import", "none.json"])
        .exits(1)
        .tells("no servers");
}

#[test]
fn a_missing_runtime_is_named_with_how_to_get_it() {
    let entries =
        [json!({ "name": "a", "package": "x" }), json!({ "name": "../b", "package": "pypi:x" })];
    let world = with_servers(World::new(), &entries).env("PATH", "/nowhere");
    world
        .stratum(&["mcp", "install"])
        .exits(1)
        .tells("npm is missing: install Node.js")
        .tells("python3 is missing: install Python 3");
    world.stratum(&["mcp", "list"]).ok().tells("npm is missing");
    let left = world.state("mcp").read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert!(left.into_iter().all(|path| path.extension().unwrap() == "lock"));
}

#[test]
fn the_chat_shows_the_servers_and_reloads_them() {
    let (upstream, model) = (Upstream::echoing(vec![tool("t")]), Model::script([say("Seen.")]));
    let world = with_servers(World::with(&model), &[upstream.entry_after("first", "echo $$ >pid")]);
    let mut pty = Pty::start(&world, &[]);
    pty.expect("MCP 1/1 ").keys("/mcp\r").expect("first     ready · stdio · 2025-06-18 · 1 tool");
    let world = with_servers(world, &[upstream.entry("second"), upstream.entry("third")]);
    pty.keys("/mcp reload\r").expect("MCP 2/2 ").keys("go\r").expect("Seen.");
    assert_eq!(super::offered(&model.last()), ["mcp__second__t", "mcp__third__t"]);
    assert!(!is_running(&world.read("pid")));
}
