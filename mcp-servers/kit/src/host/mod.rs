//! Other machines, as the tools and the gate see them.

mod journal;
mod selection;
mod sudo;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, watch};

use crate::Process;
pub use journal::{Journal, MAX_KEPT_BYTES, Replacement, Version, replace};
pub use selection::{BATCH, CHECK, Hosts, SUDO};
pub use sudo::{WantsPassword, unlock};

pub const PREFIX: &str = "ssh:";

pub type Reader = Box<dyn AsyncRead + Send + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// No error names an address, a user or a credential: a model reads them.
#[async_trait]
pub trait Host: Send + Sync {
    fn alias(&self) -> &str;
    fn tags(&self) -> &[String];
    fn rules(&self) -> Rules;

    /// The same host, on which all is done through sudo.
    fn as_root(&self) -> Arc<dyn Host>;
    fn is_root(&self) -> bool;
    /// Shows that sudo works. It fails with [`WantsPassword`] if a person could help.
    async fn try_sudo(&self) -> Result<()>;
    fn use_sudo_password(&self, password: &str);

    /// The first key on the way to it that could be trusted, and is not yet.
    async fn stranger(&self) -> Option<Stranger>;
    fn trust(&self, stranger: &Stranger) -> Result<()>;

    async fn start(&self, command: &Command) -> Result<Running>;
    /// Runs `words` as a program to talk to.
    async fn pipe(&self, words: &[&str], cwd: Option<&str>, env: &[(&str, &str)]) -> Result<Piped>;

    /// The absolute path, with symlinks followed. The file need not exist.
    async fn resolve(&self, path: &str) -> Result<String>;
    async fn stat(&self, path: &str) -> Result<Option<Stat>>;
    /// It starts at the byte `offset`.
    async fn open(&self, path: &str, offset: u64) -> Result<Reader>;
    /// Keeps the mode, the owner and hard links, and makes parent folders. `mode` is for a new file.
    async fn write(&self, path: &str, bytes: &[u8], mode: Option<u32>) -> Result<()>;
    /// Changes nothing. A file that does not exist passes.
    async fn check_writable(&self, path: &str) -> Result<()>;
    async fn remove(&self, path: &str) -> Result<()>;
    /// Stops some time after `most`.
    async fn list(&self, path: &str, most: usize) -> Result<Vec<(String, Kind)>>;
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub confirms_all: bool,
    pub timeout: Duration,
    /// More output ends the command.
    pub max_bytes: usize,
}

#[derive(Clone, Debug)]
pub struct Stranger {
    pub alias: String,
    pub address: String,
    pub algorithm: String,
    pub fingerprint: String,
}

#[derive(Clone)]
pub struct Command {
    pub script: String,
    pub cwd: Option<String>,
    pub stdin: Option<String>,
    pub env: &'static [(&'static str, &'static str)],
    pub is_background: bool,
}

pub struct Running {
    /// stdout and stderr, in their order.
    pub output: mpsc::Receiver<Vec<u8>>,
    pub process: Box<dyn Process>,
}

pub struct Piped {
    pub stdin: Writer,
    pub stdout: Reader,
    pub stderr_tail: watch::Receiver<String>,
    pub process: Box<dyn Process>,
}

pub struct Stat {
    pub kind: Kind,
    pub len: u64,
    pub modified: std::time::SystemTime,
    /// Only a host tells it.
    pub mode: Option<u32>,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link(String),
    Other,
}

impl std::fmt::Display for Stranger {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} ({})\n{} {}", self.alias, self.address, self.algorithm, self.fingerprint)
    }
}
