//! Tags, patterns and rollouts.

use super::*;

/// `web-1` to `web-4`, tagged `front`, each a server of its own with an `app.conf`. The even ones are `blue` too.
fn fleet() -> ([Sshd; 4], World) {
    let servers = [(); 4].map(|()| Sshd::start());
    let entry = |(index, sshd): (usize, &Sshd)| {
        sshd.write("app.conf", "workers = 2\n");
        (
            format!("web-{}", index + 1),
            sshd.entry(json!({ "tags": (["front", "blue"][..1 + index % 2]) })),
        )
    };
    let hosts = Value::Object(servers.iter().enumerate().map(entry).collect());
    (servers, with_hosts(World::new(), hosts))
}

fn change(more: Value) -> Value {
    let mut change =
        json!({ "path": "app.conf", "old_string": "2", "new_string": "8", "target": "tag:front" });
    change.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    change
}

fn changed(servers: &[Sshd; 4]) -> [bool; 4] {
    servers.each_ref().map(|sshd| sshd.read("app.conf") == "workers = 8\n")
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_rollout_asks_once_goes_in_batches_and_stops_at_a_failed_check() {
    let (servers, world) = fleet();
    servers[2].write("broken", "");
    let mut host = Host::spawn(&world, &["--ssh"]).initialize(json!({ "elicitation": {} }));
    let arguments = change(json!({ "batch": 2, "check": "grep -q 8 app.conf && ! ls broken" }));
    let id = host.begin(
        "tools/call",
        json!({ "name": "edit_file", "arguments": arguments, "_meta": { "progressToken": 1 } }),
    );
    let question = host.next("elicitation/create");
    let message = question["params"]["message"].as_str().unwrap();
    assert_has(message, "hosts: web-1, then web-2, web-3, then web-4; each must then pass `grep");
    assert_has(message, "-workers = 2\n+workers = 8");
    assert_eq!(changed(&servers), [false; 4]);
    host.send(json!({ "id": question["id"], "result": { "action": "accept" } }));
    let result = host.reply_to(id)["result"].clone();
    let text = result["content"][0]["text"].as_str().unwrap();
    assert_has(text, "== ssh:web-3\nThe check failed:\nbroken");
    assert_has(
        text,
        "[changed: web-1, web-2, web-3]\n[not tried: web-4]\n[changed, and the check failed: web-3]",
    );
    assert_eq!((&result["isError"], changed(&servers)), (&json!(true), [true, true, true, false]));
    assert!(host.notifications.iter().all(|message| message["method"] != "elicitation/create"));
    let progress: String =
        host.notifications.iter().flat_map(|it| it["params"]["message"].as_str()).collect();
    assert_has(
        progress,
        "ssh:web-3 done\nssh:web-2 passed the check\nssh:web-3 failed the check\n",
    );

    world.stratum(&["undo", "--yes"]).ok();
    assert_eq!(changed(&servers), [false; 4]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_change_that_would_fail_somewhere_is_not_offered_and_a_failure_stops_the_rest() {
    let (servers, world) = fleet();
    servers[0].write("app.conf", "other\n");
    let mut asking = Host::spawn(&world, &["--ssh"]).initialize(json!({ "elicitation": {} }));
    assert_has(
        asking.call("edit_file", change(json!({}))).unwrap_err(),
        "nothing was changed, since it would fail on 1 of 4 hosts",
    );
    let mut host = host(&world);
    assert_has(
        host.call("edit_file", change(json!({}))).unwrap_err(),
        "[not tried: web-2, web-3, web-4]\n[failed: web-1]",
    );
    assert_eq!(changed(&servers), [false; 4]);
    let command = json!({ "command": "grep -q other app.conf && touch ran", "target": "ssh:web-*", "batch": 1 });
    assert_has(
        host.call("exec", command).unwrap_err(),
        "[changed: web-1]\n[not tried: web-3, web-4]\n[failed: web-2]",
    );
    for (more, why) in [
        (json!({ "batch": 0 }), "1 or more"),
        (json!({ "batch": 1, "target": "local" }), "only for hosts"),
        (json!({ "target": "web-1,db" }), "no target db"),
    ] {
        assert_has(host.call("edit_file", change(more)).unwrap_err(), why);
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn reads_uploads_and_jobs_take_tags_patterns_and_lists() {
    let (servers, world) = fleet();
    let world = world.config(
        json!({ "tools": { "permissions": { "deny": ["read_file(ssh:web-4:**/secret)"] } } }),
    );
    servers[3].write("secret", "x");
    std::os::unix::fs::symlink("secret", servers[3].path("link")).unwrap();
    let mut host = host(&world);
    assert_eq!(
        host.call("read_file", json!({ "path": "app.conf", "target": "blue" })),
        Ok("== ssh:web-2, ssh:web-4\n1\tworkers = 2".into())
    );
    assert_has(
        host.call("read_file", json!({ "path": "link", "target": "ssh:web-*" })).unwrap_err(),
        "Denied",
    );
    world.write("new.conf", "workers = 8\n");
    let upload = json!({ "host": "ssh:web-1, ssh:web-3", "localPath": "new.conf", "remotePath": "app.conf" });
    assert_has(host.call("ssh_upload", upload).unwrap(), "[changed: web-1, web-3]");
    assert_eq!(changed(&servers), [true, false, true, false]);
    let download = json!({ "host": "ssh:web-*", "localPath": "x", "remotePath": "app.conf" });
    assert_has(host.call("ssh_download", download).unwrap_err(), "one host at a time");

    let jobs = host.call("exec", json!({ "command": "echo $$ >pid; sleep 600", "background": true, "target": "ssh:tag:blue" })).unwrap();
    assert!(jobs.contains("job-1 is running") && jobs.contains("job-2 is running"), "{jobs}");
    let pids = [&servers[1], &servers[3]].map(|sshd| sshd.await_line("pid"));
    drop(host);
    eventually("the jobs' end", || !pids.iter().any(|pid| is_running(pid)));
}
