//! Going back in a session, going on in a copy, and what belongs to one session alone.

use crate::chat::{IDLE, open};
use crate::sessions::talk;
use crate::support::model::{contents, exec, requests};
use crate::support::*;

/// `put <file> <text>` writes a file, `read <file>` reads one, and `sh <script>` runs one.
fn obedient() -> Model {
    Model::with(|request| {
        let said = requests(request).pop().unwrap();
        let is_request = request["messages"].as_array().unwrap().last().unwrap()["role"] == "user";
        match said.splitn(3, ' ').collect::<Vec<_>>()[..] {
            _ if request["tools"].is_null() => say("SUMMARY"),
            _ if !is_request => say(&format!("Did {said}.")),
            ["put", path, content] => {
                call("write_file", json!({ "path": path, "content": content }))
            }
            ["read", path] => call("read_file", json!({ "path": path })),
            ["sh", ..] => exec(said.trim_start_matches("sh ")),
            _ => say(&format!("Heard {said}.")),
        }
    })
}

fn go_on(world: &World, words: &[&str]) -> Ran {
    world.stratum(&[&["run", "--allow-destructive", "--continue"], words].concat())
}

fn three_turns(world: &World) {
    talk(world, "put a 1");
    go_on(world, &["put a 2"]).ok();
    go_on(world, &["sh echo 3 > a; echo new > b"]).ok();
}

#[test]
fn a_rewind_restores_the_conversation_the_files_or_both_and_redo_takes_it_back() {
    for (parts, file, remembered) in
        [("both", "1", 1), ("conversation", "3\n", 1), ("files", "1", 3)]
    {
        let model = obedient();
        let world = World::with(&model);
        three_turns(&world);
        let log = std::fs::read_to_string(world.session_file()).unwrap();
        assert_has(go_on(&world, &["/rewind"]).ok().out, "2  put a 2");
        for _ in 0..2 {
            go_on(&world, &[&format!("/rewind 2 {parts}")]).ok();
            assert_eq!((&*world.read("a"), world.has("b")), (file, file != "1"), "{parts}");
            go_on(&world, &["/redo"]).ok();
            assert_eq!([world.read("a"), world.read("b")], ["3\n", "new\n"]);
            go_on(&world, &["/redo"]).exits(1).tells("nothing to redo");
        }
        go_on(&world, &["--no-session", "hello"]).ok();
        assert_eq!(model.said_by("tool").len(), 3);

        go_on(&world, &[&format!("/rewind 2 {parts}")]).ok();
        go_on(&world, &["hello"]).ok();
        assert_eq!(model.said_by("tool").len(), remembered);
        assert!(std::fs::read_to_string(world.session_file()).unwrap().starts_with(&log));
    }
}

#[test]
fn a_rewind_shows_what_it_would_do_and_leaves_the_users_later_edit() {
    let model = obedient();
    let world = World::with(&model);
    three_turns(&world);
    go_on(&world, &["/rewind 9"]).exits(1).tells("no message 9");
    go_on(&world, &["/rewind 2 all"]).exits(1).tells("Write it as");
    go_on(&world, &["/rewind 1"])
        .exits(1)
        .tells("forget 3 turns")
        .tells("remove   b")
        .tells("Nothing was rewound");
    world.write("b", "the user's");
    go_on(&world, &["--yes", "/rewind 1"]).exits(1).tells("b: it has changed since");
    assert!(!world.has("a") && world.read("b") == "the user's");
    go_on(&world, &["hello"]).ok();
    assert_eq!(model.said_by("user"), ["hello"]);
    go_on(&world, &["/rewind 4 conversation"]).ok();
    go_on(&world, &["/rewind 4 conversation"]).exits(1);
}

#[test]
fn in_the_chat_esc_twice_lists_the_messages_and_the_one_picked_returns_to_the_draft() {
    for flags in [&[][..], &["--no-session"]] {
        let model = obedient();
        let world = World::with(&model);
        let mut chat = open(&world, flags);
        chat.turn("put a 1", "Did put a 1.").turn("put a 2", "Did put a 2.");
        chat.keys("\x1b").expect("Press Esc again").keys("\x1b").expect("▸ put a 2");
        chat.keys("\r").expect("restore  a").expect("▸ both");
        assert_eq!(world.read("a"), "2");
        chat.keys("\r")
            .expect("has forgotten")
            .until("the draft", |chat| chat.screen().matches("› put a 2").count() == 2);
        assert_eq!(world.read("a"), "1");
        chat.turn("2", "Did put a 22.");
        assert_eq!(model.said_by("user"), ["put a 1", "put a 22"]);
    }
}

#[test]
fn a_fork_has_all_that_was_said_and_leaves_its_source_alone() {
    let model = obedient();
    // In a larger window the chat has two more tools than a run.
    let world = World::with(&model).provider(json!({ "contextWindow": 16_000 }));
    let source = talk(&world, "put a 1");
    let log = std::fs::read(world.session_file()).unwrap();
    world.stratum(&["run", "--fork", "second"]).exits(2);
    world.stratum(&["run", "--resume", &source, "--fork", "second"]).ok().tells("a copy of");
    assert_eq!(model.said_by("user"), ["put a 1", "second"]);
    go_on(&world, &["/undo"]).exits(1).tells("no turn of this session");
    go_on(&world, &["/rewind 1 files"]).exits(1).tells("is a copy of");

    let mut chat = open(&world, &["--resume", &source]);
    chat.turn("/fork", "Made the copy").turn("third", "Heard third.");
    assert_eq!(model.said_by("user"), ["put a 1", "third"]);
    assert_eq!(std::fs::read(world.state(&format!("sessions/{source}.jsonl"))).unwrap(), log);
    assert_eq!(world.stratum(&["sessions", "list", "--json"]).json().as_array().unwrap().len(), 3);
}

#[test]
fn undo_takes_back_its_own_session_and_names_the_request() {
    let model = obedient();
    let world = World::with(&model);
    let first = talk(&world, "put a 1");
    talk(&world, "put b 1");
    assert_has(world.stratum(&["run", "--resume", &first, "/undo"]).ok().out, "\"put a 1\"");
    assert!(!world.has("a") && world.has("b"));
}

#[test]
fn undo_asks_if_the_request_is_not_the_last_or_its_work_is_committed() {
    let model = obedient();
    let world = World::with(&model);
    let git =
        |script: &str| Ran::of(world.program("sh").args(["-ec", script]).spawn().unwrap()).ok();
    world.write("a", "0");
    git(
        "git init -q; git config user.name t; git config user.email t; git add .; git commit -qm 0",
    );
    talk(&world, "put a 1");
    go_on(&world, &["/undo"]).ok();
    go_on(&world, &["sh printf 2 > a"]).ok();
    go_on(&world, &["hello"]).ok();
    go_on(&world, &["/undo"]).exits(1).tells("not your last request");
    go_on(&world, &["sh printf 3 > a"]).ok();
    git("git commit -qam 3");
    go_on(&world, &["/undo"]).exits(1).tells("has been committed");
    assert_eq!(world.read("a"), "3");
    go_on(&world, &["--yes", "/undo"]).ok();
    assert_eq!(world.read("a"), "2");
}

#[test]
fn where_turns_overlap_undo_takes_only_what_is_surely_its_own() {
    let wait = |name: &str, then: &str| {
        exec(&format!("touch ../began{name}; until [ -e ../go{name} ]; do sleep .05; done; {then}"))
    };
    let write = |path: &str| call("write_file", json!({ "path": path, "content": "x" }));
    let model = Model::by_task([
        ("A", vec![wait("A", "touch by-a"), write("a"), say("ok")]),
        ("B", vec![wait("B", "touch by-b"), write("b"), say("ok")]),
    ]);
    let world = World::with(&model);
    let runs = ["A", "B"].map(|name| {
        let run = world.spawn(&["run", "--allow-destructive", "--output-format", "json", name]);
        eventually("the command", || world.has(&format!("../began{name}")));
        (name, run)
    });
    let [a, b] = runs.map(|(name, run)| {
        world.write(&format!("../go{name}"), "");
        Ran::of(run).ok().json()
    });
    assert!(!b["filesChanged"].as_array().unwrap().contains(&json!("a")));
    assert_has(world.stratum(&["undo", "--yes"]).exits(1).out, "by-a: another session may have");
    assert_eq!(["a", "by-a", "b", "by-b"].map(|name| world.has(name)), [true, true, false, false]);
    world.stratum(&["run", "--resume", a["sessionId"].as_str().unwrap(), "/undo"]);
    assert!(!world.has("a"));
}

#[test]
fn a_shell_command_is_a_turn_of_its_own() {
    let model = obedient();
    let world = World::with(&model);
    let mut chat = open(&world, &[]);
    chat.turn("put a 1", "Did put a 1.").turn("!touch b", "✓ exec").turn("/undo", "Undone.");
    assert!(world.has("a") && !world.has("b"));
    chat.turn("/redo", "Redone.").expect(IDLE);
    assert!(world.has("b"));
}

#[test]
fn a_compaction_gets_the_users_words_and_restates_no_undone_request() {
    let model = obedient();
    let world = World::with(&model);
    world.write("long", "words\n".repeat(900));
    talk(&world, "read long");
    go_on(&world, &["put a UNWANTED"]).ok();
    world.stratum(&["undo", "--yes"]).ok();
    go_on(&world, &[&"filler ".repeat(400)]).ok();
    go_on(&world, &["hello"]).ok();
    go_on(&world, &["/compact keep the PORTS"]).ok().tells("Compacted");
    assert_has(&model.said_by("user")[0], "keep the PORTS");
    go_on(&world, &["again"]).ok();
    let restated = contents(&model.last(), "user").concat();
    assert!(restated.contains("read long") && restated.contains("SUMMARY"), "{restated}");
    assert_lacks(restated, "UNWANTED");
}

#[test]
fn what_was_read_is_remembered_across_a_resume_and_forgotten_by_a_rewind() {
    let model = obedient();
    let world = World::with(&model);
    world.write("a", "first");
    talk(&world, "read a");
    world.write("a", "the user's");
    go_on(&world, &["put a x"]).ok();
    assert_has(model.said_by("tool").pop().unwrap(), "has changed since you read it");
    go_on(&world, &["read a"]).ok();
    go_on(&world, &["/rewind 3 conversation"]).ok();
    go_on(&world, &["put a x"]).ok();
    assert_eq!(world.read("a"), "the user's");
    go_on(&world, &["read a"]).ok();
    go_on(&world, &["put a x"]).ok();
    assert_eq!(world.read("a"), "x");
}

#[test]
fn a_session_of_another_project_works_there_if_that_is_trusted() {
    let model = obedient();
    let world = World::with(&model);
    let id = talk(&world, "hello");
    let resume = || {
        Ran::of(
            world
                .command(&["run", "--resume", &id, "put a 1"])
                .current_dir(world.path("../elsewhere"))
                .spawn()
                .unwrap(),
        )
    };
    resume().ok().tells("belongs to the project");
    assert!(world.has("a") && !world.has("../elsewhere/a"));
    world.write(".stratumrc.json", r#"{"tools": {"confirmDestructive": false}}"#);
    resume().exits(1).tells("trust");
}

#[test]
fn sessions_of_version_1_open_whole_go_on_and_rewind() {
    let model = obedient();
    let world = World::with(&model);
    let [planned, worked] = ["sess_20261227_001342_2nc8wf", "sess_20261227_001343_bv4mxp"];
    std::fs::create_dir_all(world.state("sessions")).unwrap();
    for id in [planned, worked] {
        let old = data(&format!("version-1/{id}.jsonl"));
        std::fs::write(world.state(&format!("sessions/{id}.jsonl")), &old).unwrap();
        let records = old.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let said: Value = records
            .filter(|record| record["type"] == "message")
            .map(|record| record["message"].clone())
            .collect();
        assert_eq!(
            world.stratum(&["sessions", "export", id, "--format", "json"]).ok().json()["messages"],
            said
        );
    }
    assert_has(world.stratum(&["run", "--resume", planned]).exits(3).out, "OLD-STEP");
    assert_has(
        world.stratum(&["run", "--resume", worked, "/subagents general-1"]).ok().out,
        "OLD-SUBANSWER",
    );
    world.stratum(&["run", "--resume", worked, "hello"]).ok().tells("no longer exists");
    assert_has(&model.bodies()[0], "OLD-ANSWER ñ");
    assert_has(world.stratum(&["run", "--resume", worked, "/rewind"]).ok().out, "2  hello");

    world.stratum(&["run", "--resume", planned, "/rewind 1 conversation"]).ok();
    world.stratum(&["run", "--resume", planned, "put a 1"]).ok();
    assert_eq!((model.said_by("user"), world.has("a")), (vec!["put a 1".into()], true));
}

#[test]
fn an_undo_record_of_version_1_is_undone() {
    let model = obedient();
    let world = World::with(&model);
    talk(&world, "put a 1");
    let store = world.state("undo").read_dir().unwrap().next().unwrap().unwrap().path();
    let file = store.join("turns").read_dir().unwrap().next().unwrap().unwrap().path();
    let new: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let old = json!({ "schemaVersion": 1, "session": new["session"], "began": new["began"], "before": new["before"], "after": new["after"] });
    std::fs::write(file, old.to_string()).unwrap();
    go_on(&world, &["/undo"]).ok();
    assert!(!world.has("a"));
}
