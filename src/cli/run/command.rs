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
            Event::Note { text } | Event::Patch { text } | Event::Preview { text } => text.clone(),
            Event::Listing { title, entries } => {
                listing(title, entries.iter().map(|(name, meaning)| (name, meaning.clone())))
            }
            Event::Pick { command, menu } => {
                let entries = menu.choices.iter().map(|choice| {
                    let label = if choice.label == choice.value { "" } else { &choice.label };
                    (&choice.value, format!("{label}  {}", choice.detail))
                });
                listing(&format!("{command} takes one of these:"), entries)
            }
            Event::Transcript(transcript) => transcript
                .messages
                .iter()
                .map(|message| message.content())
                .collect::<Vec<_>>()
                .join("\n\n"),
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
            _ => return,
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

fn listing<'a>(title: &str, entries: impl Iterator<Item = (&'a String, String)>) -> String {
    let line = |(name, meaning): (&String, String)| {
        format!("\n  {}  {}", name.trim(), meaning.trim().replace('\n', "\n    "))
            .trim_end()
            .to_owned()
    };
    entries.map(line).fold(title.into(), |all, line| all + &line)
}
