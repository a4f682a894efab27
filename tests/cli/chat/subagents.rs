//! The tree of subagents, and `/subagents`.

use super::*;
use crate::support::model::{delegate, exec};

#[test]
fn the_tree_is_live_and_each_transcript_can_be_read_later() {
    let wait =
        |then| vec![exec("until [ -e go ]; do sleep .01; done"), then, say("It is **fine**.")];
    let model = Model::by_task([
        (
            "go",
            vec![
                delegate(&[
                    ("shell", "check the disk"),
                    ("code", "fix the test"),
                    ("research", "find it"),
                ]),
                say("Over."),
            ],
        ),
        ("check the disk", wait(exec("echo 42%"))),
        ("fix the test", wait(exec("rm a"))),
        ("find it", vec![say("Found.")]),
    ]);
    let world = World::with(&model).config(json!({ "agents": { "maxConcurrency": 2 } }));
    world.write("a", "");
    let mut pty = open(&world, &[]);
    pty.keys("go\r").until("both commands", |pty| pty.screen().matches("exec until").count() == 2);
    insta::assert_snapshot!("subagent_tree", pty.steady());
    world.write("go", "");
    pty.expect("[code-2] exec asks").expect("Allow?").keys("y").expect("Over.").expect(IDLE);
    pty.turn("/subagents shell-1", "┃   │ 42%").keys("\x04").exit_code();

    let mut pty = open(&world, &["--continue"]);
    pty.keys("/subagents\r")
        .expect("▸ research-3  completed · find it")
        .keys("\x1b[B")
        .expect("▸ code-2")
        .keys("\r");
    pty.expect("┃ code-2 · completed · 3 steps").expect("┃ ✓ exec rm a").expect("┃ ◆ It is fine.");
    pty.turn("/agents", "changes code and tests it");
}

#[test]
fn a_question_stays_beside_its_prompt_while_others_finish() {
    let model = Model::by_task([
        ("go", vec![delegate(&[("code", "wait"), ("code", "remove")]), say("Over.")]),
        ("wait", vec![exec("until [ -e go ]; do sleep .01; done"), say("Waited.")]),
        ("remove", vec![exec("rm a"), say("Removed.")]),
    ]);
    let world = World::with(&model).config(json!({ "agents": { "maxConcurrency": 2 } }));
    let mut pty = open(&world, &[]);
    pty.keys("go\r").expect("Allow?");
    world.write("go", "");
    eventually("the first report", || {
        std::fs::read_to_string(world.session_file()).unwrap().contains("code-1 completed")
    });
    pty.keys("n")
        .expect("│ rm a\n\n? No.")
        .keys("\r")
        .expect("│ rm a\n  Denied.")
        .expect("Waited.");
}
