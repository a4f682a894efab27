//! Who is asked, and what each answer does. Which commands ask is in `src/hub/src/policy/cases`.

use crate::support::model::exec;
use crate::support::*;

fn removal() -> (Model, World) {
    let model = Model::script([exec("ls && rm a"), say("over")]);
    let world = World::with(&model);
    world.write("a", "");
    (model, world)
}

#[test]
fn with_no_terminal_it_denies_tells_the_model_and_goes_on() {
    let (model, world) = removal();
    world.run("go").answers("over").tells("--allow-destructive");
    assert_has(&model.said_by("tool")[0], "Denied, and not run: `rm a` is destructive");
    assert!(world.has("a"));
}

#[test]
fn flags_and_settings_answer_in_advance() {
    let (_model, world) = removal();
    world.stratum(&["run", "--allow-destructive", "go"]).ok();
    assert!(!world.has("a"));

    let (_model, world) = removal();
    let world = world.config(json!({ "tools": { "confirmDestructive": false } }));
    world.run("go").ok();
    assert!(!world.has("a"));

    let model = Model::script([exec("touch m"), say("over")]);
    let world =
        World::with(&model).config(json!({ "tools": { "destructivePatterns": ["touch"] } }));
    world.run("go").ok();
    assert!(!world.has("m"));
}

#[test]
fn a_terminal_is_not_asked_in_ci_or_with_deny_destructive() {
    for (ci, flags) in [("true", &["run", "go"][..]), ("", &["run", "--deny-destructive", "go"])] {
        let (_model, world) = removal();
        let world = world.env("CI", ci);
        assert_eq!(Pty::start(&world, flags).expect("over").exit_code(), 0);
        assert!(world.has("a"));
    }
}

#[test]
fn a_terminal_answers_no_yes_or_all() {
    let model = Model::script(
        ["a", "b", "c", "d"]
            .map(|name| exec(&format!("rm {name}")))
            .into_iter()
            .chain([say("over")]),
    );
    let world = World::with(&model);
    world.write("a", "").write("b", "").write("c", "").write("d", "");
    let mut pty = Pty::start(&world, &["run", "go"]);
    for (name, answer) in [("a", "\r"), ("b", "sí\r"), ("c", "!\r")] {
        pty.expect(&format!("    rm {name}\nAllow?")).keys(answer);
    }
    assert_eq!(pty.expect("over").exit_code(), 0);
    assert_eq!(["a", "b", "c", "d"].map(|name| world.has(name)), [true, false, false, false]);
}

#[test]
fn a_file_that_changes_while_the_question_is_open_is_kept() {
    let model = Model::script([
        call("write_file", json!({ "path": "../elsewhere/a", "content": "theirs\n" })),
        say("over"),
    ]);
    let world = World::with(&model);
    world.write("../elsewhere/a", "old\n");
    let mut pty = Pty::start(&world, &["run", "go"]);
    pty.expect("-old\n    +theirs\nAllow?");
    world.write("../elsewhere/a", "mine\n");
    pty.keys("y\r").expect("over");
    assert_eq!(world.read("../elsewhere/a"), "mine\n");
}
