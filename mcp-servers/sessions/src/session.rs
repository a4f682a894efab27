//! The state that a session's records add up to.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Serialize;
use stratum_kit::{FileKey, Stamp};
use stratum_protocol::TurnId;
use stratum_protocol::message::Message;
use stratum_protocol::plan::{Plan, Step};
use stratum_protocol::subagent::{State, Subagent, Transcripts};

use crate::record::{Header, Line, Record};
use crate::replay::Replay;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(flatten)]
    pub header: Header,
    pub updated_at: Timestamp,
    /// The name that the user gave it, or else the start of the first request.
    pub title: String,
}

#[derive(Default)]
pub struct Session {
    pub summary: Summary,
    /// Everything that was said, and not rewound.
    pub transcript: Vec<Message>,
    /// What the model last saw, which is less after a compaction.
    pub history: Vec<Message>,
    pub plan: Option<Plan>,
    pub todos: Vec<Step>,
    pub subagents: Transcripts,
    pub stamps: HashMap<FileKey, Stamp>,
    pub turns: Vec<Turn>,
    /// The highest id so far, rewound or not.
    pub last_turn: TurnId,
    /// The latest one, if no turn has begun since.
    pub rewind: Option<Rewind>,
    /// One for each record that was skipped.
    pub warnings: Vec<String>,
}

pub struct Turn {
    pub id: TurnId,
    pub at: Timestamp,
    pub typed: String,
    pub has_checkpoint: bool,
    pub is_undone: bool,
    /// The user's messages in it.
    requests: Vec<String>,
}

pub struct Rewind {
    pub turn: TurnId,
    pub at: Timestamp,
    /// The undo record, if the files went back too.
    pub undo: Option<String>,
}

impl From<Replay> for Session {
    fn from(mut replay: Replay) -> Self {
        let mut session = Self {
            summary: replay.summary,
            last_turn: replay.last_turn,
            rewind: replay.rewound.pop().map(|rewound| rewound.rewind),
            warnings: replay.warnings,
            ..Self::default()
        };
        for line in replay.lines {
            session.apply(line);
        }
        session
    }
}

impl Session {
    fn apply(&mut self, Line { record, at }: Line) {
        match record {
            Record::Turn { id, typed } => self.turns.push(Turn {
                id,
                at,
                typed: typed.into(),
                has_checkpoint: false,
                is_undone: false,
                requests: Vec::new(),
            }),
            Record::Message { message } => {
                if let (Message::User { content }, Some(turn)) = (&*message, self.turns.last_mut())
                {
                    turn.requests.push(content.text().into());
                }
                self.history.push(message.clone().into_owned());
                self.transcript.push(message.into_owned());
            }
            Record::Compaction { history } => self.history = history.into_owned(),
            Record::Plan { plan } => self.plan = Some(plan.into_owned()),
            Record::Todos { steps } => self.todos = steps,
            Record::Subagent { subagent } => {
                // Unless a later record says how it ended, it ended with the process.
                let state =
                    if subagent.state.is_over() { subagent.state } else { State::Cancelled };
                self.subagents.update(Subagent { state, ..subagent.into_owned() });
            }
            Record::SubagentMessage { name, message } => {
                self.subagents.add(&name, message.into_owned())
            }
            Record::Read { file, stamp } => {
                self.stamps.insert(file, stamp);
            }
            Record::Checkpoint => {
                if let Some(turn) = self.turns.last_mut() {
                    turn.has_checkpoint = true;
                }
            }
            Record::Undone { turn: id } => {
                if let Some(turn) =
                    self.turns.iter_mut().find(|turn| turn.id == id && !turn.is_undone)
                {
                    turn.is_undone = true;
                    turn.requests.iter().for_each(|request| withdraw(&mut self.history, request));
                }
            }
            Record::Session { .. } | Record::Rewind { .. } | Record::Redo => {}
        }
    }
}

/// A compaction restates requests and not notes. The model reads both alike, so its prompt stays the same.
fn withdraw(history: &mut [Message], request: &str) {
    for message in history.iter_mut().rev() {
        match message {
            Message::User { content } if content.text() == request => {
                *message = Message::note(request);
                return;
            }
            Message::Summary { requests, .. } => {
                if let Some(position) = requests.iter().rposition(|other| other == request) {
                    requests.remove(position);
                }
            }
            _ => {}
        }
    }
}
