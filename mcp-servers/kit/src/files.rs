//! Finding the real file behind a path, and replacing it without damage.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use tempfile::NamedTempFile;

/// Linux's own limit. Past it the system call that follows reports the loop.
const MAX_SYMLINKS: u32 = 40;
const DRAFT_PREFIX: &str = ".stratum-";
const DRAFT_SUFFIX: &str = ".tmp";

pub fn expand_tilde(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// With `/` between its parts, which every system takes, and which globs and models expect.
pub fn with_slashes(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

/// The absolute path with every symlink followed. Unlike `canonicalize`, the file need not exist.
pub fn resolve(cwd: &Path, path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    follow(&mut resolved, &cwd.join(expand_tilde(path)), &mut 0);
    if cfg!(any(windows, target_os = "macos")) { as_stored(resolved) } else { resolved }
}

/// The part that exists, in the file system's own spelling. A rule must hold for `SECRET` and `SECRET~1` too.
fn as_stored(path: PathBuf) -> PathBuf {
    let stored = path.ancestors().find_map(|start| {
        // A network drive comes back in a form that git and most other programs refuse.
        let mut real = dunce::canonicalize(start).ok().filter(|real| !is_verbatim(real))?;
        real.extend(path.strip_prefix(start).ok()?);
        Some(real)
    });
    stored.unwrap_or(path)
}

fn is_verbatim(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(br"\\?\")
}

/// Whether a folder above `path` is a symlink.
pub fn is_behind_link(path: &Path) -> bool {
    path.ancestors().skip(1).any(Path::is_symlink)
}

fn follow(resolved: &mut PathBuf, path: &Path, links: &mut u32) {
    for component in dunce::simplified(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::Prefix(_) | Component::RootDir => resolved.push(component),
            Component::Normal(_) => {
                resolved.push(component);
                if *links < MAX_SYMLINKS
                    && let Ok(target) = resolved.read_link()
                {
                    *links += 1;
                    resolved.pop();
                    follow(resolved, &target, links);
                }
            }
        }
    }
}

pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir).map_err(|error| named(error, "create", dir))
}

/// A folder that is not there has none.
pub fn sorted_entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = match fs_err::read_dir(dir) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Vec::new()
        }
        entries => entries?.flatten().map(|entry| entry.path()).collect(),
    };
    paths.sort();
    Ok(paths)
}

/// Opens a file that only its owner can read, for reading and appending. Makes it if need be.
pub fn open_private_log(path: &Path) -> io::Result<File> {
    let open = || private_log_options().open(path).map_err(|error| named(error, "open", path));
    open().or_else(|_| path.parent().map_or(Ok(()), create_private_dir).and_then(|()| open()))
}

pub fn private_log_options() -> std::fs::OpenOptions {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true);
    options
}

/// Who may read a file that [`write`] has to create.
#[derive(Clone, Copy)]
pub enum Access {
    /// What the umask allows.
    Usual = 0o666,
    Private = 0o600,
}

/// Replaces the content of the resolved `path`, and keeps its mode, owner and attributes.
///
/// The replacement is atomic unless a new file could not stand in for the old one: it has hard
/// links, is a mount point, or has an owner or a folder that we may not write. Windows shows
/// neither links nor access lists, so there only a private file is replaced atomically.
pub fn write(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    let written = match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => replace(path, bytes, access, None),
        Err(error) => Err(error),
        Ok(old) if !old.is_file() => Err(io::Error::other("it is not a regular file")),
        Ok(old) => rewrite(path, bytes, access, &old),
    };
    written.map_err(|error| named(error, "write", path))
}

fn rewrite(path: &Path, bytes: &[u8], access: Access, old: &Metadata) -> io::Result<()> {
    // A rename would get past a read-only mode, so let the system judge an open first.
    let file = File::options().write(true).open(path)?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::nlink(old) > 1 {
        return overwrite(file, bytes, old.len());
    }
    if cfg!(windows) && matches!(access, Access::Usual) {
        return overwrite(file, bytes, old.len());
    }
    match replace(path, bytes, Access::Private, Some(old)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) =>
        {
            overwrite(file, bytes, old.len())
        }
        result => result,
    }
}

fn replace(path: &Path, bytes: &[u8], access: Access, old: Option<&Metadata>) -> io::Result<()> {
    let mut draft = draft(path, access as u32)?;
    draft.write_all(bytes)?;
    install(draft, path, old)
}

/// A hidden file beside `path`, for [`install`]. Dropping it deletes it.
pub fn draft(
    path: &Path,
    #[cfg_attr(windows, expect(unused))] mode: u32,
) -> io::Result<NamedTempFile> {
    let dir = path.parent().unwrap_or(path);
    std::fs::create_dir_all(dir)?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    remove_abandoned_drafts(dir);
    let draft = builder.prefix(DRAFT_PREFIX).suffix(DRAFT_SUFFIX).tempfile_in(dir)?;
    // Where files cannot be locked, no draft is ever taken for abandoned.
    draft.as_file().lock().ok();
    Ok(draft)
}

/// Whether `path` is a [`draft`] whose process was killed.
pub fn is_abandoned_draft(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(rest) = name.strip_prefix(DRAFT_PREFIX) else { return false };
    // Earlier releases had no suffix. Their mixed case tells them from a name such as `.stratum-backup`.
    let is_mixed = || rest.contains(char::is_uppercase) && rest.contains(char::is_lowercase);
    let random = rest.strip_suffix(DRAFT_SUFFIX).or(is_mixed().then_some(rest));
    // An empty one may be about to be locked.
    let has_begun = |file: Metadata| {
        file.is_file()
            && (file.len() > 0
                || file.modified().is_ok_and(|time| {
                    time.elapsed().is_ok_and(|age| age > Duration::from_secs(60))
                }))
    };
    random.is_some_and(|random| {
        random.len() == 6 && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
    }) && path.symlink_metadata().is_ok_and(has_begun)
        && File::open(path).is_ok_and(|file| file.try_lock().is_ok())
}

/// Once for each folder, so that many writes to a large one stay cheap.
fn remove_abandoned_drafts(dir: &Path) {
    static SWEPT: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    if !crate::lock(&SWEPT).insert(dir.into()) {
        return;
    }
    for path in dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        if is_abandoned_draft(&path) {
            std::fs::remove_file(path).ok();
        }
    }
}

/// A `.gitignore` or the like in `dir` that is a pipe or a device. Whatever opens it would wait for ever.
pub fn endless_ignore_file(dir: &Path) -> Option<PathBuf> {
    let paths = [".gitignore", ".ignore", ".gitattributes"].map(|name| dir.join(name));
    paths
        .into_iter()
        .find(|path| path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir()))
}

/// Renames `draft` to `path`, with the properties of the `old` file.
pub fn install(draft: NamedTempFile, path: &Path, old: Option<&Metadata>) -> io::Result<()> {
    if let Some(old) = old {
        #[cfg(unix)]
        copy_owner_and_attributes(path, old, draft.as_file())?;
        // Last, because a change of owner clears the set-user-id bit.
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    if cfg!(windows) {
        // The lock would keep readers out of the finished file.
        draft.as_file().unlock().ok();
    }
    // Unlike `persist`, `rename` also replaces a file that is open on Windows.
    let (_file, kept) = draft.keep()?;
    std::fs::rename(&kept, path).inspect_err(|_| drop(std::fs::remove_file(&kept)))
}

/// Keeps other processes from changing `path` until the result is dropped. It may block.
pub fn lock_beside(path: &Path) -> io::Result<File> {
    let lock = open_private_log(&path.with_added_extension("lock"))?;
    lock.lock().map(|()| lock)
}

/// What to lock to mark the open `file` as in use.
///
/// On Windows a lock keeps readers out too, so there it is a side file, which [`remove_with_lock`] deletes.
pub fn lock_handle(file: &File, path: &Path) -> io::Result<File> {
    if cfg!(windows) {
        open_private_log(&path.with_added_extension("lock"))
    } else {
        file.try_clone()
    }
}

pub fn remove_with_lock(path: &Path) -> io::Result<()> {
    fs_err::remove_file(path)?;
    if cfg!(windows) {
        std::fs::remove_file(path.with_added_extension("lock")).ok();
    }
    Ok(())
}

#[cfg(unix)]
fn copy_owner_and_attributes(from: &Path, old: &Metadata, to: &File) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, fchown};
    use xattr::FileExt;

    let new = to.metadata()?;
    if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
        fchown(to, Some(old.uid()), Some(old.gid()))?;
    }
    // A file system without attributes has none to lose. A folder's default ACL adds one.
    for inherited in to.list_xattr().into_iter().flatten() {
        if xattr::get(from, &inherited)?.is_none() {
            to.remove_xattr(&inherited)?;
        }
    }
    for name in xattr::list(from).into_iter().flatten() {
        if let Some(value) = xattr::get(from, &name)? {
            to.set_xattr(&name, &value)?;
        }
    }
    Ok(())
}

/// Grows the file before touching its old bytes, so that a full disk leaves them whole.
fn overwrite(mut file: File, bytes: &[u8], old_len: u64) -> io::Result<()> {
    let (within, beyond) = bytes.split_at(bytes.len().min(old_len as usize));
    file.seek(SeekFrom::End(0))?;
    if let Err(error) = file.write_all(beyond) {
        file.set_len(old_len)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(within)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}

fn named(error: io::Error, verb: &str, path: &Path) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}

/// By its first bytes.
pub fn holds_private_key(path: &Path) -> bool {
    let mut start = [0; 128];
    // A file under /proc has no size, and a read of it may block.
    path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
        && std::fs::File::open(path)
            .and_then(|mut file| io::Read::read(&mut file, &mut start))
            .is_ok()
        && crate::is_private_key(&start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_file_resolves_to_one_path() {
        let dir = tempfile::tempdir().unwrap();
        let root = resolve(dir.path(), dir.path());
        std::fs::create_dir(root.join("Long Folder")).unwrap();
        let file = root.join("Long Folder").join("new");
        assert!(!is_verbatim(&root) && !is_behind_link(&file));
        assert_eq!(as_stored(file.clone()), file);
        assert_eq!(resolve(&root.canonicalize().unwrap(), Path::new("Long Folder/new")), file);
        if root.join("LONG FOLDER").exists() {
            assert_eq!(resolve(&root, Path::new("LONG FOLDER/new")), file);
        }
    }

    #[test]
    fn a_file_in_use_can_be_read_and_replaced() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("record");
        write(&path, b"old", Access::Private).unwrap();
        let file = File::open(&path).unwrap();
        let lock = lock_handle(&file, &path).unwrap();
        lock.lock().unwrap();
        assert!(lock_handle(&File::open(&path).unwrap(), &path).unwrap().try_lock().is_err());
        assert_eq!(std::fs::read(&path).unwrap(), b"old");

        write(&path, b"new", Access::Private).unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
        assert_eq!(io::read_to_string(&file).unwrap(), "old");
        drop((file, lock));
        remove_with_lock(&path).unwrap();
        assert_eq!(dir.path().read_dir().unwrap().count(), 0);
    }
}
