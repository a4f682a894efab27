//! Storing, recalling and offering decisions, with no embeddings to be had.

use super::*;
use crate::support::model::tool_names;

fn store(title: &str, content: &str) -> Value {
    json!({ "title": title, "content": content, "type": "tooling", "tags": ["build"], "importance": "high" })
}

#[test]
fn a_decision_is_stored_in_the_shared_format_and_recalled() {
    let secret = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let model = Model::script([
        call("store_decision", store("Use pnpm", &format!("It is faster. The token is {secret}"))),
        call("recall_decisions", json!({ "query": "faster installs" })),
        say("done"),
    ]);
    let world = World::with(&model);
    world.run("remember").answers("done");
    let [entry] = &entries(&world)[..] else { panic!() };
    let id = entry["id"].as_str().unwrap();
    assert!(regex::Regex::new(r"^dec_\d{8}_[0-9a-z]{6}$").unwrap().is_match(id));
    assert_eq!(
        (&entry["type"], &entry["source"], &entry["embedding_ref"]),
        (&json!("tooling"), &json!("agent"), &json!(format!("vec_{id}")))
    );
    assert_lacks(world.read(DECISIONS), secret);
    assert_has(&model.said_by("tool")[1], "- Use pnpm: It is faster.");
    assert_has(&model.said_by("tool")[1], "lexical");
}

#[test]
fn both_files_are_searched_and_a_rewrite_keeps_what_we_do_not_know() {
    let world = World::new();
    let original: Vec<Value> = serde_json::from_str(&data("decisions.json")).unwrap();
    world.write(DECISIONS, format!("\u{FEFF}{}", data("decisions.json").replace('\n', "\r\n")));
    world.write(
        "../home/.stratum/memory/decisions.json",
        r#"[{"id":"dec_mine","title":"Write British English","content":"Always"}]"#,
    );
    assert_eq!(titles(&search(&world, "INSTALACION").ok().tells("lexical")), ["Usar pnpm"]);
    assert_eq!(titles(&search(&world, "british").ok()), ["Write British English"]);
    assert_eq!(search(&world, "title:* AND (\"").ok().json(), json!([]));

    let added = world
        .stratum(&[
            "memory",
            "add",
            "Deploy by tag",
            "Never by branch",
            "--tags",
            "ci,git",
            "--json",
        ])
        .ok()
        .json();
    assert_eq!(entries(&world), [original.clone(), vec![added[0].clone()]].concat());
    assert_eq!(titles(&world.stratum(&["memory", "list", "--json"]).ok()).len(), 3);
    world.stratum(&["memory", "forget", "dec_"]).exits(1).tells("3 decisions begin with");
    world.stratum(&["memory", "forget", added[0]["id"].as_str().unwrap()]).ok();
    world.stratum(&["memory", "forget", "dec_mine"]).ok();
    world.stratum(&["memory", "forget", "dec_mine"]).exits(1).tells("memory list");
    assert_eq!(
        (entries(&world), world.read_state("memory/decisions.json")),
        (original, "[]\n".into())
    );
}

#[test]
fn a_damaged_file_is_reported_and_never_overwritten() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    for damaged in [r#"[{"id":"dec_1","title":"Use"#, r#"{"decisions":[]}"#] {
        world.write(DECISIONS, damaged);
        for command in [&["add", "a", "b"][..], &["list"], &["search", "use"], &["forget", "dec_1"]]
        {
            world
                .stratum(&[&["memory"], command].concat())
                .exits(1)
                .tells("decisions.json is damaged");
        }
        world.run("hi").answers("ok").tells("decisions.json is damaged");
        assert_eq!(world.read(DECISIONS), damaged);
    }
}

#[test]
fn a_repeat_merges_and_a_reversal_replaces_what_it_names() {
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    host.call("store_decision", store("Use pnpm", "It is faster")).unwrap();
    assert_has(
        host.call("store_decision", store("Use pnpm", "It is faster")).unwrap(),
        "Already saved",
    );
    let mut reversal =
        json!({ "title": "Do not use pnpm", "content": "It broke the build", "tags": ["ci"] });
    let id = entries(&world)[0]["id"].clone();
    assert_has(
        host.call("store_decision", reversal.clone()).unwrap(),
        &format!("It is faster ({})", id.as_str().unwrap()),
    );
    assert_eq!(entries(&world).len(), 2);
    reversal["replaces"] = "nothing".into();
    assert_has(host.call("store_decision", reversal.clone()).unwrap_err(), "no decision nothing");
    reversal["replaces"] = id;
    assert_has(host.call("store_decision", reversal).unwrap(), "in place of \"Use pnpm");
    let [entry] = &entries(&world)[..] else { panic!() };
    assert_eq!(
        (&entry["title"], &entry["tags"], &entry["importance"]),
        (&json!("Do not use pnpm"), &json!(["build", "ci"]), &json!("high"))
    );
    assert_eq!(entry["replaced"][0]["content"], "It is faster");
    assert_has(host.call("store_decision", store(" ", "x")).unwrap_err(), "needs a title");
    assert_has(
        host.call("store_decision", store("x", &"y".repeat(20_001))).unwrap_err(),
        "shorten it",
    );
}

#[test]
fn a_reversal_of_the_users_decision_holds_in_this_project_alone() {
    let (world, of_user) =
        (World::new(), r#"[{"id":"dec_mine","title":"Use pnpm","content":"Always"}]"#);
    world.write("../home/.stratum/memory/decisions.json", of_user);
    world.stratum(&["memory", "add", "Use npm", "instead of pnpm", "--replaces", "dec_mine"]).ok();
    assert_eq!(titles(&search(&world, "pnpm")), ["Use npm"]);
    assert_eq!(world.read_state("memory/decisions.json"), of_user);
}

#[test]
fn eight_processes_lose_no_decision() {
    let world = World::new().config(json!({ "memory": { "embeddingModel": "none" } }));
    std::thread::scope(|scope| {
        for writer in 0..8 {
            let mut host = Host::start(&world, &[]);
            scope.spawn(move || {
                for number in 0..100 {
                    host.call(
                        "store_decision",
                        store(&format!("Rule {writer}x{number}"), "Keep it"),
                    )
                    .unwrap();
                }
            });
        }
    });
    let titles: std::collections::HashSet<_> =
        entries(&world).iter().map(|entry| entry["title"].to_string()).collect();
    assert_eq!(titles.len(), 800);
}

#[test]
fn a_kill_during_a_write_loses_nothing() {
    let world = World::new().config(json!({ "memory": { "embeddingModel": "none" } }));
    world.decisions(
        &(0..100).map(|number| (format!("Rule {number}"), "1 ".repeat(500))).collect::<Vec<_>>(),
    );
    let (mut known, mut caught) = (100, 0);
    let drafts = || {
        world
            .path(".stratum/memory")
            .read_dir()
            .unwrap()
            .filter(|file| {
                file.as_ref().unwrap().file_name().to_string_lossy().starts_with(".stratum-")
            })
            .count()
    };
    // A draft that is left behind shows that the kill came in the middle of the write.
    for number in (0..200).take_while(|_| drafts() < 2) {
        let mut child = world.spawn(&["memory", "add", &format!("New {number}"), "x"]);
        while drafts() == caught && child.try_wait().unwrap().is_none() {}
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(entries(&world).len() >= known);
        (known, caught) = (entries(&world).len(), drafts());
    }
    assert_eq!(caught, 2);
    world.stratum(&["memory", "add", "After", "the kills"]).ok();
    assert_eq!(entries(&world).len(), known + 1);
}

#[test]
fn what_bears_on_a_request_is_offered_once_at_its_end() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    world.run("install the packages with pnpm").ok();
    assert!(!world.has(".stratum") && !world.state("models").exists());
    let system = model.said_by("system");

    world.decisions(&[
        ("Use pnpm", "It is faster than npm"),
        ("Deploy by tag", "The pipeline is faster"),
    ]);
    world.run("why is this loop not faster?").ok();
    assert_eq!(model.said_by("user"), ["why is this loop not faster?"]);
    world.run("install the packages with pnpm").ok();
    let offered = "install the packages with pnpm\n\n[Saved decisions that may bear on this]\n- Use pnpm: It is faster than npm (dec_0)";
    assert_eq!(
        (model.said_by("user"), model.said_by("system")),
        (vec![offered.to_owned()], system)
    );
    world.stratum(&["run", "--continue", "pnpm again"]).ok();
    assert_eq!(model.said_by("user"), [offered, "pnpm again"]);
    assert!(!world.state("models").exists());
}

#[test]
fn extraction_is_a_request_of_its_own_and_off_by_default() {
    let model = Model::script([
        say("Fine."),
        say("Noted."),
        call("store_decision", store("Use tabs", "The user said so")),
    ]);
    let world = World::with(&model);
    world.run("we use tabs").answers("Fine.");
    let world =
        world.config(json!({ "memory": { "autoExtract": true, "extractionModel": "small" } }));
    world.run("we use tabs").answers("Noted.").tells("found \"Use tabs\". Saved as");
    assert_eq!(
        (tool_names(&model.last()), &model.last()["model"]),
        (vec!["store_decision"], &json!("small"))
    );
    assert_eq!(entries(&world)[0]["title"], "Use tabs");
}

#[test]
fn a_read_only_session_stores_nothing() {
    let model = Model::script([call("store_decision", store("a", "b")), say("ok")]);
    let world = World::with(&model);
    world.stratum(&["run", "--read-only", "go"]).ok();
    assert_has(&model.said_by("tool")[0], "read-only");
    assert!(!world.has(DECISIONS));
}
