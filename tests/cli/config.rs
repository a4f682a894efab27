//! Config files, `stratum config` and `stratum logs`.

use crate::support::model::{exec, refuse};
use crate::support::*;

const FILE: &str = ".stratumrc.json";

#[test]
fn the_project_wins_and_servers_merge_by_name() {
    let servers = json!([{ "name": "a", "command": "one" }, { "name": "b", "command": "two" }]);
    let world = World::new().env("WHO", "a\"ñ${WHO}");
    let world = world.config(json!({ "agent": { "maxIterations": 5, "maxToolRetries": 9 }, "mcp": { "servers": servers } }));
    let saved_on_windows = "\u{FEFF}{ // año\r\n \"agent\": {\"maxIterations\": 6,},\r\n \"mcp\": {\"servers\": [{\"name\": \"b\", \"args\": [\"${WHO}\"]}]}}";
    world.write(FILE, saved_on_windows).write("deep/er/file", "");

    let all = Ran::of(
        world.command(&["config", "get"]).current_dir(world.path("deep/er")).spawn().unwrap(),
    )
    .ok()
    .json();
    assert_eq!(
        (&all["agent"]["maxIterations"], &all["agent"]["maxToolRetries"]),
        (&json!(6), &json!(9))
    );
    assert_eq!(all["mcp"]["servers"][0]["command"], "one");
    assert_eq!(
        (&all["mcp"]["servers"][1]["command"], &all["mcp"]["servers"][1]["args"]),
        (&json!("two"), &json!(["a\"ñ${WHO}"]))
    );
}

#[test]
fn a_broken_file_names_its_line_and_key() {
    for (text, place) in [
        (
            "{\n\"agent\": {\n\"maxIterations\": \"many\"}}",
            ".stratumrc.json:3: agent.maxIterations",
        ),
        ("{\"agent\": {\"compressionThreshold\": 80}}", "0.8 means 80%"),
        ("{\n\"a\": 1\n\"b\": 2}", ".stratumrc.json:"),
        ("{\"mcp\": {\"servers\": [\n{\"command\": \"x\"}]}}", ".stratumrc.json:2: mcp.servers[0]"),
        ("{\"schemaVersion\": 2}", "Upgrade Stratum"),
        ("[]", "must be an object"),
        (&"[".repeat(100_000), ".stratumrc.json:1"),
    ] {
        World::new().write(FILE, text).run("go").exits(1).tells(place);
    }
}

#[test]
fn slips_unset_variables_and_idle_protections_are_warnings() {
    let world = World::new();
    world.write(FILE, "{\"agent\": {\n\"maxIteration\": 3, \"compressorModel\": \"${NOPE}\"},\n\"environments\": {\"live\": {}}}");
    let ran = world.stratum(&["config", "get", "agent.maxIterations"]).answers("50");
    ran.tells(":2: agent.maxIteration is not a setting. Did you mean agent.maxIterations?")
        .tells("${NOPE}, which is not set")
        .tells("live has no \"match\", so it protects nothing");
}

#[test]
fn a_config_of_the_typescript_program_loads_with_one_notice() {
    let world =
        World::new().env("PROXY_KEY", "a-real-secret").env("TAVILY_API_KEY", "another-secret");
    world.write(FILE, data("stratumrc.json"));
    world.stratum(&["trust"]).ok();
    let ran = world.stratum(&["config", "get"]).ok();
    assert_eq!(ran.err.lines().count(), 1, "{}", ran.err);
    assert_eq!(ran.json()["provider"]["providers"]["proxy"]["apiKey"], "[redacted]");
    assert_lacks(ran.out, "-secret");
}

#[test]
fn set_keeps_comments_and_placeholders_and_refuses_what_is_wrong() {
    let world = World::new().env("KEY", "a-real-secret");
    let text = "\u{FEFF}{\r\n  // mine\r\n  \"provider\": { \"providers\": { \"a\": { \"apiKey\": \"${KEY}\", \"model\": \"m\" } } },\r\n  \"agent\": { \"maxIterations\": 1 }\r\n}\r\n";
    world.write(FILE, text);
    world.stratum(&["config", "set", "agent.maxIterations", "9"]).ok();
    world.stratum(&["config", "set", "provider.providers.a.model", "7"]).ok();
    let changed = text.replace(": 1 ", ": 9 ").replace("\"m\"", "\"7\"");
    assert_eq!(world.read(FILE), changed);

    world.stratum(&["config", "set", "agent.maxIterations", "many"]).exits(1).tells("whole number");
    world
        .stratum(&["config", "set", "agent.maxIteration", "3"])
        .exits(1)
        .tells("Did you mean agent.maxIterations?");
    world.stratum(&["config", "set", "--global", "tools.confirmDestructive", "false"]).ok();
    assert_eq!(world.read(FILE), changed);
    assert_has(world.read_state(FILE), "\"confirmDestructive\": false");
}

#[test]
fn the_log_is_structured_rotated_and_redacted() {
    let model = Model::script(
        (0..12).map(|n| exec(&format!("echo {n}"))).chain([refuse(401, "wrong key a-real-secret")]),
    );
    let world = World::with(&model).provider(json!({ "apiKey": "a-real-secret" }));
    let world = world.config(json!({ "logging": { "file": { "maxBytes": 400, "maxFiles": 3 } } }));
    assert_lacks(world.run("go").exits(1).err, "a-real-secret");
    assert_eq!(model.authorization().unwrap(), "Bearer a-real-secret");

    world.stratum(&["logs", "path"]).answers(world.state("logs/stratum.jsonl").to_str().unwrap());
    assert!(
        world.state("logs/stratum.jsonl.2").exists()
            && !world.state("logs/stratum.jsonl.3").exists()
    );
    let tail = world.stratum(&["logs", "tail", "4", "--json"]).ok();
    assert_eq!(
        (tail.json().as_array().unwrap().len(), &tail.json()[3]["message"]),
        (4, &json!("turn ended"))
    );
    assert_has(tail.out, "wrong key [redacted]");
}
