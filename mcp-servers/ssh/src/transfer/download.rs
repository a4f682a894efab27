//! `ssh_download`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use stratum_kit::host::{Host, Kind, PREFIX, Stat};
use stratum_kit::{Call, files};
use tokio::io::AsyncWriteExt;

use super::folder::{Contents, MAX_ENTRIES};
use super::{Args, preview, reporting};
use crate::account::Account;

pub async fn run(account: &Account, args: &Args, call: &Call) -> Result<String> {
    let destination = call.caller.resolve(&args.local_path);
    let path = account.resolve(&args.remote_path).await?;
    let Stat { kind, len, .. } = account.stat(&path).await?.context("it does not exist")?;
    let route = format!("{PREFIX}{}:{path} to {}", account.alias(), destination.display());
    if kind == Kind::Folder {
        return folder(account, &path, &destination, &route, call).await;
    }
    ensure!(kind == Kind::File, "it is not a regular file");
    let old = destination.metadata().ok();
    let is_file = old.as_ref().is_none_or(|old| old.is_file())
        && !args.local_path.ends_with(std::path::is_separator);
    ensure!(is_file, "localPath is not a regular file; give a file name");
    let route = format!("{route} ({len} bytes)");
    if call.caller.preview {
        return Ok(preview(&route, old.map(|old| old.len())));
    }
    file(account, &path, &destination, call, true).await.map(|()| format!("Copied {route}."))
}

async fn file(
    account: &Account,
    path: &str,
    destination: &Path,
    call: &Call,
    reports: bool,
) -> Result<()> {
    let source = account.stat(path).await?.context("it does not exist")?;
    let old = destination.metadata().ok();
    ensure!(
        old.as_ref().is_none_or(|old| old.is_file()),
        "{} is not a regular file",
        destination.display()
    );
    // A rename would get past a read-only mode.
    old.as_ref().map(|_| fs_err::OpenOptions::new().write(true).open(destination)).transpose()?;
    let draft = files::draft(
        destination,
        if old.is_some() { 0o600 } else { source.mode.unwrap_or(0o666) },
    )?;
    let mut file = tokio::io::BufWriter::with_capacity(
        1 << 20,
        tokio::fs::File::from_std(draft.as_file().try_clone()?),
    );
    let copy = async {
        let chunks = account.sftp().await?.chunks(path, 0).await?;
        let mut chunks = std::pin::pin!(if reports {
            reporting(chunks, source.len, call).left_stream()
        } else {
            chunks.right_stream()
        });
        while let Some(chunk) = chunks.try_next().await? {
            file.write_all(&chunk).await?;
        }
        Ok(file.flush().await?)
    };
    call.unless_cancelled(copy).await?;
    let destination = destination.to_owned();
    Ok(tokio::task::spawn_blocking(move || files::install(draft, &destination, old.as_ref()))
        .await??)
}

async fn folder(
    account: &Account,
    root: &str,
    destination: &Path,
    route: &str,
    call: &Call,
) -> Result<String> {
    ensure!(destination.is_dir() || !destination.exists(), "localPath is a file; give a folder");
    let contents = list(account, root, destination, call).await?;
    if call.caller.preview {
        return Ok(contents.preview(route));
    }
    fs_err::create_dir_all(destination)?;
    contents.folders.iter().try_for_each(|name| fs_err::create_dir_all(destination.join(name)))?;
    contents
        .copy(route, call, |name| async move {
            file(account, &format!("{root}/{name}"), &destination.join(name), call, false).await
        })
        .await
}

async fn list(account: &Account, root: &str, destination: &Path, call: &Call) -> Result<Contents> {
    let screen = call.caller.screen()?;
    let mut contents = Contents::default();
    let mut pending = vec![String::new()];
    while let Some(folder) = pending.pop() {
        let mut entries = account.list(&format!("{root}/{folder}"), 2 * MAX_ENTRIES).await?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        for (own, kind) in entries {
            let name = format!("{folder}{own}");
            let here = destination.join(&name);
            // The host chooses the name, which must not lead out of the folder. Nor may a link that is there.
            let stays_inside = Path::new(&own).file_name().is_some_and(|plain| *plain == *own)
                && !here.is_symlink();
            let is_open = stays_inside
                && (screen.may_open)(&Path::new(root).join(&name))
                && (screen.may_write)(&here);
            match kind {
                Kind::Folder if is_open => {
                    pending.push(format!("{name}/"));
                    contents.folders.push(name);
                }
                Kind::File if is_open => {
                    contents.replaced.extend(here.exists().then(|| name.clone()));
                    contents.files.push(name);
                }
                _ => contents.left_out.push(name),
            }
        }
        contents.check_size(call)?;
    }
    Ok(contents)
}
