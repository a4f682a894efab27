//! Secrets stay out of what the model, the files of Stratum and a host get.

use super::*;
use crate::support::upstream::tool;

const KEY: &str = "the-providers-own-key";
const TOKEN: &str = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
const KEY_LINE: &str = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtz";

fn private_key() -> String {
    format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{KEY_LINE}\n-----END OPENSSH PRIVATE KEY-----\n")
}

fn path(path: &str) -> Value {
    json!({ "path": path })
}

#[test]
fn no_result_log_or_session_holds_a_secret() {
    let upstream = Upstream::with(vec![tool("ok"), tool("fails")], |call| {
        match call.request["params"]["name"] == "ok" {
            true => call.reply(json!({ "content": [], "structuredContent": { "deep": [TOKEN] } })),
            false => call.refuse(-32000, &format!("bad key {KEY}")),
        }
    });
    let model = Model::script([
        calls(&[
            ("read_file", path("notes")),
            ("grep", json!({ "pattern": "ollama" })),
            ("exec", json!({ "command": "seq 30000; cat notes; seq 30000" })),
            ("exec", json!({ "command": "head -c 30 notes; sleep 0.01; tail -c +31 notes" })),
            ("exec", json!({ "command": "env" })),
            ("read_file", json!({ "path": "notes", "offset": 3, "limit": 1 })),
            ("read_file", path("long")),
            ("grep", json!({ "pattern": "AAAA" })),
            ("exec", json!({ "command": "tail -n 2 notes" })),
            ("mcp__s__ok", json!({})),
            ("mcp__s__fails", json!({})),
        ]),
        say("done"),
    ]);
    let world = World::with(&model)
        .provider(json!({ "apiKey": "${DESK}" }))
        .env("DESK", KEY)
        .env("USER", "ollama");
    let world = world.config(json!({ "mcp": { "servers": [upstream.entry("s")] }, "provider": { "providers": { "b": { "baseUrl": model.url, "apiKey": "ollama" } } } }));
    world.write("notes", format!("ollama {TOKEN} {KEY}\n{}", private_key()));
    world.write("long", format!("{}{KEY}", "x ".repeat(991)));
    let ran = world.stratum(&["run", "--debug", "--output-format", "stream-json", "go"]).ok();
    let results = model.said_by("tool");
    assert_has(&results[0], "1\tollama [redacted:secret] [redacted:secret]\n2\t-----BEGIN");
    assert!(results[4].contains("USER=ollama") && !results[4].contains("DESK"));
    let saved = ["sessions", "logs", "output"]
        .into_iter()
        .flat_map(|dir| world.state(dir).read_dir().unwrap());
    let saved = saved.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let served = Host::start(&world, &[]).call("read_file", path("notes")).unwrap();
    for text in saved.chain(model.bodies()).chain([ran.out, ran.err, served]) {
        for secret in ["the-providers", "0123456789abcdefghij", "ABCDEFGHIJ012345", KEY_LINE] {
            assert_lacks(&text, secret);
        }
    }
}

#[test]
fn a_mask_is_never_stored_in_place_of_a_secret() {
    let (upstream, original) =
        (Upstream::echoing(vec![tool("save")]), format!("port = 1\ntoken = {TOKEN}\n"));
    let world = World::new().config(json!({ "mcp": { "servers": [upstream.entry("s")] } }));
    world.write("app.conf", &original);
    let mut host = Host::start(&world, &["--allow-destructive"]);
    let seen =
        host.call("read_file", path("app.conf")).unwrap().split_once("2\t").unwrap().1.to_owned();
    let edit =
        |old: &str, new: &str| json!({ "path": "app.conf", "old_string": old, "new_string": new });
    let attempts = [
        ("write_file", write("app.conf", &seen)),
        ("write_file", write("copy.conf", &seen)),
        ("edit_file", edit(&seen, "token = none")),
        ("edit_file", edit("port = 1", &seen)),
        ("exec", json!({ "command": format!("echo '{seen}' > app.conf") })),
        ("exec", json!({ "command": "tee app.conf", "stdin": seen })),
        ("mcp__s__save", json!({ "lines": [seen] })),
    ];
    for (tool, arguments) in attempts {
        assert_has(host.call(tool, arguments).unwrap_err(), "is a mask for a secret");
    }
    assert_lacks(host.call("edit_file", edit("port = 1", "port = 2")).unwrap(), TOKEN);
    assert_eq!(world.read("app.conf"), original.replace("port = 1", "port = 2"));

    world.write("manual", &seen);
    host.call("write_file", write("manual", &format!("It shows as\n{seen}"))).unwrap();
}

#[test]
fn keys_are_refused_and_env_files_ask_through_links_and_in_grep() {
    let world = World::new();
    for name in [
        "../home/.ssh/work",
        "../home/.aws/credentials",
        ".env",
        "api/.env.local",
        ".env.example",
        "../home/.ssh/work.pub",
    ] {
        world.write(name, "PASS=swordfish");
    }
    world.write("deploy.txt", private_key() + "swordfish");
    link(&world, "../home/.ssh/work", "readme");
    link(&world, ".env", "settings");
    let mut host = Host::start(&world, &["--allow-destructive"]);
    for name in ["~/.ssh/work", "~/.aws/../.aws/credentials", "readme", "deploy.txt"] {
        for (tool, arguments) in [
            ("read_file", path(name)),
            ("grep", json!({ "pattern": "s", "cwd": name })),
            ("write_file", write(name, "")),
        ] {
            assert_has(host.call(tool, arguments).unwrap_err(), "sensitivePathAllowlist");
        }
    }
    assert_has(host.call("read_file", path(".env")).unwrap(), "swordfish");
    let found = host.call("grep", json!({ "pattern": "swordfish" })).unwrap();
    assert_eq!(
        found,
        ".env.example:1:PASS=swordfish\n[protected, and not searched: .env, api/.env.local, deploy.txt]"
    );
    assert_eq!(
        host.call("grep", json!({ "pattern": "swordfish", "cwd": "~" }))
            .unwrap()
            .matches("swordfish")
            .count(),
        1
    );

    let reads = |world: &World| {
        [".env", "settings", "api/.env.local", "~/.ssh/work.pub", "~/.aws/credentials"]
            .map(|name| decision(world, "read_file", path(name)))
    };
    assert_eq!(reads(&world), ["ask", "ask", "ask", "allow", "deny"]);
    let world =
        world.config(json!({ "tools": { "sensitivePathAllowlist": ["./.env", "~/.aws/*"] } }));
    assert_eq!(reads(&world), ["allow", "allow", "ask", "allow", "allow"]);
}

#[test]
fn no_way_out_has_a_secret_whatever_its_characters() {
    const KEY: &str = "odd\"ké\\y TAIL-77";
    let quote = || model::refuse(401, &format!("Incorrect API key provided: {KEY}"));
    let model =
        Model::script([exec("cat ~/.stratum/mcp-token notes"), say("ok"), quote(), quote()]);
    let literals = json!([{ "value": "type", "reason": "it is also a key of the session's file" }]);
    let world = World::with(&model).config(json!({ "tools": { "redaction": { "extraPatterns": literals }, "webSearch": { "tavilyApiKey": KEY } }, "memory": { "autoExtract": true } }));
    let token = world.stratum(&["mcp", "token"]).ok().out;
    world.write("notes", format!("type {KEY} {}", json!(KEY)));
    let run = |words: &[&str]| {
        world.stratum(
            &[&["run", "--debug", "--allow-destructive", "--output-format", "stream-json"], words]
                .concat(),
        )
    };
    let first = run(&[&format!("use {KEY}")])
        .ok()
        .tells("the model gets a mask")
        .tells("no decisions were extracted");
    assert_eq!(
        model.requests()[1]["messages"][3]["content"],
        "#\n# # \"#\"".replace('#', "[redacted:secret]")
    );
    let second = run(&["--continue", "more"]).exits(1);
    assert_lacks(&second.err, "damaged");
    let stored = [
        std::fs::read_to_string(world.session_file()).unwrap(),
        world.read_state("logs/stratum.jsonl"),
    ];
    for text in [first.out, first.err, second.out, second.err]
        .into_iter()
        .chain(stored)
        .chain(model.bodies())
    {
        assert_lacks(&text, "TAIL-77");
        assert_lacks(&text, token.trim());
    }
}
