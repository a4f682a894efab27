//! Seeing what the agent is doing, and what it has done.

use super::*;
use crate::support::model::exec;

#[test]
fn a_call_that_streams_shows_its_name_and_size() {
    let (release, wait) = gate();
    let start = json!({ "index": 0, "id": "a", "function": { "name": "write_file", "arguments": format!("{{\"path\":\"a\",\"content\":\"{}", "x".repeat(1500)) } });
    let end = json!({ "index": 0, "function": { "arguments": "\"}" } });
    let model = Model::script([
        streamed([Step::Send(fragment(start)), wait, Step::Send(fragment(end))]),
        say("Over."),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.keys("go\r").expect("Writing write_file · 1.5k bytes");
    drop(release);
    pty.expect("Over.");
}

#[test]
fn esc_keeps_the_output_so_far_for_the_user_and_the_model() {
    let model = Model::script([exec("echo $((6 * 7)); sleep 600"), say("Over.")]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.keys("go\r")
        .expect("│ 42")
        .keys("\x1b")
        .expect("Stopped.")
        .expect("│ 42")
        .turn("and?", "Over.");
    assert_eq!(model.said_by("tool"), ["42\n[interrupted, and may have partly run]"]);
}

#[test]
fn a_bang_shows_its_start_and_what_it_changed() {
    let model = Model::script([]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.turn("!seq 100 199 | tee a", "Changed 1 file: a.")
        .expect("│ 100\n")
        .expect("100 lines in all");
    assert_lacks(pty.screen(), "│ 199");
}

#[test]
fn diff_session_shows_each_file_once_from_start_to_now() {
    let model = Model::script([
        exec("echo two >a; echo new >gone"),
        say("ok"),
        exec("echo three >a; mv gone b"),
        say("ok"),
    ]);
    let world = World::with(&model);
    world.write("a", "one\n").run("first").ok();
    world.write("mine", "x").stratum(&["run", "-c", "second"]).ok();
    let patch = world.stratum(&["run", "-c", "/diff session"]).ok().out;
    let changed: Vec<_> = patch
        .lines()
        .filter(|line| line.starts_with(['-', '+']) && !line.starts_with("---"))
        .collect();
    assert_eq!(changed, ["+++ b/a", "-one", "+three", "+++ b/b", "+new"]);
    assert_has(world.stratum(&["run", "-c", "/diff"]).ok().out, "-two");
}
