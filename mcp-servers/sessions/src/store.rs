//! The folder of sessions.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use stratum_kit::{Redactor, files, text};

use crate::album::Album;
use crate::recent::Recent;
use crate::record::{Header, VERSION};
use crate::replay::{Extent, Replay, TITLE_CHARS};
use crate::session::{Session, Summary};
use crate::writer::{self, Writer};
use crate::{legacy, name};

const EXTENSION: &str = "jsonl";

#[derive(Clone)]
pub struct Store {
    dir: PathBuf,
    pub(crate) cache: PathBuf,
    recent: Recent,
    redactor: Redactor,
}

impl Store {
    /// Touches nothing on disk.
    pub fn new(state_dir: &Path, redactor: Redactor) -> Self {
        let (dir, cache) = (state_dir.join("sessions"), state_dir.join("cache"));
        Self {
            recent: Recent { sessions: dir.clone(), journal: cache.join("recent-sessions") },
            dir,
            cache,
            redactor,
        }
    }

    /// Its file appears with its first record. Without `save` it stays in memory.
    pub fn create(&self, header: Header, save: bool) -> Result<(Session, Writer)> {
        let mut replay = Replay::default();
        replay.summary.header = header;
        self.write_out(replay, save)
    }

    pub fn resume(&self, id: &str, save: bool) -> Result<(Session, Writer)> {
        let (mut session, writer) = self.reopen(id, save)?;
        self.album(id).fill(&mut session.history);
        Ok((session, writer))
    }

    /// A TypeScript session goes on in a file of ours beside it.
    fn reopen(&self, id: &str, save: bool) -> Result<(Session, Writer)> {
        if !save {
            return self.write_out(Replay::of_file(&self.path(id), Extent::Whole)?, false);
        }
        // A file that cannot be read must not get an empty twin.
        Replay::of_file(&self.path(id), Extent::Summary)?;
        let mut writer = self.writer(id, true);
        let is_empty = writer.open()?;
        let replay = Replay::of_file(&self.path(id), Extent::Whole)?;
        if is_empty {
            writer.begin(&replay.summary.header, &replay.lines)?;
        } else if replay.version < VERSION {
            writer.begin(&replay.summary.header, &[])?;
        }
        Ok((replay.into(), writer))
    }

    /// Saves a copy of a session, which may be in use. Returns the copy's id, and a warning for each damaged record.
    pub fn fork(&self, id: &str) -> Result<(String, Vec<String>)> {
        let mut replay = Replay::of_file(&self.path(id), Extent::Whole)?;
        let Header { project, provider, model, .. } = replay.summary.header;
        replay.summary.header =
            Header { forked_from: Some(id.into()), ..Header::new(project, provider, model) };
        self.album(id).copy_to(&self.album(&replay.summary.header.id))?;
        let (copy, mut writer) = self.write_out(replay, true)?;
        writer.flush()?.as_ref().map_or(Ok(()), File::sync_data)?;
        Ok((copy.summary.header.id, copy.warnings))
    }

    fn write_out(&self, mut replay: Replay, save: bool) -> Result<(Session, Writer)> {
        let mut writer = self.writer(&replay.summary.header.id, save);
        writer.begin(&replay.summary.header, &replay.lines)?;
        replay.rewound.clear();
        Ok((replay.into(), writer))
    }

    pub fn load(&self, id: &str) -> Result<Session> {
        Replay::of_file(&self.path(id), Extent::Whole).map(Session::from)
    }

    pub fn summary(&self, id: &str) -> Result<Summary> {
        Ok(Replay::of_file(&self.path(id), Extent::Summary)?.summary)
    }

    /// Newest first. The folder is only scanned if the most recent ones are not enough.
    pub fn summaries(&self) -> impl Iterator<Item = Result<Summary>> {
        let scanned = std::iter::once_with(|| self.recent.rebuild(|| self.scan())).flat_map(
            |ids| match ids {
                Ok(ids) => ids.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            },
        );
        let mut seen = HashSet::new();
        let ids = self.recent.ids().into_iter().map(Ok).chain(scanned);
        ids.filter(move |id| id.as_ref().map_or(true, |id| seen.insert(id.clone())))
            .map(|id| self.summary(&id?))
    }

    pub fn in_project(&self, project: &Path) -> impl Iterator<Item = Summary> {
        self.summaries().flatten().filter(move |summary| summary.header.belongs_to(project))
    }

    /// The one id that starts with `prefix`, with or without its `sess_`.
    pub fn find(&self, prefix: &str) -> Result<String> {
        let fits = |id: &String| {
            id.starts_with(prefix)
                || id.strip_prefix("sess_").is_some_and(|rest| rest.starts_with(prefix))
        };
        let mut ids: Vec<String> =
            self.files()?.map(|(id, _)| id).filter(|id| !prefix.is_empty() && fits(id)).collect();
        ids.sort();
        ids.dedup();
        match &ids[..] {
            [] => bail!("there is no session \"{prefix}\". See them with `stratum sessions list`."),
            [first, ..] if ids.len() == 1 || first == prefix => Ok(first.clone()),
            _ => bail!(
                "\"{prefix}\" fits {} sessions ({}). Give more of the id.",
                ids.len(),
                ids[..ids.len().min(5)].join(", ")
            ),
        }
    }

    /// Returns the name as it is kept.
    pub fn rename(&self, id: &str, name: &str) -> Result<String> {
        let name = text::one_line(&self.redactor.mask_known(name), TITLE_CHARS);
        name::write(&self.file(id, EXTENSION), &name).map(|()| name)
    }

    pub fn delete(&self, id: &str) -> Result<()> {
        for path in [EXTENSION, legacy::EXTENSION, name::EXTENSION]
            .map(|extension| self.file(id, extension))
            .iter()
            .filter(|path| path.exists())
        {
            let file = fs_err::File::open(path)?;
            let _lock = writer::lock(file.file(), path)?;
            files::remove_with_lock(path)?;
        }
        self.album(id).delete()?;
        // The indexes hold its words.
        match fs_err::remove_dir_all(self.indexes()) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).context("the session is deleted, and its words are still indexed")
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn indexes(&self) -> PathBuf {
        self.cache.join("session-index")
    }

    /// Ours, once it holds anything.
    pub(crate) fn path(&self, id: &str) -> PathBuf {
        let (ours, theirs) = (self.file(id, EXTENSION), self.file(id, legacy::EXTENSION));
        let has_content = ours.metadata().is_ok_and(|metadata| metadata.len() > 0);
        if !has_content && theirs.exists() { theirs } else { ours }
    }

    fn file(&self, id: &str, extension: &str) -> PathBuf {
        self.dir.join(format!("{id}.{extension}"))
    }

    fn album(&self, id: &str) -> Album {
        Album::beside(&self.file(id, EXTENSION))
    }

    fn writer(&self, id: &str, save: bool) -> Writer {
        Writer::new(id, self.file(id, EXTENSION), self.recent.clone(), self.redactor.clone(), save)
    }

    fn scan(&self) -> io::Result<Vec<String>> {
        let mut dated: Vec<_> = self
            .files()?
            .filter_map(|(id, entry)| Some((entry.metadata().ok()?.modified().ok()?, id)))
            .collect();
        dated.sort_unstable_by(|a, b| b.cmp(a));
        Ok(dated.into_iter().map(|(_, id)| id).collect())
    }

    fn files(&self) -> io::Result<impl Iterator<Item = (String, fs_err::DirEntry)>> {
        let entries = match fs_err::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            entries => Some(entries?),
        };
        Ok(entries.into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let (id, extension) = name.rsplit_once('.')?;
            matches!(extension, EXTENSION | legacy::EXTENSION).then(|| (id.to_owned(), entry))
        }))
    }
}
