//! `hub-audit.jsonl`: a line for each request that a host had run or refused, and for each refused login.

use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::Serialize;
use serde_json::Value;
use stratum_hub::config::Config;
use stratum_hub::config::settings::Serve;
use stratum_kit::{AuditLog, files, lock};

use crate::logging::{all_files, numbered};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    pub method: &'static str,
    pub token: Option<String>,
    pub client: Option<String>,
    pub address: Option<SocketAddr>,
    /// Its name, if it made the call for the client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// Or the prompt's name, or the resource's URI.
    pub tool: Option<String>,
    pub server: Option<String>,
    pub arguments: Value,
    pub decision: &'static str,
    pub outcome: &'static str,
    pub reason: Option<String>,
    pub duration_ms: f64,
}

/// `None` if auditing is turned off.
pub fn path(config: &Config) -> Option<PathBuf> {
    config.audit_log().map(|log| log.with_file_name("hub-audit.jsonl"))
}

/// Keeps the file open between lines, since opening it costs more than writing one.
#[derive(Default)]
pub struct Writer(Mutex<Option<Open>>);

struct Open {
    file: File,
    path: PathBuf,
    /// Any other length means that another program has written to the log, or has rotated it.
    length: u64,
}

impl Writer {
    pub fn append(&self, config: &Config, session: &str, line: &Line) -> io::Result<()> {
        let Some(path) = path(config) else { return Ok(()) };
        let (line, limits) = (AuditLog::line(session, line)?, &config.settings.mcp.serve);
        let mut kept = lock(&self.0);
        let is_usable = |open: &Open| {
            open.path == path
                && open.length < limits.audit_max_bytes.get()
                && path.metadata().is_ok_and(|file| file.len() == open.length)
        };
        let mut open = match kept.take().filter(is_usable) {
            Some(open) => open,
            None => {
                rotate(&path, limits)?;
                let file = files::open_private_log(&path)?;
                Open { length: file.metadata()?.len(), file, path }
            }
        };
        // One write, so that lines from several processes do not mix.
        open.file.write_all(&line)?;
        open.length += line.len() as u64;
        *kept = Some(open);
        Ok(())
    }
}

/// Several hubs may share the log, so each looks at the file itself.
fn rotate(path: &Path, limits: &Serve) -> io::Result<()> {
    let is_full = || path.metadata().is_ok_and(|file| file.len() >= limits.audit_max_bytes.get());
    if !is_full() {
        return Ok(());
    }
    let _turn = files::lock_beside(path)?;
    if is_full() {
        for (number, file) in all_files(path).into_iter().rev().enumerate().rev() {
            if number + 1 < limits.audit_max_files.get() {
                fs_err::rename(file, numbered(path, number + 1))?;
            } else {
                fs_err::remove_file(file)?;
            }
        }
    }
    Ok(())
}
