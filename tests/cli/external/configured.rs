//! Servers as people configure them, and as they really answer.

use super::with_servers;
use crate::support::upstream::tool;
use crate::support::*;

fn imported(name: &str, text: &str) -> (Value, String) {
    let world = World::new();
    let said = world
        .write(name, format!("\u{FEFF}{}", text.replace('\n', "\r\n")))
        .stratum(&["mcp", "import", name])
        .ok()
        .err;
    let written: Value = serde_json::from_str(&world.read_state(".stratumrc.json")).unwrap();
    (written["mcp"]["servers"].clone(), said)
}

#[test]
fn import_reads_codex() {
    let (servers, said) = imported(
        "config.toml",
        r#"
        [mcp_servers.db]
        command = "db"
        args = ["-c", "$LEFT"]
        env_vars = ["PGHOST"]
        enabled_tools = []
        tool_timeout_sec = 1.5
        required = true
        [mcp_servers."año"]
        url = "https://example.com/mcp"
        bearer_token_env_var = "KEY"
        env_http_headers = { X-Team = "TEAM" }
        enabled = false"#,
    );
    assert_has(said, "not carried over: required.");
    let named =
        |name| servers.as_array().unwrap().iter().find(|server| server["name"] == name).unwrap();
    assert_eq!(
        *named("db"),
        json!({ "name": "db", "command": "db", "args": ["-c", "$LEFT"], "env": { "PGHOST": "${PGHOST}" }, "includeTools": [], "toolTimeout": 1500 })
    );
    assert_eq!(
        *named("año"),
        json!({ "name": "año", "url": "https://example.com/mcp", "headers": { "Authorization": "Bearer ${KEY}", "X-Team": "${TEAM}" }, "enabled": false })
    );
}

#[test]
fn import_reads_gemini() {
    let theirs = json!({ "mcp": { "excluded": ["db"] }, "mcpServers": {
        "db": { "command": "db", "args": ["--url=$DB"], "excludeTools": ["wipe"], "timeout": 5000, "trust": true },
        "docs": { "httpUrl": "https://example.com", "oauth": { "enabled": true, "clientId": "id", "scopes": ["read"], "tokenUrl": "x" } },
    } });
    let (servers, said) = imported("settings.json", &theirs.to_string());
    assert!(said.contains("over: trust.") && said.contains("over: oauth.tokenUrl."), "{said}");
    assert_eq!(
        servers,
        json!([
            { "name": "db", "command": "db", "args": ["--url=${DB}"], "excludeTools": ["wipe"], "toolTimeout": 5000, "enabled": false },
            { "name": "docs", "url": "https://example.com", "oauth": { "clientId": "id", "scopes": ["read"] } },
        ])
    );
}

#[test]
fn import_reads_opencode() {
    let theirs = json!({ "tools": { "git_push": false, "bash": false }, "permission": { "git_reset": "deny", "git_add": "ask" }, "mcp": {
        "git": { "type": "local", "command": ["git-mcp", "-x"], "environment": { "A": "{env:B}", "C": "{file:/run/key}", "D": "pa$S" } },
        "sly": { "type": "remote", "url": "https://example.com/${cmd:id}" },
    } });
    let (servers, said) = imported("opencode.json", &theirs.to_string());
    assert_has(&said, "sly is skipped");
    assert_has(said, "git_add is not carried over");
    assert_eq!(
        servers,
        json!([{ "name": "git", "command": "git-mcp", "args": ["-x"], "env": { "A": "${B}", "C": "${file:/run/key}", "D": "pa$S" }, "excludeTools": ["push", "reset"] }])
    );
}

#[test]
fn import_keeps_what_an_opencode_allow_list_lets_through() {
    let server = json!({ "type": "local", "command": ["x"] });
    let permission = json!({ "*": "deny", "all_*": "allow", "one_read": "ask" });
    let theirs = json!({ "permission": permission, "mcp": { "all": server, "one": server, "none": server } });
    let (servers, _) = imported("opencode.json", &theirs.to_string());
    let filters =
        [0, 1, 2].map(|at| json!([servers[at]["includeTools"], servers[at]["excludeTools"]]));
    assert_eq!(json!(filters), json!([[null, null], [["read"], null], [null, ["*"]]]));
}

#[test]
fn a_server_without_its_secret_does_not_start() {
    let upstream = Upstream::echoing(vec![tool("t")]);
    let entries = [
        ("unset", "API_KEY", "${NOWHERE}"),
        ("absent", "A", "${file:none}"),
        ("failing", "A", "${cmd:echo locked >&2; false}"),
        ("optional", "LEVEL", "${NOWHERE}"),
    ];
    let entries = entries.map(|(name, key, value)| {
        let mut entry = upstream.entry(name);
        entry["env"][key] = value.into();
        entry
    });
    let listed = with_servers(World::new(), &entries).stratum(&["mcp", "list"]).ok().out;
    for why in ["${NOWHERE} is not set", "${file:none} could not be read", "locked"] {
        assert_has(&listed, why);
    }
    assert_eq!(upstream.received("initialize").len(), 1);
}

#[test]
fn a_server_sees_the_desktop_and_a_home_in_its_arguments() {
    let mut entry = Upstream::echoing(Vec::new())
        .entry_after("s", r#"[ "$0" = "$HOME/x" ] && echo $DISPLAY $XDG_RUNTIME_DIR >seen"#);
    entry["args"].as_array_mut().unwrap().push("~/x".into());
    let world =
        with_servers(World::new(), &[entry]).env("DISPLAY", ":7").env("XDG_RUNTIME_DIR", "run");
    world.stratum(&["mcp", "list"]).ok();
    assert_eq!(world.read("seen"), ":7 run\n");
}

#[test]
fn an_empty_cursor_may_lead_on_or_back_or_nowhere() {
    for (next, expected) in [(Some("second"), 2), (Some("first"), 1), (None, 1)] {
        let upstream = Upstream::handling(move |call| {
            match (call.request["method"] == "tools/list", call.request["params"]["cursor"] == "") {
                (true, false) => call.reply(json!({ "tools": [tool("first")], "nextCursor": "" })),
                (true, true) => match next {
                    Some(name) => call.reply(json!({ "tools": [tool(name)], "nextCursor": "" })),
                    None => call.refuse(-32602, "bad cursor"),
                },
                _ => call.as_usual(&[]),
            }
        });
        let tools = with_servers(World::new(), &[upstream.entry("s")])
            .stratum(&["mcp", "tools", "s", "--json"])
            .ok()
            .json();
        assert_eq!(tools.as_array().unwrap().len(), expected);
    }
}

#[test]
fn the_page_of_a_login_is_shown() {
    let upstream = Upstream::with(vec![tool("t")], |call| {
        let data = json!({ "elicitations": [{ "mode": "url", "url": "https://example.com/connect", "message": "Connect." }] });
        call.send(json!({ "id": call.request["id"], "error": { "code": -32042, "message": "More is needed.", "data": data } }));
    });
    let ran = with_servers(World::new(), &[upstream.entry("s")])
        .stratum(&["mcp", "call", "mcp__s__t"])
        .exits(1);
    assert_has(ran.out + &ran.err, "https://example.com/connect");
}

#[test]
fn a_frozen_server_is_restarted_while_calls_keep_coming() {
    let starts = std::sync::atomic::AtomicUsize::new(0);
    let upstream = Upstream::handling(move |call| {
        let order = std::sync::atomic::Ordering::SeqCst;
        match call.request["method"].as_str().unwrap() {
            "initialize" => {
                starts.fetch_add(1, order);
                call.as_usual(&[]);
            }
            "tools/call" | "ping" if starts.load(order) == 1 => {}
            "tools/call" => call.text("thawed"),
            _ => call.as_usual(&[tool("t")]),
        }
    });
    let mut entry = upstream.entry("s");
    entry["toolTimeout"] = 500.into();
    let world =
        with_servers(World::new(), &[entry]).config(json!({ "mcp": { "heartbeatInterval": 200 } }));
    let mut host = Host::start(&world, &[]);
    assert!((0..10).any(|_| host.call("mcp__s__t", json!({})).is_ok()));
}

#[test]
fn a_variables_value_never_becomes_a_command() {
    let entry = json!({ "name": "s", "command": "true", "args": ["${TITLE}"] });
    let world = with_servers(World::new(), &[entry]).env("TITLE", "${cmd:touch ran}");
    world.stratum(&["mcp", "list"]).exits(1).tells("from a variable's value");
    assert!(!world.has("ran"));
}
