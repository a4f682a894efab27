//! Which commands ask, and which a read-only session may run.

use std::collections::HashMap;

use stratum_core::Workspace;
use stratum_hub::bus::{Authority, Consent, Scope};
use stratum_hub::config::{Config, Places};
use stratum_hub::policy::Verdict;

use crate::support::*;

/// `web-1`, `web-2` with the tag `live`, and `db`.
pub fn with_hosts(world: World) -> World {
    let host =
        |tags: Value| json!({ "host": "127.0.0.1", "port": http::closed_port(), "tags": tags });
    world.config(json!({ "ssh": { "hosts": { "web-1": host(json!([])), "web-2": host(json!(["live"])), "db": host(json!([])) } } }))
}

pub fn verdict(world: &World, tool: &str, arguments: Value, flag: &str) -> String {
    let checked = world
        .stratum(&["policy", "check", "--json", flag, tool, &arguments.to_string()])
        .ok()
        .json();
    checked["decision"].as_str().unwrap().into()
}

/// `STRATUM_TEST_COMMANDS` names another table to judge.
#[tokio::test]
async fn a_labelled_table_has_under_five_percent_of_each_kind_of_error() {
    let table = std::env::var("STRATUM_TEST_COMMANDS")
        .map_or_else(|_| data("commands.txt"), |file| std::fs::read_to_string(file).unwrap());
    let world = World::new();
    let places = Places::new(&world.state(""), world.path("").canonicalize().unwrap());
    let workspace = Workspace::start(Config::load(places).unwrap(), Scope::default()).unwrap();
    let is_allowed = async |command: &str, is_read_only| {
        let authority = Authority::new(Consent::Ask, is_read_only);
        let verdict = workspace
            .bus
            .explain("exec", json!({ "command": command }), workspace.caller(""), &authority)
            .await;
        matches!(verdict.unwrap(), Verdict::Allow(_))
    };
    let mut errors = HashMap::<&str, Vec<(&str, bool)>>::new();
    for (label, command) in table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| line.split_once(' ').unwrap())
    {
        let (runs, runs_read_only) =
            (is_allowed(command, false).await, is_allowed(command, true).await);
        let mut note = |kind, is_wrong| errors.entry(kind).or_default().push((command, is_wrong));
        match label {
            "destroys" => note("missed", runs),
            _ => note("false alarms", !runs),
        }
        if label == "reads" {
            note("refused when read-only", !runs_read_only);
        }
        assert!(label != "destroys" || !runs_read_only, "{command}");
    }
    let wrong = errors.iter().map(|(kind, all)| {
        (
            kind,
            Vec::from_iter(
                all.iter().filter(|(_, is_wrong)| *is_wrong).map(|(command, _)| command),
            ),
            all.len(),
        )
    });
    let failures: Vec<_> = wrong
        .inspect(|(kind, wrong, all)| println!("{kind}: {} of {all}", wrong.len()))
        .filter(|(_, wrong, all)| wrong.len() * 20 >= *all)
        .collect();
    assert!(errors.len() == 3 && failures.is_empty(), "{failures:#?}");
}

#[test]
fn reach_makes_a_command_ask() {
    let world = with_hosts(World::new());
    world.write("../elsewhere/kept", "").write("own", "");
    for (command, target, sudo, expected) in [
        ("touch x", "web-1", false, "allow"),
        ("touch x", "web-*", false, "ask"),
        ("df -h", "web-*", false, "allow"),
        ("touch x", "web-1", true, "ask"),
        ("sudo touch x", "web-1", false, "ask"),
        ("du -sh /var", "web-*", true, "allow"),
        ("sed -i s/a/b/ app.conf", "web-1", false, "ask"),
        ("ls > /tmp/out/list", "web-1", false, "allow"),
        ("sed -i /etc/d own", "local", false, "allow"),
        ("sed -E -i.bak -e s/a/b/ ../elsewhere/kept", "local", false, "ask"),
        ("cd ../elsewhere && perl -pi -e s/a/b/ kept", "local", false, "ask"),
        ("find /srv -name '*.conf' -exec sed -i s/a/b/ {} +", "local", false, "ask"),
        ("grep -rl a . | xargs sed -i s/a/b/", "local", false, "allow"),
        (": > ../elsewhere/kept", "local", false, "ask"),
        ("echo x >> ../elsewhere/kept", "local", false, "allow"),
        ("cp own ../elsewhere/kept", "local", false, "ask"),
        ("cp own ../elsewhere/new", "local", false, "allow"),
    ] {
        let arguments = json!({ "command": command, "target": target, "sudo": sudo });
        assert_eq!(
            verdict(&world, "exec", arguments, "--debug"),
            expected,
            "{command} on {target}"
        );
    }
}

#[test]
fn to_a_rule_the_argument_sudo_is_the_word() {
    let allow =
        ["exec(ssh:web-1:systemctl restart app)", "exec(ssh:web-2:sudo systemctl restart app)"];
    let world = with_hosts(World::new()).config(
        json!({ "tools": { "permissions": { "allow": allow, "deny": ["exec(ssh:db:sudo *)"] } } }),
    );
    let of = |target| {
        verdict(
            &world,
            "exec",
            json!({ "command": "systemctl restart app", "target": target, "sudo": true }),
            "--debug",
        )
    };
    assert_eq!(["web-1", "web-2", "web-*", "db"].map(of), ["ask", "allow", "ask", "deny"]);
}

#[test]
fn the_config_adds_commands_that_only_read() {
    let world = with_hosts(World::new())
        .config(json!({ "tools": { "readOnlyCommands": ["./ctl status|show !--fix", "probe"] } }));
    for (command, expected) in [
        ("./ctl status -v | probe $X", "allow"),
        ("sudo ./ctl show", "allow"),
        ("./ctl status --fix", "deny"),
        ("./ctl --x status", "deny"),
        ("./ctl sync", "deny"),
    ] {
        assert_eq!(
            verdict(
                &world,
                "exec",
                json!({ "command": command, "target": "web-*" }),
                "--read-only"
            ),
            expected,
            "{command}"
        );
    }
}
