//! Headers, extra fields, the reasoning effort and proxies.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc;

use crate::support::model::{exec, refuse};
use crate::support::*;

const TOKEN: &str = "gateway-7f3a9c";

#[test]
fn headers_are_sent_and_masked_and_follow_no_redirect_to_another_server() {
    let (heard, headers) = mpsc::channel();
    let elsewhere = Model::with(|_| say("ok"));
    let target = format!("{}/chat/completions", elsewhere.url);
    let origin = http::serve(move |request| {
        if request.method == "POST" {
            heard.send(request.headers).unwrap();
        }
        match request.body {
            body if body.contains("redirect me") => {
                Reply::text(307, "").header("location", &target)
            }
            body if body.contains("tool_call_id") => {
                refuse(401, &format!("{TOKEN} of platform is wrong"))
            }
            _ => exec("echo \"[$PASS]\" > seen"),
        }
    });
    let settings = json!({
        "baseUrl": format!("{origin}/v1"), "model": "m", "apiKey": "unused-key",
        "headers": { "X-Pass": "${PASS}", "X-Team": "other", "Authorization": "Basic dXNlcg==" },
        "models": { "m": { "headers": { "x-team": "platform" } } },
    });
    let world = World::new().env("PASS", TOKEN).provider(settings);
    assert_lacks(world.run("go").exits(1).tells("of platform is wrong").err, TOKEN);
    let sent = headers.recv().unwrap();
    assert_eq!(
        [&sent["x-pass"], &sent["x-team"], &sent["authorization"]],
        [TOKEN, "platform", "Basic dXNlcg=="]
    );
    assert_eq!(world.read("seen"), "[]\n");
    assert_lacks(world.stratum(&["config", "get"]).ok().out, TOKEN);
    world.run("redirect me").exits(1).tells("Set baseUrl to the new address");
    assert_eq!(elsewhere.count(), 0);
    world.env("PASS", "a\r\nX-More: b").run("go").exits(1).tells("X-Pass holds a line break");
}

#[test]
fn a_models_settings_lie_over_its_providers_and_nothing_unset_is_sent() {
    let model = Model::with(|_| say("ok"));
    let options = |world: &World| {
        world.run("go").ok();
        let mut request = model.last();
        request
            .as_object_mut()
            .unwrap()
            .retain(|name, _| !["model", "messages", "tools", "stream"].contains(&&**name));
        request
    };
    let world = World::with(&model);
    assert_eq!(options(&world), json!({ "stream_options": { "include_usage": true } }));
    let world = world.provider(json!({
        "topP": 0.5, "reasoningEffort": "low", "extraBody": { "top_k": 20, "more": { "a": 1 } },
        "models": { "tiny": { "topP": 0.75, "extraBody": { "more": { "b": 2 }, "stream_options": null } } },
    }));
    assert_eq!(
        options(&world),
        json!({ "top_p": 0.75, "reasoning_effort": "low", "top_k": 20, "more": { "a": 1, "b": 2 } })
    );
    world
        .provider(json!({ "extraBody": { "stream": false } }))
        .run("go")
        .exits(1)
        .tells("extraBody sets stream");
}

#[test]
fn no_effort_is_spelled_as_each_server_wants_it() {
    let off = json!({ "enable_thinking": false, "thinking": false });
    for (listed, expected) in [
        (json!({ "id": "tiny", "owned_by": "library" }), json!(["none", null, null])),
        (json!({ "id": "tiny", "owned_by": "llamacpp" }), json!(["none", off, null])),
        (json!({ "id": "tiny", "owned_by": "vllm" }), json!(["none", off, null])),
        (
            json!({ "id": "tiny", "supported_parameters": [] }),
            json!([null, null, { "enabled": false }]),
        ),
    ] {
        let model = Model::with(|_| say("ok"))
            .page("/v1/models", Reply::json(200, json!({ "data": [listed] })));
        let world = World::with(&model)
            .provider(json!({ "toolMode": "native", "reasoningEffort": "high" }));
        world.stratum(&["run", "--effort", "none", "go"]).ok();
        let sent = ["reasoning_effort", "chat_template_kwargs", "reasoning"]
            .map(|name| model.last()[name].clone());
        assert_eq!(json!(sent), expected);
    }
}

#[test]
fn the_effort_changes_in_the_chat_and_a_refused_level_costs_no_other() {
    let model = Model::with(|request| match request["reasoning_effort"].as_str() {
        Some("max") => refuse(400, "invalid think value"),
        level => say(&format!("Effort {}.", level.unwrap_or("unset"))),
    });
    let world = World::with(&model).provider(json!({ "reasoningEffort": "low" }));
    let mut pty = crate::chat::open(&world, &["--effort", "max"]);
    pty.turn("one", "Effort unset.").expect("refuses the reasoning effort max");
    pty.turn("/effort high", "effort is high")
        .turn("/clear", "New session")
        .turn("two", "Effort high.");
    pty.turn("/effort default", "effort is low").turn("three", "Effort low.");
    pty.turn("/effort lots", "Write it as");
}

#[test]
fn a_socks_proxy_is_used() {
    let model = Model::with(|_| say("ok"));
    let address = model.url.split('/').nth(2).unwrap().to_owned();
    let proxy = http::listen(move |mut client| {
        let mut message = [0; 300];
        for reply in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
            assert!(client.read(&mut message)? > 0 && message[0] == 5);
            client.write_all(reply)?;
        }
        let mut server = TcpStream::connect(&address)?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        std::thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut client, &mut server).map(drop)
    });
    let world = World::with(&model).provider(json!({ "baseUrl": "http://model.internal/v1" }));
    world.env("ALL_PROXY", &format!("socks5h://127.0.0.1:{proxy}")).run("go").answers("ok");
}
