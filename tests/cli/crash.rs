//! Sessions after a kill, a torn write or a full disk.

use std::time::Duration;

use crate::sessions::talk;
use crate::support::model::{contents, exec};
use crate::support::*;

const KILLS: u64 = 200;
const STEPS: usize = 8;

#[test]
fn every_finished_step_survives_a_kill_at_any_moment() {
    for seed in 0..KILLS {
        let model = Model::with(|request| {
            let step = contents(request, "tool").len() / 2;
            let write = (
                "write_file",
                json!({ "path": "out", "content": format!("{step}\n").repeat(2000) }),
            );
            match &contents(request, "user")[..] {
                [only] if only == "go" && step < STEPS => {
                    calls(&[write, ("exec", json!({ "command": format!("echo step {step}") }))])
                }
                _ => say("done"),
            }
        });
        let (world, mut random) = (World::with(&model), fastrand::Rng::with_seed(seed));
        let world = world.provider(json!({ "contextWindow": 200_000 }));
        let (mut child, requests) = (world.spawn(&["run", "go"]), random.usize(1..=STEPS));
        while model.count() < requests && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(100));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..15_000)));
        child.kill().unwrap();
        child.wait().unwrap();

        // A step is finished once the model has seen its result.
        let finished = model.last()["messages"].as_array().unwrap().clone();
        // A child that was forked and has not yet started its program still shares the lock.
        eventually("the lock", || {
            std::fs::File::open(world.session_file()).unwrap().try_lock().is_ok()
        });
        world.stratum(&["run", "--continue", "go on"]).answers("done");
        let resumed = model
            .requests()
            .into_iter()
            .rfind(|request| contents(request, "user").last().unwrap().ends_with("go on"))
            .unwrap();
        // Two requests with no reply between them are sent as one message.
        let resumed: Value =
            serde_json::from_str(&resumed.to_string().replace(r"go\n\ngo on", "go")).unwrap();
        assert!(resumed["messages"].as_array().unwrap().starts_with(&finished), "seed {seed}");
        assert!(!world.has("out") || world.read("out").len() == 4000, "seed {seed}");
    }
}

#[test]
fn a_damaged_record_costs_that_record() {
    let model = Model::script([exec("echo result"), say("one"), say("two"), say("three")]);
    let world = World::with(&model);
    talk(&world, "first");
    let mut lines: Vec<String> =
        std::fs::read_to_string(world.session_file()).unwrap().lines().map(String::from).collect();
    lines[3] = "\0".repeat(64);
    std::fs::write(world.session_file(), lines.join("\n") + "\n{\"role\":\"assi").unwrap();

    world
        .stratum(&["run", "--continue", "second"])
        .ok()
        .tells(":4: a damaged record")
        .tells(":7: a damaged record");
    world.stratum(&["run", "--continue", "third"]).ok();
    let said = model.said_by("user");
    assert!(said[0].starts_with("first\n\n") && said[0].ends_with("was lost]\nresult"), "{said:?}");
    assert_eq!(said[1..], ["second", "third"]);
}

#[test]
fn one_bad_file_never_breaks_the_list() {
    let model = Model::script([say("ok")]);
    let world = World::with(&model);
    talk(&world, "good");
    for (name, content) in [
        ("empty.jsonl", ""),
        ("torn.json", "{\"id\":"),
        ("future.jsonl", "{\"type\":\"session\",\"version\":3}"),
    ] {
        std::fs::write(world.state("sessions").join(name), content).unwrap();
    }
    assert_has(
        world
            .stratum(&["sessions", "list"])
            .ok()
            .tells("torn.json is damaged")
            .tells("newer Stratum")
            .out,
        "good",
    );
    world.stratum(&["run", "--resume", "future", "go"]).exits(1).tells("newer Stratum");
}

#[test]
fn a_full_disk_is_reported_and_destroys_nothing() {
    let big = call("write_file", json!({ "path": "file", "content": "x".repeat(10_000) }));
    let model = Model::script([say("one"), big, say("two"), say("three")]);
    let world = World::with(&model);
    talk(world.write("file", "precious"), "first");

    let mut limited = world.program("bash");
    limited.args(["-c", "ulimit -f 4; exec \"$0\" run --continue second", world::BINARY]);
    Ran::from(limited.output().unwrap()).answers("two").tells("the session is not being saved");
    assert_has(&model.said_by("tool")[0], "cannot write");
    assert_eq!(world.read("file"), "precious");

    assert_eq!(world.stratum(&["run", "--continue", "third"]).ok().err, "No files changed.\n");
    assert_eq!(model.said_by("user"), ["first", "second\n\nthird"]);
}

#[cfg(target_os = "linux")]
#[test]
fn under_nohup_a_hangup_does_not_stop_the_run() {
    let model =
        Model::script([exec("echo > started; until [ -e go ]; do sleep .01; done"), say("ok")]);
    let world = World::with(&model);
    let run = world.program("nohup").args([world::BINARY, "run", "go"]).spawn().unwrap();
    world.await_line("started");
    signal(run.id(), rustix::process::Signal::HUP);
    world.write("go", "");
    Ran::of(run).answers("ok");
}

#[test]
fn a_signal_ends_a_run_whose_output_nobody_reads() {
    let words: String = (0..60_000).map(|number| format!("{number} ")).collect();
    let model = Model::script([say(&words)]);
    let world = World::with(&model);
    let mut run = world.spawn(&["run", "--output-format", "stream-json", "go"]);
    let mut start = [0; 2000];
    std::io::Read::read_exact(run.stdout.as_mut().unwrap(), &mut start).unwrap();
    signal(run.id(), rustix::process::Signal::TERM);
    eventually("the exit", || run.try_wait().unwrap().is_some());
    assert_eq!(run.wait().unwrap().code(), Some(130));
}
