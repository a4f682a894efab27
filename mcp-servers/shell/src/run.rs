//! Runs one command to its end, its timeout or its cancellation.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use stratum_kit::host::{Command, Host, PREFIX, Running};
use stratum_kit::{Call, Clip, Exit, Redactor};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};

use crate::frames::Frames;
use crate::masking::masked;
use crate::tail::Tail;
use crate::{LANGUAGE, local};

/// How long output may still arrive after the shell ends. A background process holds it open.
const DRAIN_TIME: Duration = Duration::from_millis(250);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
/// A report carries about this much at most, the newest.
const PROGRESS_BYTES: usize = 4 << 10;

#[derive(Clone)]
pub struct Order {
    pub command: Command,
    pub site: Site,
    pub timeout: Duration,
    pub secrets: Secrets,
}

/// What a command is not given, and what its output loses.
#[derive(Clone)]
pub struct Secrets {
    pub variables: Vec<OsString>,
    pub redactor: Redactor,
}

#[derive(Clone)]
pub enum Site {
    /// In this folder.
    Here(PathBuf),
    Host(Arc<dyn Host>),
}

#[derive(Clone)]
pub enum Ending {
    Exited { exit: Exit, output_open: bool },
    Stopped { why: Stop, is_certain: bool },
    NotStarted(String),
}

#[derive(Clone, Copy)]
pub enum Stop {
    Timeout(Duration),
    TooMuchOutput(usize),
    Cancelled,
}

impl Site {
    /// `None` for this machine.
    pub fn alias(&self) -> Option<&str> {
        match self {
            Self::Here(_) => None,
            Self::Host(host) => Some(host.alias()),
        }
    }

    pub fn target(&self) -> String {
        self.alias().map_or("local".into(), |alias| format!("{PREFIX}{alias}"))
    }
}

impl Order {
    pub async fn start(&self, call: &Call) -> Result<Running, Ending> {
        let start = async {
            match &self.site {
                Site::Here(cwd) => local::start(
                    &self.command,
                    cwd,
                    &self.secrets.variables,
                    call.caller.handles.get(),
                )
                .with_context(|| format!("could not start {LANGUAGE}")),
                Site::Host(host) => host.start(&self.command).await,
            }
        };
        tokio::select! {
            biased;
            running = start => match running {
                Ok(Running { output, process }) => Ok(Running { output: masked(output, self.secrets.redactor.clone()), process }),
                Err(error) => Err(Ending::NotStarted(format!("{error:#}"))),
            },
            () = call.cancelled() => Err(Ending::Stopped { why: Stop::Cancelled, is_certain: true }),
            () = sleep(self.timeout) => {
                Err(Ending::NotStarted(format!("not run: the host did not answer within {} ms", self.timeout.as_millis())))
            }
        }
    }

    /// The output is also the call's progress.
    pub async fn run(&self, clip: &mut Clip, call: &Call) -> Ending {
        let mut deadline = std::pin::pin!(sleep(self.timeout));
        let Running { mut output, mut process } = match self.start(call).await {
            Ok(running) => running,
            Err(ending) => return ending,
        };
        let most =
            if let Site::Host(host) = &self.site { host.rules().max_bytes } else { usize::MAX };
        let (mut progress, mut report_due) =
            (Tail::new(PROGRESS_BYTES), interval(PROGRESS_INTERVAL));
        report_due.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut frames, mut received) = (Frames::default(), 0);
        // Returns whether all of it fitted.
        let mut keep = |chunk: &[u8], received: &mut usize, progress: &mut Tail| {
            let kept = &chunk[..chunk.len().min(most - *received)];
            *received += kept.len();
            clip.push(&frames.push(kept));
            progress.push(kept);
            kept.len() == chunk.len()
        };
        let exit = loop {
            tokio::select! {
                biased;
                () = &mut deadline => break Err(Stop::Timeout(self.timeout)),
                () = call.cancelled() => break Err(Stop::Cancelled),
                _ = report_due.tick(), if !progress.is_empty() => call.progress(received as u64, progress.take().0).await,
                exit = process.exit() => break Ok(exit),
                Some(chunk) = output.recv() => {
                    if !keep(&chunk, &mut received, &mut progress) {
                        break Err(Stop::TooMuchOutput(most));
                    }
                }
            }
        };
        let stopped = match exit {
            Ok(exit) => {
                process.leave();
                Ok(exit)
            }
            Err(why) => Err(Ending::Stopped { why, is_certain: process.end().await }),
        };
        let mut is_whole = true;
        let output_open =
            !drain(&mut output, |chunk| is_whole &= keep(chunk, &mut received, &mut progress))
                .await;
        clip.push(&frames.finish());
        if !progress.is_empty() {
            call.progress(received as u64, progress.take().0).await;
        }
        match stopped {
            Ok(_) if !is_whole => {
                Ending::Stopped { why: Stop::TooMuchOutput(most), is_certain: true }
            }
            Ok(exit) => Ending::Exited { exit, output_open },
            Err(ending) => ending,
        }
    }
}

/// Returns whether the output has ended.
pub async fn drain(output: &mut mpsc::Receiver<Vec<u8>>, mut keep: impl FnMut(&[u8])) -> bool {
    let all = async {
        while let Some(chunk) = output.recv().await {
            keep(&chunk);
        }
    };
    timeout(DRAIN_TIME, all).await.is_ok()
}

impl Ending {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited { exit: Exit::Code(0), .. })
    }

    /// How it ended, in words for the model. Nothing for a plain success.
    pub fn notes(&self) -> Vec<String> {
        let (how, more) = match self {
            Self::NotStarted(error) => (error.clone(), None),
            Self::Exited { exit, output_open } => (
                if self.is_success() { String::new() } else { exit.to_string() },
                output_open.then_some(
                    "a background process is still running; its later output is not shown",
                ),
            ),
            Self::Stopped { why, is_certain } => {
                let how = match why {
                    Stop::Timeout(time) => format!(
                        "timed out after {} ms and was stopped; if it needs longer, set timeout",
                        time.as_millis()
                    ),
                    Stop::TooMuchOutput(most) => format!(
                        "stopped after {most} bytes of output; filter it, or send it to a file"
                    ),
                    Stop::Cancelled => "interrupted, and may have partly run".into(),
                };
                (
                    how,
                    (!is_certain)
                        .then_some("the stop is unconfirmed: it may still be running on the host"),
                )
            }
        };
        [how].into_iter().filter(|how| !how.is_empty()).chain(more.map(String::from)).collect()
    }
}
