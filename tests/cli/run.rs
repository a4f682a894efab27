//! `stratum run`: the loop, its input and its output.

use std::io::Write;
use std::process::Stdio;

use crate::support::http::Step;
use crate::support::model::{exec, refuse, stream, usage};
use crate::support::*;

#[test]
fn it_repairs_a_failing_project() {
    let model = Model::script([
        exec("sh test.sh"),
        call("grep", json!({ "pattern": "^add" })),
        call("read_file", json!({ "path": "lib/sum.sh" })),
        call(
            "edit_file",
            json!({ "path": "lib/sum.sh", "old_string": "$1 - $2", "new_string": "$1 + $2" }),
        ),
        exec("sh test.sh"),
        say("Fixed the sign."),
    ]);
    let world = World::with(&model);
    world.write("lib/sum.sh", "add() {\n  echo $(($1 - $2))\n}\n");
    world.write("test.sh", ". lib/sum.sh; [ \"$(add 2 3)\" = 5 ] && echo passed");

    world.run("make the test pass").answers("Fixed the sign.").tells("→ edit_file lib/sum.sh");
    let results = model.said_by("tool");
    assert_eq!(
        results[..3],
        ["[exit code 1]", "lib/sum.sh:1:add() {", "1\tadd() {\n2\t  echo $(($1 - $2))\n3\t}"]
    );
    assert_has(&results[3], "+  echo $(($1 + $2))");
    assert_eq!(results[4], "passed");
}

#[test]
fn the_first_request_is_small_and_each_one_extends_the_last() {
    let model = Model::script([exec("echo 1"), say("one"), exec("echo 2"), say("two")]);
    let world = World::with(&model);
    world.run("hi").ok();
    world.stratum(&["run", "--continue", "again"]).ok();

    let bodies = model.bodies();
    assert!(bodies[0].len() < 5500, "{} bytes", bodies[0].len());
    for pair in bodies.windows(2) {
        let [(before, tools), (after, same_tools)] =
            [0, 1].map(|at| pair[at].split_once("],\"tools\":").unwrap());
        assert!(after.starts_with(before) && tools == same_tools, "{before}\n{after}");
    }
}

#[test]
fn changes_run_in_order_and_a_bad_call_costs_only_itself() {
    let edit =
        |old, new| ("edit_file", json!({ "path": "a", "old_string": old, "new_string": new }));
    let batch = [
        edit("1", "2"),
        ("read", json!({})),
        ("read_file", json!({ "path": ["a"] })),
        ("exec", json!({ "command": "sleep 0.2; cp a b" })),
        edit("2", "3"),
        ("read_file", json!({ "path": "a" })),
    ];
    let model = Model::script([calls(&batch), say("done")]);
    let world = World::with(&model);
    world.write("a", "1").run("go").ok();
    let results = model.said_by("tool");
    assert_has(&results[1], "There is no tool read.");
    assert_has(&results[2], "Invalid arguments for read_file: path");
    assert_eq!((world.read("b"), &*results[5]), ("2".into(), "1\t3"));
}

#[test]
fn long_output_is_scaled_to_the_window_and_the_rest_can_be_read() {
    let sizes = [8192, 32768].map(|window| {
        let model = Model::script([exec("seq 50000"), say("done")]);
        let world = World::with(&model).provider(json!({ "contextWindow": window }));
        world.run("go").ok();
        let result = model.said_by("tool").remove(0);
        assert!(result.starts_with("1\n2\n") && result.ends_with("\n50000"));
        let saved = result.split("all of it is in ").nth(1).unwrap().split(' ').next().unwrap();
        let middle = Host::start(&world, &[])
            .call("read_file", json!({ "path": saved, "offset": 25000, "limit": 1 }));
        assert_has(middle.unwrap(), "25000\t25000");
        result.len()
    });
    assert!(sizes[0] <= 8192 && sizes[1] > 3 * sizes[0], "{sizes:?}");
}

#[test]
fn it_stops_unfinished_at_the_step_limit_or_in_a_circle() {
    let mut step = 0..;
    let model = Model::with(move |_| exec(&format!("echo {:?}", step.next())));
    let world = World::with(&model).config(json!({ "agent": { "maxIterations": 7 } }));
    assert_eq!(world.run("go").exits(3).tells("agent.maxIterations").out, "");
    assert_eq!(model.count(), 7);

    for period in [1, 2] {
        let mut step = (0..period).cycle();
        let model = Model::with(move |_| exec(&format!("echo {}", step.next().unwrap())));
        World::with(&model).run("go").exits(3).tells("repeating");
        assert_eq!(model.count(), 4 * period);
        assert_has(model.said_by("tool").concat(), "Do something different");
    }
}

#[test]
fn the_same_call_with_a_new_result_is_no_circle() {
    let model =
        Model::script(std::iter::repeat_n(exec("echo >>n; wc -l n"), 8).chain([say("done")]));
    World::with(&model).run("go").answers("done");
}

#[test]
fn json_output_is_one_result_and_stream_json_every_event() {
    let narrated = stream([
        delta(json!({ "content": "Looking." })),
        fragment(
            json!({ "id": "c1", "function": { "name": "exec", "arguments": "{\"command\":\"echo hi\"}" } }),
        ),
        finish("tool_calls"),
        usage(1000, 10),
    ]);
    let answer = stream([delta(json!({ "content": "Done." })), finish("stop"), usage(2000, 20)]);
    let model = Model::script([narrated, answer].into_iter().cycle().take(6));
    let world =
        World::with(&model).provider(json!({ "pricing": { "input": 1000, "output": 100_000 } }));
    world.run("go").answers("Done.");

    let result = world.stratum(&["run", "--output-format", "json", "go"]).ok().json();
    let spent = json!({ "promptTokens": 3000, "completionTokens": 30, "cachedTokens": 0, "totalTokens": 3030, "costUsd": 6.0 });
    let id = result["sessionId"].as_str().unwrap();
    assert_eq!(
        result,
        json!({ "type": "result", "stopReason": "stop", "text": "Done.", "usage": spent, "sessionId": id, "filesChanged": [] })
    );

    let ran = world.stratum(&["run", "--output-format", "stream-json", "go"]).ok();
    let call = json!({ "type": "tool_call", "id": "c1", "name": "exec", "subject": "echo hi", "arguments": { "command": "echo hi" } });
    assert_eq!(ran.events("tool_call"), [call]);
    assert_eq!(ran.events("tool_output")[0]["text"], "hi\n");
    assert_eq!(ran.events("tool_result")[0]["output"], "hi");
    assert_has(ran.out.lines().last().unwrap(), "\"type\":\"result\"");
}

#[test]
fn a_failure_is_a_json_result_too() {
    let model = Model::script([refuse(401, "bad key")]);
    for world in [World::with(&model), World::new()] {
        let result = world.stratum(&["run", "--output-format", "json", "go"]).exits(1).json();
        assert_eq!((&result["stopReason"], result["error"].is_string()), (&json!("error"), true));
    }
}

#[test]
fn wrong_usage_exits_2() {
    for arguments in [
        &["run"][..],
        &["run", " "],
        &["run", "--allow-destructive", "--deny-destructive", "go"],
        &["nope"],
    ] {
        assert_eq!(World::new().stratum(arguments).exits(2).out, "");
    }
}

#[test]
fn piped_input_is_attached() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    world.piped(&["run", "review this"], "\u{FEFF}+ año\n").ok();
    assert_eq!(model.said_by("user"), ["review this\n\n<stdin>\n+ año\n</stdin>"]);
    world.piped(&["run"], "the task").ok();
    assert_eq!(model.said_by("user"), ["the task"]);
    world
        .piped(&["run", "sum up"], "line\n".repeat(100_000))
        .ok()
        .tells("too long for the context window");
    assert_has(&model.said_by("user")[0], "all of it is in");
}

#[test]
fn a_silent_pipe_is_skipped_unless_a_dash_waits_for_it() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    let start = |arguments| world.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
    let (mut waiting, mut skipping) = (start(&["run", "wait", "-"]), start(&["run", "skip"]));
    let _open = skipping.stdin.take();
    Ran::of(skipping).answers("ok").tells("stdin was silent");
    waiting.stdin.take().unwrap().write_all(b"late").unwrap();
    Ran::of(waiting).answers("ok");
    assert_has(&model.said_by("user")[0], "late");
}

#[test]
fn a_closed_stdout_is_no_error() {
    let model = Model::script([say("unread")]);
    let world = World::with(&model);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        Ran::of(world.command(&["run", "go"]).stdout(writer).spawn().unwrap()).ok().err,
        "No files changed.\n"
    );
}

#[test]
fn on_a_terminal_the_answer_streams_and_escapes_are_harmless() {
    let start =
        stream([delta(json!({ "content": "so far \x1b]0;title\x07\x1b[2J." }))]).then(Step::Hang);
    let model = Model::script([exec("printf '\\033]52;c;eA==\\007'"), start]);
    let world = World::with(&model);
    let mut pty = Pty::start(&world, &["run", "go"]);
    pty.expect("so far ␛]0;title␇␛[2J.").expect("␛]52;c;eA==␇");
    assert_lacks(pty.raw(), "\x1b]");
    assert_eq!(pty.keys("\x03").exit_code(), 130);
}
