//! Commands that may take a while. They run beside the chat, and end with something to show.

use anyhow::Result;
use stratum_index::Patience;
use stratum_kit::text::{ellipsis, head};
use stratum_memory::{Found, Memory};
use tokio::sync::mpsc::UnboundedSender;

use super::style::BOLD;
use super::transcript::Transcript;
use super::{text, tool};
use crate::term;
use stratum_hub::undo::Store;

const LISTED: usize = 50;
const DIFF_BYTES: usize = 200 << 10;

pub enum Errand {
    ListDecisions,
    SearchDecisions(String),
    Forget(String),
    Diff,
    Undo,
}

pub type Showing = Box<dyn FnOnce(&mut Transcript) + Send>;

pub struct Runner {
    pub memory: Memory,
    pub undo: Store,
    pub shown: UnboundedSender<Showing>,
    /// The kind of work that was last told of.
    pub doing: std::cell::RefCell<String>,
}

impl Runner {
    /// It blocks.
    pub fn run(self, errand: Errand) {
        if let Err(error) = self.attempt(errand) {
            self.show(move |transcript| transcript.error(&format!("{error:#}")));
        }
    }

    fn attempt(&self, errand: Errand) -> Result<()> {
        match errand {
            Errand::ListDecisions => self.list(self.memory.list(), "There are no decisions yet."),
            Errand::SearchDecisions(query) => {
                self.list(self.memory.search(&query, None, self)?, "No decision matches.")
            }
            Errand::Diff => {
                let patch =
                    String::from_utf8_lossy(&self.undo.diff(&self.undo.latest()?)?).into_owned();
                self.show(move |transcript| show_patch(&patch, transcript));
            }
            Errand::Undo => {
                let report = self.undo.undo(None)?;
                self.show(move |transcript| match report.conflicts.is_empty() {
                    true => transcript.note(&format!("Undone.\n{report}")),
                    false => transcript.warn(&format!("Not all could be undone.\n{report}")),
                });
            }
            Errand::Forget(id) => {
                let decision = self.memory.forget(&id)?;
                self.show(move |transcript| {
                    transcript.note(&format!("Forgot {}: {}", decision.id(), decision.title()))
                });
            }
        }
        Ok(())
    }

    fn list(&self, Found { decisions, caveat, faults }: Found, if_none: &'static str) {
        self.show(move |transcript| {
            let entries = decisions.iter().take(LISTED).map(|decision| {
                (
                    decision.id().into(),
                    format!("{}\n{}", decision.title(), ellipsis(decision.content(), 200)),
                )
            });
            match decisions.len() {
                0 => transcript.note(if_none),
                1..=LISTED => transcript.listing("Decisions", &entries.collect::<Vec<_>>()),
                all => transcript.listing(
                    &format!("The newest {LISTED} of {all} decisions"),
                    &entries.collect::<Vec<_>>(),
                ),
            }
            faults.iter().chain(&caveat).for_each(|warning| transcript.warn(warning));
        });
    }

    fn show(&self, showing: impl FnOnce(&mut Transcript) + Send + 'static) {
        // The chat may have been left.
        self.shown.send(Box::new(showing)).ok();
    }
}

fn show_patch(patch: &str, transcript: &mut Transcript) {
    if patch.is_empty() {
        transcript.note("The latest turn changed only what undo skips.");
    }
    for file in format!("\n{}", head(patch, DIFF_BYTES)).split("\ndiff --git ").skip(1) {
        let (heading, hunks) = file.split_at(file.find("\n--- ").unwrap_or(file.len()));
        let mut lines = heading.lines();
        let name = lines.next().unwrap_or_default().rsplit(" b/").next().unwrap_or_default();
        let kinds = [
            ("new file", " (new)"),
            ("deleted", " (deleted)"),
            ("old mode", " (mode)"),
            ("Binary", " (binary)"),
        ];
        let kind: String = lines
            .filter_map(|line| Some(kinds.iter().find(|(start, _)| line.starts_with(start))?.1))
            .collect();
        let title = text::row([(&*term::exact(&format!("{name}{kind}")), BOLD)]);
        transcript.block(
            [title].into_iter().chain(tool::diff(hunks.trim_start(), transcript.width)).collect(),
        );
    }
    if patch.len() > DIFF_BYTES {
        transcript.note("`stratum undo --diff` prints the rest.");
    }
}

impl Patience for Runner {
    fn report(&self, doing: &str) {
        let kind = format!("{}…", doing.split(':').next().unwrap_or_default());
        if self.doing.replace(kind.clone()) != kind {
            self.show(move |transcript| transcript.note(&kind));
        }
    }

    fn is_spent(&self) -> bool {
        self.shown.is_closed()
    }
}
