//! What servers list and return, within the protocol and a little outside it.

use std::sync::Mutex;

use super::{offered, with_servers};
use crate::support::upstream::{Exchange, tool};
use crate::support::*;

/// A server with one prompt and one resource.
fn library(exchange: Exchange) {
    let params = &exchange.request["params"];
    exchange.reply(match exchange.request["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": "2024-11-05",
            "capabilities": { "prompts": {}, "resources": { "subscribe": true } },
            "serverInfo": { "name": "library", "version": "1" },
        }),
        "prompts/list" => json!({ "prompts": [{ "name": "review", "description": "Review it", "arguments": [{ "name": "file", "required": true }, { "name": "focus" }] }] }),
        "prompts/get" => json!({ "messages": [{ "role": "user", "content": { "type": "text", "text": format!("Review {}", params["arguments"]) } }] }),
        "completion/complete" => json!({ "completion": { "values": [format!("{}in.rs", params["argument"]["value"].as_str().unwrap())] } }),
        "resources/list" => json!({ "resources": [{ "uri": "note://a", "name": "first" }] }),
        "resources/read" => json!({ "contents": [{ "uri": params["uri"], "text": "banana" }] }),
        "resources/subscribe" => {
            exchange.send(json!({ "method": "notifications/resources/updated", "params": params }));
            json!({})
        }
        _ => return exchange.refuse(-32601, "Method not found"),
    });
}

#[test]
fn a_changed_list_reaches_the_next_request_and_the_hosts() {
    let tools = Mutex::new(vec![tool("grow")]);
    let upstream = Upstream::handling(move |exchange| {
        let mut tools = tools.lock().unwrap();
        if exchange.request["method"] != "tools/call" {
            return exchange.as_usual(&tools);
        }
        let name = format!("t{}", tools.len());
        tools.push(tool(&name));
        exchange.send(json!({ "method": "notifications/tools/list_changed" }));
        exchange.text("grown");
    });
    let model = Model::script([call("mcp__s__grow", json!({})), say("ok")]).allowing_new_prefix();
    let world = with_servers(World::with(&model), &[upstream.entry("s")]);
    world.run("go").ok();
    assert_eq!(offered(&model.last()), ["mcp__s__grow", "mcp__s__t1"]);

    let mut host = Host::start(&world, &["--no-prefix"]);
    host.call("grow", json!({})).unwrap();
    host.next("notifications/tools/list_changed");
    assert_eq!(host.tool_names(), ["grow", "t1", "t2"]);
}

#[test]
fn odd_entries_and_endless_pages_cost_only_themselves() {
    let odd = [
        json!({ "name": "bare" }),
        json!({ "name": "typed", "description": 7, "inputSchema": null }),
        json!({ "title": "nameless" }),
        json!(null),
        tool("twice"),
        tool("twice"),
    ];
    let circling =
        Upstream::handling(move |exchange| match exchange.request["method"] == "tools/list" {
            true => exchange.reply(json!({ "tools": odd, "nextCursor": "again" })),
            false => exchange.as_usual(&[]),
        });
    let endless = Upstream::handling(|exchange| match &exchange.request["id"] {
        id if exchange.request["method"] == "tools/list" => {
            let tools: Vec<_> = (0..3000).map(|number| tool(&format!("t{id}_{number}"))).collect();
            exchange.reply(json!({ "tools": tools, "nextCursor": id.to_string() }));
        }
        _ => exchange.as_usual(&[]),
    });
    let world = with_servers(World::new(), &[circling.entry("circling"), endless.entry("endless")]);
    assert_eq!(
        Host::start(&world, &["--only", "circling", "--no-prefix"]).tool_names(),
        ["bare", "typed", "twice"]
    );
    assert_eq!(Host::start(&world, &["--only", "endless"]).tool_names().len(), 10_000);
}

#[test]
fn odd_results_become_text() {
    let upstream = Upstream::with(vec![tool("t")], |call| {
        call.reply(call.request["params"]["arguments"]["reply"].clone())
    });
    let world = with_servers(World::new(), &[upstream.entry("s")]);
    for (reply, code, text) in [
        (json!({ "content": "plain" }), 0, "plain"),
        (
            json!({ "content": [{ "type": "video" }, { "text": "untyped" }], "isError": true }),
            1,
            "{\"type\":\"video\"}\nuntyped",
        ),
        (json!({ "content": [], "structuredContent": { "n": 1 } }), 0, "{\"n\":1}"),
        (json!({ "answer": 42 }), 0, "{\"answer\":42}"),
    ] {
        let ran = world
            .stratum(&["mcp", "call", "mcp__s__t", &json!({ "reply": reply }).to_string()])
            .exits(code);
        assert_eq!(ran.out.trim_end(), text);
    }
}

#[test]
fn a_prompt_is_a_command_in_the_chat_with_completion() {
    let (upstream, model) = (Upstream::handling(library), Model::script([say("Reviewed.")]));
    let world = with_servers(World::with(&model), &[upstream.entry("lib")]);
    let mut pty = Pty::start(&world, &[]);
    pty.expect("MCP 1/1 ")
        .keys("/lib")
        .expect("▸ /lib:review  Review it")
        .keys("\r")
        .expect("/lib:review <file> [focus]");
    pty.keys("ma")
        .expect("▸ main.rs")
        .keys("\t")
        .expect("› /lib:review main.rs")
        .keys("it's speed\r")
        .expect("Reviewed.");
    assert_eq!(model.said_by("user"), [r#"Review {"file":"main.rs","focus":"it's speed"}"#]);
}

#[test]
fn resources_reach_the_model_as_a_tool_and_hosts_as_resources() {
    let upstream = Upstream::handling(library);
    let reads = [json!({}), json!({ "uri": "note://a" })]
        .map(|arguments| ("mcp__lib__read_resource", arguments));
    let model = Model::script([calls(&reads), say("ok")]);
    let world = with_servers(World::with(&model), &[upstream.entry("lib")]);
    world.stratum(&["run", "--no-session", "go"]).ok();
    assert_eq!(model.said_by("tool"), ["note://a first", "banana"]);

    let (mut host, note) = (Host::start(&world, &[]), json!({ "uri": "note://a" }));
    assert_lacks(host.tool_names().join(" "), "mcp__");
    assert_eq!(
        host.request("resources/list", json!({}))["result"]["resources"][0]["uri"],
        "note://a"
    );
    assert_eq!(
        host.request("prompts/list", json!({}))["result"]["prompts"][0]["name"],
        "mcp__lib__review"
    );
    assert_eq!(upstream.received("initialize").len(), 1);
    assert_eq!(
        host.request("resources/read", note.clone())["result"]["contents"][0]["text"],
        "banana"
    );
    host.request("resources/subscribe", note.clone());
    assert_eq!(host.next("notifications/resources/updated")["params"]["uri"], "note://a");
    host.request("resources/unsubscribe", note);
    eventually("the server to be told", || upstream.received("resources/unsubscribe").len() == 1);
}
