//! Puts a server's package in a folder of its own, where it starts with no npx or uvx.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stratum_kit::files::{self, Access};
use stratum_kit::{ProcessTree, program, text};
use tokio::io::AsyncRead;
use tokio::process::Command;
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};

use super::entry::EntryKind;
use super::{External, stdio};

const MARKER: &str = ".stratum-install.json";
const VERSION: u32 = 1;
const PYPI_PREFIX: &str = "pypi:";
const INSTALL_TIME: Duration = Duration::from_secs(15 * 60);
const SHOWN_OUTPUT_BYTES: usize = 1200;
/// An installer also needs to find its registry.
const INSTALLER_VARIABLES: [&str; 4] = ["NPM_", "NODE_", "PIP_", "PYENV_"];
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV_PYTHON: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
/// Prints the program of the package that was asked for, preferring one of the same name.
const FIND_SCRIPT: &str = "from importlib.metadata import distributions
for d in distributions():
    if d.read_text('REQUESTED') is not None and d.name not in ('pip', 'setuptools'):
        names = [e.name for e in d.entry_points if e.group == 'console_scripts']
        print(d.name if d.name in names else ''.join(names[:1]))";

/// As the TypeScript Stratum writes it, but for `carried`.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Marker {
    schema_version: u32,
    server: String,
    package: String,
    entry: PathBuf,
    pub installed_at: String,
    /// What the server wrote into earlier installs, relative to the folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    carried: Vec<PathBuf>,
}

impl External {
    pub fn install_dir(&self) -> PathBuf {
        self.site.install_dir.join(self.file_name())
    }

    pub fn installed(&self) -> Option<Marker> {
        let dir = self.server.package.as_ref().map(|_| self.install_dir())?;
        let marker: Marker = serde_json::from_slice(&std::fs::read(dir.join(MARKER)).ok()?).ok()?;
        (marker.schema_version <= VERSION && dir.join(&marker.entry).exists()).then_some(marker)
    }

    /// The install before the latest. It stays until the next one.
    pub fn previous_install_dir(&self) -> PathBuf {
        self.site.install_dir.join(format!(".{}.old", self.file_name()))
    }

    /// What the server has written into its own folder, relative to that.
    pub fn written_files(&self) -> Vec<PathBuf> {
        let dir = self.install_dir();
        let installed = dir.join(MARKER).metadata().and_then(|marker| marker.modified());
        let Ok(installed) = installed else { return Vec::new() };
        let carried = self.installed().map(|marker| marker.carried).unwrap_or_default();
        let mut walk = ignore::WalkBuilder::new(&dir);
        walk.standard_filters(false)
            .sort_by_file_name(Ord::cmp)
            .filter_entry(|entry| entry.file_name() != "__pycache__");
        let written = walk.build().flatten().filter_map(|entry| {
            let file = entry.metadata().ok().filter(|file| file.is_file())?;
            let name = entry.path().strip_prefix(&dir).ok()?.to_owned();
            (file.modified().ok()? > installed || carried.contains(&name)).then_some(name)
        });
        written.collect()
    }

    pub fn needs_install(&self) -> bool {
        self.site.settings.auto_install && self.server.url.is_none() && !self.is_current()
    }

    fn is_current(&self) -> bool {
        self.server.package == self.installed().map(|marker| marker.package)
    }

    pub(super) fn installed_command(&self) -> Result<Command> {
        let marker = self.installed().with_context(|| {
            format!("it is not installed; run `stratum mcp install {}`", self.server.name)
        })?;
        let (dir, is_python) = (self.install_dir(), marker.package.starts_with(PYPI_PREFIX));
        let entry = dir.join(marker.entry);
        let kind = EntryKind::of(fs_err::File::open(&entry)?)?;
        let is_javascript = entry
            .extension()
            .is_some_and(|extension| ["js", "mjs", "cjs"].iter().any(|known| extension == *known));
        let mut command = match (is_python, kind) {
            // Each names the Python of the folder that it was staged in.
            (true, EntryKind::Script | EntryKind::NodeScript | EntryKind::Launcher) => {
                Command::new(dir.join(VENV_PYTHON))
            }
            (false, _) if is_javascript => program::command("node", &dir),
            // Windows does not read a script's first line.
            (false, EntryKind::NodeScript) if cfg!(windows) => program::command("node", &dir),
            _ => return Ok(Command::new(entry)),
        };
        command.arg(entry);
        Ok(command)
    }

    /// Until it has worked, an earlier install stays as it is. `afresh` replaces one that is current.
    pub async fn install(&self, afresh: bool, mut progress: impl FnMut(&str)) -> Result<()> {
        let package = self.server.package.as_deref().context("it has no \"package\" to install")?;
        let (root, name) = (&self.site.install_dir, self.file_name());
        let lock = files::open_private_log(&root.join(format!(".{name}.lock")))?;
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
        if self.is_current() && !afresh {
            return Ok(());
        }
        let staging = Scratch::new(root.join(format!(".{name}.staging")));
        let old = self.previous_install_dir();
        fs_err::create_dir(&staging.0)?;
        let fetch = async {
            match package.strip_prefix(PYPI_PREFIX) {
                Some(spec) => pip(&staging.0, &self.local(spec), &mut progress).await,
                None => {
                    npm(&staging.0, &self.local(package.trim_start_matches("npm:")), &mut progress)
                        .await
                }
            }
        };
        let entry = tokio::time::timeout(INSTALL_TIME, fetch)
            .await
            .unwrap_or_else(|_| Err(anyhow!("it took over 15 minutes")));
        let marker = Marker {
            schema_version: VERSION,
            server: self.server.name.clone(),
            package: package.into(),
            entry: entry.with_context(|| format!("cannot install {package}"))?,
            installed_at: format!("{:.3}", jiff::Timestamp::now()),
            carried: self.written_files(),
        };
        for name in &marker.carried {
            copy_into(&self.install_dir(), name, &staging.0)
                .context("the server's own files could not be carried over")?;
        }
        files::write(
            &staging.0.join(MARKER),
            format!("{:#}\n", json!(marker)).as_bytes(),
            Access::Usual,
        )?;

        let dir = self.install_dir();
        if dir.exists() {
            let is_ours = dir.join(MARKER).exists() || dir.read_dir()?.next().is_none();
            ensure!(
                is_ours,
                "{} is in the way, and Stratum did not install it. Move it, or rename the server.",
                dir.display()
            );
            drop(Scratch(old.clone()));
            fs_err::rename(&dir, &old).context(
                "the earlier install cannot be moved. On Windows, first close every Stratum that runs this server",
            )?;
        }
        Ok(fs_err::rename(&staging.0, &dir).inspect_err(|_| drop(std::fs::rename(&old, &dir)))?)
    }

    /// The installer runs elsewhere, so a relative path would lead it astray.
    fn local(&self, spec: &str) -> String {
        let is_path =
            ["./", "../", "~/"].iter().any(|start| files::with_slashes(spec).starts_with(start));
        if is_path {
            files::resolve(&self.cwd(), Path::new(spec)).display().to_string()
        } else {
            spec.into()
        }
    }
}

pub fn copy_into(from: &Path, name: &Path, to: &Path) -> Result<()> {
    let copy = to.join(name);
    copy.parent().map(fs_err::create_dir_all).transpose()?;
    fs_err::copy(from.join(name), copy)?;
    Ok(())
}

/// A folder that is gone before it is used, and after.
struct Scratch(PathBuf);

impl Scratch {
    fn new(dir: PathBuf) -> Self {
        drop(Self(dir.clone()));
        Self(dir)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        std::fs::remove_dir_all(&self.0).ok();
    }
}

/// Returns the package's program, relative to `dir`.
async fn npm(dir: &Path, spec: &str, progress: &mut impl FnMut(&str)) -> Result<PathBuf> {
    fs_err::write(dir.join("package.json"), "{ \"private\": true }\n")?;
    let flags = [
        "install",
        "--prefix",
        ".",
        "--install-links",
        "--no-audit",
        "--no-fund",
        "--loglevel=http",
        "--",
        spec,
    ];
    run(Path::new("npm"), &flags, dir, progress).await?;

    let manifest = |folder: &Path| {
        anyhow::Ok(serde_json::from_slice::<Value>(&fs_err::read(
            dir.join(folder).join("package.json"),
        )?)?)
    };
    let own = manifest(Path::new(""))?;
    let name = own["dependencies"]
        .as_object()
        .and_then(|all| all.keys().next())
        .context("npm installed nothing")?;
    let folder = Path::new("node_modules").join(name);
    let programs = &manifest(&folder)?["bin"];
    let namesake = &programs[name.rsplit('/').next().unwrap_or(name)];
    let program = programs
        .as_str()
        .or(namesake.as_str())
        .or_else(|| programs.as_object()?.values().next()?.as_str());
    Ok(folder.join(program.context("the package has no program to run")?))
}

async fn pip(dir: &Path, spec: &str, progress: &mut impl FnMut(&str)) -> Result<PathBuf> {
    let python = dir.join(VENV_PYTHON);
    run(Path::new(PYTHON), &["-m", "venv", "."], dir, progress).await?;
    run(
        &python,
        &["-m", "pip", "install", "--disable-pip-version-check", "--no-input", "--", spec],
        dir,
        progress,
    )
    .await?;
    let found = run(&python, &["-c", FIND_SCRIPT], dir, &mut |_| {}).await?;
    let script =
        found.lines().find(|line| !line.is_empty()).context("the package has no program to run")?;
    Ok(Path::new(VENV_PYTHON).with_file_name(format!("{script}{}", std::env::consts::EXE_SUFFIX)))
}

/// Returns the end of its output.
async fn run(
    program: &Path,
    arguments: &[&str],
    dir: &Path,
    progress: &mut impl FnMut(&str),
) -> Result<String> {
    let mut command = program::command(program, dir);
    let name = program.file_name().unwrap_or_default().display().to_string();
    command
        .args(arguments)
        .current_dir(dir)
        .env_clear()
        .envs(stdio::inherited(&INSTALLER_VARIABLES));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tree = ProcessTree::spawn(command).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("{name} is missing: {}", how_to_get(&name)),
        _ => anyhow!("cannot run {name}: {error}"),
    })?;
    tree.tether()?;
    let (_, Some(stdout), Some(stderr)) = tree.take_pipes() else {
        anyhow::bail!("its pipes could not be opened")
    };
    let (mut lines, mut output) =
        (futures::stream::select(lines(stdout), lines(stderr)), String::new());
    while let Some(line) = lines.next().await {
        progress(&line);
        output = text::tail(&format!("{output}{line}\n"), SHOWN_OUTPUT_BYTES).into();
    }
    let status = tree.wait().await?;
    ensure!(status.success(), "{name} failed ({status}):\n{}", output.trim_end());
    Ok(output)
}

fn lines(pipe: impl AsyncRead) -> impl futures::Stream<Item = String> {
    let lines = FramedRead::new(pipe, AnyDelimiterCodec::new(b"\r\n".into(), Vec::new()));
    lines.map(|line| String::from_utf8_lossy(&line.unwrap_or_default()).into_owned())
}

pub(super) fn how_to_get(program: &str) -> &'static str {
    match program.trim_end_matches(".cmd") {
        "node" | "npm" | "npx" => "install Node.js, from nodejs.org or with your package manager",
        "python" | "python3" => {
            "install Python 3 and its venv module, from python.org or with your package manager"
        }
        "uv" | "uvx" => "install uv, or use \"package\": \"pypi:<name>\" in place of the command",
        _ => "install it, or give its full path",
    }
}
