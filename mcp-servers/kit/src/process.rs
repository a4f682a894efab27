//! A child process that can be ended together with everything it started.

use std::io;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};

use crate::{lock, process_table};

/// Time between TERM and KILL, for removing lock files and the like.
const GRACE: Duration = Duration::from_millis(800);
const POLL: Duration = Duration::from_millis(5);
/// A process may fork between the listing and the signal.
const KILL_ROUNDS: usize = 20;
/// Inherited by every descendant, so that one which leaves the session can still be found.
pub const MARK_VARIABLE: &str = "STRATUM_PROCESS";

/// A running command, here or on another host.
#[async_trait]
pub trait Process: Send + Sync {
    /// Waits for the first process only. It may be dropped and called again.
    async fn exit(&mut self) -> Exit;
    /// Ends it, with all that it started. Returns whether that is certain.
    async fn end(self: Box<Self>) -> bool;
    /// Leaves running whatever it put in the background.
    fn leave(self: Box<Self>);
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(String),
    /// It ended, and nobody said how.
    Unknown,
    /// The connection broke.
    Lost,
}

/// Dropping it kills the tree, unless it was [left](Process::leave).
pub struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    root: u32,
    mark: String,
    owned: bool,
    #[cfg_attr(windows, expect(dead_code))]
    watchdog: Option<tokio::process::Child>,
}

impl ProcessTree {
    /// Starts `command` in a session of its own, where it has no terminal to prompt on.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        static SPAWNED: AtomicU64 = AtomicU64::new(0);
        let mark = format!("{}.{}", std::process::id(), SPAWNED.fetch_add(1, Ordering::Relaxed));
        command.env(MARK_VARIABLE, &mark);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(windows)]
        {
            use process_wrap::tokio::{CreationFlags, JobObject, KillOnDrop};
            /// A hidden console of its own, which Ctrl-C in ours does not reach.
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            // Only with `KillOnDrop` does the job end when its last handle closes.
            command.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject);
        }
        let child = command.spawn()?;
        let root = child.id().ok_or_else(|| io::Error::other("the process has no id"))?;
        Ok(Self { child, root, mark, owned: true, watchdog: None })
    }

    /// Sees that its process group ends even if this process is killed. A job object does that on Windows.
    pub fn tether(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        {
            use std::process::Stdio;
            // The pipe closes when this process is gone, however it went.
            let mut watchdog = Command::new("/bin/sh");
            watchdog.args(["-c", "read -r _; kill -s KILL -- \"-$0\"", &self.root.to_string()]);
            watchdog.env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            self.watchdog = Some(watchdog.process_group(0).kill_on_drop(true).spawn()?);
        }
        Ok(())
    }

    pub fn take_pipes(&mut self) -> (Option<ChildStdin>, Option<ChildStdout>, Option<ChildStderr>) {
        (self.child.stdin().take(), self.child.stdout().take(), self.child.stderr().take())
    }

    /// Waits for the first process only.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.inner_mut().wait().await
    }

    /// Asks every process to end, and kills those that do not.
    pub async fn stop(mut self) {
        let members = self.members_soon().await;
        self.signal(Signal::Terminate, &members);
        let ended = async {
            self.wait().await.ok();
            while !self.members_soon().await.is_empty() {}
        };
        tokio::time::timeout(GRACE, ended).await.ok();
        for _ in 0..KILL_ROUNDS {
            let members = self.members_soon().await;
            self.signal(Signal::Kill, &members);
            if members.is_empty() {
                break;
            }
        }
        self.owned = false;
        tokio::time::timeout(GRACE, self.wait()).await.ok();
    }

    fn kill(&mut self) {
        for _ in 0..KILL_ROUNDS {
            let members = self.members(Instant::now());
            self.signal(Signal::Kill, &members);
            if members.is_empty() {
                break;
            }
        }
    }

    /// The pause lets all trees that are being stopped share one listing.
    async fn members_soon(&self) -> Vec<u32> {
        let asked = Instant::now();
        tokio::time::sleep(POLL).await;
        self.members(asked)
    }

    /// A process that has just ended is no error.
    #[cfg(unix)]
    fn signal(&mut self, signal: Signal, members: &[u32]) {
        use rustix::process::{self, Pid};
        let signal = match signal {
            Signal::Terminate => process::Signal::TERM,
            Signal::Kill => process::Signal::KILL,
        };
        self.child.signal(signal.as_raw()).ok();
        let group = Pid::from_raw(self.root as i32);
        for pid in members.iter().filter_map(|&pid| Pid::from_raw(pid as i32)) {
            // A second TERM would cut short the clean-up that the first began.
            if process::getpgid(Some(pid)).ok() != group {
                process::kill_process(pid, signal).ok();
            }
        }
    }

    #[cfg(windows)]
    fn signal(&mut self, _signal: Signal, _members: &[u32]) {
        self.child.start_kill().ok();
    }

    /// Live processes of the session or with the mark, as of a time after `since`.
    fn members(&self, since: Instant) -> Vec<u32> {
        let table = process_table::listed_after(since);
        let members = table.iter().filter(|process| {
            process.session == self.root || process.mark.as_ref() == Some(&self.mark)
        });
        members.map(|process| process.id).collect()
    }
}

#[async_trait]
impl Process for ProcessTree {
    async fn exit(&mut self) -> Exit {
        let exit = |status: ExitStatus| {
            status.code().map_or_else(|| Exit::Signal(status.to_string()), Exit::Code)
        };
        self.wait().await.map_or(Exit::Unknown, exit)
    }

    async fn end(self: Box<Self>) -> bool {
        self.stop().await;
        true
    }

    fn leave(mut self: Box<Self>) {
        self.owned = false;
        // A job ends with its handle, so that is kept until the job is empty.
        if cfg!(windows) {
            static LEFT: Mutex<Vec<ProcessTree>> = Mutex::new(Vec::new());
            let mut left = lock(&LEFT);
            left.push(*self);
            left.retain_mut(|tree| matches!(tree.child.try_wait(), Ok(None)));
        }
    }
}

impl std::fmt::Display for Exit {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Code(code) => write!(out, "exit code {code}"),
            Self::Signal(signal) => write!(out, "ended by {signal}"),
            Self::Unknown => write!(out, "it ended, and its exit code is unknown"),
            Self::Lost => write!(
                out,
                "the connection was lost; the command may have run or may still be running, and was not run again"
            ),
        }
    }
}

#[derive(Clone, Copy)]
enum Signal {
    Terminate,
    Kill,
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if self.owned {
            self.kill();
        }
    }
}
