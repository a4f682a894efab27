//! Files on a host. Requests are kept in flight, so that speed does not depend on the round trip.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use russh::Channel;
use russh::client::Msg;
use russh_sftp::client::error::Error;
use russh_sftp::client::{Config, RawSftpSession};
use russh_sftp::protocol::{
    File as Listed, FileAttributes, FileType, OpenFlags, Packet, StatusCode,
};
use stratum_kit::host::{Kind, Reader, Stat};
use tokio_util::io::StreamReader;

use crate::remote::Connection;

/// What every server takes, and the most that is used where one takes more.
const CHUNK_BYTES: (u64, u64) = (32 << 10, 128 << 10);
const BYTES_IN_FLIGHT: u64 = 2 << 20;
/// A dead link is found sooner, by the keepalives.
const REQUEST_SECONDS: u64 = 120;
const CLOSED_POLL: Duration = Duration::from_millis(250);
const POSIX_RENAME: &str = "posix-rename@openssh.com";
const MAX_PATH_BYTES: usize = 4096;

pub struct Sftp {
    raw: RawSftpSession,
    connection: Arc<Connection>,
    chunk: u64,
    renames_over: bool,
    has_failed: AtomicBool,
}

/// Dropping it closes it.
struct Open {
    sftp: Arc<Sftp>,
    handle: String,
}

/// A hidden file beside the one that it will replace.
pub struct Draft {
    file: Open,
    path: String,
    real: String,
    is_replacing: bool,
}

fn code(error: &anyhow::Error) -> Option<StatusCode> {
    error.downcast_ref().copied()
}

fn split(path: &str) -> (&str, &str) {
    match path.rsplit_once('/') {
        Some(("", name)) => ("/", name),
        parts => parts.unwrap_or((".", path)),
    }
}

impl Sftp {
    /// A server runs on the channel already.
    pub async fn start(channel: Channel<Msg>, connection: Arc<Connection>) -> Result<Self> {
        let config = Config { request_timeout_secs: REQUEST_SECONDS, ..Config::default() };
        let raw = RawSftpSession::new_with_config(channel.into_stream(), config);
        let extensions = raw.init().await?.extensions;
        let limits = if extensions.contains_key("limits@openssh.com") {
            raw.limits().await.ok()
        } else {
            None
        };
        let most = limits
            .map(|limits| limits.max_read_len.min(limits.max_write_len))
            .filter(|&most| most > 0);
        let (chunk, renames_over) = (
            most.unwrap_or(CHUNK_BYTES.0).min(CHUNK_BYTES.1),
            extensions.contains_key(POSIX_RENAME),
        );
        Ok(Self { raw, connection, chunk, renames_over, has_failed: false.into() })
    }

    pub fn is_sound(&self) -> bool {
        self.connection.is_sound() && !self.has_failed.load(Ordering::Relaxed)
    }

    pub fn chunk_bytes(&self) -> u64 {
        self.chunk
    }

    /// A refusal keeps its [`StatusCode`]. Anything else means that this session is of no more use.
    async fn ask<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        // One that is sent just as the link dies is never answered.
        let closed = async {
            while !self.connection.is_closed() {
                tokio::time::sleep(CLOSED_POLL).await;
            }
        };
        let reply = tokio::select! {
            biased;
            reply = request => reply,
            () = closed => Err(Error::Timeout),
        };
        reply.map_err(|error| match error {
            Error::Status(status) => anyhow::Error::msg(status.status_code),
            error => {
                self.has_failed.store(true, Ordering::Relaxed);
                anyhow!("the connection was lost ({error})")
            }
        })
    }

    pub async fn resolve(&self, path: &str) -> Result<String> {
        ensure!(path.len() <= MAX_PATH_BYTES && !path.contains('\0'), "That is not a valid path.");
        // A session starts in the home folder.
        let home = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
        let whole = home.map_or(path.into(), |rest| format!(".{rest}"));
        let (mut existing, mut missing) = (whole.as_str(), String::new());
        loop {
            match self.ask(self.raw.realpath(existing)).await {
                Ok(found) => {
                    let real = &found.files.first().context("the server named no path")?.filename;
                    return Ok(if missing.is_empty() {
                        real.clone()
                    } else {
                        format!("{}{missing}", real.trim_end_matches('/'))
                    });
                }
                Err(error)
                    if code(&error) == Some(StatusCode::NoSuchFile)
                        && !matches!(existing, "." | "/") =>
                {
                    let (parent, name) = split(existing);
                    (existing, missing) = (parent, format!("/{name}{missing}"));
                }
                Err(error) => return Err(error.context(format!("cannot find {path}"))),
            }
        }
    }

    pub async fn attributes(&self, path: &str) -> Result<Option<FileAttributes>> {
        match self.ask(self.raw.stat(path)).await {
            Err(error) if code(&error) == Some(StatusCode::NoSuchFile) => Ok(None),
            found => Ok(Some(found.with_context(|| format!("cannot look at {path}"))?.attrs)),
        }
    }

    pub async fn stat(&self, path: &str) -> Result<Option<Stat>> {
        let stat = |found: FileAttributes| Stat {
            kind: kind(&found),
            len: found.len(),
            modified: found.modified().unwrap_or(UNIX_EPOCH),
            mode: found.permissions.map(|mode| mode & 0o777),
        };
        Ok(self.attributes(path).await?.map(stat))
    }

    pub async fn list(self: &Arc<Self>, path: &str, most: usize) -> Result<Vec<(String, Kind)>> {
        let mut count = 0;
        let entries = self
            .entries(path, |_| {
                count += 1;
                count > most
            })
            .await?;
        let described = entries
            .into_iter()
            .filter(|entry| !matches!(&*entry.filename, "." | ".."))
            .map(async |entry| {
                if !entry.attrs.file_type().is_symlink() {
                    return (entry.filename, kind(&entry.attrs));
                }
                let target =
                    self.ask(self.raw.readlink(format!("{path}/{}", entry.filename))).await.ok();
                (
                    entry.filename,
                    Kind::Link(
                        target
                            .and_then(|mut target| target.files.pop())
                            .map(|file| file.filename)
                            .unwrap_or_default(),
                    ),
                )
            });
        Ok(stream::iter(Vec::from_iter(described)).buffered(64).collect().await)
    }

    /// Up to the batch in which one `is_last`.
    async fn entries(
        self: &Arc<Self>,
        path: &str,
        mut is_last: impl FnMut(&Listed) -> bool,
    ) -> Result<Vec<Listed>> {
        let opened = self
            .ask(self.raw.opendir(path))
            .await
            .with_context(|| format!("cannot list {path}"))?;
        let (folder, mut entries) =
            (Open { sftp: Arc::clone(self), handle: opened.handle }, Vec::new());
        loop {
            let batch = match self.ask(self.raw.readdir(&folder.handle)).await {
                Err(error) if code(&error) == Some(StatusCode::Eof) => return Ok(entries),
                batch => batch?.files,
            };
            let is_enough = batch.is_empty() || batch.iter().any(&mut is_last);
            entries.extend(batch);
            if is_enough {
                return Ok(entries);
            }
        }
    }

    async fn open(
        self: &Arc<Self>,
        path: &str,
        flags: OpenFlags,
        permissions: Option<u32>,
    ) -> Result<Open> {
        let opened = self
            .ask(self.raw.open(
                path,
                flags,
                FileAttributes { permissions, ..FileAttributes::empty() },
            ))
            .await?;
        Ok(Open { sftp: Arc::clone(self), handle: opened.handle })
    }

    pub async fn chunks(
        self: &Arc<Self>,
        path: &str,
        offset: u64,
    ) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        let file = Arc::new(
            self.open(path, OpenFlags::READ, None)
                .await
                .with_context(|| format!("cannot read {path}"))?,
        );
        let (chunk, len) = (self.chunk, self.ask(self.raw.fstat(&file.handle)).await?.attrs.len());
        let reads =
            stream::iter(0..).map(move |index| Arc::clone(&file).read(offset + index * chunk));
        let mut has_ended = false;
        Ok(reads.buffered((len.min(BYTES_IN_FLIGHT) / chunk + 1) as usize).take_while(
            move |read| {
                let is_last = !read.as_ref().is_ok_and(|bytes| bytes.len() as u64 == chunk);
                std::future::ready(!std::mem::replace(&mut has_ended, is_last))
            },
        ))
    }

    pub async fn read(self: &Arc<Self>, path: &str, offset: u64) -> Result<Reader> {
        let chunks = self.chunks(path, offset).await?.map_ok(Cursor::new).map_err(io::Error::other);
        Ok(Box::new(StreamReader::new(chunks.boxed())))
    }

    /// It is atomic unless a new file could not stand in for the old one.
    pub async fn write(
        self: &Arc<Self>,
        path: &str,
        bytes: &[u8],
        mode: Option<u32>,
    ) -> Result<()> {
        let write = async {
            let old = self.attributes(path).await?;
            let in_place = old.is_some() && self.has_hard_links(path).await;
            if !in_place {
                match self.draft(path, mode).await {
                    Ok(draft) => {
                        let filled = draft.fill(pieces(bytes, self.chunk)).await;
                        return draft.finish(filled).await;
                    }
                    Err(error)
                        if old.is_some() && code(&error) == Some(StatusCode::PermissionDenied) => {}
                    Err(error) => return Err(error),
                }
            }
            self.open(path, OpenFlags::WRITE, None)
                .await?
                .overwrite(bytes, old.unwrap_or_default().len())
                .await
        };
        write.await.with_context(|| format!("cannot write {path}"))
    }

    pub async fn check_writable(self: &Arc<Self>, path: &str) -> Result<()> {
        match self.open(path, OpenFlags::WRITE, None).await {
            Err(error) if code(&error) == Some(StatusCode::NoSuchFile) => Ok(()),
            opened => opened.map(drop).with_context(|| format!("cannot write {path}")),
        }
    }

    pub async fn remove(&self, path: &str) -> Result<()> {
        self.ask(self.raw.remove(path))
            .await
            .map(drop)
            .with_context(|| format!("cannot remove {path}"))
    }

    /// The protocol tells it only in the text of a listing, which looks like that of `ls -l`.
    async fn has_hard_links(self: &Arc<Self>, path: &str) -> bool {
        let (folder, name) = split(path);
        let entries =
            self.entries(folder, |entry| entry.filename == name).await.unwrap_or_default();
        let count = |entry: &Listed| entry.longname.split_whitespace().nth(1)?.parse::<u32>().ok();
        entries.iter().find(|entry| entry.filename == name).and_then(count) > Some(1)
    }

    /// It has the owner and the mode of the file at `real`, or else `mode`.
    pub async fn draft(self: &Arc<Self>, real: &str, mode: Option<u32>) -> Result<Draft> {
        let (old, folder) = (self.attributes(real).await?, split(real).0);
        match &old {
            Some(old) if kind(old) != Kind::File => {
                bail!("it is not a regular file; give a file name")
            }
            // A rename would get past a read-only mode, so let the server judge an open first.
            Some(_) => drop(self.open(real, OpenFlags::WRITE, None).await?),
            None => self.make_folder(folder).await?,
        }
        let path = format!("{folder}/.stratum-{:012x}", fastrand::u64(..1 << 48));
        let mode = old.as_ref().map(|_| 0o600).or(mode);
        let file = self
            .open(&path, OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::EXCLUDE, mode)
            .await?;
        let draft = Draft { file, path, real: real.into(), is_replacing: old.is_some() };
        if let Some(old) = old
            && let Err(error) = draft.file.copy_properties(old).await
        {
            draft.discard().await;
            return Err(error);
        }
        Ok(draft)
    }

    pub async fn make_folder(&self, path: &str) -> Result<()> {
        let mut missing = vec![path];
        while let Some(&last) = missing.last().filter(|last| !matches!(**last, "/" | "."))
            && self.attributes(last).await?.is_none()
        {
            missing.push(split(last).0);
        }
        for folder in missing.into_iter().rev().skip(1) {
            let made = self.ask(self.raw.mkdir(folder, FileAttributes::empty())).await;
            // Another copy may have made it meanwhile.
            if made.is_err() && self.attributes(folder).await?.is_none() {
                made?;
            }
        }
        Ok(())
    }

    async fn rename_over(&self, from: &str, to: &str) -> Result<()> {
        if !self.renames_over {
            // The old file is kept until the new one has its name.
            let aside = format!("{from}.old");
            self.ask(self.raw.rename(to, &aside)).await?;
            if let Err(error) = self.ask(self.raw.rename(from, to)).await {
                self.ask(self.raw.rename(&aside, to))
                    .await
                    .with_context(|| format!("the old file is now {aside}"))?;
                return Err(error);
            }
            return self.ask(self.raw.remove(&aside)).await.map(drop);
        }
        let paths = [from, to]
            .map(|path| [&(path.len() as u32).to_be_bytes(), path.as_bytes()].concat())
            .concat();
        match self.ask(self.raw.extended(POSIX_RENAME, paths)).await? {
            Packet::Status(status) if status.status_code == StatusCode::Ok => Ok(()),
            Packet::Status(status) => Err(anyhow::Error::msg(status.status_code)),
            _ => bail!("the server did not say whether the file was renamed"),
        }
    }
}

impl Open {
    /// Less than a chunk only at the end of the file.
    async fn read(self: Arc<Self>, offset: u64) -> Result<Vec<u8>> {
        let (Self { sftp, handle }, mut bytes) = (&*self, Vec::new());
        while let left @ 1.. = sftp.chunk.saturating_sub(bytes.len() as u64) {
            match sftp.ask(sftp.raw.read(handle, offset + bytes.len() as u64, left as u32)).await {
                Ok(read) if read.data.is_empty() => break,
                Ok(read) if bytes.is_empty() => bytes = read.data,
                Ok(read) => bytes.extend(read.data),
                Err(error) if code(&error) == Some(StatusCode::Eof) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(bytes)
    }

    async fn write(
        &self,
        mut offset: u64,
        chunks: impl Stream<Item = Result<Vec<u8>>>,
    ) -> Result<()> {
        let Self { sftp, handle } = self;
        let writes = chunks.map_ok(|chunk| {
            let start = offset;
            offset += chunk.len() as u64;
            sftp.ask(sftp.raw.write(handle, start, chunk))
        });
        writes
            .try_buffered((BYTES_IN_FLIGHT / sftp.chunk) as usize)
            .try_for_each(async |_| Ok(()))
            .await
    }

    /// Grows the file before touching its old bytes, so that a full disk leaves them whole.
    async fn overwrite(self, bytes: &[u8], old_len: u64) -> Result<()> {
        let (within, beyond) = bytes.split_at(bytes.len().min(old_len as usize));
        let resize = |len| self.set(FileAttributes { size: Some(len), ..FileAttributes::empty() });
        if let Err(error) = self.write(old_len, pieces(beyond, self.sftp.chunk)).await {
            resize(old_len).await?;
            return Err(error);
        }
        self.write(0, pieces(within, self.sftp.chunk)).await?;
        resize(bytes.len() as u64).await
    }

    async fn copy_properties(
        &self,
        FileAttributes { uid, gid, permissions, .. }: FileAttributes,
    ) -> Result<()> {
        let own = self.sftp.ask(self.sftp.raw.fstat(&self.handle)).await?.attrs;
        if (own.uid, own.gid) != (uid, gid) {
            self.set(FileAttributes { uid, gid, ..FileAttributes::empty() }).await?;
        }
        self.set(FileAttributes {
            permissions: permissions.map(|mode| mode & 0o7777),
            ..FileAttributes::empty()
        })
        .await
    }

    async fn set(&self, attributes: FileAttributes) -> Result<()> {
        self.sftp.ask(self.sftp.raw.fsetstat(&self.handle, attributes)).await.map(drop)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let (sftp, handle) = (Arc::clone(&self.sftp), std::mem::take(&mut self.handle));
        if let (false, Ok(runtime)) = (handle.is_empty(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { sftp.ask(sftp.raw.close(handle)).await });
        }
    }
}

impl Draft {
    pub async fn fill(&self, chunks: impl Stream<Item = Result<Vec<u8>>>) -> Result<()> {
        self.file.write(0, chunks).await
    }

    /// Gives it the real name if it was `filled`, and else deletes it.
    pub async fn finish(mut self, filled: Result<()>) -> Result<()> {
        let (sftp, handle) = (Arc::clone(&self.file.sftp), std::mem::take(&mut self.file.handle));
        let install = async {
            if filled.is_ok() && self.is_replacing {
                // A server that cannot do it has nothing better to offer.
                sftp.ask(sftp.raw.fsync(&handle)).await.ok();
            }
            let closed = sftp.ask(sftp.raw.close(&handle)).await;
            filled.and(closed)?;
            match self.is_replacing {
                true => sftp.rename_over(&self.path, &self.real).await,
                false => sftp.ask(sftp.raw.rename(&self.path, &self.real)).await.map(drop),
            }
        };
        let installed = install.await;
        if installed.is_err() {
            self.discard().await;
        }
        installed
    }

    async fn discard(self) {
        let sftp = &self.file.sftp;
        sftp.ask(sftp.raw.remove(&self.path)).await.ok();
    }
}

fn pieces(bytes: &[u8], size: u64) -> impl Stream<Item = Result<Vec<u8>>> {
    stream::iter(Vec::from_iter(bytes.chunks(size as usize).map(|chunk| Ok(chunk.to_vec()))))
}

pub fn kind(attributes: &FileAttributes) -> Kind {
    match attributes.file_type() {
        FileType::File => Kind::File,
        FileType::Dir => Kind::Folder,
        FileType::Symlink | FileType::Other => Kind::Other,
    }
}
