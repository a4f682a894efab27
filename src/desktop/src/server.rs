//! The `stratum web` behind the window. It stops when its stdin ends, and so also if the window crashes.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};

use anyhow::{Context, Result, anyhow};
use url::Url;

const KEPT_LINES: usize = 10;

pub struct Server {
    child: Child,
    pub link: Url,
}

impl Server {
    pub fn start(
        options: &[OsString],
        on_end: impl FnOnce(String) + Send + 'static,
    ) -> Result<Self> {
        let mut command = Command::new(program());
        command.args(["web", "--no-open", "--attached"]).args(options);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(windows)]
        {
            const CREATE_NO_WINDOW: u32 = 0x0800_0000;
            std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
        }
        let mut child = command
            .spawn()
            .context("cannot start `stratum`. Put it beside stratum-desktop, or on the PATH")?;
        let (stdout, stderr) =
            child.stdout.take().zip(child.stderr.take()).context("it has no pipes")?;
        let first_line = BufReader::new(stdout).lines().next().transpose()?;
        let Some(link) = first_line.and_then(|line| Url::parse(&line).ok()) else {
            child.stdin.take();
            return Err(anyhow!("Stratum did not start.\n\n{}", last_lines(stderr)));
        };
        std::thread::spawn(move || on_end(last_lines(stderr)));
        Ok(Self { child, link })
    }
}

impl Drop for Server {
    /// Waiting closes its stdin. It then saves its sessions, and ends what they started.
    fn drop(&mut self) {
        self.child.wait().ok();
    }
}

/// A package has its own, so that the two are always of one version.
fn program() -> PathBuf {
    let name = format!("stratum{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name(&name));
    beside.filter(|path| path.is_file()).unwrap_or(name.into())
}

fn last_lines(stderr: ChildStderr) -> String {
    let mut lines = VecDeque::new();
    for line in BufReader::new(stderr).split(b'\n').map_while(Result::ok) {
        lines.push_back(String::from_utf8_lossy(&line).into_owned());
        lines.drain(..lines.len().saturating_sub(KEPT_LINES));
    }
    Vec::from(lines).join("\n")
}
