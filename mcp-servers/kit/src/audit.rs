//! Appends to an audit log: one JSON object for each line.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;

use crate::{Redactor, files};

const SCHEMA_VERSION: u32 = 1;

#[derive(Clone)]
pub struct AuditLog {
    /// `None` if auditing is turned off.
    pub path: Option<PathBuf>,
    /// For the fields that may hold a secret.
    pub redactor: Redactor,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a, Fields> {
    schema_version: u32,
    timestamp: String,
    session_id: &'a str,
    #[serde(flatten)]
    fields: Fields,
}

impl AuditLog {
    pub fn append(&self, session_id: &str, fields: impl Serialize) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        // One write, so that lines from several processes do not mix.
        files::open_private_log(path)?.write_all(&Self::line(session_id, fields)?)
    }

    pub fn line(session_id: &str, fields: impl Serialize) -> io::Result<Vec<u8>> {
        let timestamp = format!("{:.3}", jiff::Timestamp::now());
        let mut line = serde_json::to_vec(&Line {
            schema_version: SCHEMA_VERSION,
            timestamp,
            session_id,
            fields,
        })?;
        line.push(b'\n');
        Ok(line)
    }
}
