//! `stratum sessions`, and going on with one.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use crate::support::model::exec;
use crate::support::*;

pub fn talk(world: &World, task: &str) -> String {
    let result = world.stratum(&["run", "--output-format", "json", task]).ok().json();
    result["sessionId"].as_str().unwrap().into()
}

fn talk_elsewhere(world: &World, task: &str) {
    Ran::of(world.command(&["run", task]).current_dir(world.path("../elsewhere")).spawn().unwrap())
        .ok();
}

fn titles(world: &World, arguments: &[&str]) -> Value {
    let listed = world.stratum(&[&["sessions"], arguments, &["--json"]].concat()).ok().json();
    listed.as_array().unwrap().iter().map(|summary| summary["title"].clone()).collect()
}

#[test]
fn a_session_goes_on_by_prefix_or_as_the_projects_latest() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    world.stratum(&["run", "--continue", "go"]).exits(1).tells("no session to continue");
    let mut first = talk(&world, "first");
    talk(&world, "second");
    talk_elsewhere(&world, "foreign");
    world.stratum(&["run", "--no-session", "unsaved"]).ok();
    assert_eq!(titles(&world, &["list"]), json!(["foreign", "second", "first"]));

    world.stratum(&["run", "--continue", "more"]).ok();
    assert_eq!(model.said_by("user"), ["second", "more"]);
    first.pop();
    world.stratum(&["run", "--resume", &first, "again"]).ok();
    assert_eq!(model.said_by("user"), ["first", "again"]);
    assert_eq!(titles(&world, &["list", "--last", "2"]), json!(["first", "second"]));

    world.stratum(&["run", "--resume", "sess_", "go"]).exits(1).tells("fits 3 sessions");
    world.stratum(&["sessions", "export", "../.stratumrc"]).exits(1).tells("no session");
}

#[test]
fn sessions_are_private_exported_deleted_and_pruned() {
    let model = Model::script([exec("echo '```' a-real-secret"), say("ok"), say("ok"), say("ok")]);
    let world = World::with(&model).provider(json!({ "apiKey": "a-real-secret" }));
    let old = talk(&world, "old");
    let file = File::options().append(true).open(world.session_file()).unwrap();
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    assert_has(
        world.stratum(&["sessions", "export", &old]).out,
        "````\n``` [redacted:secret]\n````",
    );
    let exported = world.stratum(&["sessions", "export", &old, "--format", "json"]).json();
    assert_eq!(exported["messages"][3], json!({ "role": "assistant", "content": "ok" }));

    file.set_modified(SystemTime::now() - Duration::from_secs(31 * 86400)).unwrap();
    let unwanted = talk(&world, "unwanted");
    talk(&world, "kept");
    world.stratum(&["sessions", "prune", "--older", "32d"]).ok().tells("Deleted 0");
    world.stratum(&["sessions", "prune", "--older", "30"]).exits(2);
    world.stratum(&["sessions", "prune"]).ok().tells("Deleted 1");
    world.stratum(&["sessions", "delete", &unwanted]).ok();
    assert_eq!(titles(&world, &["list"]), json!(["kept"]));
}

#[test]
fn people_models_and_hosts_search_this_projects_sessions() {
    let model = Model::with(|_| say("noted"));
    let world = World::with(&model);
    let id = talk(&world, "la migración failed twice");
    talk(&world, "unrelated");
    talk_elsewhere(&world, "a foreign migración");
    assert!(!world.state("cache/session-index").exists());
    for words in ["MIGRACION", "failing", "twice AND (\"title:*"] {
        assert_eq!(titles(&world, &["search", words]), json!(["la migración failed twice"]));
    }
    world.stratum(&["run", "--resume", &id, "postscript"]).ok();
    assert_eq!(titles(&world, &["search", "postscript"]), json!(["la migración failed twice"]));

    for index in world.state("cache/session-index").read_dir().unwrap() {
        std::fs::write(index.unwrap().path().join("meta.json"), "damaged").unwrap();
    }
    let mut host = Host::start(&world, &[]);
    let found = host.call("search_sessions", json!({ "query": "migración" })).unwrap();
    assert!(found.starts_with(&id) && !found.contains("foreign"), "{found}");
    assert_has(host.call("search_sessions", json!({ "id": id })).unwrap(), "postscript");
    let listed = host.request("resources/list", json!({}))["result"]["resources"].clone();
    assert_eq!(listed.as_array().unwrap().len(), 2);
    let page = host.request("resources/read", json!({ "uri": listed[0]["uri"] }));
    assert_has(page["result"]["contents"][0]["text"].as_str().unwrap(), "postscript");

    let foreign = world.stratum(&["sessions", "list", "--json"]).json()[1]["id"].clone();
    assert_has(
        host.call("search_sessions", json!({ "id": foreign })).unwrap_err(),
        "another project",
    );
}

#[test]
fn stored_sessions_of_either_program_list_and_resume() {
    for name in ["sess_20261102_101500_a7q.json", "sess_20261226_020000_v1.jsonl"] {
        let model = Model::with(|_| say("ok"));
        let (world, stored) = (World::with(&model), format!("../home/.stratum/sessions/{name}"));
        world.write(&stored, data(name));
        assert_eq!(titles(&world, &["list"]), json!(["find the docs"]));
        for request in ["two", "three"] {
            assert_lacks(
                world
                    .stratum(&["run", "--resume", "sess_2026", request])
                    .ok()
                    .tells("no longer exists")
                    .err,
                "warning",
            );
        }
        assert_eq!(model.said_by("user"), ["find the docs", "two", "three"]);
        assert_eq!(model.said_by("tool"), ["README.md"]);
        assert_eq!(titles(&world, &["list"]), json!(["find the docs"]));
        assert!(world.read(&stored).starts_with(&data(name)));
        assert_eq!(world.read(&stored) == data(name), name.ends_with(".json"));
    }
}

#[test]
fn a_second_process_is_kept_out_of_a_session_in_use() {
    let model = Model::script([
        exec("echo >begun; until [ -e end ]; do sleep 0.02; done"),
        say("ok"),
        say("ok"),
    ]);
    let world = World::with(&model);
    let first = world.spawn(&["run", "first"]);
    world.await_line("begun");
    world.stratum(&["run", "--continue", "intruder"]).exits(1).tells("in use by another Stratum");
    world.stratum(&["sessions", "delete", "sess_"]).exits(1).tells("in use");
    world.write("end", "");
    Ran::of(first).ok();
    world.stratum(&["run", "--continue", "after"]).ok();
    assert_eq!(model.said_by("user"), ["first", "after"]);
}
