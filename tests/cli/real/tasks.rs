//! The checkers of `tests/bench/tasks`.

use crate::support::model::{contents, exec};
use crate::support::*;

/// Whether each task passed, and in how many steps.
fn scores(model: &Model) -> Vec<(bool, u64)> {
    let world = World::new();
    let mut command = world.program("python3");
    command.arg(checkout("tests/bench/tasks/run.py"));
    let ran = Ran::of(
        command
            .args(["--base-url", &model.url, "--stratum", world::BINARY, "--json"])
            .spawn()
            .unwrap(),
    )
    .ok();
    let score = |score: &Value| {
        assert!(score["error"].is_null() && score["tokens"].as_u64() > Some(1000), "{score}");
        (score["passed"] == true, score["steps"].as_u64().unwrap())
    };
    ran.json().as_array().unwrap().iter().map(score).collect()
}

#[test]
#[ignore = "needs Python"]
fn each_fails_untouched_and_passes_when_solved() {
    assert_eq!(scores(&Model::with(|_| say("Done."))), [(false, 1); 30]);
    assert_eq!(scores(&solver("")), [(true, 2); 30]);
}

#[test]
#[ignore = "needs Python"]
fn each_fails_when_another_file_is_damaged() {
    let damage = "echo x > other && git add other; ";
    assert_eq!(scores(&solver(damage)), [(false, 2); 30]);
}

/// Runs `before`, and then the task's own solution.
fn solver(before: &'static str) -> Model {
    let tasks: Value = toml::from_str(include_str!("../../bench/tasks/tasks.toml")).unwrap();
    Model::with(move |request| match &contents(request, "tool")[..] {
        [output] => say(output),
        _ => {
            let mut tasks = tasks.as_object().unwrap().values();
            let task = tasks.find(|task| task["prompt"] == contents(request, "user")[0]).unwrap();
            exec(&format!("{before}{}", task["solution"].as_str().unwrap()))
        }
    })
}
