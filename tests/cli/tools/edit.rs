use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use crate::support::*;

fn edit(host: &mut Host, path: &str, old: &str, new: &str) -> Result<String, String> {
    host.call("edit_file", json!({ "path": path, "old_string": old, "new_string": new }))
}

#[test]
fn an_edit_changes_only_the_bytes_that_were_asked_for() {
    let utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let cases: &[(&[u8], &str, &str, &[u8])] = &[
        (b"a\r\nb\r\nc\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\n"),
        (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
        (b"\xEF\xBB\xBFk=1\n", "k=1", "k=2", b"\xEF\xBB\xBFk=2\n"),
        (b"k=1", "1", "2", b"k=2"),
        (b"caf\xE9 = 1\n", "= 1", "= 2", b"caf\xE9 = 2\n"),
        (b"caf\xE9 = 1\n", "caf\u{FFFD} = 1", "caf\u{FFFD} = 2", b"caf\xE9 = 2\n"),
        (&utf16("\u{FEFF}año=1\r\n"), "año=1", "año=ñ\nb", &utf16("\u{FEFF}año=ñ\r\nb\r\n")),
        (b"x = 1\n", "1", "$0 \\1 ${a}", b"x = $0 \\1 ${a}\n"),
        (b"if a:\n\tf()\n\tg()\n", "    f()", "    h()", b"if a:\n\th()\n\tg()\n"),
    ];
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    for (index, (before, old, new, after)) in cases.iter().enumerate() {
        let name = index.to_string();
        world.write(&name, before);
        let report = edit(&mut host, &name, old, new).unwrap();
        assert_eq!(fs::read(world.path(&name)).unwrap(), *after, "case {index}");
        assert_has(&report, "@@");
        assert_eq!(report.contains("loose match"), old.starts_with("    "), "{report}");
    }
}

#[test]
fn an_edit_that_is_unsure_changes_nothing_and_says_why() {
    let cases: &[(&[u8], &str, &str, &str)] = &[
        (b"x=0\ny=1\nx=0\n", "x=0", "x=1", "at lines 1, 3"),
        (b"aaa", "aa", "b", "matches 2 times"),
        (b"x\n", "", "y", "old_string is empty"),
        (b"\tf()\n\tf()\n", "  f()", "  g()", "not in the file"),
        (b"zero\nbegin\nreal\nend\n", "begin\ninvented\nend", "x", "2\tbegin\n3\treal\n4\tend"),
        (b"caf\xE9 = 1\n", "1", "ñ", "not UTF-8"),
    ];
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    for (index, (content, old, new, why)) in cases.iter().enumerate() {
        let name = index.to_string();
        world.write(&name, content);
        assert_has(edit(&mut host, &name, old, new).unwrap_err(), why);
        assert_eq!(fs::read(world.path(&name)).unwrap(), *content);
    }
    host.call(
        "edit_file",
        json!({ "path": "0", "old_string": "x=0", "new_string": "x=1", "replace_all": true }),
    )
    .unwrap();
    assert_eq!(world.read("0"), "x=1\ny=1\nx=1\n");
}

#[test]
fn links_and_modes_survive_and_a_write_is_a_rename() {
    let world = World::new();
    world.write("real", "one").write("twin", "one");
    fs::set_permissions(world.path("real"), Permissions::from_mode(0o751)).unwrap();
    symlink("real", world.path("link")).unwrap();
    fs::hard_link(world.path("twin"), world.path("other twin")).unwrap();
    let inode = world.path("real").metadata().unwrap().ino();

    let mut host = Host::start(&world, &[]);
    edit(&mut host, "link", "one", "two").unwrap();
    host.call("write_file", json!({ "path": "twin", "content": "2" })).unwrap();

    let real = world.path("real").metadata().unwrap();
    assert!(world.path("link").is_symlink());
    assert_eq!((world.read("real"), real.mode() & 0o7777), ("two".into(), 0o751));
    assert_ne!(real.ino(), inode);
    assert_eq!(world.read("other twin"), "2");
    assert_eq!(world.path("").read_dir().unwrap().count(), 5, "a draft was left behind");
}

#[test]
fn a_file_that_changed_since_it_was_read_is_not_overwritten() {
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    world.write("a", "one\n");
    host.call("read_file", json!({ "path": "a" })).unwrap();
    world.write("a", "one\nmine\n");
    assert_has(edit(&mut host, "a", "one", "two").unwrap_err(), "changed since you read it");
    assert_has(
        host.call("write_file", json!({ "path": "a", "content": "" })).unwrap_err(),
        "changed since",
    );

    host.call("read_file", json!({ "path": "a" })).unwrap();
    edit(&mut host, "a", "one", "two").unwrap();
    edit(&mut host, "a", "two", "three").unwrap();
    assert_eq!(world.read("a"), "three\nmine\n");
}

#[test]
fn write_file_makes_folders_and_keeps_the_form_of_what_it_replaces() {
    let world = World::new();
    world.write("dos", "\u{FEFF}a\r\n");
    let mut host = Host::start(&world, &[]);
    for path in ["new/año 1/$(x).txt", "dos"] {
        host.call("write_file", json!({ "path": path, "content": "b\n" })).unwrap();
    }
    assert_eq!(world.read("new/año 1/$(x).txt"), "b\n");
    assert_eq!(world.read("dos"), "\u{FEFF}b\r\n");
    assert_has(
        host.call("write_file", json!({ "path": "new", "content": "" })).unwrap_err(),
        "folder",
    );
}

#[test]
fn writing_outside_the_project_asks_wherever_the_path_really_leads() {
    let world = World::new();
    world.write("../elsewhere/file", "kept");
    symlink("../elsewhere", world.path("door")).unwrap();
    symlink("../elsewhere/unborn", world.path("dangling")).unwrap();
    let mut host = Host::start(&world, &[]);
    for path in ["../elsewhere/file", "door/file", "dangling", "sub/../../elsewhere/file", "~/file"]
    {
        let refusal = host.call("write_file", json!({ "path": path, "content": "x" })).unwrap_err();
        assert_has(refusal, "outside the project");
    }
    assert_eq!(world.read("../elsewhere/file"), "kept");
    host.call("write_file", json!({ "path": "../tmp/scratch", "content": "x" })).unwrap();
}

#[test]
fn neither_an_edit_nor_its_result_grows_without_bound() {
    let world = World::new();
    world.write("f", "a\n".repeat(20_000));
    let mut host = Host::start(&world, &[]);
    let mut replace = |new: String| {
        host.call(
            "edit_file",
            json!({ "path": "f", "old_string": "a", "new_string": new, "replace_all": true }),
        )
    };
    assert_has(replace("b".repeat(100_000)).unwrap_err(), "adds up to 8 MiB");
    assert!(replace("b".repeat(9)).unwrap().len() < 70_000);
    assert_eq!(world.read("f").len(), 200_000);
}
