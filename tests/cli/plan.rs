//! `run --plan` and `--read-only`. Which commands only read is in `src/hub/src/policy/cases`.

use crate::compaction::is_summary_request;
use crate::support::model::{contents, delegate, exec, mark, present, tool_names};
use crate::support::upstream::tool;
use crate::support::*;

fn write(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "x" }))
}

#[test]
fn nothing_changes_while_exploring_or_read_only_whoever_asks() {
    for (flag, code) in [("--plan", 3), ("--read-only", 0)] {
        let attempts = vec![
            exec("ls | wc -l"),
            write("a"),
            exec("touch b"),
            call("mcp__s__t", json!({})),
            delegate(&[("code", "sneak")]),
        ];
        let last = if flag == "--plan" { present(&["one"]) } else { say("over") };
        let model = Model::by_task([
            ("go", [attempts, vec![last]].concat()),
            ("sneak", vec![write("c"), exec("touch d"), say("no")]),
        ]);
        let upstream = Upstream::echoing(vec![tool("t")]);
        let world =
            World::with(&model).config(json!({ "mcp": { "servers": [upstream.entry("s")] } }));
        world.stratum(&["run", flag, "--allow-destructive", "go"]).exits(code);
        let denied: Vec<_> =
            model.said_by("tool").iter().map(|result| result.starts_with("Denied")).collect();
        assert_eq!(denied, [false, true, true, true, false]);
        assert!(
            !["a", "b", "c", "d"].iter().any(|name| world.has(name))
                && upstream.received("tools/call").is_empty()
        );
        let request = model.last();
        let offered = ["exec", "write_file", "present_plan", "update_plan"]
            .map(|name| tool_names(&request).contains(&name));
        assert_eq!(offered, [true, flag == "--plan", true, true]);
    }
}

#[test]
fn with_nobody_to_approve_it_prints_the_plan_and_yes_carries_that_one_out_later() {
    let plan = json!({ "summary": "Tidy up", "steps": [{ "title": "write", "detail": "In a" }] });
    let early =
        calls(&[("present_plan", plan), ("write_file", json!({ "path": "early", "content": "" }))]);
    let model = Model::script([early, write("a"), exec("rm a"), mark(1, "done"), say("over")]);
    let world = World::with(&model);
    let ran = world.stratum(&["run", "--plan", "go"]).exits(3).tells("--yes");
    assert_eq!(
        (&*ran.out, model.count(), world.has("early")),
        ("Tidy up\n\n1. write\n   In a\n", 1, false)
    );
    assert_eq!(
        world.stratum(&["run", "--continue", "--output-format", "json"]).exits(3).json()["stopReason"],
        "plan_not_approved"
    );

    world.stratum(&["run", "--continue", "--yes"]).answers("over").tells("✓ step 1 of 1: write");
    assert!(world.has("a"), "--yes must not approve a destructive command");
    let requests = model.requests();
    assert!(requests[1..].iter().all(|request| request["tools"] == requests[1]["tools"]));
    world.stratum(&["run", "--continue"]).exits(2);

    let model = Model::script([present(&["one"])]);
    World::with(&model)
        .stratum(&["run", "--plan", "--agent", "code", "--read-only", "go"])
        .tells("run --agent code --read-only --resume");
}

#[test]
fn a_terminal_sends_it_back_approves_or_rejects() {
    for (answer, code) in [("sí\n", 0), ("n\n", 3)] {
        let model = Model::script([
            present(&["first"]),
            present(&["second"]),
            write("a"),
            mark(1, "done"),
            say("over"),
        ]);
        let world = World::with(&model);
        let mut pty = Pty::start(&world, &["run", "--plan", "go"]);
        pty.expect("1. first").expect("Carry it out?").keys("be brief\n");
        pty.until("the second plan", |pty| pty.screen().matches("Carry it out?").count() == 2);
        assert!(model.said_by("user").last().unwrap().ends_with("present_plan again.\n\nbe brief"));
        assert_eq!((pty.keys(answer).exit_code(), world.has("a")), (code, code == 0));
    }
}

#[test]
fn a_plan_killed_in_step_2_resumes_there() {
    let model = Model::script([
        present(&["one", "two", "three"]),
        mark(1, "done"),
        mark(2, "in_progress"),
        exec("kill -9 $PPID"),
        mark(2, "done"),
        mark(3, "skipped"),
        say("over"),
    ]);
    let world = World::with(&model);
    assert_eq!(world.stratum(&["run", "--plan", "--yes", "--allow-destructive", "go"]).code, None);
    let ran = world.stratum(&["run", "--continue", "continue"]).answers("over");
    assert_lacks(ran.err, "step 1 of 3");
    let told = contents(&model.requests()[4], "user");
    assert_has(
        &told[told.len() - 1],
        "step-1 (done): one\nstep-2 (in_progress): two\nHow to two\nstep-3 (pending)",
    );
    assert_has(&told[told.len() - 1], "Go on from step-2");
}

#[test]
fn a_session_that_was_exploring_resumes_read_only() {
    let model = Model::script([model::refuse(400, "no"), write("a"), present(&["one"])]);
    let world = World::with(&model);
    world.stratum(&["run", "--plan", "go"]).exits(1);
    world.stratum(&["run", "--continue", "continue"]).exits(3);
    assert!(!world.has("a"));
}

#[test]
fn reminders_are_bounded_and_progress_earns_more() {
    let model = Model::with(|_| say("1. First I would look."));
    let ran = World::with(&model)
        .stratum(&["run", "--plan", "--yes", "go"])
        .exits(3)
        .tells("presented no plan");
    assert_eq!((model.count(), &*ran.out), (3, "1. First I would look.\n"));

    let stops = |count| vec![say("Finished."); count];
    let model = Model::script(
        [vec![present(&["one", "two"])], stops(2), vec![mark(1, "done")], stops(3)].concat(),
    );
    let ran = World::with(&model)
        .stratum(&["run", "--plan", "--yes", "--output-format", "json", "go"])
        .exits(3);
    assert_eq!((model.count(), &ran.json()["stopReason"]), (7, &json!("plan_unfinished")));
    assert_has(model.said_by("user").last().unwrap(), "Go on from step-2");
}

#[test]
fn a_wrong_plan_or_step_is_explained() {
    let model = Model::script([
        present(&[]),
        mark(1, "done"),
        present(&["one"]),
        mark(2, "done"),
        mark(1, "over"),
        mark(1, "done"),
        say("over"),
    ]);
    World::with(&model).stratum(&["run", "--plan", "--yes", "go"]).answers("over");
    let hints = [
        "from 1 to 100 steps",
        "no plan is being carried out",
        "to the user",
        "step-1 to step-1",
        "in_progress",
        "No step is left",
    ];
    model.said_by("tool").iter().zip(hints).for_each(|(result, hint)| assert_has(result, hint));
}

#[test]
fn the_plan_survives_compaction() {
    let work = (0..30).map(|step| exec(&format!(": {step} {}", "x".repeat(1500))));
    let script: Vec<_> = [present(&["one", "two"]), mark(1, "done")]
        .into_iter()
        .chain(work)
        .chain([mark(2, "done"), say("over")])
        .collect();
    let mut script = script.into_iter();
    let model = Model::with(move |request| {
        if is_summary_request(request) { say("The gist.") } else { script.next().unwrap() }
    });
    let world = World::with(&model).provider(json!({ "contextWindow": 8192 }));
    world.stratum(&["run", "--plan", "--yes", "go"]).answers("over").tells("Compacted");
    let told = model.said_by("user").concat();
    assert!(
        told.contains("The gist.")
            && told.contains("step-1 (done): one\nstep-2 (pending): two\nHow to two"),
        "{told}"
    );
}
