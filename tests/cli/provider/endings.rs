//! A turn ends with the truth: no call passes for an answer, and the changes come from the record.

use crate::support::model::{exec, messages, refuse, stream};
use crate::support::*;

fn result(world: &World) -> Value {
    world.stratum(&["run", "--output-format", "json", "go"]).ok().json()
}

#[test]
fn a_call_that_never_parses_is_neither_run_nor_the_answer() {
    let model = Model::with(|_| say("I will do it.\n<<invoke exec>> command: touch made"));
    let world = World::with(&model).provider(json!({ "toolMode": "native" }));
    assert_eq!(world.run("go").exits(1).tells("cannot be parsed").out, "");
    assert!(model.count() == 3 && !world.has("made"));
}

#[test]
fn an_endless_reply_is_stopped_and_asked_for_once_more() {
    for field in ["content", "reasoning_content"] {
        let endless = || {
            let sentences = std::iter::repeat_n(
                delta(json!({ field: "Let me look at that once more. " })),
                2000,
            );
            stream(sentences).then(http::Step::Hang)
        };
        let model = Model::script([endless(), say("ok"), endless(), endless()]);
        let world = World::with(&model);
        world.run("go").answers("ok");
        assert_lacks(&model.bodies()[1], "once more");
        world.run("go").exits(3).tells("kept repeating itself");
    }
}

#[test]
fn polling_is_no_loop() {
    let poll = std::iter::repeat_n(exec("sleep 0.1; echo pending"), 6);
    World::with(&Model::script(poll.chain([say("ok")]))).run("go").answers("ok");
}

#[test]
fn the_changed_files_come_from_the_record() {
    let write = |path| call("write_file", json!({ "path": path, "content": "new" }));
    let model = Model::script([
        say("I have changed it all."),
        exec("echo x > 'by command'; mv old moved; echo x > ignored"),
        write("src/é.txt"),
        write("same"),
        write("../elsewhere/denied"),
        say("Nothing changed."),
    ]);
    let world = World::with(&model);
    world.write("old", "x").write("same", "new").write(".gitignore", "ignored\n");
    world.run("go").ok().tells("No files changed.");
    assert_eq!(
        result(&world)["filesChanged"],
        json!(["by command", "ignored", "moved", "old", "src/é.txt"])
    );
}

#[test]
fn without_snapshots_it_says_what_it_does_not_know() {
    let write = call("write_file", json!({ "path": "a", "content": "new" }));
    let model = Model::script([write, exec("touch b"), say("ok")]);
    let world = World::with(&model).config(json!({ "tools": { "undo": false } }));
    world.run("go").ok().tells("Changed 1 file: a, not counting what commands did.");
}

#[test]
fn no_assistant_turn_is_made_up_even_for_a_server_that_wants_one() {
    let mut replies = [exec("true"), say(""), say("ok")].into_iter();
    let model = Model::with(move |request| match model::has_user_after_result(request) {
        true => refuse(400, "Unexpected role 'user' after role 'tool'"),
        false => replies.next().unwrap(),
    });
    World::with(&model).run("go").answers("ok");
    assert_eq!(messages(&model.last(), "assistant").count(), 1);
    assert_has(&model.said_by("tool")[0], "Your reply was empty");
}

#[test]
fn the_prompt_has_the_date_and_the_branch_also_in_a_worktree() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    world.write(".git/HEAD", "ref: refs/heads/fix/año\n").run("go").ok();
    assert_has(&model.said_by("system")[0], "git branch fix/año). Today is 20");
    std::fs::remove_dir_all(world.path(".git")).unwrap();
    world
        .write(".git", "gitdir: ../elsewhere\n")
        .write("../elsewhere/HEAD", "ref: refs/heads/side\n");
    world.run("go").ok();
    assert_has(&model.said_by("system")[0], "git branch side)");
}
