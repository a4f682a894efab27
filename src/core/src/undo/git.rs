//! A bare repository of our own, with the project as its work tree. The user's is never written.

use std::ffi::OsStr;
use std::io::{ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bstr::{BStr, ByteSlice};
use stratum_kit::files;

/// After this, a walk is checked for what would keep it from ending.
const SLOW_WALK: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("{} is a pipe or a device, which git cannot read; remove it", .0.display())]
pub struct EndlessFile(PathBuf);

/// Bytes are stored as they are, whatever the project's `.gitattributes` says.
const ATTRIBUTES: &str = "* -text -eol -ident -filter -working-tree-encoding !diff\n";
const CONFIG: &str = "[core]\nautocrlf = false\nlooseCompression = 1\nlogAllRefUpdates = false\nlongpaths = true\nquotePath = false\n\
[gc]\nauto = 0\n[user]\nname = stratum\nemail = stratum\n";

#[derive(Clone)]
pub struct Git {
    pub dir: PathBuf,
    pub project: PathBuf,
    /// In place of the usual one.
    pub index: Option<PathBuf>,
}

impl Git {
    pub fn create(&self) -> Result<()> {
        let attributes = self.dir.join("info").join("attributes");
        if !attributes.exists() {
            let mut init = self.command(["init", "--quiet", "--bare", "--template="]);
            run(init.env_remove("GIT_WORK_TREE"))?;
            fs_err::OpenOptions::new()
                .append(true)
                .open(self.dir.join("config"))?
                .write_all(CONFIG.as_bytes())?;
            fs_err::create_dir_all(self.dir.join("info"))?;
            fs_err::write(attributes, ATTRIBUTES)?;
        }
        Ok(())
    }

    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new("git");
        let kept = ["PATH", "HOME", "XDG_CONFIG_HOME", "SYSTEMROOT"]
            .map(|name| Some((name, std::env::var_os(name)?)));
        command
            .env_clear()
            .envs(kept.into_iter().flatten())
            .env("GIT_DIR", &self.dir)
            .env("GIT_WORK_TREE", &self.project);
        command
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", self.dir.join("no-config"));
        command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        // Ctrl-C at the terminal must not cut a snapshot short.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        {
            const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
            std::os::windows::process::CommandExt::creation_flags(
                &mut command,
                CREATE_NEW_PROCESS_GROUP,
            );
        }
        command.args(arguments).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        run(&mut self.command(arguments))
    }

    /// For a command that walks the project, and would wait for ever on a pipe named `.gitignore`.
    pub fn output_of_walk(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        refuse_endless(files::endless_ignore_file(&self.project))?;
        let mut command = self.command(arguments);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot run git")?;
        let mut stdout = child.stdout.take().context("git has no output")?;
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let mut output = Vec::new();
            sender.send(stdout.read_to_end(&mut output).map(|_| output))
        });
        let output = receiver.recv_timeout(SLOW_WALK).or_else(|_| {
            let walk =
                ignore::WalkBuilder::new(&self.project).standard_filters(false).build().flatten();
            for folder in walk.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir())) {
                if let Ok(output) = receiver.try_recv() {
                    return Ok(output);
                }
                refuse_endless(files::endless_ignore_file(folder.path()))?;
            }
            anyhow::Ok(receiver.recv()?)
        });
        if output.is_err() {
            child.kill()?;
        }
        let status = child.wait()?;
        let output = output??;
        ensure!(status.success(), "git {} failed ({status})", arguments[0]);
        Ok(output)
    }

    /// Where the user's index and HEAD are. In a worktree or a submodule, `.git` is a file that names it.
    pub fn users_dir(&self) -> PathBuf {
        let link = std::fs::read_to_string(self.project.join(".git")).unwrap_or_default();
        self.project.join(link.strip_prefix("gitdir:").map_or(".git", str::trim))
    }

    pub fn line(&self, arguments: &[&str]) -> Result<String> {
        Ok(self.output(arguments)?.trim().to_str()?.into())
    }

    /// Its input is a file, so that neither side waits for the other.
    pub fn fed(&self, arguments: &[&str], input: &[u8]) -> Result<Command> {
        let (mut command, mut file) = (self.command(arguments), tempfile::tempfile_in(&self.dir)?);
        file.write_all(input)?;
        file.rewind()?;
        command.stdin(file);
        Ok(command)
    }

    /// The changes of the user's commits, in git's raw format. Empty if the project is no repository.
    pub fn committed_since(&self, time: jiff::Timestamp) -> Vec<u8> {
        // With these options, git runs no program that the repository's config names.
        let mut log = self.command([
            "-c",
            "protocol.allow=never",
            "log",
            "--no-show-signature",
            "--no-ext-diff",
            "--no-renames",
            "--raw",
            "-z",
            "--no-abbrev",
            "--format=",
        ]);
        log.arg(format!("--since=@{}", time.as_second())).env("GIT_DIR", self.project.join(".git"));
        run(&mut log).unwrap_or_default()
    }

    pub fn path(&self, name: &BStr) -> PathBuf {
        self.project.join(name.to_path_lossy())
    }
}

fn refuse_endless(file: Option<PathBuf>) -> Result<()> {
    file.map_or(Ok(()), |file| Err(EndlessFile(file).into()))
}

pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            anyhow::bail!("it needs git, which is not installed")
        }
        output => output.context("cannot run git")?,
    };
    ensure!(output.status.success(), "git failed: {}", output.stderr.trim().as_bstr());
    Ok(output.stdout)
}

/// As git names it.
pub fn name(project: &Path, path: &Path) -> Option<Vec<u8>> {
    let parts = path.strip_prefix(project).ok()?.iter().map(OsStr::as_encoded_bytes);
    Some(bstr::join("/", parts))
}
