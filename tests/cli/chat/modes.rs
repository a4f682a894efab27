//! Permission modes, and the rest of the status bar.

use super::*;
use crate::support::model::{delegate, exec};

const SHIFT_TAB: &str = "\x1b[Z";

fn write(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "x" }))
}

#[test]
fn shift_tab_goes_through_every_mode_and_back_with_the_same_tools() {
    let model = Model::script([
        exec("ls"),
        write("asked"),
        say("One."),
        write("refused"),
        say("Two."),
        exec("rm asked"),
        say("Three."),
        write("kept"),
        exec("rm kept"),
        say("Four."),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.expect("asks if risky").keys(SHIFT_TAB).expect("asks before edits");
    pty.keys("a\r")
        .expect("Allow?")
        .expect("write_file asks")
        .keys("y")
        .expect("One.")
        .expect(IDLE);
    pty.keys(SHIFT_TAB).expect("· read-only").turn("b", "Two.");
    assert!(world.has("asked") && !world.has("refused"));
    pty.keys(SHIFT_TAB).expect("· allow all").turn("c", "Three.");
    pty.keys(SHIFT_TAB)
        .expect("asks if risky")
        .keys("d\r")
        .expect("Allow?")
        .keys("n\r")
        .expect("Four.");
    assert!(!world.has("asked") && world.has("kept"));
    let said = model.said_by("user");
    assert!(
        said[1].contains("made this session read-only") && said[2].contains("no longer read-only"),
        "{said:?}"
    );
}

#[test]
fn a_read_only_start_can_be_left_and_a_limit_outlives_clear() {
    let model = Model::script([write("a"), say("One."), write("b"), say("Two.")]);
    let world = World::with(&model);
    let mut pty = open(&world, &["--read-only"]);
    pty.turn("/permissions default", "asks if risky").turn("a", "One.").keys("\x04").exit_code();
    let mut pty = open(&world, &[]);
    pty.keys("/permissions\r")
        .expect("▸ default")
        .turn("read", "· read-only")
        .turn("/clear", "New session")
        .turn("b", "Two.");
    assert!(world.has("a") && !world.has("b"));
}

#[test]
fn a_switch_reaches_a_subagent_that_is_running() {
    let wait = exec("touch began; until [ -e go ]; do sleep .01; done");
    let model = Model::by_task([
        ("go", vec![delegate(&[("code", "job")]), say("Over.")]),
        ("job", vec![wait, write("late"), say("ok")]),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.keys("go\r")
        .until("the command", |_| world.has("began"))
        .keys("/permissions read-only\r")
        .expect("From now on");
    world.write("go", "");
    eventually("the subagent's end", || model.count() == 5);
    assert_has(model.last_of("job").to_string(), "this session is read-only");
    assert!(!world.has("late"));
}

#[test]
fn the_bar_follows_the_branch_and_the_jobs() {
    let job = json!({ "command": "until [ -e go ]; do sleep .01; done", "background": true });
    let model = Model::script([call("exec", job), say("Over.")]);
    let world = World::with(&model);
    world.write(".git/HEAD", "ref: refs/heads/trunk\n");
    let mut pty = Pty::start(&world, &[]);
    pty.expect("⎇ trunk");
    world.write(".git/HEAD", "ref: refs/heads/fix\n");
    pty.turn("go", "Over.").expect("⎇ fix · 1 job");
    world.write("go", "");
    pty.until("the job's end", |pty| !pty.screen().contains("· 1 job"));
}
