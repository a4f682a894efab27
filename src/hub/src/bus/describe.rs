//! Puts a call into the terms that the policy judges, and into words for a person.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use futures::future::join_all;
use globset::Glob;
use serde_json::{Map, Value};
use stratum_kit::files;
use stratum_kit::host::{CHECK, SUDO};

use super::Permit;
use crate::policy::{self, Call, Command, External, File, Mentions};

/// Of the entries of a folder, when a word has a wildcard.
const MAX_MATCHED: usize = 2000;

impl Permit {
    pub(super) fn described(&self, project: &Path) -> Call<'_> {
        let (entry, hosts) = (self.entry(), self.hosts());
        let cwd = self.text(&entry.declaration.cwd).filter(|cwd| !cwd.is_empty());
        let is_in_project = cwd
            .is_none_or(|cwd| hosts.is_empty() && self.caller().resolve(cwd).starts_with(project));
        let stdin = self.text(&entry.declaration.stdin).unwrap_or_default();
        Call {
            tool: &entry.name,
            host: hosts.first().map(|host| host.alias()),
            host_confirms_all: hosts.iter().any(|host| host.rules().confirms_all),
            is_root: hosts.iter().any(|host| host.is_root()),
            command: self.text(&entry.declaration.command).map(|script| {
                let (named, rewritten) = self.named_by(script, cwd);
                Command {
                    script,
                    stdin,
                    is_in_project,
                    cwd: cwd.map(|cwd| self.file(cwd, !hosts.is_empty(), true)),
                    named,
                    rewritten,
                }
            }),
            files: self
                .paths()
                .map(|(path, is_remote, is_written)| self.file(path, is_remote, is_written))
                .chain(self.resource_file())
                .collect(),
            texts: self.arguments().values().filter_map(Value::as_str).collect(),
            external: entry.link.external.as_ref().map(|external| External {
                name: &entry.tool.name,
                annotations: entry.tool.annotations.as_ref(),
                read_only: entry.read_only,
                approval: external.server.approval,
            }),
            ..Call::default()
        }
    }

    /// A word counts as a file that is read only if there is one: `process.env` is mostly a pattern.
    /// Also returns those that lose what they hold.
    fn named_by(&self, script: &str, cwd: Option<&str>) -> (Vec<File<'_>>, Vec<File<'_>>) {
        let Mentions { folders, read, written, rewritten, covered } = policy::mentions(script);
        let is_remote = !self.hosts().is_empty();
        let home = |word: &str| {
            PathBuf::from(
                word.strip_prefix("$HOME")
                    .or(word.strip_prefix("${HOME}"))
                    .map_or(word.into(), |rest| format!("~{rest}")),
            )
        };
        let join = |folder: &Path, word: &str| {
            if home(word).starts_with("~") { home(word) } else { folder.join(word) }
        };
        let mut starts = vec![PathBuf::from(cwd.unwrap_or_default())];
        for folder in &folders {
            starts.push(join(&starts[starts.len() - 1], folder));
        }
        let (mut files, mut lost) = (Vec::new(), Vec::new());
        for start in &starts {
            let file = |path: PathBuf, is_written| {
                self.file(&path.to_string_lossy(), is_remote, is_written)
            };
            files.extend(written.iter().map(|word| file(join(start, word), true)));
            lost.extend(rewritten.iter().map(|word| file(join(start, word), true)));
            lost.extend(
                covered
                    .iter()
                    .map(|word| file(join(start, word), true))
                    .filter(|file| !is_remote && file.real.is_file()),
            );
            for word in &read {
                let paths = match is_remote {
                    true => Vec::from_iter(
                        (word.starts_with('.') || word.contains('/') || word.ends_with(".tfstate"))
                            .then(|| join(start, word)),
                    ),
                    false => {
                        existing(&self.caller().cwd.join(files::expand_tilde(&join(start, word))))
                    }
                };
                files.extend(paths.into_iter().map(|path| file(path, false)));
            }
        }
        (files, lost)
    }

    fn resource_file(&self) -> Option<File<'_>> {
        let uri = self.arguments().get("uri")?.as_str().filter(|_| self.entry().reads_resources)?;
        file_of_uri(uri)
    }

    /// If that fails, so will the call, and it says why.
    pub(super) async fn follow_remote_links(&mut self) {
        let path =
            self.paths().find(|(_, is_remote, _)| *is_remote).map(|(path, ..)| path.to_owned());
        let Some(path) = path else { return };
        let found = join_all(self.hosts.iter().map(|host| host.resolve(&path))).await;
        let aliases = self.hosts.iter().map(|host| host.alias().to_owned());
        self.remote_paths =
            aliases.zip(found).filter_map(|(alias, real)| Some((alias, real.ok()?))).collect();
    }

    /// The tool, and the arguments that tell this call from one that would need another answer.
    pub(super) fn identity(&self) -> String {
        let (entry, mut facts) = (self.entry(), Map::new());
        let declared = &entry.declaration;
        for name in [&declared.command, &declared.stdin, &declared.cwd] {
            facts.extend(name.clone().zip(self.text(name).map(Value::from)));
        }
        let files: Vec<_> = self
            .paths()
            .map(|(path, is_remote, _)| {
                self.file(path, is_remote, false).real.to_string_lossy().into()
            })
            .collect();
        let hosts: Vec<_> = self.hosts().iter().map(|host| host.alias().into()).collect();
        let lists =
            [("files", files), ("hosts", hosts)].into_iter().filter(|(_, list)| !list.is_empty());
        facts.extend(lists.map(|(name, list)| (name.into(), Value::Array(list))));
        if declared.command.is_some() && self.hosts().is_empty() {
            facts.insert("from".into(), self.caller().cwd.to_string_lossy().into());
        }
        facts.extend(
            self.hosts.iter().any(|host| host.is_root()).then(|| (SUDO.into(), true.into())),
        );
        facts.extend(self.check.as_ref().map(|check| (CHECK.into(), check.identity().into())));
        if facts.is_empty() {
            entry.name.clone()
        } else {
            format!("{} {}", entry.name, Value::Object(facts))
        }
    }

    /// Each with whether it is on the call's host, and whether it is written.
    fn paths(&self) -> impl Iterator<Item = (&str, bool, bool)> {
        let (declared, has_host) = (&self.entry().declaration, !self.hosts().is_empty());
        let all = [
            (&declared.reads, has_host, false),
            (&declared.sends, false, false),
            (&declared.writes, has_host && declared.target.is_some(), true),
        ];
        all.into_iter().filter_map(|(name, is_remote, is_written)| {
            Some((self.text(name)?, is_remote, is_written))
        })
    }

    fn file(&self, path: &str, is_remote: bool, is_written: bool) -> File<'_> {
        if is_remote {
            let (typed, host) =
                (tidy(Path::new(path)), self.hosts().first().map(|host| host.alias()));
            let real = host
                .and_then(|alias| self.remote_paths.get(alias))
                .map_or(typed.clone(), PathBuf::from);
            return File { typed, real, host, is_written, holds_key: false };
        }
        let (typed, real) = (
            tidy(&self.caller().cwd.join(files::expand_tilde(Path::new(path)))),
            self.caller().resolve(path),
        );
        let holds_key = files::holds_private_key(&real);
        File { typed, real, host: None, is_written, holds_key }
    }
}

pub(super) fn file_of_uri(uri: &str) -> Option<File<'static>> {
    let path =
        url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()?;
    Some(File { real: files::resolve(&path, &path), ..File::read(&path) })
}

/// The file, or those that its wildcards match.
fn existing(path: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for part in path {
        let name = part.to_string_lossy();
        let is_literal = !name.contains(['*', '?', '[', '{']) || found[0].join(part).exists();
        found = match (!is_literal).then(|| Glob::new(&name).ok()).flatten() {
            Some(pattern) => matching(&found, &pattern),
            None => found.iter().map(|folder| folder.join(part)).collect(),
        };
        found.retain(|path| path.exists());
        if found.is_empty() {
            break;
        }
    }
    found
}

/// As in a shell, only a dot matches a leading dot.
fn matching(folders: &[PathBuf], pattern: &Glob) -> Vec<PathBuf> {
    let matcher = pattern.compile_matcher();
    let matches = |name: &OsStr| {
        matcher.is_match(name)
            && (pattern.glob().starts_with('.') || !name.as_encoded_bytes().starts_with(b"."))
    };
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let matched = entries.take(MAX_MATCHED).filter(|entry| matches(&entry.file_name()));
    matched.map(|entry| entry.path()).collect()
}

fn tidy(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.pop() => {}
            part => tidy.push(part),
        }
        tidy
    })
}
