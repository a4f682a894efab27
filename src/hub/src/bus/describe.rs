//! Puts a call into the terms that the policy judges, and into words for a person.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use serde_json::{Map, Value};
use stratum_kit::{files, is_private_key};

use super::Permit;
use crate::policy::{Call, Command, External, File};

impl Permit {
    pub(super) fn described(&self, project: &Path) -> Call<'_> {
        let (entry, hosts) = (self.entry(), self.hosts());
        let cwd = self.text(&entry.declaration.cwd).filter(|cwd| !cwd.is_empty());
        let is_in_project = cwd
            .is_none_or(|cwd| hosts.is_empty() && self.caller().resolve(cwd).starts_with(project));
        let stdin = self.text(&entry.declaration.stdin).unwrap_or_default();
        Call {
            tool: &entry.name,
            hosts: hosts.iter().map(|host| host.alias()).collect(),
            guarded_host: hosts
                .iter()
                .find(|host| host.rules().confirms_all)
                .map(|host| host.alias()),
            command: self.text(&entry.declaration.command).map(|script| Command {
                script,
                stdin,
                is_in_project,
            }),
            files: self
                .paths()
                .map(|(path, is_remote, is_written)| self.file(path, is_remote, is_written))
                .collect(),
            texts: self.arguments().values().filter_map(Value::as_str).collect(),
            external: entry.link.external.as_ref().map(|external| External {
                name: &entry.tool.name,
                annotations: entry.tool.annotations.as_ref(),
                read_only: entry.read_only,
                approval: external.server.approval,
            }),
        }
    }

    /// If that fails, so will the call, and it says why.
    pub(super) async fn follow_remote_links(&mut self) {
        let path =
            self.paths().find(|(_, is_remote, _)| *is_remote).map(|(path, ..)| path.to_owned());
        if let (Some(path), [host]) = (path, self.hosts()) {
            self.remote_path = host.resolve(&path).await.ok();
        }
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
            let real = self.remote_path.as_ref().map_or(typed.clone(), PathBuf::from);
            return File { typed, real, host, is_written, holds_key: false };
        }
        let (typed, real) = (
            tidy(&self.caller().cwd.join(files::expand_tilde(Path::new(path)))),
            self.caller().resolve(path),
        );
        let mut start = [0; 128];
        // A file under /proc has no size, and a read of it may block.
        let has_bytes = real.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
        let holds_key = has_bytes
            && std::fs::File::open(&real).and_then(|mut file| file.read(&mut start)).is_ok()
            && is_private_key(&start);
        File { typed, real, host: None, is_written, holds_key }
    }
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
