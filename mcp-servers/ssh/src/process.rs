//! A command that runs on a channel.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use futures::StreamExt;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf, Sig};
use stratum_kit::host::{Command, Piped, Running};
use stratum_kit::{Exit, Process, text};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, timeout};
use tokio_util::io::StreamReader;
use tokio_util::sync::CancellationToken;

use crate::account::Account;
use crate::remote::Connection;
use crate::script::{self, PID_MARK};

/// For each of TERM and KILL to take effect.
const GRACE: Duration = Duration::from_millis(1000);
/// A background process holds the channel open after the exit. Output may come this long after the last.
const QUIET: Duration = Duration::from_secs(1);
/// And this long in all.
const LINGER: Duration = Duration::from_secs(10);
const STDERR_BYTES: usize = 2000;

#[derive(Default)]
struct State {
    pid: Option<u32>,
    exit: Option<Exit>,
    is_closed: bool,
}

struct RemoteProcess {
    account: Account,
    connection: Arc<Connection>,
    writer: Arc<ChannelWriteHalf<Msg>>,
    state: watch::Receiver<State>,
    discard: CancellationToken,
}

/// Reads a channel until it closes.
struct Pump {
    reader: ChannelReadHalf,
    connection: Arc<Connection>,
    output: mpsc::Sender<Vec<u8>>,
    stderr: watch::Sender<String>,
    state: watch::Sender<State>,
    discard: CancellationToken,
}

pub async fn start(account: &Account, command: &Command) -> Result<Running> {
    let (process, output, _) = launch(account, true).await?;
    let (writer, script, command) =
        (Arc::clone(&process.writer), script::command(command), command.clone());
    // A command need not read its input.
    tokio::spawn(async move {
        writer.data_bytes(script).await?;
        if command.is_background {
            return Ok(());
        }
        writer.data_bytes(command.stdin.unwrap_or_default()).await?;
        writer.eof().await
    });
    Ok(Running { output, process: Box::new(process) })
}

pub async fn pipe(account: &Account, script: String) -> Result<Piped> {
    let (process, mut output, stderr_tail) = launch(account, false).await?;
    process.writer.data_bytes(script).await?;
    let chunks = futures::stream::poll_fn(move |context| output.poll_recv(context));
    let stdout =
        StreamReader::new(chunks.map(|chunk| std::io::Result::Ok(std::io::Cursor::new(chunk))));
    let stdin = Box::new(Box::pin(process.writer.make_writer()));
    Ok(Piped { stdin, stdout: Box::new(stdout), stderr_tail, process: Box::new(process) })
}

async fn launch(
    account: &Account,
    shows_stderr: bool,
) -> Result<(RemoteProcess, mpsc::Receiver<Vec<u8>>, watch::Receiver<String>)> {
    let (mut channel, connection) = account.remote.session().await?;
    let said = account.start_shell(&mut channel).await?;
    let ((reader, writer), (output, chunks)) = (channel.split(), mpsc::channel(4));
    let (state, stderr, discard) =
        (watch::Sender::default(), watch::Sender::default(), CancellationToken::new());
    let process = RemoteProcess {
        account: account.clone(),
        connection: Arc::clone(&connection),
        writer: writer.into(),
        state: state.subscribe(),
        discard: discard.clone(),
    };
    let tail = stderr.subscribe();
    let pump = Pump { reader, connection, output, stderr, state, discard };
    pump.keep_stderr(&said);
    tokio::spawn(pump.run(shows_stderr));
    Ok((process, chunks, tail))
}

impl Pump {
    /// The exit status may come before the last output, or never.
    async fn run(mut self, shows_stderr: bool) {
        let mut told: Option<(Exit, Instant)> = None;
        let untold = loop {
            let patience = match &told {
                Some((_, since)) if self.state.borrow().exit.is_none() => {
                    QUIET.min(LINGER.saturating_sub(since.elapsed()))
                }
                _ => Duration::MAX,
            };
            let message = match timeout(patience, self.reader.wait()).await {
                Ok(Some(message)) => message,
                Ok(None) => break Exit::Lost,
                Err(_) => {
                    self.state.send_modify(|state| state.exit = told.clone().map(|(exit, _)| exit));
                    continue;
                }
            };
            match message {
                ChannelMsg::Data { data } => self.pass_on(data.into()).await,
                ChannelMsg::ExtendedData { data, .. } => {
                    self.keep_stderr(&String::from_utf8_lossy(&data))
                }
                ChannelMsg::ExitStatus { exit_status } => {
                    told = Some((Exit::Code(exit_status as i32), Instant::now()))
                }
                ChannelMsg::ExitSignal { signal_name, .. } => {
                    told = Some((Exit::Signal(format!("signal {signal_name:?}")), Instant::now()))
                }
                ChannelMsg::Failure => {
                    self.keep_stderr("The server refuses to run commands.");
                    break Exit::Unknown;
                }
                ChannelMsg::Close => break Exit::Unknown,
                _ => {}
            }
        };
        if untold == Exit::Lost {
            self.connection.suspect();
        }
        // The command's own is part of its output. This is the login shell's.
        let stderr = self.stderr.borrow().clone();
        if shows_stderr && !stderr.is_empty() {
            self.pass_on(stderr.into()).await;
        }
        self.state.send_modify(|state| {
            (state.exit, state.is_closed) = (Some(told.map_or(untold, |(exit, _)| exit)), true)
        });
    }

    async fn pass_on(&self, chunk: Vec<u8>) {
        self.discard.run_until_cancelled(self.output.send(chunk)).await;
    }

    fn keep_stderr(&self, piece: &str) {
        self.stderr.send_modify(|kept| {
            *kept += piece;
            if self.state.borrow().pid.is_none()
                && let Some((before, rest)) = kept.split_once(PID_MARK)
                && let Some((pid, after)) = rest.split_once('\n')
            {
                // To `kill`, 0 and 1 mean far more than one command.
                self.state.send_modify(|state| state.pid = pid.parse().ok().filter(|&pid| pid > 1));
                *kept = [before, after].concat();
            }
            *kept = text::tail(kept, STDERR_BYTES).into();
        });
    }
}

impl RemoteProcess {
    /// Closing the channel would leave it running, and many servers ignore a signal request.
    async fn signal(&mut self, name: &str, signal: Sig) -> Result<()> {
        let pid = self.state.wait_for(|state| state.pid.is_some() || state.is_closed).await?.pid;
        if let Some(pid) = pid
            && let Ok(mut channel) = self.connection.session.channel_open_session().await
        {
            // Only root may signal what root runs.
            self.account.start_shell(&mut channel).await?;
            channel.data(script::signal(name, pid).as_bytes()).await?;
            while channel.wait().await.is_some() {}
        } else {
            self.writer.signal(signal).await?;
        }
        self.state.wait_for(|state| state.is_closed).await?;
        Ok(())
    }
}

#[async_trait]
impl Process for RemoteProcess {
    async fn exit(&mut self) -> Exit {
        self.state.wait_for(|state| state.exit.is_some()).await.ok();
        self.state.borrow().exit.clone().unwrap_or(Exit::Lost)
    }

    async fn end(mut self: Box<Self>) -> bool {
        self.discard.cancel();
        if !self.state.borrow().is_closed {
            timeout(GRACE, self.signal("TERM", Sig::TERM)).await.ok();
            // Also for what has let go of the output, and so would go unnoticed.
            timeout(GRACE, self.signal("KILL", Sig::KILL)).await.ok();
        }
        let is_certain = {
            let state = self.state.borrow();
            state.is_closed && state.exit != Some(Exit::Lost)
        };
        if !is_certain {
            self.connection.suspect();
            timeout(GRACE / 10, async {
                (self.writer.signal(Sig::KILL).await, self.writer.close().await)
            })
            .await
            .ok();
        }
        is_certain
    }

    fn leave(self: Box<Self>) {}
}
