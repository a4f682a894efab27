//! Command files.

use super::*;

#[test]
fn arguments_count_as_the_folder_has_it_and_none_is_lost() {
    for (folder, body, wanted) in [
        (
            ".claude/commands",
            "---\nargument-hint: [a] [b]\n---\n$0|$1|$ARGUMENTS[2]|$5",
            "a|b c|$1|$5",
        ),
        (".claude/commands", "---\narguments: [x, y, z]\n---\n$z $y $x $HOME", "$1 b c a $HOME"),
        (".claude/commands", "all: $ARGUMENTS", "all: a \"b c\" $1"),
        (".claude/commands", "only $0", "only a\n\nARGUMENTS: a \"b c\" $1"),
        (".opencode/commands", "$1|$2", "a|b c $1"),
        ("../home/.config/opencode/command", "$1|$2|$3|$4.", "a|b c|$1|."),
        ("../home/.stratum/commands", "plain", "plain\n\nARGUMENTS: a \"b c\" $1"),
    ] {
        let model = agreeable();
        World::with(&model).write(&format!("{folder}/x.md"), body).run("/x a \"b c\" $1").ok();
        assert_eq!(model.said_by("user"), [wanted]);
    }
}

#[test]
fn a_file_that_seems_to_count_from_one_is_warned_of() {
    let model = agreeable();
    let world = World::with(&model);
    world
        .write(".claude/commands/git/fix.md", "Fix $1")
        .run("/git:fix 7")
        .ok()
        .tells("has $1 and no $0");
    assert_eq!(model.said_by("user"), ["Fix $1\n\nARGUMENTS: 7"]);
}

#[test]
fn an_argument_stays_text_in_a_command() {
    let model = agreeable();
    let world = World::with(&model);
    let body = "!`echo $1` !`echo \"<$1>\"` !`echo '<$1>'` !`echo \"$(echo $1)\"` $1";
    world.write(".stratum/commands/x.md", body);
    for word in
        ["$(touch${IFS}made)", "it's;touch${IFS}made", "!`touch${IFS}made`", "\";touch${IFS}made;#"]
    {
        world.run(&format!("/x {word}")).ok();
        assert_eq!(model.said_by("user"), [format!("{word} <{word}> <{word}> {word} {word}")]);
        assert!(!world.has("made"));
    }
}

#[test]
fn what_a_file_inserts_passes_the_gate() {
    let model = agreeable();
    let world = World::with(&model);
    world.write("a", "AAA").write("b", "BBB").write(".env", "X=PRIVATE");
    world.write(".claude/commands/wipe.md", "---\nallowed-tools: Bash(rm:*)\n---\n!`rm a`");
    world.run("/wipe").exits(1).tells("/wipe was not sent, since it needs `rm a`");
    assert!(world.has("a") && model.count() == 0);

    world.write(".claude/commands/look.md", "See @a and @.env and !`echo @b`");
    world.piped(&["run", "/look"], "piped @b").ok();
    let said = model.said_by("user").concat();
    assert!(said.contains("AAA") && !said.contains("BBB") && !said.contains("PRIVATE"), "{said}");
    assert_has(said, "and @b\n\n<stdin>\npiped @b");
}

#[test]
fn the_chat_offers_them_and_keeps_its_own_commands() {
    let model = agreeable();
    let world = World::with(&model);
    world.write(
        ".claude/commands/triage.md",
        "---\ndescription: Sort a ticket\n---\nTRIAGE $ARGUMENTS",
    );
    world.write(".claude/commands/undo.md", "MINE");
    let mut pty = crate::chat::open(&world, &[]);
    pty.keys("/tri")
        .expect("Sort a ticket")
        .keys("\t")
        .expect("› /triage")
        .turn("42", "No files changed");
    pty.turn("/undo", "nothing to undo");
    assert_eq!((model.count(), model.said_by("user")), (1, vec!["TRIAGE 42".into()]));
}
