//! Profiles: finding them, reading them, and what they may and may not change.

use crate::support::model::{contents, delegate, exec, tool_names};
use crate::support::upstream::tool;
use crate::support::*;

fn listed(world: &World, name: &str) -> Value {
    let all = world.stratum(&["agents", "list", "--json"]).ok().json();
    all.as_array().unwrap().iter().find(|profile| profile["name"] == name).unwrap().clone()
}

#[test]
fn the_project_wins_over_the_user_and_the_user_over_the_built_ins() {
    let world = World::new();
    assert_eq!(world.stratum(&["agents", "list"]).ok().err, "");
    assert!(
        ["general", "research", "code", "shell"]
            .iter()
            .all(|name| listed(&world, name)["path"].is_null())
    );
    world.write("../home/.stratum/agents/code.md", "---\ndescription: mine\n---");
    assert_eq!(listed(&world, "code")["description"], "mine");
    assert_eq!(listed(world.profile("code", "description: ours"), "code")["description"], "ours");
}

#[test]
fn files_load_as_people_save_them() {
    let world = World::new();
    for (text, description) in [
        (
            "\u{FEFF}---\r\ndescription: Revisión: rápida\r\nallowedTools: grep, mcp__*\r\n--- \r\nBody",
            "Revisión: rápida",
        ),
        (
            "\n---\nname: p\ndescription: >\n  two\n  lines\nallowedTools:\n  - grep\n---\n",
            "two lines",
        ),
        ("---\rdescription: old Mac\r---\rBody", "old Mac"),
        ("---\n---\nOnly a prompt", ""),
        ("Only a prompt\n---\nwith a rule", ""),
        ("", ""),
    ] {
        assert_eq!(
            listed(world.write(".stratum/agents/p.md", text), "p")["description"],
            description,
            "{text}"
        );
    }
}

#[test]
fn a_broken_profile_is_named_with_its_line_and_costs_only_itself() {
    for (line, why) in [
        ("destructivePolicy: never", "unknown variant `never`"),
        ("budget: { maxIterations: 0 }", "budget.maxIterations"),
        ("budget: { maxSteps: 3 }", "maxSteps"),
        ("allowedtools: [grep]", "Did you mean allowedTools?"),
        ("allowedTools: [\"gr[ep\"]", "glob"),
        ("allowedTools: [grep", ""),
    ] {
        let model = Model::by_task([
            ("go", vec![delegate(&[("code", "x"), ("general", "y")]), say("over")]),
            ("y", vec![say("fine")]),
        ]);
        let world = World::with(&model);
        world.profile("code", &format!("description: a: b\n{line}"));
        world.run("go").answers("over").tells("code.md:3: ").tells(why);
        let reports = model.said_by("tool");
        assert!(
            reports[0].contains("code.md:3") && reports[1].contains("completed"),
            "{reports:?}"
        );
        world.stratum(&["run", "--agent", "code", "go"]).exits(1);
    }
}

#[test]
fn a_profile_gives_the_prompt_the_tools_and_the_model() {
    for arguments in [&["run", "go"][..], &["run", "--agent", "reviewer", "job"]] {
        let main = Model::script([delegate(&[("reviewer", "job")]), say("over")]);
        let desk = Model::script([exec("touch a"), say("over")]);
        let upstream = Upstream::echoing(vec![tool("t")]);
        let servers = [upstream.entry("docs"), upstream.entry("other")];
        let world = World::with(&main).config(json!({ "provider": { "providers": { "desk": desk.settings() } }, "mcp": { "servers": servers } }));
        world.profile("reviewer", "mode: subagent\nallowedTools: [grep, \"mcp__docs__*\"]\nprovider: desk\nmodel: demo:7b");
        world.stratum(arguments).answers("over");
        let request = desk.last();
        // A session can make a plan, whatever its profile. A subagent cannot.
        let plans =
            if arguments.contains(&"--agent") { &["present_plan", "update_plan"][..] } else { &[] };
        assert_eq!(
            (tool_names(&request), &request["model"]),
            ([&["grep"], plans, &["mcp__docs__t"]].concat(), &json!("demo:7b"))
        );
        assert!(contents(&request, "system")[0].ends_with("Be reviewer."));
        assert_has(&contents(&request, "tool")[0], "your profile does not allow");
        assert!(main.requests().iter().all(|request| request["model"] == "tiny"));
    }
}

#[test]
fn a_profile_can_only_tighten_the_policy() {
    for (policy, flags, confirms, runs) in [
        ("destructivePolicy: allow", &[][..], true, false),
        ("destructivePolicy: allow", &["--allow-destructive"], true, true),
        ("destructivePolicy: ask", &["--allow-destructive"], true, false),
        ("destructivePolicy: deny", &["--allow-destructive"], true, false),
        ("destructivePolicy: deny", &[], false, false),
        ("", &[], false, true),
        ("allowedTools: [exec]", &["--agent", "boss"], false, false),
    ] {
        let model =
            Model::script([delegate(&[("p", "job")]), exec("rm a"), say("ok"), say("over")]);
        let world =
            World::with(&model).config(json!({ "tools": { "confirmDestructive": confirms } }));
        world.profile("p", policy).profile("boss", "allowedTools: [delegate_task]").write("a", "");
        world.stratum(&[&["run", "go"], flags].concat()).answers("over");
        assert_eq!(!world.has("a"), runs, "{policy} {flags:?}");
    }
}
