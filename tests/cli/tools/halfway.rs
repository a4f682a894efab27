//! Tools that meet a model halfway.

use crate::support::*;

/// The result of each call, in one conversation.
fn results(world: World, calls: &[(&str, Value)]) -> (World, Vec<String>) {
    let replies = calls.iter().map(|(name, arguments)| call(name, arguments.clone()));
    let model = Model::script(replies.chain([say("ok")]));
    let world = world.provider(model.settings());
    world.run("go").answers("ok");
    (world, model.said_by("tool"))
}

fn with(files: &[(&str, &str)]) -> World {
    let world = World::new();
    for (name, text) in files {
        world.write(name, text);
    }
    world
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({ "path": path, "old_string": old, "new_string": new }))
}

#[test]
fn an_argument_under_another_name_is_honoured_or_refused() {
    let (world, said) = results(
        with(&[("sub/a", "needle"), ("b", "needle")]),
        &[
            ("exec", json!({ "cmd": "touch made", "workdir": "sub" })),
            ("grep", json!({ "pattern": "NEEDLE", "path": "sub", "-i": true })),
            ("edit_file", json!({ "filePath": "b", "oldString": "needle", "newText": "pin" })),
            ("exec", json!({ "command": "touch never", "user": "nobody" })),
            ("exec", json!({ "command": "touch never", "cwd": ".", "workdir": "sub" })),
            ("write_file", json!({ "file_path": "../elsewhere/never", "content": "x" })),
        ],
    );
    assert!(world.has("sub/made") && world.read("b") == "pin" && !world.has("never"));
    assert_eq!(said[1], "sub/a:1:needle");
    assert_has(&said[3], "does not take \"user\", only command, cwd");
    assert_has(&said[4], "does not take \"workdir\"");
    assert_has(&said[5], "Denied");
}

#[test]
fn an_edit_forgives_lookalikes_in_one_place_and_keeps_the_files_own() {
    for (file, old, new, after) in [
        (
            "Press “Save”, don’t wait…\n",
            "\"Save\", don't wait...",
            "\"Save\", don't leave...",
            "Press “Save”, don’t leave…\n",
        ),
        ("a\u{A0}cafe\u{301} – 1\n", "a café - 1", "a café - 2", "a\u{A0}cafe\u{301} – 2\n"),
        ("\t“a”\n\tb\n", "  \"a\"\n  b", "  \"a\"\n  c", "\t“a”\n\tc\n"),
        ("“a” ”a“\n", "\"a\"", "b", "“a” ”a“\n"),
    ] {
        let (world, said) = results(with(&[("f", file)]), &[edit("f", old, new)]);
        assert_eq!(world.read("f"), after);
        assert_has(&said[0], if file == after { "not in the file" } else { "look-alike" });
    }
}

#[test]
fn names_with_lookalikes_or_brackets_are_found() {
    let world = with(&[
        ("Don’t/9\u{202F}AM.txt", "x"),
        ("app/[slug]/page.tsx", "y"),
        ("app/s/page.tsx", "z"),
    ]);
    let (world, said) = results(
        world,
        &[
            ("read_file", json!({ "path": "Don't/9 AM.txt" })),
            edit("Don't/9 AM.txt", "x", "edited"),
            ("write_file", json!({ "path": "Don't/9 AM.txt", "content": "twin" })),
            ("glob", json!({ "pattern": "Don't/* AM.txt" })),
            ("glob", json!({ "pattern": "app/[slug]/*.tsx" })),
        ],
    );
    assert_eq!(said[0], "1\tx");
    assert!(world.read("Don’t/9\u{202F}AM.txt") == "edited" && !world.has("Don't"));
    assert_eq!(said[3], "Don’t/9\u{202F}AM.txt");
    assert_eq!(said[4], "app/[slug]/page.tsx\napp/s/page.tsx");
}

#[test]
fn a_rewrite_tells_what_it_replaced_unread_and_refuses_a_placeholder() {
    let write = |path, content| ("write_file", json!({ "path": path, "content": content }));
    let (world, said) = results(
        with(&[("a", "1\n2\n3\n"), ("b", "1\n2\n")]),
        &[write("a", "x"), write("a", "y"), write("b", "0\n// ... rest of the file unchanged\n")],
    );
    assert_has(&said[0], "replaced 3 lines that you had not read");
    assert_lacks(&said[1], "not read");
    assert_has(&said[2], "placeholder");
    assert_eq!(world.read("b"), "1\n2\n");
}

#[test]
fn a_change_by_its_own_command_stops_a_rewrite_but_no_edit() {
    let (world, said) = results(
        with(&[("a", "one\n")]),
        &[
            ("read_file", json!({ "path": "a" })),
            ("exec", json!({ "command": "echo two >> a" })),
            ("write_file", json!({ "path": "a", "content": "1\n" })),
            edit("a", "one", "1"),
        ],
    );
    assert_has(&said[2], "Your own command changed a");
    assert_eq!(world.read("a"), "1\ntwo\n");
}

#[test]
fn grep_gives_context_or_only_names() {
    let (_, said) = results(
        with(&[("a", "1\n2\nhit\n4\nhit\n")]),
        &[
            ("grep", json!({ "pattern": "hit", "context": 1 })),
            ("grep", json!({ "pattern": "HIT", "ignore_case": true, "files_only": true })),
        ],
    );
    assert_eq!(said, ["a-2-2\na:3:hit\na-4-4\na:5:hit", "a"]);
}

#[test]
fn a_read_gives_the_length_and_the_rest_of_a_long_line() {
    let file = format!("{}TAIL\n2\n3\n", "é".repeat(2000));
    let (_, said) = results(
        with(&[("a", &file)]),
        &[
            ("read_file", json!({ "path": "a", "limit": 1 })),
            ("read_file", json!({ "path": "a", "offset": 1, "column": 2001 })),
        ],
    );
    assert_has(&said[0], "offset=1, column=2001");
    assert_has(&said[0], "the file has 3 lines");
    assert_eq!(said[1], "1\tTAIL\n2\t2\n3\t3");
}

#[test]
fn overwritten_progress_frames_are_dropped() {
    let command = r"for i in $(seq 900); do printf '\r%d%%' $i; done; printf '\nkept\r\nend\n'";
    let (_, said) = results(World::new(), &[("exec", json!({ "command": command }))]);
    assert_eq!(said, ["900%\nkept\r\nend\n[dropped 899 overwritten progress frames]"]);
}
