//! Each way to log in, and each way to get there.

use super::*;
use crate::support::sshd::{PASSWORD, openssh};

#[test]
#[ignore = "needs OpenSSH"]
fn each_kind_of_key_with_either_rsa_hash() {
    let mut sshd = Sshd::start();
    let ecdsa = sshd.authorise("ecdsa", &["-t", "ecdsa"]);
    std::fs::write(
        &ecdsa,
        format!("\u{FEFF}{}", std::fs::read_to_string(&ecdsa).unwrap().replace('\n', "\r\n")),
    )
    .unwrap();
    assert_in(&world(&sshd, json!({ "privateKey": ecdsa })));
    let rsa = sshd.authorise("rsa", &["-t", "rsa", "-b", "2048", "-m", "PEM"]);
    for hash in ["rsa-sha2-256", "rsa-sha2-512"] {
        sshd = sshd.restart(&format!("HostKey host\nPubkeyAcceptedAlgorithms {hash}"));
        assert_in(&world(&sshd, json!({ "privateKey": rsa })));
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_locked_key_says_what_is_wrong_and_its_passphrase_goes_to_no_server() {
    let sshd = Sshd::start();
    let key = sshd.authorise("locked", &["-t", "ed25519", "-a", "1", "-N", "right words"]);
    let locked =
        |passphrase: Value| world(&sshd, json!({ "privateKey": key, "passphrase": passphrase }));
    assert_in(&locked("right words".into()));
    assert_in(&locked("env:WORDS".into()).env("WORDS", "right words"));
    assert_in(&locked(Value::Null).env("STRATUM_SSH_WEB_SECRET", "right words"));
    std::fs::write(sshd.file("junk"), "not a key").unwrap();
    for (world, why) in [
        (locked(Value::Null), "needs a passphrase"),
        (locked("env:WORDS".into()), "neither WORDS nor STRATUM_SSH_WEB_SECRET is set"),
        (
            locked(Value::Null).env("STRATUM_SSH_WEB_SECRET", PASSWORD),
            "passphrase of its privateKey is wrong",
        ),
        (world(&sshd, json!({ "privateKey": sshd.file("junk") })), "ssh-keygen -p"),
        (
            world(&sshd, json!({ "privateKey": sshd.keygen("other", &["-t", "ed25519"]) })),
            "refused its privateKey",
        ),
    ] {
        assert_has(try_web(&world).unwrap_err(), why);
    }
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_password_also_after_a_dead_agent() {
    let sshd = Sshd::start();
    assert_in(&world(&sshd, json!({ "privateKey": null })).env("STRATUM_SSH_WEB_SECRET", PASSWORD));
    let settings = |password| json!({ "privateKey": null, "useAgent": true, "password": password });
    assert_in(
        &world(&sshd, settings("env:PW"))
            .env("PW", PASSWORD)
            .env("SSH_AUTH_SOCK", &sshd.file("dead").display().to_string()),
    );
    let refusal = try_web(&world(&sshd, settings("a wrong one"))).unwrap_err();
    assert!(
        refusal.contains("refused the password") && !refusal.contains("a wrong one"),
        "{refusal}"
    );
}

#[test]
#[ignore = "needs OpenSSH"]
fn an_agent_with_many_keys_offers_the_configured_one_first() {
    let sshd = Sshd::start().restart("HostKey host\nMaxAuthTries 3");
    let socket = sshd.file("agent").display().to_string();
    let _agent = Server::start(openssh("bin/ssh-agent").args(["-D", "-a", &socket]));
    eventually("the agent", || sshd.file("agent").exists());
    let add = |key| {
        assert!(
            openssh("bin/ssh-add")
                .env("SSH_AUTH_SOCK", &socket)
                .arg("-q")
                .arg(key)
                .status()
                .unwrap()
                .success()
        )
    };
    (0..7).for_each(|number| add(sshd.keygen(&format!("wrong-{number}"), &["-t", "ed25519"])));
    add(sshd.authorise("right", &["-t", "rsa", "-b", "2048"]));
    let with = |key: Value| {
        world(&sshd, json!({ "privateKey": key, "useAgent": true })).env("SSH_AUTH_SOCK", &socket)
    };
    assert_has(try_web(&with(Value::Null)).unwrap_err(), "MaxAuthTries");
    assert_in(&with(json!(sshd.file("right.pub"))));
}

#[test]
#[ignore = "needs OpenSSH"]
fn jumps_work_and_a_ninth_or_a_cycle_is_refused() {
    let servers = [(); 3].map(|()| Sshd::start());
    let via = |index: usize, jump: Value| servers[index].entry(json!({ "jumpHost": jump }));
    let mut hosts = json!({
        "outer": via(0, Value::Null), "inner": via(1, "outer".into()), "web": via(2, "inner".into()),
        "far": via(0, "hop-8".into()), "hop-2": via(0, "inner".into()), "a": via(0, "b".into()), "b": via(0, "a".into()),
    });
    for hop in 3..=8 {
        hosts[format!("hop-{hop}")] = via(0, format!("hop-{}", hop - 1).into());
    }
    let world = with_hosts(World::new(), hosts);
    let mut host = host(&world);
    for _ in 0..2 {
        assert_eq!(
            host.call("exec", on("echo $HOME/")).unwrap().trim_end_matches('/'),
            servers[2].path("").to_str().unwrap().trim_end_matches('/')
        );
    }
    assert_eq!(servers.each_ref().map(Sshd::logins), [1, 1, 1]);

    let listed = world.stratum(&["ssh", "list", "--json"]).ok().json();
    assert!(listed[2]["latencyMs"].is_f64() && listed[2]["reachable"] == true);
    assert_has(listed[3]["error"].to_string(), "the limit is 8");
    assert_has(world.stratum(&["ssh", "list"]).ok().out, "a: its jumpHost settings form a cycle");
}

#[test]
#[ignore = "needs OpenSSH"]
fn import_brings_hosts_their_jumps_and_their_hashed_keys() {
    let (jump, web, world) = (Sshd::start(), Sshd::start(), World::new());
    let block = |name: &str, sshd: &Sshd| {
        format!(
            "Host {name}\r\n  HostName 127.0.0.1\r\n  Port {}\r\n  IdentityFile {}\r\n",
            sshd.port,
            sshd.file("id").display()
        )
    };
    let config = format!(
        "\u{FEFF}{}{}  ProxyJump gate\r\nMatch host other\r\n  User wrong\r\nHost odd\r\n  ProxyCommand nc %h %p\r\nHost *\r\n  User tester\r\n",
        block("gate", &jump),
        block("web", &web)
    );
    let known = [&jump, &web]
        .map(|sshd| format!("[127.0.0.1]:{} {}", sshd.port, sshd.public("host")))
        .concat();
    world.write("../home/.ssh/config", config).write("../home/.ssh/known_hosts", known);
    assert!(
        openssh("bin/ssh-keygen")
            .arg("-qHf")
            .arg(world.path("../home/.ssh/known_hosts"))
            .output()
            .unwrap()
            .status
            .success()
    );
    world.stratum(&["ssh", "import", "web"]).ok().tells("Added gate, with its host key");
    assert_in(&world);
    assert_eq!(jump.logins(), 1);
    world.stratum(&["ssh", "import"]).ok().tells("Added odd").tells("web is in the config already");
    world.stratum(&["ssh", "import", "nope"]).exits(1).tells("It has: gate, web, odd");
}
