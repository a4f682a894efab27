//! Where things are: Stratum's own folder, the working directory and the project.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stratum_kit::{Locks, files};

use super::Trust;

pub const CONFIG_FILE: &str = ".stratumrc.json";
/// Outside Stratum's own folder, which tools may not write in, and where a person can find what was made.
const CONVERSATIONS: &str = "~/stratum-conversations";

/// Every path is absolute, with symlinks followed.
#[derive(Clone, Debug)]
pub struct Places {
    /// `~/.stratum`, or `$STRATUM_HOME`.
    pub state: PathBuf,
    pub cwd: PathBuf,
    /// The repository, else the folder of the project's config, else the working directory.
    pub project: PathBuf,
    pub trust: Trust,
}

impl Places {
    pub fn find() -> Result<Self> {
        let cwd = std::env::current_dir()
            .context("cannot find the working directory; cd to one that exists")?;
        // Windows reports it as it was typed.
        Self::around(files::resolve(&cwd, &cwd))
    }

    pub fn of_project(dir: &Path) -> Result<Self> {
        let dir = files::resolve(&std::env::current_dir().unwrap_or_default(), dir);
        ensure!(dir.is_dir(), "the project {} is not a folder", dir.display());
        ensure!(
            !is_too_wide(&dir),
            "{} is too wide to be a project; name a folder inside it",
            dir.display()
        );
        Ok(Self { project: dir.clone(), ..Self::around(dir)? })
    }

    pub fn around(cwd: PathBuf) -> Result<Self> {
        let state: PathBuf = match std::env::var_os("STRATUM_HOME").filter(|dir| !dir.is_empty()) {
            Some(dir) => dir.into(),
            None => std::env::home_dir()
                .context("cannot find the home folder; set STRATUM_HOME")?
                .join(".stratum"),
        };
        Ok(Self::new(&state, cwd))
    }

    pub fn new(state: &Path, cwd: PathBuf) -> Self {
        let holding =
            |name| cwd.ancestors().find(|dir| dir.join(name).exists() && !is_too_wide(dir));
        let project = holding(".git").or_else(|| holding(CONFIG_FILE)).unwrap_or(&cwd).into();
        Self { state: files::resolve(&cwd, state), project, cwd, trust: Trust::default() }
    }

    pub fn locks(&self) -> Locks {
        Locks::new(&self.state)
    }

    pub fn hub_token(&self) -> PathBuf {
        self.state.join("mcp-token")
    }

    pub fn global_config(&self) -> PathBuf {
        self.state.join(CONFIG_FILE)
    }

    /// The nearest one going up, or else where a new one belongs.
    pub fn project_config(&self) -> PathBuf {
        let nearest =
            self.cwd.ancestors().map(|dir| dir.join(CONFIG_FILE)).find(|file| file.exists());
        nearest.unwrap_or_else(|| self.project.join(CONFIG_FILE))
    }

    /// The project's config if it has one, unless the global one is asked for.
    pub fn config_to_write(&self, global: bool) -> PathBuf {
        Some(self.project_config())
            .filter(|project| !global && project.exists())
            .unwrap_or_else(|| self.global_config())
    }

    pub fn project_profiles(&self) -> PathBuf {
        self.project.join(".stratum").join("agents")
    }

    pub fn has_project(&self) -> bool {
        !is_too_wide(&self.project)
    }

    /// Holds a folder for each plain conversation.
    pub fn conversations(&self) -> PathBuf {
        self.resolve(Path::new(CONVERSATIONS))
    }

    /// A plain conversation has no shell and no hosts, in whichever front end it is resumed.
    pub fn is_conversation(&self) -> bool {
        self.cwd.parent() == Some(&self.conversations())
    }

    /// Where file tools may write without asking.
    pub fn writable(&self) -> Vec<PathBuf> {
        let folders = [self.project.clone(), self.resolve(&std::env::temp_dir())];
        folders.into_iter().filter(|dir| !is_too_wide(dir)).collect()
    }

    pub fn home(&self) -> PathBuf {
        self.resolve(Path::new("~"))
    }

    /// With `~` for the home folder.
    pub fn shown_cwd(&self) -> String {
        self.with_tilde(&self.cwd)
    }

    /// In its shortest form that still leads to it.
    pub fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.cwd)
            .map_or_else(|_| self.with_tilde(path), |rest| rest.display().to_string())
    }

    fn with_tilde(&self, path: &Path) -> String {
        let below_home = path.strip_prefix(self.home());
        below_home.map_or(path.into(), |rest| Path::new("~").join(rest)).display().to_string()
    }

    pub fn resolve(&self, path: &Path) -> PathBuf {
        files::resolve(&self.cwd, path)
    }
}

/// Starting Stratum in the home folder or in `/` must not make all of it a project.
fn is_too_wide(dir: &Path) -> bool {
    dir.parent().is_none() || files::resolve(dir, Path::new("~")) == dir
}
