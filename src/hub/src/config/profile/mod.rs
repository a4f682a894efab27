//! Profiles: a prompt, tools, a model and a budget for an agent, each in a markdown file.

mod parse;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::config::{Places, Trust};
pub use parse::{Budget, Profile, Tools, globs};

const BUILT_IN: [(&str, &str); 4] = [
    ("general", include_str!("../../../../../agents/general.md")),
    ("research", include_str!("../../../../../agents/research.md")),
    ("code", include_str!("../../../../../agents/code.md")),
    ("shell", include_str!("../../../../../agents/shell.md")),
];
const MAX_BYTES: u64 = 256 << 10;
const CLAUDE_FOLDER: &str = ".claude/agents";
/// Claude Code also looks in folders below its own.
const MAX_DEPTH: usize = 3;

pub struct Profiles {
    pub by_name: BTreeMap<String, Found>,
    /// Folders that could not be read.
    unreadable: Vec<String>,
}

pub struct Found {
    /// `None` for a built-in.
    pub path: Option<PathBuf>,
    /// A broken one keeps its name: the one that it overrides may allow more.
    pub profile: Result<Profile, String>,
}

impl Found {
    pub fn description(&self) -> &str {
        self.profile.as_ref().map_or("(broken)", |profile| &profile.description)
    }
}

impl Profiles {
    pub fn load(places: &Places) -> Self {
        let built_in = |(name, text): (&str, &str)| {
            (
                name.into(),
                Found { path: None, profile: Profile::parse(text, Path::new(name), false) },
            )
        };
        let mut all = Self { by_name: BUILT_IN.map(built_in).into(), unreadable: Vec::new() };
        all.add_folder(&places.home().join(CLAUDE_FOLDER), Some(0));
        all.add_folder(&places.state.join("agents"), None);
        if places.trust != Trust::Withheld {
            if places.has_project() {
                all.add_folder(&places.project.join(CLAUDE_FOLDER), Some(0));
            }
            all.add_folder(&places.project_profiles(), None);
        }
        all
    }

    /// `claude_depth` is `None` for a folder of our own.
    fn add_folder(&mut self, dir: &Path, claude_depth: Option<usize>) {
        let paths = match stratum_kit::files::sorted_entries(dir) {
            Ok(paths) => paths,
            Err(error) => return self.unreadable.push(error.to_string()),
        };
        for path in paths {
            match claude_depth {
                Some(depth @ ..MAX_DEPTH) if path.is_dir() => {
                    self.add_folder(&path, Some(depth + 1))
                }
                _ => self.add(path, claude_depth.is_some()),
            }
        }
    }

    fn add(&mut self, path: PathBuf, is_claudes: bool) {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        // Editors keep their locks and backups under hidden names.
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
            || stem.starts_with('.')
            || is_claudes && stem == "README"
        {
            return;
        }
        let text = read(&path).map_err(|error| format!("{error:#}"));
        let profile = text.and_then(|text| Profile::parse(&text, &path, is_claudes));
        let name = profile.as_ref().ok().and_then(|profile| profile.name.clone()).unwrap_or(stem);
        self.by_name.insert(name, Found { path: Some(path), profile });
    }

    pub fn usable(&self) -> impl Iterator<Item = (&String, &Profile)> {
        self.by_name.iter().filter_map(|(name, found)| Some((name, found.profile.as_ref().ok()?)))
    }

    pub fn get(&self, name: &str) -> Result<&Profile> {
        let found = self.by_name.get(name).with_context(|| {
            let names: Vec<&str> = self.usable().map(|(name, _)| name.as_str()).collect();
            format!("there is no profile \"{name}\". Choose from: {}.", names.join(", "))
        })?;
        found.profile.as_ref().map_err(|why| anyhow!(broken(name, why)))
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let of_files = self.by_name.iter().flat_map(|(name, found)| match &found.profile {
            Ok(profile) => profile.warnings.clone(),
            Err(why) => vec![broken(name, why)],
        });
        self.unreadable.iter().cloned().chain(of_files)
    }
}

fn broken(name: &str, why: &str) -> String {
    format!("the profile {name} cannot be used until it is mended: {why}")
}

fn read(path: &Path) -> Result<String> {
    let metadata = fs_err::metadata(path)?;
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_BYTES,
        "{} is not a file of at most 256 KiB",
        path.display()
    );
    String::from_utf8(fs_err::read(path)?)
        .with_context(|| format!("{} is not UTF-8; save it as UTF-8", path.display()))
}
