//! The model is far too small to be an agent. These test the wire and the loop.

use super::{Server, part, parts_file};
use crate::external::with_servers;
use crate::install::try_task;
use crate::support::*;

const KEY: &str = "test-key-of-llama";

fn llama(template: &str, flags: &str) -> (Server, World) {
    let (world, port) = (World::new(), http::free_port().to_string());
    let mut command = world.program(&format!("{}/bin/llama-server", part("LLAMA")));
    command.args([
        "-m",
        &format!("{}/smol.gguf", part("MODEL")),
        "--chat-template-file",
        &parts_file(template),
    ]);
    command.args(format!("--host 127.0.0.1 --port {port} --api-key {KEY} --jinja -np 1 -t 1 --temp 0 --offline --no-ui {flags}").split(' '));
    let server = Server::start(&mut command);
    let world =
        world.provider(json!({ "baseUrl": format!("http://127.0.0.1:{port}/v1"), "apiKey": KEY, "toolMode": "native" }));
    eventually("llama-server", || world.stratum(&["provider", "models"]).code == Some(0));
    (server, world.config(json!({ "agent": { "maxIterations": 4 } })))
}

fn events(world: &World, arguments: &[&str]) -> Ran {
    world.stratum(&[&["run", "--output-format", "stream-json"], arguments].concat())
}

#[test]
#[ignore = "needs llama.cpp"]
fn it_completes_three_tasks() {
    let (_server, world) = llama("ci.jinja", "-c 4096 -n 128");
    let ran = events(&world, &["Run the command: echo hi"]).ok();
    assert_eq!(ran.events("tool_result")[0]["output"], "hi");
    assert_eq!(ran.events("status").last().unwrap()["contextWindow"], 4096);

    assert_has(
        world.write("notes.txt", "banana").run("Read the file notes.txt").ok().out,
        "banana",
    );
    world.run("Write the text hello to the file out.txt").ok();
    assert_eq!(world.read("out.txt"), "hello");
    world.provider(json!({ "apiKey": "wrong" })).run("hi").exits(1).tells("apiKey");
}

#[test]
#[ignore = "needs llama.cpp"]
fn the_second_turn_reuses_the_cached_prompt_and_overflow_is_recognised() {
    let (_server, world) = llama("tools.jinja", "-c 2048 -n 8");
    let world = world.config(json!({ "agent": { "maxIterations": 1 } }));
    let usage = |arguments| events(&world, arguments).events("result")[0]["usage"].clone();
    let first = usage(&["Say hello."])["promptTokens"].as_u64().unwrap();
    let second = usage(&["--continue", "Say it again."]);
    assert!(
        first > 500 && second["cachedTokens"].as_u64().unwrap() >= first,
        "{first} then {second}"
    );

    world
        .run(&"one two three ".repeat(1000))
        .exits(1)
        .tells("does not fit the context window")
        .tells("holds 2048 tokens");
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_small_model_is_guided_and_the_server_holds_it_to_the_form() {
    let (_server, world) = llama("tools.jinja", "-c 2048 -n 200");
    let world = world.provider(json!({ "toolMode": "auto" }));
    let doctor = world.stratum(&["doctor"]).out;
    assert_has(&doctor, "guided, because the model is small");
    assert_has(&doctor, "the model made one");
}

#[test]
#[ignore = "needs llama.cpp"]
fn it_accepts_schemas_that_it_would_refuse_unreduced() {
    let properties = json!({
        "unanchored": { "type": "string", "pattern": "[a-z]+" },
        "lookahead": { "type": "string", "pattern": "^(?!x).*$" },
        "bound": { "type": "string", "maxLength": 100_000 },
        "typeless": { "description": "any" },
        "boolean": true,
        "misspelt": { "type": "strng" },
        "dangling": { "$ref": "#/$defs/nothing" },
        "cyclic": { "$ref": "#" },
    });
    let upstream = Upstream::echoing(vec![
        json!({ "name": "odd", "inputSchema": { "type": "object", "properties": properties } }),
    ]);
    let (_server, world) = llama("ci.jinja", "-c 32768 -n 128");
    let ran =
        events(&with_servers(world, &[upstream.entry("s")]), &["Run the command: echo hi"]).ok();
    assert_eq!(ran.events("tool_result")[0]["output"], "hi");
    assert_lacks(ran.err, "set aside");
}

#[test]
#[ignore = "needs llama.cpp"]
fn try_falls_back_to_the_measured_model_where_the_default_cannot_be_had() {
    let world = World::new()
        .env("PATH", &format!("{}/bin:{}", part("LLAMA"), std::env::var("PATH").unwrap()))
        .env("LLAMA_ARG_N_PREDICT", "4");
    try_task(&world, "hi")
        .exits(1)
        .tells("weights of HuggingFaceTB/SmolLM3-3B")
        .tells("STRATUM_TRY_YES=1");

    // The tiny model stands in for the converted weights.
    let folder = world.state("try/SmolLM3-3B");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join(".complete"), "").unwrap();
    std::os::unix::fs::symlink(
        format!("{}/smol.gguf", part("MODEL")),
        folder.join("SmolLM3-3B-Q4_0.gguf"),
    )
    .unwrap();
    let ran = try_task(&world, "hi").tells("SmolLM3-3B takes its place").tells("No files changed.");
    let address = ran.err.split_once("at http://").unwrap().1.split('/').next().unwrap();
    assert!(
        std::net::TcpStream::connect(address).is_err() && !world.state(".stratumrc.json").exists()
    );
}

#[test]
#[ignore = "needs llama.cpp"]
fn try_asks_before_a_download_and_checks_it() {
    let hub = http::serve(|_| {
        Reply::text(200, "").header("x-linked-etag", format!("\"{}\"", "0".repeat(64)))
    });
    let world = World::new().env("HF_ENDPOINT", &hub).env("STRATUM_BIN", world::BINARY);
    for (answer, outcome) in
        [("n\r", "nothing was downloaded"), ("y\r", "does not match its checksum")]
    {
        let mut pty = Pty::program(&world, &[&checkout("install/try.sh"), "hi"], 200, 30);
        assert_eq!(pty.expect("Download Qwen/").keys(answer).expect(outcome).exit_code(), 1);
    }
}

#[test]
#[ignore = "needs llama.cpp"]
fn its_grammar_lets_the_arguments_of_call_tool_be_filled() {
    let model = Model::script([say("ok")]);
    let upstream = Upstream::echoing(
        (0..400).map(|number| upstream::tool(&format!("tool_{number}"))).collect(),
    );
    with_servers(World::with(&model), &[upstream.entry("many")]).run("go").ok();
    let tool = model.last()["tools"]
        .as_array()
        .unwrap()
        .iter()
        .find(|tool| tool["function"]["name"] == "call_tool")
        .unwrap()
        .clone();

    // The same converter makes the grammar of a tool's arguments, and of a reply in a schema.
    let (_server, world) = llama("tools.jinja", "-c 2048");
    let url = world
        .stratum(&["config", "get", "provider.providers.main.baseUrl"])
        .out
        .trim()
        .replace("/v1", "/completion");
    let wanted = r#"{"name": "weather", "arguments": {"city": "Paris"}}"#;
    let body = json!({ "prompt": format!("{wanted}\n").repeat(6), "json_schema": tool["function"]["parameters"], "n_predict": 40 });
    let curl =
        ["-sS", "-H", &format!("Authorization: Bearer {KEY}"), "-d", &body.to_string(), &url];
    let reply = Ran::of(world.program("curl").args(curl).spawn().unwrap()).ok().json();
    assert_eq!(
        serde_json::from_str::<Value>(reply["content"].as_str().unwrap()).unwrap()["arguments"],
        json!({ "city": "Paris" })
    );
}

#[test]
#[ignore = "needs llama.cpp"]
fn it_gives_a_typed_answer_and_refuses_an_image_without_failing_the_turn() {
    let (_server, world) = llama("ci.jinja", "-c 4096 -n 128");
    super::takes_a_schema_and_an_effort_and_tells_of_sight(&world);
    let world = crate::images::seeing(world.provider(json!({ "model": "tiny" })));
    world
        .stratum(&["run", "--image", "a.png", "Say yes."])
        .tells("refused an image")
        .tells("image input is not supported");
}
