//! The file tools and the transfers, over SFTP.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use super::*;
use crate::support::sshd::Relay;

fn at(path: &str) -> Value {
    json!({ "path": path, "target": "ssh:web" })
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
        "it writes on a host",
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

#[test]
#[ignore = "needs OpenSSH"]
fn folders_copy_both_ways_without_links_or_protected_files() {
    let sshd = Sshd::start();
    let world = world(&sshd, json!({}));
    world
        .write("site/index.html", "new")
        .write("site/a b/é.css", "style")
        .write("site/.env", "SECRET=1")
        .write("site/run", "x");
    std::fs::set_permissions(world.path("site/run"), PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir(world.path("site/empty")).unwrap();
    std::os::unix::fs::symlink("/etc/hosts", world.path("site/link")).unwrap();
    let mut host = host(&world);
    host.call("exec", on("mkdir www; echo old >www/index.html; echo kept >www/other")).unwrap();
    assert_has(
        host.call("ssh_upload", copy("site", "www")).unwrap(),
        "(3 files).\nLeft out, as links, special or protected files: .env, link",
    );
    assert_eq!(
        ["www/index.html", "www/a b/é.css", "www/other", "www/.env"].map(|name| sshd.read(name)),
        ["new", "style", "kept\n", ""]
    );
    assert!(
        sshd.path("www/empty").is_dir()
            && sshd.path("www/run").metadata().unwrap().mode() & 0o100 != 0
    );

    host.call("exec", on("mkdir -p www/.git/hooks www/out; echo x >www/.git/hooks/pre-commit; echo {} >www/.stratumrc.json; echo x >www/out/file")).unwrap();
    std::fs::create_dir(world.path("back")).unwrap();
    std::os::unix::fs::symlink(world.path("../elsewhere"), world.path("back/out")).unwrap();
    assert_has(
        host.call("ssh_download", copy("back", "www")).unwrap(),
        "files: .git, .stratumrc.json, out",
    );
    assert_eq!(
        (world.read("back/a b/é.css").as_str(), world.has("../elsewhere/file")),
        ("style", false)
    );

    world.stratum(&["undo", "--yes"]).ok();
    world.stratum(&["undo", "--yes"]).ok();
    assert_eq!(
        (
            sshd.read("www/index.html").as_str(),
            sshd.path("www/run").exists(),
            world.has("back/run")
        ),
        ("old\n", false, false)
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn grep_and_glob_search_a_host_under_the_same_rules() {
    let sshd = Sshd::start();
    let world = world(&sshd, json!({})).config(
        json!({ "tools": { "permissions": { "deny": ["read_file(ssh:web:**/private)"] } } }),
    );
    let mut host = host(&world);
    host.call("exec", on("mkdir -p app/logs app/private app/.git")).unwrap();
    let key = std::fs::read_to_string(sshd.file("id")).unwrap();
    sshd.write("app/logs/it's $(a) é.log", "start\nERROR 500 'quoted'\nend\n")
        .write("app/a.conf", "error 404\n")
        .write("app/deploy", &key);
    for hidden in ["app/.env", "app/private/a.log", "app/.git/a.log"] {
        sshd.write(hidden, "ERROR 500\n");
    }
    let app = sshd.path("app").canonicalize().unwrap().display().to_string();
    let mut search = |tool: &str, mut arguments: Value| {
        (arguments["target"], arguments["cwd"]) = ("web".into(), "app".into());
        host.call(tool, arguments).unwrap().replace(&format!("{app}/"), "")
    };
    let log = "logs/it's $(a) é.log";
    assert_eq!(
        search("grep", json!({ "pattern": r"ERROR \d+( 'quoted')?", "context": 1 })),
        format!(
            "{log}-1-start\n{log}:2:ERROR 500 'quoted'\n{log}-3-end\n[protected or unreadable, and left out: 2]"
        )
    );
    assert_has(
        search(
            "grep",
            json!({ "pattern": "error", "ignore_case": true, "include": "*.conf", "files_only": true }),
        ),
        "a.conf\n[",
    );
    assert_has(search("grep", json!({ "pattern": "(?i)error 500" })), ":2:ERROR 500");
    assert_has(search("grep", json!({ "pattern": "^b3Blbn" })), "No matches.");
    assert_has(search("grep", json!({ "pattern": "--version" })), "No matches.");
    assert_eq!(
        search("glob", json!({ "pattern": "**/*.log" })),
        format!("{log}\n[protected or unreadable, and left out: 1]")
    );
    assert_eq!(search("glob", json!({ "pattern": "*.conf" })), "a.conf");
    assert_has(search("glob", json!({ "pattern": "missing/*" })), "No such file");
}

#[test]
#[ignore = "needs OpenSSH"]
fn the_end_of_a_large_log_is_read_without_its_start() {
    let sshd = Sshd::start();
    let world = world(&sshd, json!({}));
    let log = std::fs::File::create(sshd.path("huge.log")).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&log, b"\nthird\nsecond\nlast\n", 50 << 30).unwrap();
    let mut host = host(&world);
    let read = host.call("read_file", json!({ "path": "huge.log", "offset": -2, "target": "web" }));
    assert_eq!(read, Ok("-2\tsecond\n-1\tlast".into()));
}
