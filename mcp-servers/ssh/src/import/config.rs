//! OpenSSH's config: which hosts it names, and which of its lines hold for one.
//!
//! Where `ssh` is installed, the values come from `ssh -G`, which alone knows every kind of `Match`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use stratum_kit::files;

use crate::known_hosts::is_match;

/// As in OpenSSH.
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_LINES: usize = 200_000;
/// Each line of these adds a value. Of any other keyword, the first line wins.
const LISTS: [&str; 2] = ["identityfile", "certificatefile"];

pub struct Config {
    file: PathBuf,
    lines: Vec<Line>,
}

struct Line {
    /// As it is written.
    keyword: String,
    value: String,
    /// The `Host` and `Match` lines that it stands under, one for each file on the way to it.
    conditions: Vec<usize>,
}

/// By keyword, in lower case.
#[derive(Default)]
pub struct Options {
    values: IndexMap<String, Vec<String>>,
    /// As they are written, in the lines that hold or may hold.
    pub keywords: IndexSet<String>,
    /// What the user should know of how they were found.
    pub caveat: Option<String>,
}

impl Options {
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &str> {
        self.values
            .get(keyword)
            .into_iter()
            .flatten()
            .map(String::as_str)
            .filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.all(keyword).next()
    }

    pub fn is_none(&self, keyword: &str) -> bool {
        self.values.contains_key(keyword) && self.get(keyword).is_none()
    }

    fn add(&mut self, keyword: String, value: String) {
        let rival = match keyword.as_str() {
            "proxyjump" => "proxycommand",
            "proxycommand" => "proxyjump",
            own => own,
        };
        if LISTS.contains(&keyword.as_str())
            || !self.values.contains_key(&keyword) && !self.values.contains_key(rival)
        {
            self.values.entry(keyword).or_default().push(value);
        }
    }
}

impl Config {
    pub fn read(dir: &Path) -> Result<Self> {
        let mut config = Self { file: dir.join("config"), lines: Vec::new() };
        config.include(&dir.join("config"), dir, &[], 0)?;
        Ok(config)
    }

    fn include(&mut self, file: &Path, dir: &Path, outer: &[usize], depth: usize) -> Result<()> {
        ensure!(
            depth <= MAX_INCLUDE_DEPTH && self.lines.len() <= MAX_LINES,
            "{} is included in a circle",
            file.display()
        );
        let text = String::from_utf8_lossy(&fs_err::read(file)?).into_owned();
        let mut conditions = outer.to_vec();
        for line in text
            .trim_start_matches('\u{FEFF}')
            .lines()
            .map(str::trim)
            .filter(|line| !line.starts_with('#'))
        {
            let Some((keyword, value)) = line.split_once([' ', '\t', '=']) else { continue };
            let value = value.trim_start_matches([' ', '\t', '=']);
            let line = Line {
                keyword: keyword.into(),
                value: value.into(),
                conditions: conditions.clone(),
            };
            if line.is("include") {
                for pattern in words(value) {
                    let pattern = dir.join(files::expand_tilde(Path::new(&pattern)));
                    for found in glob::glob(&pattern.to_string_lossy())
                        .into_iter()
                        .flatten()
                        .flatten()
                        .filter(|found| found.is_file())
                    {
                        self.include(&found, dir, &conditions, depth + 1)?;
                    }
                }
                continue;
            }
            if line.is("host") || line.is("match") {
                conditions = [outer, &[self.lines.len()]].concat();
            }
            self.lines.push(line);
        }
        Ok(())
    }

    /// Those that are no pattern.
    pub fn aliases(&self) -> IndexSet<String> {
        let names =
            self.lines.iter().filter(|line| line.is("host")).flat_map(|line| words(&line.value));
        names.filter(|name| !name.contains(['*', '?', '!'])).collect()
    }

    /// `user` and `port` are those that a jump has in its name.
    pub fn options(&self, name: &str, user: Option<&str>, port: Option<u16>) -> Options {
        let mut given = Options::default();
        let overrides =
            [("user", user.map(String::from)), ("port", port.map(|port| port.to_string()))];
        let overrides: Vec<_> =
            overrides.into_iter().filter_map(|(keyword, value)| Some((keyword, value?))).collect();
        overrides.iter().for_each(|(keyword, value)| given.add(keyword.to_string(), value.clone()));
        let (mut options, has_doubts) = self.interpret(name, given);
        match self.ask_ssh(name, &overrides) {
            Ok(answer) => {
                options.values.clear();
                // It prints every default too, some with paths that suit only this moment.
                let is_written = |keyword: &str| {
                    overrides.iter().any(|(own, _)| *own == keyword)
                        || options.keywords.iter().any(|own| own.eq_ignore_ascii_case(keyword))
                };
                let written: Vec<_> = answer
                    .lines()
                    .filter_map(|line| line.split_once(' '))
                    .filter(|(keyword, _)| is_written(keyword) || *keyword == "hostname")
                    .collect();
                written
                    .into_iter()
                    .for_each(|(keyword, value)| options.add(keyword.into(), value.into()));
            }
            Err(error) if has_doubts => {
                options.caveat = Some(format!("a Match block was skipped, since {error:#}"))
            }
            Err(_) => {}
        }
        options
    }

    fn ask_ssh(&self, name: &str, overrides: &[(&str, String)]) -> Result<String> {
        let mut ssh = Command::new("ssh");
        ssh.args(["-G", "-F"])
            .arg(&self.file)
            .args(overrides.iter().map(|(keyword, value)| format!("-o{keyword}={value}")));
        let output =
            ssh.args(["--", name]).stdin(Stdio::null()).output().context("ssh cannot be run")?;
        ensure!(
            output.status.success(),
            "ssh -G failed: {}",
            stratum_kit::text::one_line(&String::from_utf8_lossy(&output.stderr), 200)
        );
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Also returns whether a condition could not be decided.
    fn interpret(&self, name: &str, mut options: Options) -> (Options, bool) {
        let mut holds = vec![Some(true); self.lines.len()];
        let mut has_doubts = false;
        for (index, line) in self.lines.iter().enumerate() {
            let of_conditions = || line.conditions.iter().map(|&condition| holds[condition]);
            if line.is("host") {
                holds[index] = Some(is_match(words(&line.value).iter().map(String::as_str), name));
            } else if line.is("match") {
                holds[index] = decide(&words(&line.value), name, &options);
            } else if !of_conditions().any(|holds| holds == Some(false)) {
                options.keywords.insert(line.keyword.clone());
                match of_conditions().any(|holds| holds.is_none()) {
                    true => has_doubts = true,
                    false if line.is("proxycommand") => {
                        options.add(line.keyword.to_lowercase(), line.value.clone())
                    }
                    false => options.add(line.keyword.to_lowercase(), words(&line.value).join(" ")),
                }
            }
        }
        (options, has_doubts)
    }
}

impl Line {
    fn is(&self, keyword: &str) -> bool {
        self.keyword.eq_ignore_ascii_case(keyword)
    }
}

/// `None` if only `ssh` can tell.
fn decide(mut criteria: &[String], name: &str, options: &Options) -> Option<bool> {
    let mut is_sure = true;
    while let [criterion, rest @ ..] = criteria {
        let kind = criterion.trim_start_matches('!').to_lowercase();
        let subject = match kind.as_str() {
            "all" => break,
            "canonical" | "final" => return None,
            "host" => Some(options.get("hostname").unwrap_or(name).replace("%h", name)),
            "originalhost" => Some(name.into()),
            "user" => options.get("user").map(String::from),
            _ => None,
        };
        let (patterns, rest) = rest.split_first()?;
        match subject {
            Some(subject)
                if is_match(patterns.split(','), &subject) == criterion.starts_with('!') =>
            {
                return Some(false);
            }
            Some(_) => {}
            None => is_sure = false,
        }
        criteria = rest;
    }
    is_sure.then_some(true)
}

/// Without quotes and a comment. A backslash is part of a Windows path.
fn words(value: &str) -> Vec<String> {
    let value = if cfg!(windows) { value.replace('\\', "/") } else { value.into() };
    shlex::split(&value).unwrap_or_else(|| value.split_whitespace().map(String::from).collect())
}
