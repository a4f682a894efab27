//! Runs one hook's command to its end or its time limit.

use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use stratum_kit::{Exit, Process, ProcessTree};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::timeout;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// How long output may still arrive after the exit. A background process holds it open.
const DRAIN_TIME: Duration = Duration::from_millis(250);

pub struct Ended {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

pub async fn run(mut command: Command, input: String, limit: Duration) -> Result<Ended> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tree = Box::new(ProcessTree::spawn(command).context("it could not start")?);
    tree.tether()?;
    let (Some(mut stdin), Some(stdout), Some(stderr)) = tree.take_pipes() else {
        bail!("it has no pipes")
    };
    let (mut out, mut err) = (Vec::new(), Vec::new());
    let exit = timeout(limit, async {
        // A hook need not read its input.
        let write = async move { stdin.write_all(input.as_bytes()).await.ok() };
        let mut pipes =
            pin!(async { tokio::join!(write, read(stdout, &mut out), read(stderr, &mut err)) });
        tokio::select! {
            _ = &mut pipes => tree.exit().await,
            exit = tree.exit() => {
                timeout(DRAIN_TIME, pipes).await.ok();
                exit
            }
        }
    });
    let Ok(exit) = exit.await else {
        tree.end().await;
        bail!("it was stopped after {} s. Its `timeout` gives it longer.", limit.as_secs_f64());
    };
    tree.leave();
    let [stdout, stderr] = [out, err].map(|bytes| String::from_utf8_lossy(&bytes).trim().into());
    Ok(Ended { exit, stdout, stderr })
}

async fn read(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) {
    pipe.take(MAX_OUTPUT_BYTES).read_to_end(bytes).await.ok();
}
