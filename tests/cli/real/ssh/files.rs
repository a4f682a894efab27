//! The file tools and the transfers, over SFTP.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;
use crate::support::sshd::Relay;

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "old_string": old, "new_string": new, "target": "ssh:web" })
}

fn at(path: &str) -> Value {
    json!({ "path": path, "target": "ssh:web" })
}

fn copy(local: &str, remote: &str) -> Value {
    json!({ "host": "web", "localPath": local, "remotePath": remote })
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_edit_keeps_bytes_mode_and_links_and_refuses_a_changed_file() {
    let (sshd, name) = (Sshd::start(), "it's $(a) é.conf");
    sshd.write(name, b"\xEF\xBB\xBFone\r\ntwo \xFF\r\n")
        .write("hard", "long old text\n")
        .write("locked", "x");
    std::fs::set_permissions(sshd.path(name), PermissionsExt::from_mode(0o751)).unwrap();
    std::fs::set_permissions(sshd.path("locked"), PermissionsExt::from_mode(0o444)).unwrap();
    std::os::unix::fs::symlink(name, sshd.path("link")).unwrap();
    std::fs::hard_link(sshd.path("hard"), sshd.path("twin")).unwrap();
    let world = world(&sshd, json!({}));
    assert_has(
        Host::start(&world, &["--ssh"]).call("edit_file", edit("link", "one", "1")).unwrap_err(),
        "nothing undoes",
    );

    let mut host = host(&world);
    assert_has(host.call("edit_file", edit("~/link", "one", "1")).unwrap(), "+1");
    assert_eq!(std::fs::read(sshd.path(name)).unwrap(), b"\xEF\xBB\xBF1\r\ntwo \xFF\r\n");
    assert_eq!(
        (sshd.path(name).metadata().unwrap().mode() & 0o777, sshd.path("link").is_symlink()),
        (0o751, true)
    );
    host.call("edit_file", edit("hard", "long old", "new")).unwrap();
    assert_eq!(sshd.read("twin"), "new text\n");
    assert_has(host.call("edit_file", edit("locked", "x", "y")).unwrap_err(), "Permission denied");

    assert_eq!(host.call("read_file", at("twin")), Ok("1\tnew text".into()));
    sshd.write("twin", "theirs text\n");
    assert_has(host.call("edit_file", edit("twin", "text", "x")).unwrap_err(), "has changed since");
    host.call("write_file", json!({ "path": "a/b/c", "content": "deep", "target": "ssh:web" }))
        .unwrap();
    assert_has(host.call("read_file", at("missing")).unwrap_err(), "does not exist");
    assert_has(
        host.call("grep", json!({ "pattern": "x", "target": "ssh:web" })).unwrap_err(),
        "with exec",
    );
    let listed = host.call("list_directory", json!({ "depth": 3, "target": "ssh:web" })).unwrap();
    assert_eq!(listed, format!("a/\na/b/\na/b/c\nhard\n{name}\nlink -> {name}\nlocked\ntwin"));
    assert!(!world.has("a"));
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_copy_is_whole_at_any_size_and_reports_progress() {
    let sshd = Sshd::start();
    let world = world(&sshd, json!({}));
    let mut host = host(&world);
    for len in [0, 1, 128 << 10, (3 << 20) + 1] {
        world.write("up", noise(len));
        host.call("ssh_upload", copy("up", "new dir/there")).unwrap();
        host.call("ssh_download", copy("down", "new dir/there")).unwrap();
        assert!(std::fs::read(world.path("down")).unwrap() == noise(len), "{len}");
    }
    host.request("tools/call", json!({ "name": "ssh_upload", "arguments": copy("up", "x"), "_meta": { "progressToken": 1 } }));
    assert_has(host.next("notifications/progress").to_string(), "% of 3145729 bytes");
    assert_has(host.call("ssh_upload", copy("up", "new dir")).unwrap_err(), "give a file name");

    let mut cautious = Host::start(&world, &["--ssh"]);
    assert_has(cautious.call("ssh_upload", copy("up", "y")).unwrap_err(), "Denied");
    assert_has(
        cautious.call("ssh_download", copy("../elsewhere/y", "x")).unwrap_err(),
        "outside the project",
    );
    cautious.call("ssh_download", copy("y", "x")).unwrap();
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_interrupted_copy_leaves_the_old_file() {
    let sshd = Sshd::start();
    let relay = Relay::to(sshd.port);
    let world = world(&sshd, json!({ "port": relay.port, "keepaliveInterval": 500 }));
    world.write("big", noise(8 << 20)).write("old", "old");
    sshd.write("big", noise(8 << 20)).write("old", "old");
    let mut host = host(&world);
    for (tool, arguments) in
        [("ssh_upload", copy("big", "old")), ("ssh_download", copy("old", "big"))]
    {
        host.call("read_file", at("old")).unwrap();
        relay.stall_after(3 << 20);
        assert_has(host.call(tool, arguments).unwrap_err(), "the connection was lost");
    }
    assert_eq!([world.read("old"), sshd.read("old")], ["old", "old"]);
    assert_eq!(world.path("").read_dir().unwrap().count(), 3);
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_image_on_a_host_reaches_the_model() {
    let sshd = Sshd::start();
    sshd.write("graph.png", crate::images::png(7));
    let model = Model::script([call("read_file", at("graph.png")), say("ok")]);
    crate::images::seeing(world(&sshd, json!({})).provider(model.settings()))
        .run("go")
        .answers("ok");
    assert_eq!(crate::images::widths(&model.last()), [7]);
}
