//! `search_tools` and `call_tool`.

use crate::support::embedder::Embedder;
use crate::support::model::tool_names;
use crate::support::*;

fn catalogue(padding: usize) -> Upstream {
    let tool = |name: &str, description: &str| {
        let schema = json!({ "type": "object", "properties": { "id": { "type": "integer" } }, "required": ["id"] });
        json!({ "name": name, "description": description, "inputSchema": schema })
    };
    let others = (0..padding)
        .map(|number| tool(&format!("report_{number}"), "Counts the things of one kind."));
    let own = [
        tool("sendInvoice", "Mails it."),
        tool("delete_customer", "For good."),
        tool("tianqi", "查询城市的天气"),
    ];
    Upstream::echoing(others.chain(own).collect())
}

fn connect(world: World, upstream: &Upstream) -> World {
    world.config(json!({ "mcp": { "servers": [upstream.entry("shop")] } }))
}

fn forward(name: &str, arguments: Value) -> Value {
    json!({ "name": format!("mcp__shop__{name}"), "arguments": arguments })
}

#[test]
fn a_large_catalogue_is_searched_and_each_call_passes_the_gate_as_itself() {
    let model = Model::script([
        call("search_tools", json!({ "query": "send an invoice", "limit": 1 })),
        calls(&[
            ("call_tool", forward("sendInvoice", json!("{\"id\": \"7\"}"))),
            ("call_tool", forward("sendInvoice", json!({}))),
            ("call_tool", forward("delete_customer", json!({ "id": 7 }))),
            ("call_tool", forward("sendInvoices", json!({}))),
            (
                "call_tool",
                json!({ "name": "call_tool", "arguments": forward("delete_customer", json!({ "id": 7 })) }),
            ),
            ("mcp__shop__report_3", json!({ "id": 1 })),
        ]),
        say("done"),
    ]);
    let upstream = catalogue(600);
    connect(World::with(&model), &upstream).run("go").answers("done");
    let (requests, results) = (model.requests(), model.said_by("tool"));
    assert!(model.bodies()[0].len() < 7000 && requests[0]["tools"] == requests[2]["tools"]);
    assert!(
        tool_names(&requests[0]).contains(&"call_tool")
            && !tool_names(&requests[0]).concat().contains("mcp__")
    );
    assert_has(&model.said_by("system")[0], "these servers: shop.");
    let found: Value = serde_json::from_str(&results[0]).unwrap();
    assert_eq!(
        (&found["tools"][0]["name"], &found["tools"][0]["inputSchema"]["required"]),
        (&json!("mcp__shop__sendInvoice"), &json!(["id"]))
    );
    let expected = [
        "sendInvoice {\"id\":7}",
        "Invalid arguments",
        "Denied",
        "nearest names are: mcp__shop__sendInvoice",
        "cannot call",
        "report_3",
    ];
    results[1..].iter().zip(expected).for_each(|(result, words)| assert_has(result, words));
    assert_eq!(upstream.received("tools/call").len(), 2);
}

#[test]
fn a_catalogue_within_a_tenth_of_the_window_is_listed() {
    let (model, upstream) = (Model::with(|_| say("ok")), catalogue(20));
    for (window, is_searched) in [(32_768, false), (8192, true)] {
        connect(World::with(&model).provider(json!({ "contextWindow": window })), &upstream)
            .run("go")
            .ok();
        let request = model.last();
        let has = |name| tool_names(&request).contains(&name);
        assert_eq!((has("search_tools"), has("mcp__shop__tianqi")), (is_searched, !is_searched));
    }
}

#[test]
fn a_profile_finds_and_calls_only_its_own_tools() {
    let model = Model::script([
        calls(&[
            ("search_tools", json!({ "query": "invoice" })),
            ("call_tool", forward("sendInvoice", json!({ "id": 1 }))),
        ]),
        say("done"),
    ]);
    let upstream = catalogue(200);
    let world = connect(World::with(&model), &upstream);
    world
        .profile("clerk", "allowedTools: [mcp__shop__report_*]")
        .stratum(&["run", "--agent", "clerk", "go"])
        .ok();
    assert_lacks(&model.said_by("tool")[0], "sendInvoice");
    assert_has(&model.said_by("tool")[1], "your profile does not allow");
}

#[test]
fn a_host_searches_too_and_embeddings_are_kept_by_content() {
    let (embedder, upstream) = (Embedder::start(), catalogue(2));
    let world = connect(World::new().config(embedder.settings("one")), &upstream);
    for embedded in [6, 1] {
        let mut host = Host::start(&world, &["--tool-search", "--only", "shop"]);
        assert_eq!(host.tool_names(), ["call_tool", "search_tools"]);
        assert_eq!(host.search_tools("bill someone", 1), ["mcp__shop__sendInvoice"]);
        assert_eq!(embedder.take_count(), embedded);
    }
    let mut host = Host::start(&world, &["--tool-search"]);
    assert_has(host.request("tools/list", json!({})).to_string(), "these servers: shop.");
    assert_eq!(host.search_tools("天气", 1), ["mcp__shop__tianqi"]);
    assert_eq!(host.search_tools("report_1", 1), ["mcp__shop__report_1"]);
    assert_eq!(
        host.call("call_tool", forward("tianqi", json!({ "id": 2 }))).unwrap(),
        "tianqi {\"id\":2}"
    );
    let mut reader = Host::start(&world, &["--tool-search", "--read-only"]);
    assert_has(
        reader.call("call_tool", forward("tianqi", json!({ "id": 2 }))).unwrap_err(),
        "There is no tool",
    );
}

#[test]
fn a_tool_is_found_by_its_arguments_and_by_the_end_of_a_long_description() {
    let zone = json!({ "zone": { "type": "string", "description": "Such as Lisbon" } });
    let long = "Does a thing. ".repeat(21) + "It barcodes, and more besides: watermarks.";
    let upstream = Upstream::echoing(vec![
        json!({ "name": "a", "inputSchema": { "type": "object", "properties": zone } }),
        json!({ "name": "b", "description": long, "inputSchema": { "type": "object" } }),
    ]);
    let world = connect(World::new(), &upstream);
    let mut host = Host::start(&world, &["--tool-search", "--no-prefix"]);
    for (query, tool) in [("zone", "a"), ("lisbon", "a"), ("barcode", "b"), ("watermark", "b")] {
        assert_eq!(host.search_tools(query, 5), [tool]);
    }
}
