//! Skills.

use super::*;
use crate::support::model::{exec, tool_names};

fn skill(world: &World, folder: &str, head: &str, body: &str) {
    world.write(&format!("{folder}/SKILL.md"), format!("---\n{head}\n---\n{body}"));
}

fn read_skill(name: &str) -> Reply {
    call("read_skill", json!({ "name": name }))
}

#[test]
fn a_skill_is_listed_and_read_on_demand_and_allows_nothing() {
    let model = Model::script([say("ok"), read_skill("release"), exec("rm a"), say("ok")]);
    let world = World::with(&model);
    world.write("a", "").run("first").ok();
    assert!(!tool_names(&model.last()).contains(&"read_skill"));
    assert_lacks(model.said_by("system").concat(), "kill");

    let head = "name: release\r\ndescription: Use when: cutting a release\r\nallowed-tools: Bash";
    skill(&world, ".claude/skills/release", head, "BODY !`touch b`");
    skill(
        &world,
        ".claude/skills/manual",
        "description: HIDDEN\ndisable-model-invocation: true",
        "x",
    );
    world.run("second").ok();
    assert!(model.said_by("system")[0].ends_with("first:\n- release: Use when: cutting a release"));
    assert_eq!(
        model.said_by("tool")[0],
        "[The skill release. Its files are in .claude/skills/release]\nBODY !`touch b`"
    );
    assert!(world.has("a") && !world.has("b"));
}

#[test]
fn the_project_wins_over_the_user_and_our_folder_over_the_others() {
    let world = World::new();
    for root in ["../home", "."] {
        for folder in [".claude", ".agents", ".stratum"] {
            let place = format!("{root}/{folder}");
            skill(&world, &format!("{place}/skills/x"), &format!("description: {place}"), "x");
            let listed = world.stratum(&["skills", "list", "--json"]).ok().json();
            assert_eq!(
                (listed.as_array().unwrap().len(), &listed[0]["description"]),
                (1, &json!(place))
            );
        }
    }
}

#[test]
fn a_skill_whose_name_is_a_title_goes_by_its_folder() {
    let world = World::new();
    skill(&world, ".claude/skills/hook-writing", "name: Hook Writing", "x");
    skill(&world, ".claude/skills/v2", "name: release", "x");
    let listed = world.stratum(&["skills", "list", "--json"]).ok().json();
    assert_eq!([&listed[0]["name"], &listed[1]["name"]], ["hook-writing", "release"]);
}

#[test]
fn past_the_budget_a_skill_is_found_by_search() {
    let model =
        Model::script([read_skill("rotate the certificates"), read_skill("zz-tls"), say("ok")]);
    let world = World::with(&model);
    for number in 0..300 {
        skill(
            &world,
            &format!(".agents/skills/s{number}"),
            &format!("description: {}", "Other work. ".repeat(30)),
            "x",
        );
    }
    skill(&world, ".agents/skills/zz-tls", "description: Rotating certificates", "BODY");
    world.run("go").ok();
    let system = model.said_by("system").concat();
    assert!(
        system.len() < 3500 && !system.contains("zz-tls") && system.contains("more. To search"),
        "{system}"
    );
    let results = model.said_by("tool");
    assert_has(&results[0], ":\n- zz-tls: Rotating certificates");
    assert_has(&results[1], "BODY");
}

#[test]
fn a_skill_in_use_outlives_a_compaction_in_another_process() {
    let model =
        Model::script([read_skill("x"), read("long"), say("ok"), say("A summary."), say("ok")])
            .allowing_new_prefix();
    let world = World::with(&model);
    skill(&world, ".stratum/skills/x", "description: X", &"A step. ".repeat(50));
    world.write("long", "A line.\n".repeat(900)).run("go").ok();
    world.stratum(&["run", "--continue", "/compact all of it"]).ok();
    world.stratum(&["run", "--continue", "more"]).ok();
    let request = model.last().to_string();
    assert_eq!((request.matches("A step.").count(), request.contains("A summary.")), (50, true));
}

#[test]
fn a_broken_or_linked_skill_costs_only_itself() {
    let model = agreeable();
    let world = World::with(&model);
    world
        .write(".claude/skills/open/SKILL.md", "---\nname: open")
        .write("../home/token", "PRIVATE");
    world.write(".claude/skills/flat.md", "\u{FEFF}# Título\nBODY");
    std::os::unix::fs::symlink(world.path("../home/token"), world.path(".claude/skills/link.md"))
        .unwrap();
    world
        .run("/flat now")
        .ok()
        .tells("never closed, so open is left out")
        .tells("protected, so link is left out");
    assert_has(model.said_by("system").concat(), "- flat: Título");
    assert!(model.said_by("user")[0].ends_with("BODY\n\nARGUMENTS: now"));
    assert_lacks(model.bodies().concat(), "PRIVATE");
}
