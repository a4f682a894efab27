//! Plain terminal input and output, for the front ends. The core never prints.

mod ask;
mod browser;
mod safe;
mod signals;
mod stall;

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use stratum_kit::Redactor;
use unicode_width::UnicodeWidthStr;

pub use ask::{ask, ask_anywhere, ask_now, ask_password, can_ask, is_yes};
pub use browser::open_browser;
pub use safe::{exact, safe};
pub use signals::{Order, Signals};

pub const DIM: Style = Style::new().dimmed();
pub const BOLD: Style = Style::new().bold();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// Writes the result to stdout. A reader that has left is no error.
pub fn out(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    // A pipe gets the text as it is, since it may be a file's content.
    let text = if stdout.is_terminal() { &safe(text) } else { text };
    match stall::watched(text.len(), || {
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

pub fn line(text: impl Display) -> Result<()> {
    out(&format!("{text}\n"))
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Columns, lined up. The first row is the heading.
pub fn table<const N: usize>(rows: &[[String; N]]) -> Result<()> {
    let rows: Vec<_> = rows
        .iter()
        .map(|row| row.each_ref().map(|cell| safe(cell).replace(['\n', '\t'], " ")))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let padded = |row: &[String; N]| {
        row.iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width + 2 - cell.width())))
            .collect::<String>()
    };
    out(&rows.iter().map(|row| format!("{}\n", padded(row).trim_end())).collect::<String>())
}

/// What all of stderr is masked with, once a config is loaded.
pub static REDACTOR: LazyLock<Redactor> = LazyLock::new(Redactor::default);

/// Writes styled pieces to stderr, in colour where that is wanted.
pub fn aside(pieces: &[(Style, &str)]) {
    let text: String = pieces
        .iter()
        .map(|(style, text)| format!("{style}{}{style:#}", safe(&REDACTOR.mask_known(text))))
        .collect();
    // There is nowhere left to report a failure.
    stall::watched(text.len(), || anstream::stderr().write_all(text.as_bytes())).ok();
}

pub fn note(text: impl Display) {
    aside(&[(DIM, &text.to_string()), (Style::new(), "\n")]);
}

/// A line of progress, which the next one replaces. Only a terminal gets it.
pub fn passing(line: &str) {
    if std::io::stderr().is_terminal() {
        let width = crossterm::terminal::size().map_or(80, |(width, _)| width.into());
        let line = safe(&stratum_kit::text::ellipsis(line.trim(), usize::saturating_sub(width, 2)));
        write!(std::io::stderr(), "\r\x1b[K{line}").ok();
    }
}

pub fn warn(text: impl Display) {
    aside(&[(YELLOW, "warning: "), (Style::new(), &format!("{text}\n"))]);
}

pub fn error(text: impl Display) {
    aside(&[(RED.bold(), "error: "), (Style::new(), &format!("{text}\n"))]);
}

/// `84ms`, `3.2s`, `2m05s`.
pub fn duration(time: Duration) -> String {
    match time.as_millis() {
        ms @ ..1000 => format!("{ms}ms"),
        ..60_000 => format!("{:.1}s", time.as_secs_f64()),
        _ => format!("{}m{:02}s", time.as_secs() / 60, time.as_secs() % 60),
    }
}

/// The line of a failed call's output that says what went wrong: a closing note such as
/// `[exit code 1]`, or else the first.
pub fn failure_line(output: &str) -> &str {
    let note =
        output.lines().next_back().and_then(|last| last.strip_prefix('[')?.strip_suffix(']'));
    note.or(output.lines().find(|line| !line.trim().is_empty())).unwrap_or("failed")
}
