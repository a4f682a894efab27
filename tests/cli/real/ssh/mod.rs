//! Against real OpenSSH servers.

mod commands;
mod files;
mod fleet;
mod import;
mod keys;
mod login;
mod undo;

use crate::support::sshd::Sshd;
use crate::support::*;

fn with_hosts(world: World, hosts: Value) -> World {
    world.config(json!({ "ssh": { "hosts": hosts } }))
}

/// Its one host is `web`.
fn world(sshd: &Sshd, changes: Value) -> World {
    with_hosts(World::new(), json!({ "web": sshd.entry(changes) }))
}

fn host(world: &World) -> Host {
    Host::start(world, &["--ssh", "--allow-destructive"])
}

fn on(command: &str) -> Value {
    json!({ "command": command, "target": "ssh:web" })
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "old_string": old, "new_string": new, "target": "ssh:web" })
}

fn copy(local: &str, remote: &str) -> Value {
    json!({ "host": "web", "localPath": local, "remotePath": remote })
}

fn try_web(world: &World) -> Result<String, String> {
    host(world).call("exec", on("echo in"))
}

#[track_caller]
fn assert_in(world: &World) {
    assert_eq!(try_web(world), Ok("in".into()));
}
