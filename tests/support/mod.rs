//! What the black-box tests and the benchmarks share. Every server here listens on loopback.

pub mod embedder;
pub mod host;
pub mod http;
pub mod model;
#[cfg(unix)]
pub mod pty;
#[cfg(unix)]
pub mod served;
#[cfg(unix)]
pub mod sshd;
pub mod upstream;
#[cfg(unix)]
pub mod web;
pub mod world;

use std::time::{Duration, Instant};

pub use host::Host;
pub use model::{Model, Reply, call, calls, delta, finish, fragment, say};
#[cfg(unix)]
pub use pty::Pty;
pub use serde_json::{Value, json};
#[cfg(unix)]
pub use served::Served;
pub use upstream::Upstream;
#[cfg(unix)]
pub use web::Web;
pub use world::{Ran, World};

/// Only a hang takes this long. No test asserts on speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < PATIENCE, "still waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, wanted: &str) {
    assert!(text.as_ref().contains(wanted), "no {wanted:?} in:\n{}", text.as_ref());
}

#[track_caller]
pub fn assert_lacks(text: impl AsRef<str>, unwanted: &str) {
    assert!(!text.as_ref().contains(unwanted), "{unwanted:?} in:\n{}", text.as_ref());
}

/// The folder of a real part.
pub fn part(name: &str) -> String {
    std::env::var(format!("STRATUM_TEST_{name}")).expect("run this test with tests/run.sh")
}

/// Killed, with its children, when dropped.
#[cfg(unix)]
pub struct Server(std::process::Child);

#[cfg(unix)]
impl Server {
    pub fn start(command: &mut std::process::Command) -> Self {
        use std::process::Stdio;
        std::os::unix::process::CommandExt::process_group(command, 0);
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

#[cfg(unix)]
impl Drop for Server {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        kill_process_group(Pid::from_child(&self.0), Signal::KILL).ok();
        self.0.wait().ok();
    }
}

pub fn checkout(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A file of `tests/data`.
pub fn data(name: &str) -> String {
    std::fs::read_to_string(checkout(&format!("tests/data/{name}"))).unwrap()
}

#[cfg(unix)]
pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal)
        .unwrap();
}

/// A zombie counts as gone.
pub fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()))
        .is_ok_and(|stat| !stat.contains(") Z "))
}

/// A line of `/proc/<pid>/status`, such as `VmHWM`, in kB.
pub fn memory(pid: u32, line: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split(line).nth(1).unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
}
