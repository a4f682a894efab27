//! Remote commands, jobs and MCP servers.

use super::*;
use crate::support::sshd::Relay;
use crate::support::upstream::tool;

fn audited(world: &World) -> Vec<Value> {
    world
        .read_state("logs/exec-audit.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
#[ignore = "needs OpenSSH"]
fn text_stays_text_and_a_command_has_no_terminal() {
    let sshd = Sshd::start();
    let world = world(&sshd, json!({}));
    let (mut host, odd) = (host(&world), "it's $(touch hacked) \"a\"\n`b` \\ é");
    std::fs::create_dir(sshd.path(odd)).unwrap();
    let command = "echo \"${PWD##*/}\"\necho 'two' >&2; cat; [[ -n $BASH ]] && exit 7";
    let result = host.call("exec", json!({ "command": command, "cwd": format!("~/{odd}"), "stdin": "three", "target": "ssh:web" }));
    assert_eq!(result, Err(format!("{odd}\ntwo\nthree\n[exit code 7]")));
    assert_has(
        host.call("exec", json!({ "command": "touch hacked", "cwd": "missing", "target": "web" }))
            .unwrap_err(),
        "missing",
    );
    assert!(!sshd.path("hacked").exists());
    let sudo =
        "sudo() { read -r </dev/tty || echo 'sudo: a password is required'; false; }; sudo true";
    assert_has(host.call("exec", on(sudo)).unwrap_err(), "set sudo to true");
    assert_has(
        host.call("exec", on("sleep 5 & echo started")).unwrap(),
        "started\n[a background process",
    );
    assert_eq!(sshd.logins(), 1);
    let first = &audited(&world)[0];
    assert_eq!(
        [&first["target"], &first["host"], &first["exitCode"]],
        [&json!("ssh:web"), &json!("web"), &json!(7)]
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_timeout_too_much_output_and_a_cancel_end_the_remote_process() {
    let sshd = Sshd::start();
    let world = world(&sshd, json!({ "commandTimeout": 1500, "maxBytes": 1000 }));
    let mut host = host(&world);
    let stubborn =
        |name: &str| format!("trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $! >{name}");
    assert_eq!(
        host.call(
            "exec",
            json!({ "command": "sleep 2; echo slow", "timeout": 60_000, "target": "web" })
        ),
        Ok("slow".into())
    );
    let late = host.call("exec", on(&format!("{}; wait", stubborn("late")))).unwrap_err();
    assert_eq!(late, "[timed out after 1500 ms and was stopped; if it needs longer, set timeout]");
    assert_has(
        host.call("exec", on(&format!("{}; yes", stubborn("loud")))).unwrap_err(),
        "y\n[stopped after 1000 bytes",
    );
    let arguments = json!({ "command": format!("{}; wait", stubborn("cancelled")), "timeout": 600_000, "target": "web" });
    let id = host.begin("tools/call", json!({ "name": "exec", "arguments": arguments }));
    sshd.await_line("cancelled");
    host.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    drop(host);
    ["late", "loud", "cancelled"]
        .iter()
        .for_each(|name| eventually(name, || !is_running(&sshd.read(name))));
    assert_eq!(
        Vec::from_iter(audited(&world).iter().map(|record| record["status"].clone())),
        ["exited", "timeout", "truncated", "cancelled"]
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_dropped_link_costs_one_command_which_is_not_run_again() {
    let sshd = Sshd::start();
    let relay = Relay::to(sshd.port);
    let world = world(&sshd, json!({ "port": relay.port, "keepaliveInterval": 500 }));
    let mut host = host(&world);
    assert_eq!(host.call("exec", on("sleep 3; echo quiet")), Ok("quiet".into()));
    let id = host.begin(
        "tools/call",
        json!({ "name": "exec", "arguments": on("echo ran >>runs; sleep 5") }),
    );
    sshd.await_line("runs");
    relay.stall_after(0);
    assert_has(host.reply_to(id).to_string(), "the connection was lost");
    assert_eq!(host.call("exec", on("cat runs")), Ok("ran".into()));
    for (tool, arguments) in
        [("exec", on("cat runs")), ("read_file", json!({ "path": "runs", "target": "web" }))]
    {
        host.call(tool, arguments.clone()).unwrap();
        relay.stall_after(0);
        assert_has(host.call(tool, arguments).unwrap(), "ran");
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_pattern_runs_everywhere_at_once_and_folds_equal_results() {
    let (one, two) = (Sshd::start(), Sshd::start());
    two.write("odd", "");
    let hosts = json!({ "web-1": one.entry(json!({})), "web-2": two.entry(json!({})), "web-3": one.entry(json!({})), "db": two.entry(json!({})) });
    let world = with_hosts(World::new(), hosts);
    let mut host = Host::spawn(&world, &["--ssh"]).initialize(json!({ "elicitation": {} }));
    let command = "rm -f x; if [ -e odd ]; then exit 3; fi; echo >>here; until [ $(wc -l <here) = 2 ]; do sleep .01; done; echo same";
    let id = host.begin(
        "tools/call",
        json!({ "name": "exec", "arguments": { "command": command, "target": "ssh:web-*" } }),
    );
    let question = host.next("elicitation/create");
    assert_has(question["params"]["message"].to_string(), "hosts: web-1, web-2, web-3");
    host.send(json!({ "id": question["id"], "result": { "action": "accept" } }));
    let folded =
        "== ssh:web-1, ssh:web-3\nsame\n== ssh:web-2\n[exit code 3]\n[failed on 1 of 3 hosts]";
    assert_eq!(host.reply_to(id)["result"]["content"][0]["text"], folded);
    assert_eq!(audited(&world).len(), 3);
}

#[test]
#[ignore = "needs OpenSSH"]
fn jobs_outnumber_a_connections_sessions_and_end_with_stratum_even_if_it_is_killed() {
    let sshd = Sshd::start().restart("HostKey host\nMaxSessions 2");
    let world = world(&sshd, json!({}));
    let mut host = host(&world);
    for name in ["a", "b", "c"] {
        let command = format!("cat; echo $$ >{name}; sleep 600");
        host.call(
            "exec",
            json!({ "command": command, "stdin": "fed\n", "background": true, "target": "web" }),
        )
        .unwrap();
    }
    let pids = ["a", "b", "c"].map(|name| sshd.await_line(name));
    assert_has(
        host.call("job", json!({ "id": "job-3", "action": "stop" })).unwrap(),
        "job-3 is stopped",
    );
    assert_eq!(pids.each_ref().map(|pid| is_running(pid)), [true, true, false]);
    host.child.kill().unwrap();
    eventually("the end of the jobs", || !pids.iter().any(|pid| is_running(pid)));
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_mcp_server_runs_on_its_host_over_the_same_connection() {
    let (sshd, upstream) = (Sshd::start(), Upstream::echoing(vec![tool("t")]));
    let mut entry = upstream.entry_after("s", "echo \"$$ $WORD\" >started");
    (entry["target"], entry["env"]) = ("ssh:web".into(), json!({ "WORD": "it's $HOME" }));
    let broken = json!({ "name": "broken", "command": "no-such-program", "target": "ssh:web" });
    let world = world(&sshd, json!({})).config(json!({ "mcp": { "servers": [entry, broken] } }));
    let mut host = host(&world);
    assert_eq!(host.call("mcp__s__t", json!({})), Ok("t {}".into()));
    let started = host.call("exec", on("cat started")).unwrap();
    let (pid, word) = started.split_once(' ').unwrap();
    assert_eq!((word, sshd.logins()), ("it's $HOME", 1));
    drop(host);
    eventually("the server's end", || !is_running(pid));
    assert_has(world.stratum(&["mcp", "list"]).ok().out, "no-such-program: not found");
}
