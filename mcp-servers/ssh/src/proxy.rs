//! `proxyCommand`: a program whose input and output lead to the host.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use stratum_kit::program;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, duplex, split};

use crate::settings::Settings;

const BUFFER_BYTES: usize = 256 << 10;

/// The program is ended when the stream is dropped.
pub fn start(
    command: &str,
    alias: &str,
    settings: &Settings,
) -> Result<impl AsyncRead + AsyncWrite + use<>> {
    let values = [
        ('h', settings.host.clone()),
        ('p', settings.port.to_string()),
        ('r', settings.login()),
        ('n', alias.into()),
    ];
    let is_plain = |value: &str| {
        !value.starts_with('-')
            && value.chars().all(|char| char.is_alphanumeric() || "._-:@/%+,".contains(char))
    };
    let mut used = values.iter().filter(|(token, _)| command.contains(&format!("%{token}")));
    ensure!(
        used.all(|(_, value)| is_plain(value)),
        "its host, user or alias has a character that the shell of its proxyCommand would act on"
    );
    let line = expand(command, &values);
    let mut shell =
        program::in_system_shell(&if cfg!(windows) { line } else { format!("exec {line}") });
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child =
        program::spawn_on_terminal(shell).context("its proxyCommand cannot be started")?;
    let (mut stdin, mut stdout) =
        child.stdin().take().zip(child.stdout().take()).context("it has no pipes")?;
    let (near, far) = duplex(BUFFER_BYTES);
    tokio::spawn(async move {
        let (mut sent, mut received) = split(far);
        tokio::select! {
            _ = tokio::io::copy(&mut sent, &mut stdin) => {}
            _ = tokio::io::copy(&mut stdout, &mut received) => {}
        }
        received.shutdown().await.ok();
        drop(child);
    });
    Ok(near)
}

/// Fills in OpenSSH's `%` tokens. One that is not among `values` stays.
pub fn expand(text: &str, values: &[(char, String)]) -> String {
    let fill = |part: &str| {
        let mut pieces = part.split('%');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(start, |done, piece| {
            let filled = values
                .iter()
                .find_map(|(token, value)| Some(format!("{value}{}", piece.strip_prefix(*token)?)));
            done + &filled.unwrap_or(format!("%{piece}"))
        })
    };
    Vec::from_iter(text.split("%%").map(fill)).join("%")
}
