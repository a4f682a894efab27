//! `sudo: true`, as a user who is not root, against the real sudo.

use std::os::unix::fs::{MetadataExt, PermissionsExt};

use crate::chat;
use crate::support::sshd::{PASSWORD, Sshd};
use crate::support::*;

const CONFIG: &[u8] = b"\xEF\xBB\xBFport = 80\r\nname = caf\xC3\xA9\r\n";

/// Returns the path of a file that only root may read.
fn root_file(sshd: &Sshd) -> String {
    let file = sshd.file("app.conf");
    std::fs::write(&file, CONFIG).unwrap();
    std::os::unix::fs::chown(&file, Some(0), Some(33)).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    file.display().to_string()
}

fn world(sshd: &Sshd, aliases: &[&str], password: Option<&str>) -> World {
    let entry = sshd.entry(json!({ "sudoPassword": password.map(|_| "env:OPS_PASS") }));
    let hosts: serde_json::Map<_, _> =
        aliases.iter().map(|alias| (alias.to_string(), entry.clone())).collect();
    World::new()
        .config(json!({ "ssh": { "hosts": hosts } }))
        .env("OPS_PASS", password.unwrap_or_default())
}

fn as_root(command: &str) -> Value {
    json!({ "command": command, "target": "ssh:web*", "sudo": true })
}

fn edit(path: &str) -> Value {
    json!({ "path": path, "old_string": "80", "new_string": "8080", "target": "ssh:web", "sudo": true })
}

fn assert_nowhere(world: &World, secret: &str) {
    let found = Ran::of(world.program("grep").args(["-rlF", secret, "../home"]).spawn().unwrap());
    assert_eq!(found.exits(1).out, "");
}

#[test]
#[ignore = "needs OpenSSH, sudo and root"]
fn a_command_runs_as_root_and_never_meets_the_password() {
    for (rule, tries) in [("ALL", true), ("NOPASSWD: ALL", false)] {
        let sshd = Sshd::with_sudo(rule);
        let world = world(&sshd, &["web"], Some(PASSWORD));
        let mut host = Host::start(&world, &["--ssh", "--allow-destructive", "--debug"]);
        // A mask would hide the password in the result, so the command encodes what it sees.
        let mut spy = as_root(
            "id -u; echo ${PWD##*/}; cat; cat /proc/[0-9]*/cmdline /proc/$$/environ 2>/dev/null | grep -ac 'open sesam[e]'; true",
        );
        (spy["stdin"], spy["cwd"]) = ("fed\n".into(), "~".into());
        assert_eq!(host.call("exec", spy), Ok("0\nhome\nfed\n0".into()));
        assert_eq!(sshd.sudo_tries() > 0, tries);
        assert_eq!(host.exec("echo \"[$OPS_PASS]\""), Ok("[]".into()));
        assert_has(
            host.call("exec", json!({ "command": "id", "sudo": true })).unwrap_err(),
            "only for a host",
        );
        assert_has(world.read_state("logs/exec-audit.jsonl"), r#""sudo":true"#);
        assert_nowhere(&world, PASSWORD);
    }
}

#[test]
#[ignore = "needs OpenSSH, sudo and root"]
fn a_timeout_and_a_stop_end_what_root_runs() {
    let sshd = Sshd::with_sudo("ALL");
    let world = world(&sshd, &["web"], Some(PASSWORD));
    let mut host = Host::start(&world, &["--ssh", "--allow-destructive"]);
    let mut job = as_root("echo $$ >job; sleep 600");
    job["background"] = true.into();
    host.call("exec", job).unwrap();
    let pid = sshd.await_line("job");
    assert_has(
        host.call("job", json!({ "id": "job-1", "action": "stop" })).unwrap(),
        "job-1 is stopped",
    );
    let mut late = as_root("trap '' TERM; echo $$ >late; sleep 600");
    late["timeout"] = 3000.into();
    assert_has(host.call("exec", late).unwrap_err(), "timed out");
    eventually("their end", || !is_running(&pid) && !is_running(&sshd.read("late")));
}

#[test]
#[ignore = "needs OpenSSH, sudo and root"]
fn a_wrong_password_is_tried_once_on_a_whole_fleet() {
    let sshd = Sshd::with_sudo("ALL");
    let world = world(&sshd, &["web-1", "web-2", "web-3"], Some("not the password"));
    let mut host = Host::start(&world, &["--ssh", "--allow-destructive"]);
    assert_has(host.call("exec", as_root("touch ran")).unwrap_err(), "did not accept the password");
    assert_has(host.call("exec", as_root("touch ran")).unwrap_err(), "sudoPassword");
    assert_eq!((sshd.sudo_tries(), sshd.path("ran").exists()), (1, false));

    let limited = Sshd::with_sudo("NOPASSWD: /usr/bin/id");
    let world = self::world(&limited, &["web"], Some(PASSWORD));
    let mut host = Host::start(&world, &["--ssh", "--allow-destructive"]);
    assert_has(host.call("exec", as_root("id -u")).unwrap_err(), "not allowed to execute");
    assert_eq!(
        host.call("exec", json!({ "command": "sudo id -u", "target": "web" })),
        Ok("0".into())
    );
}

#[test]
#[ignore = "needs OpenSSH, sudo and root"]
fn roots_file_keeps_its_owner_mode_and_bytes_and_goes_back() {
    let sshd = Sshd::with_sudo("ALL");
    let (path, world) = (root_file(&sshd), world(&sshd, &["web"], Some(PASSWORD)));
    let state = || {
        let file = std::fs::metadata(&path).unwrap();
        (std::fs::read(&path).unwrap(), file.uid(), file.gid(), file.mode() & 0o777)
    };
    let before = state();
    let mut host = Host::start(&world, &["--ssh", "--allow-destructive"]);
    assert_has(
        host.call("read_file", json!({ "path": path, "target": "web" })).unwrap_err(),
        "sudo set to true",
    );
    let search = json!({ "pattern": "port", "cwd": path, "target": "web", "sudo": true });
    assert_eq!(host.call("grep", search), Ok(format!("{path}:1:port = 80")));
    host.call(
        "ssh_download",
        json!({ "host": "web", "remotePath": path, "localPath": "copy", "sudo": true }),
    )
    .unwrap();
    assert_eq!(std::fs::read(world.path("copy")).unwrap(), CONFIG);
    host.call("edit_file", edit(&path)).unwrap();
    assert_eq!(
        state(),
        (b"\xEF\xBB\xBFport = 8080\r\nname = caf\xC3\xA9\r\n".into(), 0, 33, 0o640)
    );
    world.write("new", "uploaded");
    host.call(
        "ssh_upload",
        json!({ "host": "web", "remotePath": path, "localPath": "new", "sudo": true }),
    )
    .unwrap();
    assert_eq!(state(), (b"uploaded".into(), 0, 33, 0o640));
    std::os::unix::fs::symlink("/etc/shadow", sshd.file("innocent")).unwrap();
    assert_has(
        host.call(
            "read_file",
            json!({ "path": sshd.file("innocent"), "target": "web", "sudo": true }),
        )
        .unwrap_err(),
        "Denied",
    );

    world.stratum(&["undo", "--yes"]).ok();
    world.stratum(&["undo", "--yes"]).ok();
    assert_eq!(state(), before);
}

#[test]
#[ignore = "needs OpenSSH, sudo and root"]
fn the_chat_asks_for_the_password_once_and_shows_and_keeps_none_of_it() {
    let sshd = Sshd::with_sudo("ALL");
    let path = root_file(&sshd);
    let model = Model::script([
        call("edit_file", edit(&path)),
        call("exec", as_root("id -un")),
        say("Changed."),
    ]);
    let world = world(&sshd, &["web"], None).provider(model.settings());
    let mut pty = chat::open(&world, &["--debug"]);
    pty.keys("go\r").expect("Password for sudo on web").keys(&format!("{PASSWORD}\r"));
    pty.expect("port = 8080").expect("Allow?").keys("y").expect("Changed.").expect(chat::IDLE);
    assert_eq!(model.said_by("tool")[1], "root");
    pty.turn("/undo", "Undone").keys("/quit\r").exit_code();
    assert_eq!(std::fs::read(&path).unwrap(), CONFIG);
    assert_lacks(pty.raw() + &model.bodies().concat(), "sesame");
    assert_nowhere(&world, "sesame");
}

#[test]
#[ignore = "needs OpenSSH, sudo and root"]
fn run_and_undo_ask_with_no_echo_and_with_no_terminal_say_what_to_set() {
    let sshd = Sshd::with_sudo("ALL");
    let path = root_file(&sshd);
    let model = Model::script([
        call("edit_file", edit(&path)),
        say("Could not."),
        call("edit_file", edit(&path)),
        say("Changed."),
    ]);
    let world = world(&sshd, &["web"], None).provider(model.settings());
    world.stratum(&["run", "--allow-destructive", "first"]);
    assert_has(&model.said_by("tool")[0], "sudoPassword");
    for (arguments, port) in
        [(&["run", "--allow-destructive", "second"][..], "8080"), (&["undo", "--yes"], "80\r")]
    {
        let mut pty = Pty::start(&world, arguments);
        pty.expect("Password for sudo on web:").keys(&format!("{PASSWORD}\r"));
        assert_eq!((pty.exit_code(), pty.is_restored()), (0, true));
        assert_lacks(pty.raw(), "sesame");
        assert_has(std::fs::read_to_string(&path).unwrap(), &format!("port = {port}"));
    }
}

#[test]
#[ignore = "needs OpenSSH, sudo, root and Chromium"]
fn the_page_takes_the_typed_word_and_the_password() {
    let sshd = Sshd::with_sudo("ALL");
    let model = Model::script([call("exec", as_root("touch made")), say("Made.")]);
    let world = world(&sshd, &["web"], None).provider(model.settings());
    let world = world.config(
        json!({ "environments": { "live": { "match": ["ssh:web"], "tier": "production" } } }),
    );
    let web = Web::start(&world, &["--no-open", "--debug"]);
    let mut browser = web::browser(&world, "tests/cli/real/page/scenarios.mjs", "sudo", &web.link);
    Ran::of(browser.env("PASSWORD", PASSWORD).spawn().unwrap()).ok();
    assert_eq!(sshd.path("made").metadata().unwrap().uid(), 0);
    assert_nowhere(&world, "sesame");
}
