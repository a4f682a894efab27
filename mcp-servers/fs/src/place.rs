//! A file on this machine or on a host. Every method may block.

use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use stratum_kit::files::{self, Access};
use stratum_kit::host::{self, Host, Kind, PREFIX, Replacement, Stat, Version};
use stratum_kit::{Caller, FileKey};
use tokio::runtime::Handle;
use tokio_util::io::SyncIoBridge;

pub type Remote = Option<Arc<dyn Host>>;

pub struct Place {
    /// As the caller would write it.
    pub shown: String,
    location: Location,
}

enum Location {
    Here(PathBuf),
    There(Arc<dyn Host>, String),
}

pub fn wait<T>(remote: impl Future<Output = T>) -> T {
    Handle::current().block_on(remote)
}

impl Place {
    pub fn find(host: Remote, path: &str, caller: &Caller) -> Result<Self> {
        let Some(host) = host else {
            let path = caller.resolve(path);
            return Ok(Self {
                shown: files::with_slashes(caller.shorten(&path)),
                location: Location::Here(path),
            });
        };
        let path = wait(host.resolve(path))?;
        Ok(Self {
            shown: format!("{PREFIX}{}:{path}", host.alias()),
            location: Location::There(host, path),
        })
    }

    /// The alias of its host, and its real path.
    pub fn key(&self) -> FileKey {
        match &self.location {
            Location::Here(path) => FileKey { host: None, path: path.to_string_lossy().into() },
            Location::There(host, path) => {
                FileKey { host: Some(host.alias().into()), path: path.clone() }
            }
        }
    }

    pub fn stat(&self) -> Result<Option<Stat>> {
        let metadata = match &self.location {
            Location::There(host, path) => return wait(host.stat(path)),
            Location::Here(path) => match fs_err::metadata(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                metadata => metadata?,
            },
        };
        let kind = match (metadata.is_file(), metadata.is_dir()) {
            (true, _) => Kind::File,
            (_, true) => Kind::Folder,
            _ => Kind::Other,
        };
        Ok(Some(Stat { kind, len: metadata.len(), modified: metadata.modified()?, mode: None }))
    }

    pub fn open(&self) -> Result<Box<dyn Read>> {
        self.open_at(0)
    }

    pub fn open_at(&self, offset: u64) -> Result<Box<dyn Read>> {
        Ok(match &self.location {
            Location::Here(path) => {
                let mut file = fs_err::File::open(path)?;
                if offset > 0 {
                    file.seek(SeekFrom::Start(offset))?;
                }
                Box::new(file)
            }
            Location::There(host, path) => {
                Box::new(SyncIoBridge::new(wait(host.open(path, offset))?))
            }
        })
    }

    /// So that nobody is asked about a change that a host would refuse.
    pub fn check_writable(&self) -> Result<()> {
        match &self.location {
            Location::Here(_) => Ok(()),
            Location::There(host, path) => wait(host.check_writable(path)),
        }
    }

    /// `old` is what it holds now, if that has been read.
    pub fn write(&self, bytes: &[u8], old: Option<&[u8]>, caller: &Caller) -> Result<()> {
        match &self.location {
            Location::Here(path) => Ok(files::write(path, bytes, Access::Usual)?),
            Location::There(host, path) => wait(async {
                let before = match old {
                    Some(old) => Version::of(old),
                    None => Version::read(&**host, path).await?,
                };
                let replacement = Replacement {
                    host: Arc::clone(host),
                    path: path.clone(),
                    before,
                    after: Version::of(bytes),
                };
                host::replace(replacement, caller, host.write(path, bytes, None)).await
            }),
        }
    }
}
