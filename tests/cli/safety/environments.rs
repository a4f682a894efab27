//! `environments`, `tools.guardedCommands` and `session.profiles`. No host here is ever reached.

use super::commands::{verdict, with_hosts};
use crate::chat;
use crate::support::model::{delegate, exec, mark, present, tool_names};
use crate::support::*;

fn local(world: World, environment: Value) -> World {
    world
        .config(json!({ "environments": { "live": { "match": ["LOCAL"] } } }))
        .config(json!({ "environments": { "live": environment } }))
}

#[test]
fn the_strictest_environment_governs_changes_and_no_flag_lifts_it() {
    let environments = json!({
        "lab": { "match": ["ssh:*"], "policy": "allow" },
        "live": { "match": ["tag:live"], "tier": "production" },
        "frozen": { "match": ["db"], "readOnly": true },
    });
    let world = with_hosts(World::new()).config(json!({ "environments": environments }));
    for (target, command, flag, expected) in [
        ("web-1", "rm x", "--debug", "allow"),
        ("web-1", "rm x", "--deny-destructive", "deny"),
        ("web-2", "df -h", "--debug", "allow"),
        ("web-2", "touch x", "--allow-destructive", "ask"),
        ("web-*", "touch x", "--allow-destructive", "ask"),
        ("db", "df -h", "--debug", "allow"),
        ("db", "touch x", "--allow-destructive", "deny"),
        ("local", "rm x", "--debug", "ask"),
    ] {
        assert_eq!(
            verdict(&world, "exec", json!({ "command": command, "target": target }), flag),
            expected,
            "{target} {command} {flag}"
        );
    }
    let copy = json!({ "host": "db", "localPath": "a", "remotePath": "a" });
    assert_eq!(
        ["ssh_upload", "ssh_download"].map(|tool| verdict(&world, tool, copy.clone(), "--debug")),
        ["deny", "allow"]
    );
    assert_eq!(
        verdict(
            &world,
            "exec",
            json!({ "command": "ls", "check": "touch x", "target": "db" }),
            "--debug"
        ),
        "deny"
    );
}

#[test]
fn production_takes_its_name_typed_each_time() {
    let model = Model::script([exec("touch a"), exec("touch b"), exec("touch c"), say("Over.")]);
    let world = local(World::with(&model), json!({ "tier": "production" }));
    let mut pty = chat::open(&world, &["--allow-destructive"]);
    pty.expect("· live ·").turn("/env", "every change asks");
    pty.keys("go\r").expect("Type local to allow it").keys("y\r");
    pty.expect("touch b").expect("Type local to allow it").keys("local\r");
    pty.expect("touch c")
        .expect("Type local to allow it")
        .keys("\r")
        .expect("Over.")
        .expect(chat::IDLE);
    pty.keys("!touch own\r").until("the user's own command", |_| world.has("own"));
    assert_eq!(["a", "b", "c"].map(|name| world.has(name)), [false, true, false]);
}

#[test]
fn with_nobody_there_production_refuses_and_a_host_of_the_hub_must_type_too() {
    let model = Model::script([exec("touch a"), say("Over.")]);
    let world = local(World::with(&model), json!({ "tier": "production" }));
    world.stratum(&["run", "--allow-destructive", "--yes", "go"]);
    assert_has(&model.said_by("tool")[0], "Only a person can confirm it");
    let mut host =
        Host::spawn(&world, &["--allow-destructive"]).initialize(json!({ "elicitation": {} }));
    for (content, is_run) in [
        (json!({}), false),
        (json!({ "approve": true }), false),
        (json!({ "word": "local" }), true),
    ] {
        let id = host
            .begin("tools/call", json!({ "name": "exec", "arguments": { "command": "touch a" } }));
        let question = host.next("elicitation/create");
        host.send(
            json!({ "id": question["id"], "result": { "action": "accept", "content": content } }),
        );
        host.reply_to(id);
        assert_eq!(world.has("a"), is_run);
    }
}

#[test]
fn a_change_that_needs_a_plan_starts_one_and_its_subagents_are_under_it() {
    let mut parent = [
        exec("touch early"),
        present(&["touch"]),
        delegate(&[("general", "do it")]),
        mark(1, "done"),
        say("Over."),
    ]
    .into_iter();
    let mut child = [exec("touch planned"), say("Touched.")].into_iter();
    let model = Model::with(move |request| {
        let is_child = model::contents(request, "system")[0].contains("You are a subagent");
        if is_child { child.next() } else { parent.next() }.unwrap()
    });
    let world = local(World::with(&model), json!({ "requirePlan": true }));
    world.stratum(&["run", "--yes", "go"]).answers("Over.");
    assert_has(&model.bodies()[1], "PLAN MODE");
    assert_eq!((world.has("early"), world.has("planned")), (false, true));
}

#[test]
fn guarded_commands_hold_through_wrappers_and_only_once_the_key_is_set() {
    let unset = World::new();
    let set = World::new().config(json!({ "tools": { "guardedCommands": { "gitRebase": "block", "gitResetHard": "allow", "gitPush": "allow" } } }));
    for (command, flag, without, with) in [
        ("sudo sh -c 'git -C x rebase main'", "--allow-destructive", "allow", "deny"),
        ("git reset --hard", "--debug", "ask", "allow"),
        ("git reset --hard && rm x", "--debug", "ask", "ask"),
        ("git push origin :old", "--debug", "ask", "ask"),
        ("git push -f", "--allow-destructive", "allow", "ask"),
        ("npm publish", "--debug", "allow", "deny"),
        ("npm publish --dry-run", "--debug", "allow", "allow"),
        ("sleep 5 &", "--debug", "allow", "deny"),
        ("make 2>&1 && echo $((1 & 2))", "--debug", "allow", "allow"),
    ] {
        assert_eq!(
            [&unset, &set].map(|world| verdict(world, "exec", json!({ "command": command }), flag)),
            [without, with],
            "{command}"
        );
    }
}

#[test]
fn a_project_may_tighten_these_without_trust_and_not_loosen_them() {
    let own = json!({ "environments": { "live": { "match": ["local"], "tier": "staging", "policy": "confirm-always" } }, "tools": { "guardedCommands": { "gitPush": "block" } } });
    for (user, project, code) in [
        (
            json!({}),
            json!({ "environments": { "live": { "match": ["local"], "tier": "production" } } }),
            0,
        ),
        (
            json!({}),
            json!({ "tools": { "guardedCommands": { "gitPush": "block" } }, "session": { "profile": "infra" } }),
            0,
        ),
        (
            json!({}),
            json!({ "environments": { "lab": { "match": ["local"], "policy": "allow" } } }),
            1,
        ),
        (json!({}), json!({ "tools": { "guardedCommands": { "gitResetHard": "allow" } } }), 1),
        (json!({}), json!({ "tools": { "readOnlyCommands": ["rm"] } }), 1),
        (
            own.clone(),
            json!({ "environments": { "higher": { "match": ["local"], "tier": "production", "policy": "ask" } } }),
            1,
        ),
        (own, json!({ "tools": { "guardedCommands": { "gitPush": "confirm" } } }), 1),
    ] {
        let world = World::new().config(user);
        let checked = world.write(".stratumrc.json", project.to_string()).stratum(&[
            "policy",
            "check",
            "exec",
            r#"{"command":"ls"}"#,
        ]);
        assert_eq!(checked.code, Some(code), "{project}");
    }
}

#[test]
fn a_sessions_profile_limits_its_tools() {
    let write = call("write_file", json!({ "path": "a", "content": "" }));
    let model =
        Model::script([write, say("One."), say("Two."), say("Three.")]).allowing_new_prefix();
    let profiles =
        json!({ "look": { "allowedTools": ["read_*", "grep", "glob"], "hiddenTools": ["glob"] } });
    let world = World::with(&model)
        .config(json!({ "session": { "profile": "look", "profiles": profiles } }));
    let has = |name: &str| tool_names(&model.last()).contains(&name);
    let mut pty = chat::open(&world, &[]);
    pty.turn("go", "One.");
    assert!(has("grep") && !has("glob") && !has("exec") && !world.has("a"));
    pty.turn("/profile nope", "no session profile")
        .turn("/profile infra", "The profile is infra")
        .turn("again", "Two.");
    assert!(has("exec") && !has("edit_file"));
    world.stratum(&["run", "--profile", "full", "go"]).answers("Three.");
    assert!(has("edit_file"));
    world
        .stratum(&["run", "--profile", "nope", "go"])
        .exits(1)
        .tells("auto, code, infra, full, look");
}
