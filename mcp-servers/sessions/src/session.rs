//! A session as read from its file.

use std::fmt::Write;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Serialize;
use stratum_kit::text;
use stratum_protocol::message::Message;
use stratum_protocol::plan::Plan;
use stratum_protocol::subagent::{State, Subagent, Transcript, Transcripts};

use crate::legacy;
use crate::record::{Header, Record, VERSION};

const TITLE_CHARS: usize = 80;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub header: Header,
    pub updated_at: Timestamp,
    /// The start of the first request.
    pub title: String,
}

#[derive(Default, Serialize)]
pub struct Session {
    #[serde(flatten)]
    pub summary: Summary,
    /// Everything that was said.
    #[serde(rename = "messages")]
    pub transcript: Vec<Message>,
    pub plan: Option<Plan>,
    pub subagents: Transcripts,
    /// What the model last saw, which is less after a compaction.
    #[serde(skip)]
    pub history: Vec<Message>,
    /// One for each record that was skipped.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// How much of a file to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Summary,
    Whole,
}

impl Session {
    pub(crate) fn read(path: &Path, extent: Extent) -> Result<Self> {
        let mut session = if legacy::is_legacy(path) {
            legacy::read(path)?
        } else {
            Self::read_lines(path, extent)?
        };
        let first =
            session.transcript.iter().find(|message| matches!(message, Message::User { .. }));
        let words = first.map(Message::content).unwrap_or_default();
        let words = words.split_whitespace().take(TITLE_CHARS).collect::<Vec<_>>().join(" ");
        session.summary.title = text::ellipsis(&words, TITLE_CHARS).into();
        // The name is what finds a session, also after its file has been copied.
        session.summary.header.id = path.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(session)
    }

    fn read_lines(path: &Path, extent: Extent) -> Result<Self> {
        let file = fs_err::File::open(path)?;
        let mut session = Self::default();
        session.summary.updated_at = file.metadata()?.modified()?.try_into()?;
        for (line, number) in BufReader::new(file).split(b'\n').zip(1..) {
            let line = line?;
            // A crash can leave NULs, with a whole record after them. An editor can add a BOM.
            let record =
                line.rsplit(|&byte| byte == 0).find(|part| !part.is_empty()).unwrap_or(&line);
            let record = record.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(record);
            match serde_json::from_slice(record) {
                Ok(record) => session.apply(record, path)?,
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(_) => session
                    .warnings
                    .push(format!("{}:{number}: a damaged record was skipped.", path.display())),
            }
            if extent == Extent::Summary && !session.transcript.is_empty() {
                break;
            }
        }
        Ok(session)
    }

    fn apply(&mut self, record: Record, path: &Path) -> Result<()> {
        match record {
            Record::Session { version, header } => {
                ensure!(
                    version <= VERSION,
                    "{} was written by a newer Stratum. Upgrade to open it.",
                    path.display()
                );
                self.summary.header = header;
            }
            Record::Message { message, .. } => {
                self.history.push(message.clone().into_owned());
                self.transcript.push(message.into_owned());
            }
            Record::Compaction { history, .. } => self.history = history.into_owned(),
            Record::Plan { plan, .. } => self.plan = Some(plan.into_owned()),
            Record::Subagent { subagent, .. } => {
                // Unless a later record says how it ended, it ended with the process.
                let state = Some(subagent.state)
                    .filter(|state| state.is_over())
                    .unwrap_or(State::Cancelled);
                self.subagents.update(Subagent { state, ..subagent.into_owned() });
            }
            Record::SubagentMessage { name, message, .. } => {
                self.subagents.add(&name, message.into_owned())
            }
        }
        Ok(())
    }

    pub fn markdown(&self) -> String {
        let Header { id, created_at, project, provider, model } = &self.summary.header;
        let mut page =
            format!("# {id}\n\n{created_at:.0} · {} · {provider} · {model}\n", project.display());
        write_messages(&mut page, &self.transcript);
        for Transcript { subagent, messages } in &self.subagents.0 {
            page += &format!("\n# Subagent {} ({})\n", subagent.name, subagent.state);
            write_messages(&mut page, messages);
        }
        page
    }
}

fn write_messages(page: &mut String, messages: &[Message]) {
    for message in messages {
        let content = message.content();
        // Writing to a String cannot fail.
        let _ = match message {
            Message::User { .. } => write!(page, "\n## User\n\n{content}\n"),
            Message::Note { .. } | Message::Recalled { .. } | Message::Summary { .. } => {
                write!(page, "\n## Stratum\n\n{content}\n")
            }
            Message::Assistant { .. } if content.is_empty() => write!(page, "\n## Assistant\n"),
            Message::Assistant { .. } => write!(page, "\n## Assistant\n\n{content}\n"),
            Message::Tool { name, .. } => {
                write!(page, "\nResult of `{name}`:\n\n{}", fenced(&content))
            }
        };
        page.extend(
            message
                .calls()
                .iter()
                .map(|call| format!("\nCall to `{}`:\n\n{}", call.name, fenced(&call.arguments))),
        );
    }
}

/// The fence is longer than any inside.
fn fenced(code: &str) -> String {
    let longest = code.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{code}\n{fence}\n")
}
