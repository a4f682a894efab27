//! Slash commands that reach across the core: in `run`, a reload, and `/init`.

use crate::chat::{gate, open, piece, streamed};
use crate::support::model::{exec, present};
use crate::support::*;

#[test]
fn run_has_the_commands_and_takes_all_else_for_text() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    assert_has(world.run("/help").ok().out, "/rewind [number]");
    assert_has(world.run("/tools").ok().out, "read_file");
    assert_has(world.run("/context").ok().out, "System prompt");
    let result = world.stratum(&["run", "--output-format", "json", "/jobs"]).ok().json();
    assert_eq!(
        [&result["text"], &result["sessionId"]],
        [&json!("There are no background commands."), &Value::Null]
    );
    world.run("/undo 3").exits(1).tells("Write it as: /undo");
    world.run("/compact").ok().tells("nothing to compact");
    assert!(model.count() == 0 && !world.state("sessions").exists());

    world.write("a", "PRIVATE");
    for text in ["/nonsense here", "!touch made", "see @nobody"] {
        world.run(text).answers("ok");
        assert_eq!(model.said_by("user"), [text]);
    }
    world.piped(&["run"], "/undo @a").answers("ok");
    assert_eq!(model.said_by("user"), ["/undo @a"]);
    world.run("see @a").answers("ok");
    assert_eq!(model.said_by("user"), ["[From the user: @a]\n1\tPRIVATE\n\nsee @a"]);
}

#[test]
fn a_reload_brings_new_rules_and_secrets_and_a_broken_config_changes_nothing() {
    let model = Model::script([
        exec("echo later-secret-77"),
        exec("touch made"),
        say("First."),
        exec("touch made"),
        say("Second."),
    ]);
    let world = World::with(&model);
    let mut chat = open(&world, &[]);
    let world = world
        .provider(json!({ "apiKey": "later-secret-77" }))
        .config(json!({ "tools": { "permissions": { "deny": ["exec(touch *)"] } } }));
    chat.turn("/mcp reload", "starting afresh").turn("go later-secret-77", "First.");
    assert_eq!(model.said_by("tool")[0], "[redacted:secret]");
    assert_has(model.authorization().unwrap(), "later-secret-77");
    assert_lacks(
        std::fs::read_to_string(world.session_file()).unwrap() + &world.read_state("history.jsonl"),
        "later-secret-77",
    );

    std::fs::write(world.state(".stratumrc.json"), "{ broken").unwrap();
    chat.turn("/mcp reload", ".stratumrc.json").turn("again", "Second.");
    assert!(!world.has("made"));
}

#[test]
fn init_takes_effect_at_once_and_is_no_part_of_the_conversation() {
    let (release, wait) = gate();
    let model = Model::script([
        streamed([piece("## Overview\n"), wait, piece("REAL-NOTES")]),
        say("# Poem"),
    ]);
    let world = World::with(&model);
    let mut chat = open(&world, &[]);
    chat.keys("/init\r").expect("Overview").keys("write a poem\r").expect("↳ write a poem");
    drop(release);
    chat.expect("Poem");
    assert_has(world.read("STRATUM.md"), "REAL-NOTES");
    assert_has(&model.said_by("system")[0], "REAL-NOTES");
    assert_eq!(model.said_by("user"), ["write a poem"]);
    assert_eq!(world.stratum(&["sessions", "list", "--json"]).json()[0]["title"], "write a poem");
}

#[test]
fn entering_and_leaving_a_plan_keeps_the_start_of_the_request() {
    let model = Model::script([
        say("one"),
        present(&["a"]),
        model::mark(1, "done"),
        say("two"),
        say("three"),
    ]);
    let world = World::with(&model);
    world.run("hello").answers("one");
    world.stratum(&["run", "--continue", "--yes", "/plan tidy"]).answers("two");
    world.stratum(&["run", "--continue", "more"]).answers("three");
    let (first, last) = (&model.requests()[0], model.last());
    assert!(
        first["tools"] == last["tools"]
            && last["messages"]
                .as_array()
                .unwrap()
                .starts_with(first["messages"].as_array().unwrap())
    );
    assert_has(&model.said_by("user")[1], "PLAN MODE");
}

#[test]
fn running_jobs_are_restated_after_a_compaction() {
    let start = call("exec", json!({ "command": "sleep 61", "background": true }));
    let model = Model::script([
        start,
        say(&(0..999).map(|number| format!("word{number} ")).collect::<String>()),
        say("Short."),
        say("SUMMARY"),
        say("Last."),
    ]);
    let world = World::with(&model);
    let mut chat = open(&world, &[]);
    chat.turn("go", "No files changed")
        .turn("more", "Short.")
        .turn("/compact briefly", "Compacted")
        .turn("again", "Last.");
    assert_has(model.said_by("user").concat(), "job-1 local: sleep 61");
}
