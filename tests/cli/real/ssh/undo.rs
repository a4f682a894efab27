//! Undo on hosts, from the chat's commands and from another process.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;
use crate::support::model::exec;

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": content, "target": "ssh:web" }))
}

fn go_on(world: &World, input: &str) -> Ran {
    world.stratum(&["run", "--allow-destructive", "--continue", "--yes", input])
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_turn_goes_back_here_and_there_and_names_the_commands_that_do_not() {
    let sshd = Sshd::start();
    sshd.write("app.conf", "one\n");
    let model = Model::script([
        call("edit_file", edit("app.conf", "one", "two")),
        exec("touch here"),
        call("ssh_upload", copy("key", "key")),
        call("exec", on("touch restarted")),
        call("exec", on("ls")),
        say("Done."),
        say("Noted."),
    ]);
    let world = world(&sshd, json!({})).provider(model.settings());
    std::fs::set_permissions(
        world.write("key", "private").path("key"),
        PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    let result =
        world.stratum(&["run", "--allow-destructive", "--output-format", "json", "go"]).ok().json();
    assert_eq!(result["filesChanged"].as_array().unwrap().len(), 3, "{result}");
    let diff = go_on(&world, "/diff").ok().out;
    assert!(
        diff.contains("-one\n+two") && diff.contains("b/ssh:web:/") && diff.contains("b/here"),
        "{diff}"
    );

    let state = || {
        (
            sshd.read("app.conf"),
            sshd.path("key").metadata().ok().map(|file| file.mode() & 0o777),
            world.has("here"),
        )
    };
    let undone = go_on(&world, "/undo").ok().out;
    assert_has(
        &undone,
        "command  on web: touch restarted\nUndo cannot take back a command on a host",
    );
    assert_eq!(state(), ("one\n".into(), None, false));
    go_on(&world, "/redo").ok();
    assert_eq!(state(), ("two\n".into(), Some(0o600), true));
    world.stratum(&["undo", "--yes"]).ok();
    assert_eq!(state(), ("one\n".into(), None, false));
    world.stratum(&["undo", "--yes"]).exits(1).tells("nothing to undo");
    go_on(&world, "and now?").ok();
    assert_has(model.bodies().last().unwrap(), "restored ssh:web:");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_changed_file_is_a_conflict_and_a_host_that_is_down_is_tried_again() {
    let sshd = Sshd::start();
    sshd.write("a", "old").write("b", "old");
    let model =
        Model::script([write("a", "new"), write("b", "new"), exec("touch here"), say("Done.")]);
    let world = world(&sshd, json!({})).provider(model.settings());
    world.stratum(&["run", "--allow-destructive", "go"]).ok();
    sshd.write("b", "theirs");
    let world = with_hosts(world, json!({ "web": { "port": http::closed_port() } }));
    let failed = world.stratum(&["undo", "--yes"]).exits(1).out;
    assert!(
        failed.contains("cannot connect to web")
            && failed.contains("try again")
            && !world.has("here"),
        "{failed}"
    );
    let world = with_hosts(world, json!({ "web": { "port": sshd.port } }));
    assert_has(world.stratum(&["undo", "--yes"]).exits(1).out, "/b: it has changed since");
    assert_eq!([sshd.read("a"), sshd.read("b")], ["old", "theirs"]);
    world.stratum(&["undo", "--yes"]).exits(1).tells("nothing to undo");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_rewind_spans_turns_with_no_project_and_keeps_what_a_person_wrote_between_them() {
    let sshd = Sshd::start();
    sshd.write("a", "0").write("b", "0").write("locked", "0");
    std::fs::set_permissions(sshd.path("locked"), PermissionsExt::from_mode(0o444)).unwrap();
    let read = call("read_file", json!({ "path": "b", "target": "web" }));
    let script = [
        write("a", "1"),
        write("b", "1"),
        say("One."),
        write("a", "2"),
        read,
        write("b", "2"),
        write("locked", "2"),
        say("Two."),
    ];
    let model = Model::script(script);
    let world = world(&sshd, json!({})).provider(model.settings());
    let at_home = |arguments: &[&str]| {
        world.stratum(&[&["-C", "~", "run", "--allow-destructive"], arguments].concat())
    };
    at_home(&["first"]).ok();
    sshd.write("b", "by hand");
    at_home(&["--continue", "second"]).ok();
    assert_lacks(at_home(&["--continue", "/diff session"]).ok().out, "locked");
    let rewound = at_home(&["--continue", "/rewind 1 both"]);
    assert_has(rewound.out + &rewound.err, "something else changed it between two turns");
    assert_eq!([sshd.read("a"), sshd.read("b")], ["0", "by hand"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn what_was_replaced_before_a_crash_goes_back_and_a_large_file_is_named() {
    let sshd = Sshd::start();
    sshd.write("a", "old").write("large", vec![0; 11 << 20]);
    let model = Model::script([
        write("a", "new"),
        call("ssh_upload", copy("small", "large")),
        call("exec", on("echo >waiting; sleep 60")),
    ]);
    let world = world(&sshd, json!({})).provider(model.settings());
    let mut run = world.write("small", "x").spawn(&["run", "--allow-destructive", "go"]);
    sshd.await_line("waiting");
    world.stratum(&["undo", "--yes"]).exits(1).tells("still running");
    run.kill().unwrap();
    run.wait().unwrap();
    assert_has(world.stratum(&["undo", "--yes"]).ok().out, "skipped  ssh:web:");
    assert_eq!([sshd.read("a"), sshd.read("large")], ["old", "x"]);
}
