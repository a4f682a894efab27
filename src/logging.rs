//! The log: JSON lines, rotated by size, with secrets redacted.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use serde::Deserialize;
use stratum_kit::{Redactor, files};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use stratum_hub::config::Config;
use stratum_hub::config::settings::Level;

pub fn path(config: &Config) -> PathBuf {
    config.log_dir().join("stratum.jsonl")
}

pub fn start(config: &Config, debug: bool) -> Result<()> {
    let settings = &config.settings.logging;
    let level = match std::env::var("STRATUM_LOG_LEVEL") {
        _ if debug => Level::Debug,
        Ok(name) if !name.is_empty() => Level::deserialize(serde_json::json!(name.to_lowercase()))
            .context("STRATUM_LOG_LEVEL")?,
        _ => settings.level,
    };
    let level = match level {
        Level::Trace => LevelFilter::TRACE,
        Level::Debug => LevelFilter::DEBUG,
        Level::Info => LevelFilter::INFO,
        Level::Warn => LevelFilter::WARN,
        Level::Error => LevelFilter::ERROR,
        Level::Silent => return Ok(()),
    };
    let sink = Sink {
        file: settings.file.enabled.then(|| open(config)).transpose()?,
        stderr: settings.stderr,
        redactor: settings.redact.then(|| config.redactor.clone()),
    };
    // Libraries log whole messages below this level.
    let targets =
        Targets::new().with_target("stratum", level).with_default(level.min(LevelFilter::WARN));
    let lines =
        tracing_subscriber::fmt::layer().json().flatten_event(true).log_internal_errors(false);
    Ok(tracing_subscriber::registry()
        .with(lines.with_writer(Mutex::new(sink)))
        .with(targets)
        .try_init()?)
}

fn open(config: &Config) -> io::Result<FileRotate<AppendCount>> {
    let (path, limits) = (path(config), &config.settings.logging.file);
    // The library panics on a folder that it cannot make, and says nothing of a file.
    files::open_private_log(&path)?;
    Ok(FileRotate::new(
        path,
        AppendCount::new(limits.max_files.get() - 1),
        ContentLimit::BytesSurpassed(limits.max_bytes.get()),
        Compression::None,
        Some(files::private_log_options()),
    ))
}

struct Sink {
    file: Option<FileRotate<AppendCount>>,
    stderr: bool,
    redactor: Option<Redactor>,
}

impl Write for Sink {
    /// `tracing` writes each event whole.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = String::from_utf8_lossy(event);
        let line =
            self.redactor.as_ref().map_or(line.clone(), |redactor| redactor.mask(&line).into());
        if self.stderr {
            io::stderr().write_all(line.as_bytes())?;
        }
        if let Some(file) = &mut self.file {
            file.write_all(line.as_bytes())?;
        }
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Of a log that is rotated, oldest first.
pub fn all_files(path: &Path) -> Vec<PathBuf> {
    let rotated = (1..).map(|number| numbered(path, number)).take_while(|file| file.exists());
    let mut files =
        Vec::from_iter([path.to_owned()].into_iter().filter(|file| file.exists()).chain(rotated));
    files.reverse();
    files
}

pub fn numbered(path: &Path, number: usize) -> PathBuf {
    path.with_added_extension(number.to_string())
}
