//! `hub-audit.jsonl`: a line for each request that a host had run or refused, and for each refused login.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use stratum_hub::config::Config;
use stratum_hub::config::settings::Serve;
use stratum_kit::{AuditLog, files};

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

pub fn append(config: &Config, session: &str, line: &Line) -> io::Result<()> {
    let Some(path) = path(config) else { return Ok(()) };
    rotate(&path, &config.settings.mcp.serve)?;
    AuditLog { path: Some(path), redactor: config.redactor.clone() }.append(session, line)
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
