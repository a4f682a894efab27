use crate::support::*;

#[test]
fn a_file_is_read_as_numbered_pages() {
    let world = World::new();
    world
        .write("dos", "\u{FEFF}año\r\nb\r\nc")
        .write("long", "x\n".repeat(2001))
        .write("empty", "");
    world.write("wide", format!("{}界界", "a".repeat(1999)));
    let mut host = Host::start(&world, &[]);
    let mut read = |arguments| host.call("read_file", arguments).unwrap();

    assert_eq!(read(json!({ "path": "dos" })), "1\taño\n2\tb\n3\tc");
    assert_eq!(
        read(json!({ "path": "dos", "offset": "2", "limit": 1 })),
        "2\tb\n[more lines follow: read again with offset=3]\n[the file has 3 lines]"
    );
    assert_eq!(
        read(json!({ "path": "dos", "offset": 9, "limit": null })),
        "[the file has only 3 lines]"
    );
    assert_eq!(read(json!({ "path": "empty" })), "[the file is empty]");
    assert_has(
        read(json!({ "path": "long" })),
        "2000\tx\n[more lines follow: read again with offset=2001]",
    );
    assert!(
        read(json!({ "path": "wide" }))
            .ends_with("a界…\n[line 1 is cut: read the rest with offset=1, column=2001]")
    );
}

#[test]
fn what_cannot_be_read_is_named_and_never_hangs() {
    let world = World::new();
    world.write("binary", b"\x7fELF\0\0").write("dir/a", "");
    let mut host = Host::start(&world, &[]);
    host.exec("mkfifo pipe; ln -s loop loop").unwrap();
    for (arguments, why) in [
        (json!({ "path": "nope" }), "does not exist"),
        (json!({ "path": "dir" }), "list_directory"),
        (json!({ "path": "binary" }), "binary file"),
        (json!({ "path": "pipe" }), "not a regular file"),
        (json!({ "path": "/dev/zero" }), "not a regular file"),
        (json!({ "path": "loop" }), "symbolic links"),
        (json!({}), "\"path\" is a required property"),
        (json!({ "path": "binary", "limit": "many" }), "limit:"),
    ] {
        assert_has(host.call("read_file", arguments).unwrap_err(), why);
    }
}

#[test]
fn huge_files_and_output_cost_little_memory() {
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    // Most of a debug build's size is its own code, as far as the kernel has mapped it.
    let idle = memory(host.child.id(), "VmHWM");
    let output = host.exec("echo first; yes | head -c 500000000; echo last").unwrap();
    assert!(output.starts_with("first\ny\n") && output.ends_with("y\nlast"));
    assert_has(output, "the first 64 MiB are in");

    host.exec("yes $(printf %0999d 0) | head -c 200000000 >log; echo needle >>log").unwrap();
    host.exec("head -c 5000000 /dev/zero | tr '\\0' a >line; echo needle >>line").unwrap();
    assert_eq!(
        host.call("read_file", json!({ "path": "log", "offset": 200_001 })).unwrap(),
        "200001\tneedle"
    );
    assert!(
        host.call("read_file", json!({ "path": "line" }))
            .unwrap()
            .ends_with("a…\n[line 1 is cut: read the rest with offset=1, column=2001]")
    );
    let found = host.call("grep", json!({ "pattern": "needle" })).unwrap();
    assert!(found.len() < 500 && found.ends_with("aneedle\nlog:200001:needle"), "{found}");
    let edit = json!({ "path": "log", "old_string": "needle", "new_string": "pin" });
    assert_has(host.call("edit_file", edit).unwrap_err(), "over the 8 MiB");

    let cost = memory(host.child.id(), "VmHWM") - idle;
    assert!(cost < 30_000, "{cost} kB");
}

#[test]
fn a_negative_offset_reads_from_the_end() {
    let world = World::new();
    world.write("log", "\u{FEFF}one\r\ntwo\r\nthree").write("empty", "");
    let mut host = Host::start(&world, &[]);
    for (path, offset, expected) in [
        ("log", -2, "2\ttwo\n3\tthree"),
        ("log", i64::MIN, "1\tone\n2\ttwo\n3\tthree"),
        ("empty", -5, "[the file is empty]"),
    ] {
        assert_eq!(
            host.call("read_file", json!({ "path": path, "offset": offset })),
            Ok(expected.into())
        );
    }
}
