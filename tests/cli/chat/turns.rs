//! Confirming, steering, stopping and resuming.

use super::*;
use crate::support::model::exec;

#[test]
fn each_answer_to_a_confirmation() {
    let names = ["a", "b", "c", "d"];
    let model = Model::script(
        names.map(|name| exec(&format!("rm {name}"))).into_iter().chain([say("Over.")]),
    );
    let world = World::with(&model);
    names.iter().for_each(|name| _ = world.write(name, ""));
    let mut pty = open(&world, &[]);
    pty.keys("go\r");
    for (name, keys) in [("a", "nkeep it\r"), ("b", "y"), ("c", "!")] {
        pty.expect(&format!("│ rm {name}")).expect("Allow?").keys(keys);
    }
    pty.expect("Over.").expect("allow all");
    assert_eq!(names.map(|name| world.has(name)), [true, false, false, false]);
    assert_has(&model.said_by("tool")[0], "They said: keep it");
}

#[test]
fn typing_and_pasting_never_answer_a_confirmation() {
    let (go, wait) = gate();
    let mut reply = exec("rm a");
    reply.body.insert(0, wait);
    let model = Model::script([reply]);
    let world = World::with(&model);
    world.write("a", "");
    let mut pty = open(&world, &[]);
    pty.keys("go\r").expect("Waiting for the model").keys("y").expect("› y");
    drop(go);
    pty.expect("│ rm a").keys("y!").expect("Allow?").keys("\x1b[200~y\x1b[201~\r\x03");
    pty.expect("Stopped.").expect("› yy!y");
    assert!(world.has("a"));
}

#[test]
fn text_typed_during_a_turn_goes_in_before_the_next_request() {
    let model = Model::script([exec("until [ -e go ]; do sleep .01; done"), say("Noted.")]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.keys("start\r").expect("exec until").keys("use tabs\r").expect("↳ use tabs");
    world.write("go", "");
    pty.expect("Noted.").expect("› use tabs");
    assert_eq!(
        (model.count(), model.said_by("user")),
        (2, vec!["start".into(), "use tabs".into()])
    );
}

#[test]
fn an_interrupt_ends_the_command_keeps_the_conversation_and_returns_queued_text() {
    for key in ["\x1b", "\x03"] {
        let model = Model::script([exec("echo $$ >pid; sleep 600"), say("Going on.")]);
        let world = World::with(&model);
        let mut pty = open(&world, &[]);
        pty.keys("start\r");
        let pid = world.await_line("pid");
        pty.keys("later\r").expect("↳ later").keys(key).expect("Stopped.").expect("› later");
        assert!(!is_running(&pid));
        pty.turn("", "Going on.");
        assert_eq!(model.said_by("user"), ["start", "later"]);
        assert_has(&model.said_by("tool")[0], "Interrupted");
    }
}

#[test]
fn a_session_resumes_with_its_transcript() {
    let model = Model::script([
        exec("echo from-the-tool"),
        say("First **answer**."),
        say("Reply 0."),
        say("Reply 1."),
        say("Reply 2."),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    assert_eq!(pty.turn("first question", "First answer.").keys("\x04").exit_code(), 0);
    let id = world.session_file().file_stem().unwrap().to_str().unwrap().to_owned();
    assert_has(
        pty.expect("To go on").expect("First answer.\n\n└ ").transcript(),
        &format!("· No files changed.\n\nTo go on: stratum chat --resume {}", id.split_at(20).0),
    );

    let ways =
        [&["chat", "--continue"][..], &["chat", "--resume", &id], &["sessions", "resume", &id]];
    for (way, number) in ways.iter().zip(0..) {
        let mut pty = open(&world, way);
        pty.expect("› first question").expect("│ from-the-tool").expect("First answer.");
        pty.turn("more", &format!("Reply {number}.")).keys("\x04").exit_code();
    }
    assert_eq!(model.said_by("user"), ["first question", "more", "more", "more"]);
}

#[test]
fn with_no_terminal_it_points_to_run() {
    World::new().stratum(&[]).exits(2).tells("stratum run");
}

#[test]
fn with_no_provider_a_wizard_sets_one_up() {
    let model = Model::script([say("Hello.")]);
    let world = World::new();
    let mut pty = Pty::start(&world, &[]);
    pty.expect("Base URL")
        .keys(&format!("{}\r", model.url))
        .expect("by number")
        .keys("\r")
        .expect("short name")
        .keys("\r");
    pty.expect("● default tiny").turn("hi", "Hello.");
    assert_has(world.read_state(".stratumrc.json"), &model.url);
}

#[test]
fn with_no_model_the_picker_opens_and_the_choice_is_saved() {
    let model = Model::script([say("One."), say("Two.")]).listing(&["small", "large"]);
    let configured = World::new().provider(json!({ "baseUrl": model.url }));
    let discovered = World::new().env("STRATUM_DISCOVER_URLS", &model.url);
    for (world, reply) in [(configured, "One."), (discovered, "Two.")] {
        let mut pty = Pty::start(&world, &[]);
        pty.expect("▸ small").keys("\x1b[B\r").expect("Now using large").turn("hi", reply);
        assert_eq!(model.last()["model"], "large");
        assert_has(world.stratum(&["providers"]).out, "large");
    }
}
