//! What OpenSSH reaches, Stratum reaches after an import: with `ssh -G`, and where there is no `ssh`.

use std::path::Path;

use super::*;
use crate::support::sshd::openssh;

/// Once with OpenSSH's client on the PATH, and once with nothing but a shell.
fn worlds() -> [World; 2] {
    [true, false].map(|has_ssh| {
        let world = World::new();
        let bin = world.path("../bin");
        std::fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink("/bin/sh", bin.join("sh")).unwrap();
        if has_ssh {
            std::os::unix::fs::symlink(openssh("bin/ssh").get_program(), bin.join("ssh")).unwrap();
        }
        world
            .env("PATH", bin.to_str().unwrap())
            .env("LD_LIBRARY_PATH", &format!("{}/libraries", part("OPENSSH")))
    })
}

fn block(alias: &str, sshd: &Sshd, lines: &str) -> String {
    format!("Host {alias}\n  HostName 127.0.0.1\n  Port {}\n  User tester\n{lines}\n", sshd.port)
}

fn known(sshd: &Sshd) -> String {
    format!("[127.0.0.1]:{} {}", sshd.port, sshd.public("host"))
}

/// Returns what it said.
fn import(world: &World, config: &str, known_hosts: &str) -> String {
    world.write("../home/.ssh/config", config).write("../home/.ssh/known_hosts", known_hosts);
    world.stratum(&["ssh", "import"]).ok().err
}

fn hosts(world: &World) -> Value {
    serde_json::from_str::<Value>(&world.read_state(".stratumrc.json")).unwrap()["ssh"]["hosts"]
        .take()
}

fn sign(authority: &Path, options: &[&str], key: &Path) {
    let mut keygen = openssh("bin/ssh-keygen");
    assert!(
        keygen
            .args(["-q", "-I", "test", "-s"])
            .arg(authority)
            .args(options)
            .arg(key)
            .status()
            .unwrap()
            .success()
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn includes_match_blocks_tokens_and_a_second_key_carry_over_and_the_rest_is_named() {
    let sshd = Sshd::start().restart("HostKey host\nKexAlgorithms ecdh-sha2-nistp384");
    let wrong = sshd.keygen("wrong", &["-t", "ed25519"]);
    sshd.authorise("tester at 127.0.0.1", &["-t", "ecdsa"]);
    for world in worlds() {
        let included = world.path("../home/.ssh/conf.d/*").display().to_string();
        let keys = format!(
            "IdentityFile {}\nIdentityFile \"{}\"\nIdentityFile /none/id",
            wrong.display(),
            sshd.file("%r at %h").display()
        );
        world.write("../home/.ssh/conf.d/a", format!("Host web # mine\n HostName=127.0.0.1\n Port {}\n{keys}\nMatch originalhost db\n User wrong\n", sshd.port));
        let config = format!(
            "Include {included} /absent\nMatch host 127.*\n User tester\nHost *\n ForwardAgent /tmp/agent\n AddKeysToAgent 1h\n ServerAliveInterval 1m30s\n"
        );
        let said = import(&world, &config, &format!("not a valid line\n{}", known(&sshd)));
        assert_has(
            said,
            "not carried over: ForwardAgent; AddKeysToAgent; IdentityFile /none/id, which does not exist",
        );
        assert_eq!(
            (try_web(&world), &hosts(&world)["web"]["keepaliveInterval"]),
            (Ok("in".into()), &json!(90_000))
        );
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn only_ssh_decides_a_match_exec_and_without_it_the_user_is_told() {
    let sshd = Sshd::start();
    let config = format!(
        "Match exec \"test 1 = 1\"\n IdentityFile {}\n{}",
        sshd.file("id").display(),
        block("web", &sshd, "")
    );
    let [with_ssh, without] = worlds();
    import(&with_ssh, &config, &known(&sshd));
    assert_eq!(try_web(&with_ssh), Ok("in".into()));
    assert_has(import(&without, &config, &known(&sshd)), "a Match block was skipped");
}

#[test]
#[ignore = "needs OpenSSH"]
fn certificates_work_both_ways_and_only_while_they_are_good() {
    let mut sshd = Sshd::start();
    let (authority, key) = (
        sshd.keygen("ca", &["-t", "ed25519"]),
        sshd.keygen("person", &["-t", "rsa", "-b", "2048"]),
    );
    sshd.keygen("other-ca", &["-t", "ed25519"]);
    sign(&authority, &["-n", "tester"], &key);
    let settings = format!(
        "HostKey host\nHostCertificate {}\nTrustedUserCAKeys {}.pub",
        sshd.file("host-cert.pub").display(),
        authority.display()
    );
    let [world, _] = worlds();
    let trusted = format!("@cert-authority [127.0.0.*]:* {}", sshd.public("ca"));
    assert_has(
        import(&world, &block("web", &sshd, &format!("IdentityFile {}", key.display())), &trusted),
        "with the authority",
    );
    for (signer, options, is_good) in [
        ("ca", &["-h", "-n", "other.example.com"][..], false),
        ("ca", &["-h", "-n", "127.0.0.1", "-V", "-2w:-1w"], false),
        ("other-ca", &["-h", "-n", "127.0.0.1"], false),
        ("ca", &["-h", "-n", "127.0.0.1"], true),
    ] {
        sign(&sshd.file(signer), options, &sshd.file("host"));
        sshd = sshd.restart(&settings);
        assert_eq!(try_web(&world).is_ok(), is_good, "{signer} {options:?}");
    }
    assert_eq!(sshd.logins(), 1);
    world.write("../home/.ssh/known_hosts", format!("@revoked * {}", sshd.public("ca")));
    assert_has(try_web(&world).unwrap_err(), "REVOKED");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_revoked_key_is_never_trusted() {
    let sshd = Sshd::start();
    let key = format!("IdentityFile {}", sshd.file("id").display());
    let [marked, listed] = worlds();
    let revoked = format!("{}@revoked\t* {}", known(&sshd), sshd.public("host"));
    assert_has(import(&marked, &block("web", &sshd, &key), &revoked), "is revoked");
    import(
        &listed,
        &block(
            "web",
            &sshd,
            &format!("{key}\nRevokedHostKeys {}", sshd.file("host.pub").display()),
        ),
        &known(&sshd),
    );
    for world in [marked, listed] {
        world
            .stratum(&["ssh", "trust", "web", "--fingerprint", &sshd.fingerprint("host")])
            .exits(1)
            .tells("REVOKED");
        let world = with_hosts(world, json!({ "web": { "hostKeyPolicy": "insecure" } }));
        assert_has(try_web(&world).unwrap_err(), "REVOKED");
    }
    assert_eq!(sshd.logins(), 0);
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_agent_of_its_own_offers_only_the_named_key() {
    let sshd = Sshd::start();
    let socket = sshd.file("agent");
    let _agent = Server::start(openssh("bin/ssh-agent").arg("-Da").arg(&socket));
    eventually("the agent", || socket.exists());
    let other = sshd.keygen("other", &["-t", "ed25519"]);
    assert!(
        openssh("bin/ssh-add")
            .env("SSH_AUTH_SOCK", &socket)
            .arg("-q")
            .arg(other)
            .arg(sshd.file("id"))
            .status()
            .unwrap()
            .success()
    );
    for (world, (named, is_in)) in
        worlds().into_iter().zip([("id.pub", true), ("other.pub", false)])
    {
        let lines = format!(
            "IdentityAgent {}\nIdentityFile {}\nIdentitiesOnly yes",
            socket.display(),
            sshd.file(named).display()
        );
        import(&world, &block("web", &sshd, &lines), &known(&sshd));
        assert_eq!(try_web(&world).is_ok(), is_in);
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_proxy_command_carries_the_connection_and_needs_trust_in_a_project() {
    let (gate, sshd) = (Sshd::start(), Sshd::start());
    let proxy = format!(
        "{} -F none -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -i {} -p {} -W '[%h]:%p' %r@127.0.0.1",
        openssh("bin/ssh").get_program().display(),
        gate.file("id").display(),
        gate.port
    );
    for world in worlds() {
        import(
            &world,
            &block(
                "web",
                &sshd,
                &format!("IdentityFile {}\nProxyCommand {proxy}", sshd.file("id").display()),
            ),
            &known(&sshd),
        );
        assert_eq!(try_web(&world), Ok("in".into()));
        let world = with_hosts(world, json!({ "web": { "host": "x'; touch hacked; '" } }));
        assert_has(try_web(&world).unwrap_err(), "would act on");
        world.write(
            ".stratumrc.json",
            json!({ "ssh": { "hosts": { "web": { "proxyCommand": "touch hacked" } } } })
                .to_string(),
        );
        world.stratum(&["ssh", "list"]).exits(1).tells("trust");
        assert!(!world.has("hacked"));
    }
    assert_eq!(gate.logins(), 2);
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_jump_host_that_has_an_alias_gets_no_second_one() {
    let (gate, inner, web) = (Sshd::start(), Sshd::start(), Sshd::start());
    let with =
        |sshd: &Sshd, more: &str| format!("IdentityFile {}\n{more}", sshd.file("id").display());
    let config = [
        block("web", &web, &with(&web, "ProxyJump gate,inner")),
        block("db", &web, &with(&web, &format!("ProxyJump tester@127.0.0.1:{}", gate.port))),
        block("inner", &inner, &with(&inner, "ProxyJump gate")),
        block("gate", &gate, &with(&gate, "")),
    ];
    for world in worlds() {
        import(&world, &config.concat(), &[&gate, &inner, &web].map(known).concat());
        let jumps: Vec<_> = hosts(&world)
            .as_object()
            .unwrap()
            .iter()
            .map(|(alias, host)| format!("{alias} {}", host["jumpHost"]))
            .collect();
        assert_eq!(jumps, ["gate null", "inner \"gate\"", "web \"inner\"", "db \"gate\""]);
        assert_eq!(try_web(&world), Ok("in".into()));
    }
}
