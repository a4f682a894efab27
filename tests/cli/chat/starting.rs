//! Ways to start the chat, and to find a session again.

use super::*;

#[test]
fn a_sentence_is_the_first_message_and_a_word_is_a_mistyped_command() {
    let model = Model::with(|_| say("Over."));
    let world = World::with(&model);
    for (arguments, message) in [
        (&["fix the bug"][..], "fix the bug"),
        (&["chat", "hello", "there"], "hello there"),
        (&["-c", "修复"], "修复"),
    ] {
        let before = model.count();
        let mut pty = open(&world, arguments);
        pty.until("the request", |_| model.count() > before)
            .expect("No files changed")
            .keys("\x04")
            .exit_code();
        assert_eq!(model.said_by("user").last().unwrap(), message);
    }
    assert_eq!(model.said_by("user").len(), 2);
    world.stratum(&["sesions", "list"]).exits(2).tells("Did you mean sessions?");
    world.stratum(&["rnu", "fix the bug"]).exits(2).tells("Did you mean run?");
    world.stratum(&["run", "go", "--resume"]).exits(2).tells("needs an id");
}

#[test]
fn a_renamed_session_is_found_by_its_name() {
    let model = Model::with(|_| say("Over."));
    // In a larger window the chat has two more tools than a run.
    let world = World::with(&model).provider(json!({ "contextWindow": 16_000 }));
    let mut pty = open(&world, &[]);
    pty.turn("apples", "Over.")
        .turn("/rename La  cosecha", "now \"La cosecha\"")
        .turn("/new", "New session");
    pty.keys("pears\r")
        .until("the request", |_| model.count() == 2)
        .expect(IDLE)
        .keys("\x04")
        .exit_code();

    let mut pty = open(&world, &["--resume"]);
    pty.expect("Session:").turn("cosecha", "Resumed").keys("\x04").exit_code();
    let id = world
        .stratum(&["run", "--resume", "La cosecha", "--output-format", "json", "more"])
        .ok()
        .json()["sessionId"]
        .clone();
    assert_eq!(model.said_by("user"), ["apples", "more"]);
    world.stratum(&["sessions", "delete", id.as_str().unwrap()]).ok();
    assert_has(std::fs::read_to_string(world.session_file()).unwrap(), "pears");
}
