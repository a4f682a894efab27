//! A subagent, in the form that front ends show and session files store.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::message::Message;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Subagent {
    /// Its profile and a number, such as `research-2`.
    pub name: String,
    /// The id of the call that started it.
    pub call: String,
    pub task: String,
    pub state: State,
    pub steps: usize,
    pub tokens: usize,
    pub duration_ms: u64,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Queued,
    Running,
    Completed,
    BudgetExceeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Transcript {
    #[serde(flatten)]
    pub subagent: Subagent,
    pub messages: Vec<Message>,
}

/// Those of one session, in the order that they were asked for.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Transcripts(pub Vec<Transcript>);

impl Transcripts {
    pub fn update(&mut self, subagent: Subagent) {
        let name = subagent.name.clone();
        self.entry(&name).subagent = subagent;
    }

    pub fn add(&mut self, name: &str, message: Message) {
        self.entry(name).messages.push(message);
    }

    fn entry(&mut self, name: &str) -> &mut Transcript {
        let known = self.0.iter().rposition(|known| known.subagent.name == name);
        let position = known.unwrap_or_else(|| {
            let subagent = Subagent { name: name.into(), ..Subagent::default() };
            self.0.push(Transcript { subagent, messages: Vec::new() });
            self.0.len() - 1
        });
        &mut self.0[position]
    }
}

impl State {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
