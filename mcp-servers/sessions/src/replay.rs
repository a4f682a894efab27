//! Reads the lines of a session file, and leaves out what has been rewound.

use std::borrow::Cow;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use stratum_kit::text;
use stratum_protocol::TurnId;
use stratum_protocol::message::Message;
use stratum_protocol::plan::Stage;

use crate::record::{Line, Record, VERSION};
use crate::session::{Rewind, Summary};
use crate::{legacy, name};

pub const TITLE_CHARS: usize = 80;

/// How much of a file to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Summary,
    Whole,
}

#[derive(Default)]
pub struct Replay {
    pub summary: Summary,
    /// That of the file's last lines.
    pub version: u32,
    /// The lines that count, in order.
    pub lines: Vec<Line<'static>>,
    /// The rewinds since the last turn began, oldest first.
    pub rewound: Vec<Rewound>,
    pub last_turn: TurnId,
    /// One for each record that was skipped.
    pub warnings: Vec<String>,
}

pub struct Rewound {
    pub rewind: Rewind,
    /// How many lines were left.
    kept: usize,
    removed: Vec<Line<'static>>,
}

impl Replay {
    pub fn of_file(path: &Path, extent: Extent) -> Result<Self> {
        let mut replay = if legacy::is_legacy(path) {
            legacy::read(path)?
        } else {
            let file = fs_err::File::open(path)?;
            let updated_at = file.metadata()?.modified()?.try_into()?;
            let mut replay = Self::parse(BufReader::new(file), path, extent)?;
            replay.summary.updated_at = updated_at;
            replay
        };
        // The name is what finds a session, also after its file has been copied.
        replay.summary.header.id = path.file_stem().unwrap_or_default().to_string_lossy().into();
        replay.summary.title = name::read(path).unwrap_or(replay.summary.title);
        Ok(replay)
    }

    /// `path` is for messages.
    pub fn parse(bytes: impl BufRead, path: &Path, extent: Extent) -> Result<Self> {
        let mut replay = Self::default();
        for (bytes, number) in bytes.split(b'\n').zip(1..) {
            let bytes = bytes?;
            // A crash can leave NULs, with a whole record after them. An editor can add a BOM.
            let json =
                bytes.rsplit(|&byte| byte == 0).find(|part| !part.is_empty()).unwrap_or(&bytes);
            let json = json.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(json);
            match serde_json::from_slice(json) {
                Ok(line) => replay.add(line),
                Err(_) if bytes.trim_ascii().is_empty() => {}
                Err(_) => replay
                    .warnings
                    .push(format!("{}:{number}: a damaged record was skipped.", path.display())),
            }
            ensure!(
                replay.version <= VERSION,
                "{} was written by a newer Stratum. Upgrade to open it.",
                path.display()
            );
            if extent == Extent::Summary && !replay.summary.title.is_empty() {
                break;
            }
        }
        Ok(replay)
    }

    pub fn add(&mut self, line: Line<'static>) {
        match line.record {
            Record::Session { version, header } => {
                self.version = version;
                self.summary.header = header;
            }
            Record::Rewind { turn, undo } => self.rewind(Rewind { turn, undo, at: line.at }),
            Record::Redo => {
                if let Some(Rewound { kept, removed, .. }) = self.rewound.pop() {
                    self.lines.splice(kept.., removed);
                }
            }
            Record::Turn { id, .. } => {
                self.last_turn = self.last_turn.max(id);
                self.rewound.clear();
                self.lines.push(line);
            }
            Record::Message { ref message } => {
                if let Message::User { content } = &**message {
                    self.note_request(&content.text(), line.at);
                }
                self.lines.push(line);
            }
            _ => self.lines.push(line),
        }
    }

    fn rewind(&mut self, rewind: Rewind) {
        let starts_turn =
            |line: &Line| matches!(line.record, Record::Turn { id, .. } if id == rewind.turn);
        if let Some(kept) = self.lines.iter().rposition(starts_turn) {
            self.rewound.push(Rewound { rewind, kept, removed: self.lines.split_off(kept) });
        }
    }

    fn note_request(&mut self, request: &str, at: Timestamp) {
        if self.summary.title.is_empty() {
            self.summary.title = text::one_line(request, TITLE_CHARS);
        }
        // Version 1 has no turns, so each request starts one.
        if self.version < 2 {
            self.last_turn = self.last_turn.saturating_add(1);
            let start = self
                .lines
                .iter()
                .rposition(|line| !leads_up_to_request(&line.record))
                .map_or(0, |last| last + 1);
            let record = Record::Turn { id: self.last_turn, typed: Cow::Owned(request.into()) };
            self.lines.insert(start, Line { record, at });
        }
    }
}

/// An attachment and the start of a plan are saved before the request that they came with.
fn leads_up_to_request(record: &Record) -> bool {
    match record {
        Record::Message { message } => {
            matches!(&**message, Message::Note { content } if content.starts_with("[From the user: @"))
        }
        Record::Plan { plan } => plan.stage == Stage::Exploring && plan.steps.is_empty(),
        _ => false,
    }
}
