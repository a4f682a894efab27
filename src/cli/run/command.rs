//! Gathers what a slash command says, as the result of a run.

use stratum_protocol::{Event, Opening, Outcome, Spent, Stop};

#[derive(Default)]
pub struct CommandOutput {
    blocks: Vec<String>,
    failure: Option<String>,
    usage: Spent,
    pub session_id: Option<String>,
    pub is_interrupted: bool,
}

impl CommandOutput {
    pub fn add(&mut self, event: &Event) {
        let block = match event {
            Event::Switch { opening: Opening::Resume(id), .. } => {
                self.session_id = Some(id.clone());
                format!("To go on there: stratum run --resume {id} \"<task>\"")
            }
            Event::Switch { .. } => {
                "Each run without --resume or --continue starts a new session.".into()
            }
            Event::Warning { text } | Event::Error { text } => {
                return self.failure = Some(text.clone());
            }
            Event::Status(status) => return self.usage = status.usage,
            event => return self.blocks.extend(crate::command_text::of(event)),
        };
        self.blocks.push(block);
    }

    /// What has been said so far, which is then no part of the result.
    pub fn take_text(&mut self) -> String {
        std::mem::take(&mut self.blocks).join("\n")
    }

    pub fn outcome(&mut self) -> Outcome {
        let (stop_reason, error) = match self.failure.take() {
            _ if self.is_interrupted => (Stop::Cancelled, Some("interrupted".into())),
            Some(why) => (Stop::Error, Some(why)),
            None => (Stop::Answered, None),
        };
        Outcome {
            stop_reason,
            text: self.take_text(),
            usage: self.usage,
            session_id: self.session_id.clone(),
            files_changed: Default::default(),
            error,
        }
    }
}
