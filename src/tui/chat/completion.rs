//! The menu under the draft: the `/` palette, the files after an `@`, or a prompt's argument.

use stratum_protocol::{Choice, Query};

use super::Chat;
use crate::tui::mentions;
use crate::tui::menu::Picker;

#[derive(Default)]
pub struct Completion {
    source: Option<Source>,
    menu: Picker,
    /// The part of an argument that a suggestion replaces.
    typed: String,
    /// By Esc, until the word ends.
    is_dismissed: bool,
}

#[derive(PartialEq)]
enum Source {
    Commands,
    Session(Query),
}

impl Completion {
    pub fn menu(&self) -> Option<&Picker> {
        (!self.is_dismissed && self.menu.selected().is_some()).then_some(&self.menu)
    }

    pub fn menu_mut(&mut self) -> Option<&mut Picker> {
        self.menu().is_some().then_some(&mut self.menu)
    }

    pub fn dismiss(&mut self) {
        self.is_dismissed = true;
    }

    /// An argument may be any text, so only Tab takes a suggestion for one.
    pub fn takes_enter(&self) -> bool {
        !matches!(self.source, Some(Source::Session(Query::Arguments { .. })))
    }
}

impl Chat {
    /// The draft may have moved on since they were asked for.
    pub(super) fn suggest(&mut self, query: Query, typed: String, values: Vec<String>) {
        if self.completion.source == Some(Source::Session(query)) {
            self.completion.menu =
                Picker::new(values.iter().map(|value| Choice::new(value, "")).collect());
            self.completion.typed = typed;
            self.follow_draft();
        }
    }

    /// After the commands have changed.
    pub(super) fn refresh_palette(&mut self) {
        if self.completion.source == Some(Source::Commands)
            && !self.completion.is_dismissed
            && self.completion.menu.len() != self.commands.len()
        {
            self.completion.source = None;
            self.follow_draft();
        }
    }

    pub(super) fn follow_draft(&mut self) {
        let typed = self.draft.before_caret().to_owned();
        // Only the prompts of servers have a colon in their names, and suggestions for their arguments.
        let is_argument = typed.split_once(' ').is_some_and(|(name, _)| {
            name.contains(':') && self.commands.iter().any(|command| command.name == name)
        });
        let (source, filter) =
            match mentions::typing(&typed).map(|path| path.trim_start_matches('"')) {
                _ if self.history.is_showing(&self.draft.text()) => (None, ""),
                Some(path) => (
                    Some(Source::Session(Query::Files { folder: mentions::folder(path).into() })),
                    path,
                ),
                _ if is_argument => {
                    (Some(Source::Session(Query::Arguments { line: typed.clone() })), "")
                }
                _ if typed.starts_with('/') && !self.draft.text().contains(char::is_whitespace) => {
                    (Some(Source::Commands), &*typed)
                }
                _ => (None, ""),
            };
        if source != self.completion.source {
            let mut choices = Vec::new();
            match &source {
                Some(Source::Commands) => choices.extend(
                    self.commands
                        .iter()
                        .map(|command| Choice::new(&command.name, &command.description)),
                ),
                Some(Source::Session(query)) => self.ask(query.clone()),
                None => {}
            }
            self.completion =
                Completion { source, menu: Picker::new(choices), ..Completion::default() };
        }
        self.completion.menu.narrow(filter);
    }

    /// Puts the selection in the draft. Returns whether Enter should also send it.
    pub(super) fn complete(&mut self) -> bool {
        let Some(Choice { value, .. }) = self.completion.menu().and_then(Picker::selected) else {
            return true;
        };
        let before = self.draft.before_caret();
        let (typed, written) = match &self.completion.source {
            Some(Source::Session(Query::Arguments { .. })) => {
                let written =
                    if value.contains(' ') { format!("\"{value}\" ") } else { format!("{value} ") };
                (self.completion.typed.as_str(), written)
            }
            Some(Source::Session(_)) => {
                (mentions::typing(before).unwrap_or_default(), mentions::written(value))
            }
            _ => {
                // Scattered letters may be a path, such as /etc, and not the command that they fit.
                let is_meant = value.starts_with(before);
                self.draft.set(&format!("{value} "));
                return is_meant;
            }
        };
        let was_whole = typed == value;
        self.draft.complete(typed.len(), &written);
        was_whole
    }
}
