use std::os::unix::fs::MetadataExt;

use crate::support::*;

/// Starts a child that ignores TERM and one that leaves the session, and writes their ids.
const STUBBORN: &str =
    "(trap '' TERM; sleep 600) & a=$!; setsid sleep 600 & echo $a $! >pids; echo early; wait";

#[test]
fn a_command_reports_its_output_and_how_it_ended() {
    let world = World::new();
    world.write("a b/file", "");
    let mut host = Host::start(&world, &[]);
    assert_eq!(
        host.exec("echo 1; echo 2 >&2; echo 3; exit 7"),
        Err("1\n2\n3\n[exit code 7]".into())
    );
    assert_eq!(host.exec("true").unwrap(), "[no output, exit code 0]");
    assert_eq!(host.exec("printf 'a\\377b'").unwrap(), "a\u{FFFD}b");
    assert_eq!(
        host.call("exec", json!({ "command": "ls; cat", "cwd": "a b", "stdin": "in" })).unwrap(),
        "file\nin"
    );
    assert_has(
        host.call("exec", json!({ "command": "touch m", "target": "ssh:web" })).unwrap_err(),
        "ssh:web",
    );
    assert!(!world.has("m"));
}

#[test]
fn nothing_that_waits_for_a_person_hangs_the_call() {
    let world =
        World::new().env("EDITOR", "vi").env("GIT_SEQUENCE_EDITOR", "vi").env("PAGER", "less");
    let mut host = Host::start(&world, &[]);
    host.exec("cat").unwrap();
    assert_has(host.exec("read x </dev/tty").unwrap_err(), "/dev/tty");
    assert_eq!(
        host.exec("echo $EDITOR $GIT_EDITOR $GIT_SEQUENCE_EDITOR $PAGER").unwrap(),
        "false false false cat"
    );
    assert_has(
        host.exec("(until [ -e stop ] || [ ! -e .git ]; do sleep 0.1; done) & echo begun").unwrap(),
        "still running",
    );
    world.write("stop", "");
}

#[test]
fn a_timeout_leaves_nothing_running_and_a_call_can_ask_for_longer() {
    let world = World::new().config(json!({ "tools": { "bashTimeout": 1000 } }));
    let mut host = Host::start(&world, &[]);
    assert_has(host.exec(STUBBORN).unwrap_err(), "early\n[timed out after 1000 ms");
    assert!(!world.read("pids").split(' ').any(is_running));
    assert_eq!(
        host.call("exec", json!({ "command": "sleep 1.2; echo late", "timeout": 60_000 })).unwrap(),
        "late"
    );
}

#[test]
fn ctrl_c_leaves_nothing_running_and_every_call_has_a_result() {
    let batch = calls(&[
        ("exec", json!({ "command": STUBBORN })),
        ("exec", json!({ "command": "touch second" })),
    ]);
    let model = Model::script([batch, say("resumed")]);
    let world = World::with(&model);
    let child = world.spawn(&["run", "go"]);
    let pids = world.await_line("pids");
    signal(child.id(), rustix::process::Signal::INT);
    Ran::of(child).exits(130).tells("--resume");
    assert!(!pids.split(' ').any(is_running) && !world.has("second"));
    assert_has(world.read_state("logs/exec-audit.jsonl"), "\"cancelled\"");

    world.stratum(&["run", "--continue", "go on"]).answers("resumed");
    let results = model.said_by("tool");
    assert_has(&results[0], "may have partly run");
    assert_has(&results[1], "Not run");
}

#[test]
fn output_streams_in_order_while_the_command_runs_and_a_host_can_cancel() {
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    let arguments = json!({ "command": "echo $$ >pid; for n in 1 2 3; do echo $n; sleep 0.1; done; sleep 600" });
    let id = host.begin(
        "tools/call",
        json!({ "name": "exec", "arguments": arguments, "_meta": { "progressToken": "mine" } }),
    );
    let mut seen = String::new();
    while seen.len() < 6 {
        let report = host.receive();
        assert_eq!(report["params"]["progressToken"], "mine");
        seen += report["params"]["message"].as_str().unwrap();
    }
    assert_eq!(seen, "1\n2\n3\n");
    host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    eventually("the command to end", || !is_running(&world.read("pid")));
}

#[test]
fn each_command_is_audited_without_its_secrets() {
    let world = World::new();
    Host::start(&world, &[])
        .call(
            "exec",
            json!({ "command": "API_KEY=hunter2hunter2 cat; exit 3", "stdin": "private" }),
        )
        .unwrap_err();
    let record: Value = serde_json::from_str(&world.read_state("logs/exec-audit.jsonl")).unwrap();
    assert_eq!(record["command"], "API_KEY=[redacted] cat; exit 3");
    assert_eq!(
        (&record["status"], &record["exitCode"], &record["target"]),
        (&json!("exited"), &json!(3), &json!("local"))
    );
    assert_lacks(record.to_string(), "private");
    assert_eq!(world.state("logs/exec-audit.jsonl").metadata().unwrap().mode() & 0o777, 0o600);

    let world = World::new().config(json!({ "tools": { "auditLog": false } }));
    Host::start(&world, &[]).exec("true").unwrap();
    assert!(!world.state("logs/exec-audit.jsonl").exists());
}

#[test]
fn a_command_longer_than_an_argument_may_be_runs_whole_and_unasked() {
    let world = World::new();
    let text = "añ $x 'b' \\c\n".repeat(25_000);
    let mut host = Host::start(&world, &[]);
    assert_eq!(
        host.exec(&format!("cat > f <<'EOF'\n{text}EOF\nx='1 2'; printf '<%s>' $# $x")).unwrap(),
        "<0><1><2>"
    );
    assert!(world.read("f") == text);
    assert!(
        host.exec(&format!("{}{}", "a $(".repeat(40), ")".repeat(40)))
            .unwrap_err()
            .starts_with("Denied")
    );
}
