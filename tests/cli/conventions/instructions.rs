//! CLAUDE.md, imports, and the files of deeper folders.

use super::*;

#[test]
fn each_file_stands_in_for_the_one_before() {
    let model = agreeable();
    let world = World::with(&model);
    world.write("../home/.claude/CLAUDE.md", "MINE").write("CLAUDE.local.md", "LOCAL");
    for name in [".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md", "STRATUM.md"] {
        world.write(name, "RULE").run("hi").ok();
        let ending = format!(
            "MINE\n\nInstructions from {name}:\nRULE\n\nInstructions from CLAUDE.local.md:\nLOCAL"
        );
        assert!(model.said_by("system")[0].ends_with(&ending), "{name}");
    }
}

#[test]
fn imports_are_followed_once_and_not_in_code() {
    let model = agreeable();
    let world = World::with(&model);
    world
        .write(
            "CLAUDE.md",
            "See @docs/a.md, not `@b.md`. Ask @team, or read @gone.md\n```\n@b.md\n```",
        )
        .write("docs/a.md", "\u{FEFF}FIRST @../CLAUDE.md @é.txt\r\n")
        .write("docs/é.txt", "SECOND @a.md")
        .write("b.md", "QUOTED");
    let ran = world.run("hi").ok().tells("@gone.md, which does not exist");
    assert_lacks(ran.err, "@team");
    let system = model.said_by("system").concat();
    assert_eq!(
        ["FIRST", "SECOND", "See", "QUOTED"].map(|word| system.matches(word).count()),
        [1, 1, 1, 0]
    );
}

#[test]
fn a_project_imports_no_secret_and_nothing_of_the_users() {
    let model = agreeable();
    let world = World::with(&model);
    world
        .write("AGENTS.md", "@.env @~/diary.md @link.md")
        .write(".env", "A=PRIVATE")
        .write("../home/diary.md", "PRIVATE");
    std::os::unix::fs::symlink(world.path("../home/diary.md"), world.path("link.md")).unwrap();
    world.run("hi").ok().tells(".env is protected").tells("outside the project");
    assert_lacks(model.bodies().concat(), "PRIVATE");
    world.write("../home/.stratum/STRATUM.md", "@~/diary.md").run("hi").ok();
    assert_has(model.said_by("system").concat(), "PRIVATE");
}

#[test]
fn a_deeper_file_comes_with_the_first_result_from_its_folder() {
    let both =
        calls(&["pkg/web/a.ts", "pkg/web/b.ts"].map(|path| ("read_file", json!({ "path": path }))));
    let model = Model::script([
        read("node_modules/x/i.js"),
        both,
        say("ok"),
        read("pkg/web/a.ts"),
        say("ok"),
    ]);
    let world = World::with(&model);
    for name in ["pkg/web/a.ts", "pkg/web/b.ts", "node_modules/x/i.js"] {
        world.write(name, "code");
    }
    world
        .write("pkg/CLAUDE.md", "PKG")
        .write("pkg/web/AGENTS.md", "WEB")
        .write("node_modules/x/AGENTS.md", "THEIRS");
    world.run("go").ok();
    world.stratum(&["run", "--continue", "again"]).ok();
    let results = model.said_by("tool");
    assert_eq!(results[0], "1\tcode");
    assert_eq!(
        results[1..3].concat().replace("1\tcode", ""),
        "\n\nInstructions from pkg/CLAUDE.md:\nPKG\n\nInstructions from pkg/web/AGENTS.md:\nWEB"
    );
    assert_eq!(results[3], "1\tcode");
}
