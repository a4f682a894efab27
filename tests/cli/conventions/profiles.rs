//! Claude Code's agents, as profiles.

use super::*;
use crate::support::model::{delegate, tool_names};

#[test]
fn tool_names_are_mapped_and_never_widened() {
    for (keys, tools, warning) in [
        ("tools: Read, Grep, Bash", "grep read_file exec job", ""),
        (
            "tools: [Read, Teleport, mcp__none__x]",
            "read_file",
            "no tool matches Teleport, mcp__none__x.",
        ),
        ("tools: Bash(git *)", "", "no tool matches Bash(git *)."),
        ("tools: Read, Edit, Bash\ndisallowedTools: Edit, Bash(rm *)", "read_file", ""),
        ("tools: Read, Write\npermissionMode: plan", "read_file", ""),
    ] {
        let model = Model::by_task([
            ("go", vec![delegate(&[("checker", "job")]), say("over")]),
            ("job", vec![say("ok")]),
        ]);
        let world = World::with(&model);
        let text = format!(
            "---\nname: checker\ndescription: Use it. Example:\nuser: check\n{keys}\nmodel: sonnet\ncolor: red\n---\nCheck it."
        );
        let ran = world
            .write(".claude/agents/team/file.md", text)
            .run("go")
            .answers("over")
            .tells(warning);
        assert_eq!(ran.err.contains("warning"), !warning.is_empty(), "{}", ran.err);
        let request = model.last_of("job");
        assert_eq!(
            (tool_names(&request).join(" "), &request["model"]),
            (tools.into(), &json!("tiny"))
        );
    }
}

#[test]
fn the_model_hears_of_every_profile_however_many_there_are() {
    let model = agreeable();
    let world = World::with(&model);
    for number in 10..50 {
        world.write(
            &format!("../home/.claude/agents/agent-{number}.md"),
            format!("---\ndescription: {}\n---", "Long. ".repeat(40)),
        );
    }
    world.run("go").ok();
    assert!((10..50).all(|number| model.bodies()[0].contains(&format!("agent-{number}"))));
}
