//! The files that people keep for their other agents.

mod commands;
mod diagnostics;
mod hooks;
mod instructions;
mod mentions;
mod profiles;
mod skills;

use crate::support::*;

fn read(path: &str) -> Reply {
    call("read_file", json!({ "path": path }))
}

fn agreeable() -> Model {
    Model::with(|_| say("ok"))
}

#[test]
fn context_and_doctor_tell_what_is_loaded_and_what_is_skipped() {
    let model = agreeable();
    let world = World::with(&model);
    for name in [
        "AGENTS.md",
        "CLAUDE.md",
        ".agents/skills/x/SKILL.md",
        ".claude/skills/x/SKILL.md",
        ".claude/commands/help.md",
        ".cursorrules",
    ] {
        world.write(name, "text");
    }
    world.write(".claude/settings.json", r#"{ "hooks": { "Stop": [] }, "permissions": {} }"#);
    for arguments in [&["run", "/context"][..], &["doctor"]] {
        let shown = world.stratum(arguments).out.split_whitespace().collect::<Vec<_>>().join(" ");
        for line in [
            "instructions AGENTS.md",
            "skills x",
            "skipped CLAUDE.md: AGENTS.md counts in its place",
            ".claude/skills/x/SKILL.md: .agents/skills/x/SKILL.md counts",
            "/help is a command of Stratum's own",
            "the hooks of .claude/settings.json do not run",
            "permissions of .claude/settings.json are NOT in force",
            ".cursorrules is not read",
        ] {
            assert_has(&shown, line);
        }
    }
}
