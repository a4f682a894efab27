//! `stratum doctor`, completions, the schema and the example config.

use crate::support::embedder::Embedder;
use crate::support::upstream::tool;
use crate::support::*;

/// `status name`, for each check that is not ok. Each of those must have a fix.
fn troubles(ran: &Ran) -> Vec<String> {
    let checks = ran.json().as_array().unwrap().clone();
    assert!(checks.iter().all(|check| (check["status"] == "ok") == check["fix"].is_null()));
    let troubles = checks.iter().filter(|check| check["status"] != "ok");
    troubles
        .map(|check| {
            format!("{} {}", check["status"].as_str().unwrap(), check["name"].as_str().unwrap())
        })
        .collect()
}

#[test]
fn a_sound_set_up_passes() {
    let (model, upstream, embedder) = (
        Model::with(|_| call("ping", json!({}))),
        Upstream::echoing(vec![tool("t")]),
        Embedder::start(),
    );
    let world = World::with(&model)
        .provider(json!({ "contextWindow": 32768 }))
        .config(embedder.settings("m"));
    let told = world
        .config(json!({ "mcp": { "servers": [upstream.entry("notes")] } }))
        .stratum(&["doctor"])
        .ok()
        .out;
    assert!(told.lines().all(|line| line.starts_with("ok ")), "{told}");
    for words in [
        "provider main   tiny at",
        "32768 tokens",
        "the model made one",
        "1 tool",
        "4 dimensions",
        "sandbox",
    ] {
        assert_has(&told, words);
    }
}

#[test]
fn each_fault_is_found_and_has_a_fix() {
    let props = json!({ "default_generation_settings": { "n_ctx": 4096 }, "chat_template_caps": { "supports_tools": false } });
    let (model, port) =
        (Model::with(|_| say("no")).page("/props", Reply::json(200, props)), http::closed_port());
    let closed = format!("http://127.0.0.1:{port}/v1");
    let world = World::with(&model)
        .provider(json!({ "model": "other", "contextWindow": 32768, "toolMode": "native" }))
        .config(json!({
            "agent": { "maxIteration": 5 },
            "provider": { "default": "main", "providers": { "spare": { "baseUrl": closed } } },
            "mcp": { "servers": [{ "name": "gone", "command": "no-such-program" }] },
            "ssh": { "hosts": { "web": { "host": "127.0.0.1", "port": port, "password": "x" } } },
            "memory": { "embeddingEndpoint": { "url": closed } },
        }));
    let expected = "warn config, warn provider main, fail provider spare, warn context window, fail tool calls, fail mcp gone, fail ssh web, fail embeddings";
    assert_eq!(troubles(&world.stratum(&["doctor", "--json"]).exits(1)).join(", "), expected);

    assert_eq!(troubles(&World::new().stratum(&["doctor", "--json"]).exits(1)), ["fail provider"]);
    for (config, fix) in [("{", "Mend the file"), (r#"{"tools":{"undo":false}}"#, "stratum trust")]
    {
        assert_has(
            World::new().write(".stratumrc.json", config).stratum(&["doctor"]).exits(1).out,
            fix,
        );
    }
}

#[test]
fn bash_completes_a_subcommand() {
    let script = format!(
        r#"source <({} completions bash); COMP_WORDS=(stratum mcp se); COMP_CWORD=2; _stratum stratum se mcp; echo "${{COMPREPLY[@]}}""#,
        world::BINARY
    );
    Ran::of(World::new().program("bash").args(["-c", &script]).spawn().unwrap()).answers("serve");
}

#[test]
fn the_schema_is_current_and_the_example_fits_it() {
    let world = World::new();
    let schema = world.stratum(&["config", "schema"]).ok();
    let published = std::fs::read_to_string(checkout("docs/stratumrc.schema.json")).unwrap();
    assert!(schema.out == published, "run: stratum config schema > docs/stratumrc.schema.json");

    // Its lines of settings that are commented out must work too.
    let example = regex::Regex::new(r#"// (["{])"#)
        .unwrap()
        .replace_all(&world.stratum(&["config", "example"]).ok().out, "$1")
        .into_owned();
    std::fs::write(world.state(".stratumrc.json"), example).unwrap();
    let loaded = world.env("CLOUD_KEY", "key").stratum(&["config", "get"]).ok();
    assert_eq!(
        (loaded.err.as_str(), &loaded.json()["ssh"]["hosts"]["web"]["confirmAll"]),
        ("", &json!(true))
    );
    let fits = |config: Value| jsonschema::is_valid(&schema.json(), &config);
    assert!(
        fits(loaded.json())
            && fits(json!({ "tools": { "sandbox": true } }))
            && fits(serde_json::from_str(&data("stratumrc.json")).unwrap())
    );
    assert!(
        !fits(json!({ "agent": { "maxIterations": "many" } }))
            && !fits(json!({ "mcp": { "startup": "soon" } }))
    );
}
