//! What the audit log says of each command. Input and output are never logged.

use std::time::Instant;

use serde::Serialize;
use stratum_kit::{AuditLog, Exit};

use crate::run::{Ending, Order, Site, Stop};

pub struct Entry<'a> {
    pub session: &'a str,
    pub order: &'a Order,
    /// `None` for the start of a background command.
    pub ending: Option<&'a Ending>,
    pub started: Instant,
    pub truncated: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    target: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    sudo: bool,
    command: String,
    status: Status,
    exit_code: Option<i32>,
    duration_ms: u128,
    truncated: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Exited,
    Truncated,
    Timeout,
    Cancelled,
    SpawnError,
    ConnectError,
    BackgroundStarted,
}

impl Entry<'_> {
    /// Returns a note for the model if it fails.
    pub fn write(self, log: &AuditLog) -> Option<String> {
        let Self { session, order, ending, started, truncated } = self;
        let host = if let Site::Host(host) = &order.site { Some(host.alias()) } else { None };
        let status = match ending {
            None => Status::BackgroundStarted,
            Some(Ending::NotStarted(_)) if host.is_none() => Status::SpawnError,
            Some(Ending::NotStarted(_) | Ending::Exited { exit: Exit::Lost, .. }) => {
                Status::ConnectError
            }
            Some(Ending::Exited { .. }) => Status::Exited,
            Some(Ending::Stopped { why: Stop::Timeout(_), .. }) => Status::Timeout,
            Some(Ending::Stopped { why: Stop::TooMuchOutput(_), .. }) => Status::Truncated,
            Some(Ending::Stopped { why: Stop::Cancelled, .. }) => Status::Cancelled,
        };
        let record = Record {
            target: order.site.target(),
            host,
            sudo: matches!(&order.site, Site::Host(host) if host.is_root()),
            command: log.redactor.mask(&order.command.script),
            exit_code: if let Some(Ending::Exited { exit: Exit::Code(code), .. }) = ending {
                Some(*code)
            } else {
                None
            },
            duration_ms: started.elapsed().as_millis(),
            truncated: truncated || matches!(status, Status::Truncated),
            status,
        };
        log.append(session, record).err().map(|error| format!("not audited: {error}"))
    }
}
