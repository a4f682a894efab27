//! Stratum beside OpenSSH's own client, on one server.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::support::sshd::{Sshd, openssh};
use crate::support::*;
use crate::{Ratio, median_ms};

const FILE_BYTES: usize = 200_000_000;

fn timed(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

fn client(program: &str, sshd: &Sshd) -> Command {
    let mut command = openssh(program);
    let options = [
        format!("Port={}", sshd.port),
        format!("IdentityFile={}", sshd.file("id").display()),
        format!("ControlPath={}", sshd.file("master").display()),
        "UserKnownHostsFile=/dev/null".into(),
        "StrictHostKeyChecking=no".into(),
    ];
    command.args(["-F", "none"]).args(options.map(|option| format!("-o{option}")));
    command
}

pub fn beside_openssh() -> Vec<Ratio> {
    let sshd = Sshd::start();
    let world =
        World::new().config(json!({ "ssh": { "hosts": { "web": sshd.entry(json!({})) } } }));
    let mut host = Host::start(&world, &["--ssh", "--allow-destructive"]);
    let _master = Server::start(client("bin/ssh", &sshd).args(["-MN", "tester@127.0.0.1"]));
    eventually("the master", || sshd.file("master").exists());
    let succeed = |command: &mut Command| assert!(command.output().unwrap().status.success());
    let mut race = |rounds: usize, theirs: &dyn Fn(), tool: &str, arguments: Value| {
        let times =
            Vec::from_iter((0..rounds).map(|_| {
                [timed(theirs), timed(|| drop(host.call(tool, arguments.clone()).unwrap()))]
            }));
        [0, 1].map(|which| median_ms(times.iter().map(|round| round[which])))
    };
    let run = || succeed(client("bin/ssh", &sshd).args(["tester@127.0.0.1", "true"]));
    let command = race(201, &run, "exec", json!({ "command": "true", "target": "ssh:web" }));

    let mut bytes = vec![0; FILE_BYTES];
    fastrand::fill(&mut bytes);
    world.write("big", bytes);
    // Neither side's copy replaces a file.
    let sftp = |batch: &str| {
        [sshd.path("ours"), sshd.path("theirs"), world.path("ours"), world.path("theirs")]
            .iter()
            .for_each(|copy| _ = std::fs::remove_file(copy));
        world.write("batch", batch);
        let mut sftp = client("bin/sftp", &sshd);
        succeed(
            sftp.arg("-S")
                .arg(openssh("bin/ssh").get_program())
                .args(["-b", "batch", "tester@127.0.0.1"])
                .current_dir(world.path("")),
        );
    };
    let copy = |local, remote| json!({ "host": "web", "localPath": local, "remotePath": remote });
    let upload = race(5, &|| sftp("put big theirs"), "ssh_upload", copy("big", "ours"));
    std::fs::rename(sshd.path("ours"), sshd.path("big")).unwrap();
    let download = race(5, &|| sftp("get big theirs"), "ssh_download", copy("ours", "big"));

    let ratio =
        |what, unit, [base, measured]: [f64; 2], limit| Ratio { what, unit, base, measured, limit };
    vec![
        ratio("a pooled command / one over a ControlMaster", "ms", command, 1.0),
        ratio("uploading 200 MB / with sftp", "ms", upload, 1.43),
        ratio("downloading 200 MB / with sftp", "ms", download, 1.43),
        ratio(
            "peak memory after both / 50 MB",
            "MB",
            [50.0, memory(host.child.id(), "VmHWM") as f64 / 1000.0],
            1.0,
        ),
    ]
}

/// Every run starts with no connection. The hosts are aliases of one server.
pub fn fleet() -> Vec<Ratio> {
    const HOSTS: usize = 50;
    let sshd = Sshd::start();
    let aliases = Vec::from_iter((0..HOSTS).map(|number| format!("web-{number}")));
    let hosts: serde_json::Map<_, _> =
        aliases.iter().map(|alias| (alias.clone(), sshd.entry(json!({})))).collect();
    let world = World::new().config(json!({ "ssh": { "hosts": hosts } }));
    let arguments = json!({ "command": "uptime", "target": "ssh:web-*" }).to_string();
    let ours =
        || assert_has(world.stratum(&["mcp", "call", "exec", &arguments]).ok().out, "web-49");
    let parallel_ssh = || {
        let start = |_| {
            client("bin/ssh", &sshd)
                .args(["tester@127.0.0.1", "uptime"])
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap()
        };
        Vec::from_iter((0..HOSTS).map(start))
            .iter_mut()
            .for_each(|ssh| assert!(ssh.wait().unwrap().success()));
    };
    let variables = format!(
        "[all:vars]\nansible_host=127.0.0.1\nansible_port={}\nansible_user=tester\nansible_ssh_private_key_file={}\nansible_ssh_executable={}\n\
         ansible_python_interpreter=/usr/bin/python3\nansible_pipelining=true\nansible_host_key_checking=false\nansible_ssh_args=-oUserKnownHostsFile=/dev/null",
        sshd.port,
        sshd.file("id").display(),
        openssh("bin/ssh").get_program().display()
    );
    world.write("inventory", format!("{}\n{variables}\n", aliases.join("\n")));
    let ansible = || {
        let mut ansible = world.program(&format!("{}/bin/ansible", part("ANSIBLE")));
        Ran::of(
            ansible
                .args(format!("all -i inventory -f {HOSTS} -m command -a uptime").split(' '))
                .spawn()
                .unwrap(),
        )
        .ok();
    };
    let rounds = [(); 5].map(|()| [timed(ours), timed(parallel_ssh), timed(ansible)]);
    let [measured, ssh, ansible] =
        [0, 1, 2].map(|which| median_ms(rounds.iter().map(|round| round[which])));
    vec![
        Ratio {
            what: "a command on 50 hosts / with parallel ssh",
            unit: "ms",
            base: ssh,
            measured,
            limit: 1.0,
        },
        Ratio { what: "the same / with Ansible", unit: "ms", base: ansible, measured, limit: 0.2 },
    ]
}
