//! Starts a command on this machine.

use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;
use stratum_kit::host::{Command, Running};
use stratum_kit::{Confinement, ProcessTree};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use crate::sandbox;

/// Linux takes no argument of 128 KiB.
const PIECE_BYTES: usize = 100 << 10;
/// Otherwise PowerShell writes in the console's old code page. It joins this with the script.
const USE_UTF8: &str =
    "[Console]::InputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new();";

/// stdout and stderr share one pipe, which keeps their order.
pub fn start(
    command: &Command,
    cwd: &Path,
    withheld: &[OsString],
    confinement: Option<&Confinement>,
) -> Result<Running> {
    let (mut reader, writer) = io::pipe()?;
    let mut shell = shell();
    shell.args(arguments(&command.script)).current_dir(cwd).envs(command.env.iter().copied());
    shell.stdin(if command.stdin.is_some() { Stdio::piped() } else { Stdio::null() });
    shell.stdout(writer.try_clone()?).stderr(writer);
    for name in withheld {
        shell.env_remove(name);
    }
    let mut tree = match confinement {
        Some(confinement) => sandbox::within(confinement, || Ok(ProcessTree::spawn(shell)?))?,
        None => ProcessTree::spawn(shell)?,
    };
    // After a crash, a resumed session might run it a second time beside the first.
    tree.tether()?;

    if let (Some(input), (Some(mut pipe), ..)) = (command.stdin.clone(), tree.take_pipes()) {
        // A command need not read its input.
        tokio::spawn(async move { pipe.write_all(input.as_bytes()).await.ok() });
    }
    let (sender, output) = mpsc::channel(4);
    std::thread::Builder::new().spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        // Reads on after the call has ended, so that a background process gets no SIGPIPE.
        while let Ok(len @ 1..) = reader.read(&mut buffer) {
            sender.blocking_send(buffer[..len].to_vec()).ok();
        }
    })?;
    Ok(Running { output, process: Box::new(tree) })
}

/// A long script goes in pieces, which the shell joins and then forgets.
fn arguments(mut script: &str) -> Vec<&str> {
    if script.len() <= PIECE_BYTES || cfg!(windows) {
        return vec![script];
    }
    let mut arguments = vec![r#"IFS=; eval "unset IFS; set --; $*""#, "sh"];
    while !script.is_empty() {
        let (piece, rest) = script.split_at(script.floor_char_boundary(PIECE_BYTES));
        arguments.push(piece);
        script = rest;
    }
    arguments
}

/// Its next argument is the script.
pub fn shell() -> tokio::process::Command {
    let (program, flags) = if cfg!(windows) {
        ("pwsh", &["-NoProfile", "-NonInteractive", "-Command", USE_UTF8][..])
    } else {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let has_bash = std::env::split_paths(&path).any(|dir| Path::is_file(&dir.join("bash")));
        (if has_bash { "bash" } else { "/bin/sh" }, &["-c", "--"][..])
    };
    let mut command = tokio::process::Command::new(program);
    command.args(flags);
    command
}
