//! Black-box tests of what differs between Linux, macOS and Windows. They need git, and PowerShell 7 on Windows.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

#[allow(dead_code, unused_imports, reason = "tests/cli uses the rest")]
#[path = "support/mod.rs"]
mod support;

use std::io::Read;
use std::sync::mpsc;

use support::http::Step;
use support::model::{exec, stream};
use support::*;

fn script<'a>(bash: &'a str, powershell: &'a str) -> &'a str {
    if cfg!(windows) { powershell } else { bash }
}

#[test]
fn a_run_is_resumed_and_undone() {
    let model = Model::script([
        call("read_file", json!({ "path": "sub/old.txt" })),
        call(
            "edit_file",
            json!({ "path": "sub/old.txt", "old_string": "one", "new_string": "two" }),
        ),
        call("write_file", json!({ "path": "sub/new.txt", "content": "new" })),
        say("changed"),
        call("glob", json!({ "pattern": "sub/n*.txt" })),
        say("found"),
    ]);
    let world = World::with(&model);
    world.write("sub/old.txt", "one\r\n");
    assert_lacks(world.run("change").answers("changed").err, "undo cannot");
    assert_eq!(world.read("sub/old.txt"), "two\r\n");

    world.stratum(&["run", "--continue", "look"]).answers("found");
    assert_eq!(model::requests(&model.last()), ["change", "look"]);
    assert_eq!(model.said_by("tool").last().unwrap(), "sub/new.txt");

    world.stratum(&["undo", "--yes"]).ok();
    assert_eq!(world.read("sub/old.txt"), "one\r\n");
    assert!(!world.has("sub/new.txt"));
}

#[test]
fn a_session_in_use_can_be_read_and_not_changed() {
    let model = Model::script([
        call("write_file", json!({ "path": "a", "content": "a" })),
        stream([]).then(Step::Hang),
    ]);
    let world = World::with(&model);
    let mut running = world.spawn(&["run", "first"]);
    eventually("the second request", || model.count() == 2);
    let listed = world.stratum(&["sessions", "list", "--json"]).ok().json();
    let id = listed[0]["id"].as_str().unwrap();
    assert_has(world.stratum(&["sessions", "export", id]).ok().out, "first");
    world.stratum(&["run", "--continue", "second"]).exits(1).tells("in use by another");
    world.stratum(&["undo", "--yes"]).exits(1).tells("running");

    running.kill().unwrap();
    running.wait().unwrap();
    eventually("the lock", || world.stratum(&["sessions", "delete", id]).code == Some(0));
    assert_eq!(world.state("sessions").read_dir().unwrap().count(), 0);
}

#[test]
fn a_command_runs_in_the_systems_shell() {
    let command = script(r#"echo "año $((1 + 1))"; exit 3"#, r#"echo "año $(1 + 1)"; exit 3"#);
    let model = Model::script([exec(command), say("ok")]);
    World::with(&model).stratum(&["run", "--allow-destructive", "go"]).answers("ok");
    assert_has(&model.said_by("tool")[0], "año 2");
    assert_has(&model.said_by("tool")[0], "exit code 3");
}

#[test]
fn a_stdio_server_is_found_by_its_bare_name() {
    let model = Model::script([call("mcp__inner__read_file", json!({ "path": "a" })), say("ok")]);
    let world = World::with(&model);
    world.write("a", "banana");
    let bin = world.state("bin");
    std::fs::create_dir(&bin).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(world::BINARY, bin.join("inner")).unwrap();
    // As npx is.
    #[cfg(windows)]
    std::fs::write(bin.join("inner.cmd"), format!("@\"{}\" %*\r\n", world::BINARY)).unwrap();

    let usual = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(std::env::split_paths(&usual).chain([bin])).unwrap();
    let arguments = ["mcp", "serve", "--only", "builtin:fs"];
    let server =
        json!({ "name": "inner", "command": "inner", "args": arguments, "startupTimeout": 60_000 });
    let world = world.env("PATH", path.to_str().unwrap());
    world.config(json!({ "mcp": { "servers": [server] } })).run("go").answers("ok");
    assert_has(&model.said_by("tool")[0], "banana");
}

#[test]
fn a_command_ends_with_a_killed_stratum() {
    // The connection lasts as long as the command does.
    let (sender, connections) = mpsc::channel();
    let port = http::listen(move |stream| sender.send(stream).map_err(std::io::Error::other));
    let bash = format!("sleep 1; exec 3<>/dev/tcp/127.0.0.1/{port}; sleep 100");
    let powershell =
        format!("$held = [Net.Sockets.TcpClient]::new('127.0.0.1', {port}); sleep 100");
    let model = Model::script([exec(script(&bash, &powershell))]);
    let world = World::with(&model);
    let mut running = world.spawn(&["run", "--allow-destructive", "go"]);
    let mut connection = connections.recv_timeout(PATIENCE).unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();

    running.kill().unwrap();
    running.wait().unwrap();
    let read = connection.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(read, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{read:?}");
}
