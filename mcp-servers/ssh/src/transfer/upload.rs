//! `ssh_upload`.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use similar::TextDiff;
use stratum_kit::host::{self, Host, Kind, MAX_KEPT_BYTES, PREFIX, Replacement, Version};
use stratum_kit::{Call, files};
use tokio::io::AsyncReadExt;

use super::folder::Contents;
use super::{Args, preview, reporting};
use crate::account::Account;

/// A larger file is too long to read in a confirmation.
const DIFF_BYTES: usize = 256 << 10;
const LOOKS_AT_ONCE: usize = 64;

pub async fn run(account: &Account, args: &Args, call: &Call) -> Result<String> {
    let source = call.caller.resolve(&args.local_path);
    let metadata = fs_err::metadata(&source)?;
    let path = account.resolve(&args.remote_path).await?;
    let destination = format!("{PREFIX}{}:{path}", account.alias());
    let route = format!("{} to {destination}", source.display());
    if metadata.is_dir() {
        return folder(account, &source, &path, &route, call).await;
    }
    ensure!(!args.remote_path.ends_with('/'), "remotePath names a folder; give a file name");
    ensure!(metadata.is_file(), "it is not a regular file");
    let route = format!("{route} ({} bytes)", metadata.len());
    if !call.caller.preview {
        return file(account, &source, &path, call, true)
            .await
            .map(|()| format!("Copied {route}."));
    }
    let Replacement { before, after, .. } = replacement(account, &source, &path).await?;
    account.check_writable(&path).await?;
    let copy = preview(&route, account.stat(&path).await?.map(|old| old.len));
    Ok(match (short_text(&before), short_text(&after)) {
        _ if before == Version::TooLarge || after == Version::TooLarge => {
            format!("{copy}. Undo cannot take it back, since a file is over 10 MiB.")
        }
        (Some(old), Some(new)) if old != new => TextDiff::from_lines(old, new)
            .unified_diff()
            .context_radius(2)
            .header(&destination, &destination)
            .to_string(),
        _ => copy,
    })
}

fn short_text(version: &Version) -> Option<&str> {
    match version {
        Version::Absent => Some(""),
        Version::Bytes(bytes) if bytes.len() <= DIFF_BYTES && !bytes.contains(&0) => {
            str::from_utf8(bytes).ok()
        }
        _ => None,
    }
}

async fn replacement(account: &Account, source: &Path, path: &str) -> Result<Replacement> {
    let after = match fs_err::metadata(source)?.len() {
        ..=MAX_KEPT_BYTES => Version::of(&tokio::fs::read(source).await?),
        _ => Version::TooLarge,
    };
    let before = Version::read(account, path).await?;
    Ok(Replacement { host: Arc::new(account.clone()), path: path.into(), before, after })
}

async fn file(
    account: &Account,
    source: &Path,
    path: &str,
    call: &Call,
    reports: bool,
) -> Result<()> {
    let metadata = fs_err::metadata(source)?;
    #[cfg(unix)]
    let mode = Some(std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777);
    #[cfg(windows)]
    let mode = None;
    let replacement = call.unless_cancelled(replacement(account, source, path)).await?;
    // What is sent must be what the journal has, even if the file changes meanwhile.
    let reader: host::Reader = match &replacement.after {
        Version::Bytes(bytes) => Box::new(std::io::Cursor::new(Arc::clone(bytes))),
        _ => Box::new(tokio::io::BufReader::with_capacity(
            1 << 20,
            tokio::fs::File::open(source).await?,
        )),
    };
    let send = async {
        let sftp = account.sftp().await?;
        let size = sftp.chunk_bytes();
        let chunks = stream::try_unfold(reader, move |mut reader| async move {
            let mut chunk = Vec::with_capacity(size as usize);
            let len = (&mut reader).take(size).read_to_end(&mut chunk).await?;
            Ok((len > 0).then_some((chunk, reader)))
        })
        .boxed();
        let chunks = if reports {
            reporting(chunks, metadata.len(), call).left_stream()
        } else {
            chunks.right_stream()
        };
        let draft = sftp.draft(path, mode).await?;
        let filled = call.unless_cancelled(draft.fill(chunks)).await;
        draft.finish(filled).await
    };
    host::replace(replacement, &call.caller, send).await
}

async fn folder(
    account: &Account,
    source: &Path,
    root: &str,
    route: &str,
    call: &Call,
) -> Result<String> {
    ensure!(
        account.stat(root).await?.is_none_or(|old| old.kind == Kind::Folder),
        "remotePath is a file; give a folder"
    );
    let there = |name: &str| format!("{}/{name}", root.trim_end_matches('/'));
    let mut contents = list(source, root, call)?;
    let looks = std::mem::take(&mut contents.files).into_iter().map(|name| {
        async {
            // The gate has judged the folder, and not where a link in it leads.
            let is_direct = account.resolve(&there(&name)).await? == there(&name);
            anyhow::Ok((is_direct, account.stat(&there(&name)).await?.is_some(), name))
        }
        .boxed()
    });
    let looks = stream::iter(Vec::from_iter(looks)).buffered(LOOKS_AT_ONCE).try_collect::<Vec<_>>();
    for (is_direct, exists, name) in call.unless_cancelled(looks).await? {
        contents.replaced.extend((is_direct && exists).then(|| name.clone()));
        if is_direct { &mut contents.files } else { &mut contents.left_out }.push(name);
    }
    if call.caller.preview {
        return Ok(contents.preview(route));
    }
    let sftp = account.sftp().await?;
    sftp.make_folder(root).await?;
    for name in &contents.folders {
        if sftp.resolve(&there(name)).await? == there(name) {
            sftp.make_folder(&there(name)).await?;
        }
    }
    contents
        .copy(route, call, |name| async move {
            file(account, &source.join(&name), &there(&name), call, false).await
        })
        .await
}

fn list(source: &Path, root: &str, call: &Call) -> Result<Contents> {
    let screen = call.caller.screen()?;
    let mut contents = Contents::default();
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        for path in files::sorted_entries(&source.join(&folder))? {
            let own = path.file_name().unwrap_or_default();
            let name = format!("{folder}{}", own.display());
            let kind = fs_err::symlink_metadata(&path)?.file_type();
            let is_open = own.to_str().is_some()
                && (screen.may_open)(&path)
                && (screen.may_write)(&Path::new(root).join(&name));
            if is_open && kind.is_dir() {
                pending.push(format!("{name}/"));
                contents.folders.push(name);
            } else if is_open && kind.is_file() && !files::holds_private_key(&path) {
                contents.files.push(name);
            } else {
                contents.left_out.push(name);
            }
        }
        contents.check_size(call)?;
    }
    Ok(contents)
}
