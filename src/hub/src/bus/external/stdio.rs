//! Runs an external server as a child process, here or on a host, and sees that it does not outlive Stratum.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rmcp::RoleClient;
use stratum_kit::host::{Host, Piped};
use stratum_kit::{Exit, ProcessTree, files, program, text};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::watch;
use tokio::time::timeout;

use super::External;
use crate::bus::lines::Lines;

/// How long a server has to leave by itself once its input is closed.
const EXIT_TIME: Duration = Duration::from_millis(200);
const STDERR_TAIL_BYTES: usize = 600;

/// All that a server inherits. The user's keys are not among them.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "TERM",
    "TZ",
    "TMPDIR",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "STRATUM_HOME",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "DBUS_SESSION_BUS_ADDRESS",
    "BROWSER",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "PROGRAMFILES",
    "TEMP",
    "TMP",
    "PATHEXT",
    "COMSPEC",
    "WINDIR",
    "USERNAME",
    "HOMEDRIVE",
    "HOMEPATH",
    "PROGRAMDATA",
    "PROGRAMFILES(X86)",
    "PROCESSOR_ARCHITECTURE",
];

/// The servers that led to this process, one a line. It ends a config that lists Stratum itself.
const ANCESTORS_VARIABLE: &str = "STRATUM_MCP_ANCESTORS";

pub struct Process {
    process: Box<dyn stratum_kit::Process>,
    stderr_tail: watch::Receiver<String>,
}

impl External {
    pub(super) async fn spawn(&self) -> Result<(Process, Lines<RoleClient>)> {
        let Piped { stdin, stdout, stderr_tail, process } =
            match self.site.hosts.one(self.server.target.as_deref(), None)? {
                Some(host) => self.spawn_on(&*host).await?,
                None => self.spawn_here()?,
            };
        Ok((Process { process, stderr_tail }, Lines::new(stdout, stdin)))
    }

    async fn spawn_on(&self, host: &dyn Host) -> Result<Piped> {
        let server = &self.server;
        let program = server
            .command
            .as_ref()
            .context("with a \"target\" it needs a \"command\" that the host has")?;
        let words: Vec<_> = [program].into_iter().chain(&server.args).map(String::as_str).collect();
        let env: Vec<_> =
            server.env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        host.pipe(&words, server.cwd.as_deref().and_then(Path::to_str), &env).await
    }

    fn spawn_here(&self) -> Result<Piped> {
        let (server, cwd) = (&self.server, self.cwd());
        let mut command = match (&server.package, &server.command) {
            (Some(_), _) => self.installed_command()?,
            (_, Some(name)) => {
                let path = server.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH"));
                let path = path.map(|(_, value)| value.as_str());
                program::command_with_path(files::expand_tilde(Path::new(name)), &cwd, path)
            }
            _ => bail!("it needs a \"command\", a \"package\" or a \"url\""),
        };
        let program = command.as_std().get_program().display().to_string();
        let ancestors = std::env::var(ANCESTORS_VARIABLE).unwrap_or_default();
        let identity = serde_json::json!([server.name, program]).to_string();
        ensure!(
            !ancestors.lines().any(|line| line == identity),
            "it is the server that started this copy of Stratum"
        );
        ensure!(cwd.is_dir(), "its cwd {} is not a folder", cwd.display());

        command
            .args(server.args.iter().map(|word| files::expand_tilde(Path::new(word))))
            .current_dir(cwd)
            .env_clear()
            .envs(inherited(&["XDG_"]))
            .envs(&server.env);
        command.env(ANCESTORS_VARIABLE, format!("{ancestors}\n{identity}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = ProcessTree::spawn(command).with_context(|| {
            format!("cannot run {program} ({})", super::install::how_to_get(&program))
        })?;
        tree.tether()?;
        let (Some(stdin), Some(stdout), Some(stderr)) = tree.take_pipes() else {
            bail!("its pipes could not be opened")
        };
        Ok(Piped {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr_tail: drain(stderr),
            process: Box::new(tree),
        })
    }
}

impl Process {
    /// How it ended, if it has, in place of `reason`; and its last words.
    pub async fn explain(&mut self, reason: String) -> String {
        let reason = match timeout(EXIT_TIME, self.process.exit()).await {
            Ok(Exit::Lost) => "the connection to its host was lost".into(),
            Ok(exit) if exit != Exit::Code(0) => format!("it ended ({exit})"),
            _ => reason,
        };
        timeout(EXIT_TIME, self.stderr_tail.wait_for(|_| false)).await.ok();
        match self.stderr_tail.borrow().trim() {
            "" => reason,
            said => format!("{reason}. It said: {said}"),
        }
    }

    pub async fn end(self) {
        let mut process = self.process;
        timeout(EXIT_TIME, process.exit()).await.ok();
        process.end().await;
    }
}

/// The variables that any child gets, and those that start with one of `prefixes`.
pub(super) fn inherited(prefixes: &[&str]) -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        INHERITED.contains(&name.as_str()) || prefixes.iter().any(|prefix| name.starts_with(prefix))
    })
}

/// Unread, stderr would fill and freeze the server. Its last words explain a failure.
fn drain(mut stderr: ChildStderr) -> watch::Receiver<String> {
    let (tail, receiver) = watch::channel(String::new());
    tokio::spawn(async move {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(len @ 1..) = stderr.read(&mut buffer).await {
            tail.send_modify(|tail| {
                tail.push_str(&String::from_utf8_lossy(&buffer[..len]));
                *tail = text::tail(tail, STDERR_TAIL_BYTES).into();
            });
        }
    });
    receiver
}
