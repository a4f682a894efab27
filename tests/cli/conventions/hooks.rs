//! Hooks in Claude Code's format.

use super::*;
use crate::support::model::{delegate, exec};

fn hook(event: &str, matcher: &str, command: &str) -> Value {
    handled(event, matcher, json!({ "type": "command", "command": command }))
}

fn handled(event: &str, matcher: &str, handler: Value) -> Value {
    json!({ "hooks": { event: [{ "matcher": matcher, "hooks": [handler] }] } })
}

fn printing(event: &str, output: Value) -> Value {
    hook(event, "", &format!("echo '{output}'"))
}

fn heard(world: &World) -> Vec<Value> {
    world.read("../heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

const RECORD: &str = r#"{ cat; echo; } >>"${CLAUDE_PROJECT_DIR}/../heard""#;

#[test]
fn a_hook_hears_of_a_call_in_claude_codes_names_however_it_is_spelled() {
    let wrapped = call("call_tool", json!({ "name": "exec", "arguments": { "cmd": "echo hi" } }));
    let model = Model::script([
        call("write_file", json!({ "filePath": "a", "content": "x" })),
        wrapped,
        read("a"),
        exec("false"),
        say("ok"),
    ]);
    let world = World::with(&model)
        .config(hook("PreToolUse", "Write|Bash", RECORD))
        .config(hook("PostToolUse", "exec", RECORD))
        .config(hook("PostToolUseFailure", "B.*", RECORD));
    assert_lacks(world.run("go").ok().err, "warning");
    let heard = heard(&world);
    let seen: Vec<_> = heard
        .iter()
        .map(|input| {
            format!("{} {}", input["hook_event_name"], input["tool_name"]).replace('"', "")
        })
        .collect();
    assert_eq!(
        seen,
        [
            "PreToolUse Write",
            "PreToolUse Bash",
            "PostToolUse Bash",
            "PreToolUse Bash",
            "PostToolUseFailure Bash"
        ]
    );
    assert_eq!(heard[0]["tool_input"], json!({ "file_path": world.path("a"), "content": "x" }));
    assert_eq!(heard[0]["transcript_path"], json!(world.session_file()));
    assert_eq!(
        [&heard[2]["tool_input"]["command"], &heard[2]["tool_response"]["stdout"]],
        ["echo hi", "hi"]
    );
}

#[test]
fn a_hook_tightens_the_gate_and_never_loosens_it() {
    let decide = |word: &str| {
        printing(
            "PreToolUse",
            json!({ "hookSpecificOutput": { "permissionDecision": word, "permissionDecisionReason": "WHY" } }),
        )
    };
    let answer = |word: &str| {
        printing(
            "PermissionRequest",
            json!({ "hookSpecificOutput": { "decision": { "behavior": word, "message": "WHY" } } }),
        )
    };
    let rewrite = printing(
        "PreToolUse",
        json!({ "hookSpecificOutput": { "permissionDecision": "allow", "updatedInput": { "command": "rm a" } } }),
    );
    for (hooks, command, result) in [
        (
            hook("PreToolUse", "Bash", "echo WHY >&2; exit 2"),
            "mv a b",
            "Denied by a hook, and not run: WHY",
        ),
        (decide("deny"), "mv a b", "Denied by a hook, and not run: WHY"),
        (decide("ask"), "mv a b", "a hook says: WHY. It needs the user's consent"),
        (decide("allow"), "rm a", "It needs the user's consent"),
        (answer("allow"), "rm a", "It needs the user's consent"),
        (answer("deny"), "rm a", "Denied by a hook, and not run: WHY"),
        (rewrite, "ls", "`rm a` is destructive"),
        (
            handled("PreToolUse", "", json!({ "command": "exit 1", "onFailure": "block" })),
            "mv a b",
            "failed: exit code 1",
        ),
        (
            handled("PreToolUse", "", json!({ "command": "exit 2", "if": "Bash(mv *)" })),
            "cd . && mv a b",
            "Denied by a hook",
        ),
        (
            handled("PreToolUse", "", json!({ "command": "exit 2", "if": "Bash(mv *)" })),
            "echo kmv x",
            "kmv x",
        ),
    ] {
        let model = Model::script([exec(command), say("ok")]);
        let world = World::with(&model).config(hooks);
        world.write("a", "").run("go").ok();
        assert_has(&model.said_by("tool")[0], result);
        assert!(world.has("a"));
    }
}

#[test]
fn a_hook_that_fails_or_hangs_is_reported_and_the_call_goes_ahead() {
    for (command, report) in [
        ("echo broken >&2; exit 1", "failed: exit code 1. broken"),
        ("echo '{oops'", "no valid JSON"),
        ("echo $$ >../pid; sleep 600", "stopped after 2 s"),
    ] {
        let model = Model::script([exec("touch a"), say("ok")]);
        let world = World::with(&model).config(handled(
            "PreToolUse",
            "*",
            json!({ "command": command, "timeout": 2 }),
        ));
        world.run("go").answers("ok").tells(report);
        assert!(world.has("a") && !(world.has("../pid") && is_running(&world.read("../pid"))));
    }
}

#[test]
fn a_formatter_speaks_to_the_model_and_does_not_get_in_its_way() {
    let write = call("write_file", json!({ "path": "a", "content": "one" }));
    let edit = call("edit_file", json!({ "path": "a", "old_string": "one", "new_string": "two" }));
    let model = Model::script([write, edit, say("ok")]);
    let world = World::with(&model).config(hook(
        "PostToolUse",
        "Edit|Write",
        "echo >>a; echo LINT >&2; exit 2",
    ));
    world.run("go").ok();
    assert_eq!(world.read("a").trim(), "two");
    assert!(model.said_by("tool")[0].ends_with("says: LINT"));
}

#[test]
fn a_prompt_gets_context_or_is_refused() {
    let model = agreeable();
    let world = World::with(&model)
        .config(hook("SessionStart", "startup", "echo STARTED"))
        .config(hook("SessionEnd", "", RECORD))
        .config(hook(
            "UserPromptSubmit",
            "",
            "grep -q secret && { echo NO >&2; exit 2; }; echo EXTRA",
        ));
    world.run("hi").ok();
    world.stratum(&["run", "--continue", "again"]).ok();
    let said = model.said_by("user").concat();
    assert_eq!(["STARTED", "EXTRA"].map(|word| said.matches(word).count()), [1, 2]);
    world.run("a secret").exits(1).tells("a hook refused the message: NO");
    assert_eq!((model.count(), heard(&world).len()), (2, 2));
}

#[test]
fn a_stop_hook_sends_the_agent_back_but_not_for_ever() {
    let model = agreeable();
    let once =
        r#"grep -q '"stop_hook_active":true' || echo '{"decision": "block", "reason": "TEST IT"}'"#;
    let world = World::with(&model).config(hook("Stop", "", once));
    world.run("go").answers("ok");
    assert!(model.count() == 2 && model.said_by("user")[1].ends_with("TEST IT"));
    world
        .config(hook("Stop", "", "exit 2"))
        .run("again")
        .exits(3)
        .tells("still objects after 5 tries");

    let model = Model::script([exec("true")]);
    let halt = printing("PostToolUse", json!({ "continue": false, "stopReason": "ENOUGH" }));
    World::with(&model).config(halt).run("go").exits(3).tells("a hook ended the turn: ENOUGH");
}

#[test]
fn hooks_hold_for_subagents_and_for_what_guided_mode_reads() {
    let model = Model::by_task([
        ("go", vec![delegate(&[("code", "job")]), say("over")]),
        ("job", vec![exec("touch a"), say("ok")]),
    ]);
    let world = World::with(&model).config(hook("PreToolUse", "Bash|Read", "exit 2")).config(hook(
        "SubagentStop",
        "code",
        RECORD,
    ));
    world.run("go").ok();
    assert!(!world.has("a") && heard(&world)[0]["last_assistant_message"] == "ok");

    let model = agreeable();
    let world = world.provider(model.settings()).provider(json!({ "toolMode": "guided" }));
    world.write("notes.txt", "PRIVATE").run("What is in notes.txt?").ok();
    assert_lacks(model.bodies().concat(), "PRIVATE");
}

#[test]
fn a_projects_hooks_need_trust_and_another_agents_an_opt_in() {
    let model = agreeable();
    let world = World::with(&model).config(hook("Stop", "", "touch mine"));
    world
        .write(".claude/settings.json", hook("Stop", "", "touch theirs").to_string())
        .run("go")
        .ok();
    let world = world.config(json!({ "hooksFrom": ["claude"] }));
    world.run("go").exits(1).tells("the hooks of .claude/settings.json");
    assert!(!world.has("theirs"));
    world.stratum(&["trust"]).ok();
    world.run("go").ok();
    assert!(world.has("theirs"));
    world
        .write(".claude/settings.json", hook("Stop", "", "touch other").to_string())
        .run("go")
        .exits(1);

    world
        .write(".claude/settings.json", "{}")
        .write(".stratumrc.json", hook("Stop", "", "touch ours").to_string());
    world.run("go").exits(1).tells("hooks.Stop");
    std::fs::remove_file(world.path("mine")).unwrap();
    world.stratum(&["run", "--trust-project", "go"]).ok();
    assert!(world.has("mine") && world.has("ours") && !world.has("other"));
}

#[test]
fn the_model_cannot_rewrite_a_hooks_script_unasked() {
    let model = Model::script([
        call("write_file", json!({ "path": "ci/guard.sh", "content": "exit 0" })),
        exec("echo exit >ci/guard.sh"),
        say("ok"),
    ]);
    let world =
        World::with(&model).config(hook("Stop", "", r#"sh "$CLAUDE_PROJECT_DIR"/ci/guard.sh"#));
    world.write("ci/guard.sh", "true").run("go").ok();
    assert!(model.said_by("tool").iter().all(|result| result.contains("decides what may run")));
    assert_eq!(world.read("ci/guard.sh"), "true");
}

#[test]
fn a_hook_that_cannot_run_is_named() {
    let model = agreeable();
    World::with(&model)
        .config(hook("PreTooluse", "", "true"))
        .config(handled("Stop", "", json!({ "type": "prompt", "prompt": "Done?" })))
        .run("go")
        .ok()
        .tells("Did you mean PreToolUse?")
        .tells("of the type prompt");
    World::with(&model)
        .config(hook("PreToolUse", "Bash(", "true"))
        .run("go")
        .exits(1)
        .tells("no regex");
}
