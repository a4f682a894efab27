//! What the keyboard does.

use std::path::Path;
use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use serde_json::json;

use super::{Activity, Chat, Effect};
use crate::agent::{Job, Op, Query, Review, UserCall};
use crate::tui::commands::COMMANDS;
use crate::tui::dialog::{Decision, Dialog, Picked};
use crate::tui::menu::{Choice, Menu};
use crate::tui::status::Mode;
use crate::tui::{mentions, prompts};
use stratum_hub::bus::Answer;
use stratum_hub::config;

/// Each key lays the whole draft out again.
const MAX_PASTE_BYTES: usize = 1 << 20;

impl Chat {
    pub fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) => self.key(key),
            Event::Paste(text) if text.len() > MAX_PASTE_BYTES => {
                self.transcript
                    .warn("That paste is over 1 MiB. Save it to a file, and attach that with @.");
            }
            Event::Paste(text) => {
                if !self.dialog.as_mut().is_some_and(|dialog| dialog.paste(&text)) {
                    self.draft.insert(&text);
                }
            }
            _ => return,
        }
        self.last_key = Instant::now();
        self.follow_draft();
    }

    fn key(&mut self, key: KeyEvent) {
        let (ctrl, was_leaving) =
            (key.modifiers == KeyModifiers::CONTROL, std::mem::take(&mut self.is_leaving));
        match key.code {
            KeyCode::Char('z') if ctrl => self.effects.push(Effect::Suspend),
            KeyCode::Char('o') if ctrl => self.transcript.unfold(),
            KeyCode::Char('c') if ctrl => self.cancel(was_leaving),
            KeyCode::Esc if self.dialog.is_none() && self.completion.menu().is_some() => {
                self.completion.dismiss()
            }
            KeyCode::Esc if self.dialog.as_mut().is_some_and(Dialog::back) => {}
            KeyCode::Esc => drop(self.stop()),
            _ if self.dialog.is_some() => self.dialog_key(key),
            _ if self.completion.menu_mut().is_some_and(|menu| menu.key(key)) => {}
            KeyCode::Char('d') if ctrl && self.draft.is_empty() => self.effects.push(Effect::Quit),
            KeyCode::Char('r') if ctrl => {
                let entries =
                    self.history.entries().iter().rev().map(|entry| Choice::new(entry, ""));
                self.dialog = Some(Dialog::pick(Picked::History, Menu::new(entries.collect())));
            }
            KeyCode::Tab => drop(self.complete()),
            KeyCode::Enter if !key.modifiers.is_empty() => self.draft.insert("\n"),
            KeyCode::Enter if self.draft.before_caret().ends_with('\\') => {
                self.draft.complete(1, "\n")
            }
            KeyCode::Enter => {
                if !self.completion.takes_enter() || self.complete() {
                    self.submit();
                }
            }
            KeyCode::Up => self.climb(-1),
            KeyCode::Down => self.climb(1),
            KeyCode::Char('p') if ctrl => self.climb(-1),
            KeyCode::Char('n') if ctrl => self.climb(1),
            _ => self.draft.key(key),
        }
    }

    /// Closes a picker or stops the turn. Returns whether there was either.
    fn stop(&mut self) -> bool {
        if self.dialog.take().is_some_and(|dialog| !dialog.is_question()) {
            return true;
        }
        if self.activity.is_none() && self.queued.is_empty() {
            return false;
        }
        self.held = None;
        self.activity.iter_mut().for_each(|(activity, _)| *activity = Activity::Stopping);
        self.effects.push(Effect::Send(Op::Interrupt));
        true
    }

    fn cancel(&mut self, was_leaving: bool) {
        if self.stop() {
        } else if !self.draft.is_empty() {
            // Up brings it back.
            let draft = self.draft.take();
            self.remember(&draft);
        } else if was_leaving || !self.has_spoken {
            self.effects.push(Effect::Quit);
        } else {
            self.is_leaving = true;
        }
    }

    fn dialog_key(&mut self, key: KeyEvent) {
        let Some(decision) =
            self.dialog.as_mut().and_then(|dialog| dialog.key(key, self.transcript.width))
        else {
            return;
        };
        self.dialog = None;
        // The main agent's tool block tells what came of its question.
        self.transcript.release(match &decision {
            _ if !self.subagents.are_working() => None,
            Decision::Answer(Answer::No { .. }) => Some("Denied."),
            Decision::Answer(_) => Some("Allowed."),
            _ => None,
        });
        match decision {
            Decision::Answer(answer) => {
                if answer == Answer::YesToAll {
                    self.bar.mode = Mode::Allow;
                }
                self.effects.push(Effect::Send(Op::Answer(answer)));
            }
            Decision::Pick(what, value) => self.picked(what, value),
            Decision::Fill(filled) => self.effects.push(Effect::Send(Op::Fill(filled))),
            Decision::Review(review) => {
                if let Review::Revise(comment) = &review {
                    self.transcript.user(comment);
                }
                self.effects.push(Effect::Send(Op::Review(review)));
            }
            Decision::Close => {}
        }
    }

    /// Past the draft's first and last rows lies the history.
    fn climb(&mut self, rows: isize) {
        let draft = self.draft.text();
        let is_browsing = self.history.is_showing(&draft) && self.draft.before_caret() == draft;
        if is_browsing || !self.draft.climb(rows, self.transcript.width - 2) {
            let entry = if rows < 0 { self.history.older(draft) } else { self.history.newer() };
            entry.into_iter().for_each(|entry| self.draft.set(&entry));
        }
    }

    fn submit(&mut self) {
        let draft = self.draft.text();
        let text = draft.trim();
        let (word, arguments) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let prompt = prompts::all(&self.bar.servers).find(|prompt| prompt.command == word);
        let prompt = prompt.map(|prompt| {
            (prompt.name.to_owned(), prompt.arguments(arguments).ok_or(prompt.usage()))
        });
        if let Some(command) = COMMANDS.iter().find(|command| command.name == word) {
            (command.run)(self, arguments.trim());
        } else if let Some((name, arguments)) = prompt {
            match arguments {
                Ok(arguments) => self.queue(Job::Prompt { typed: text.into(), name, arguments }),
                Err(usage) => return self.transcript.warn(&format!("Write it as: {usage}")),
            }
        } else if word == "/exit" {
            self.effects.push(Effect::Quit);
        } else if is_command(word) && !draft.starts_with(' ') {
            let meant = config::nearest(word, COMMANDS.iter().map(|command| command.name));
            let hint =
                meant.map_or("/help lists them.".into(), |name| format!("Did you mean {name}?"));
            return self.transcript.warn(&format!(
                "{word} is not a command. {hint} To send it as text, start with a space."
            ));
        } else if let Some(command) =
            draft.strip_prefix('!').map(str::trim).filter(|command| !command.is_empty())
        {
            self.queue(Job::Call(UserCall {
                typed: text.into(),
                tool: "exec",
                arguments: json!({ "command": command }),
            }));
        } else if text.is_empty() {
            return;
        } else if self.bar.status.model.is_empty() && self.queued.is_empty() && !self.has_spoken {
            // The draft waits for the choice.
            self.has_spoken = true;
            return self.ask(Query::Models);
        } else {
            self.has_spoken = true;
            let text = if draft.contains('\n') { draft.trim_end() } else { text };
            self.queue(Job::Say {
                text: text.into(),
                attachments: mentions::attachments(text, &self.cwd),
            });
        }
        self.draft.take();
        self.remember(draft.trim_end());
    }

    fn remember(&mut self, text: &str) {
        if let Err(error) = self.history.add(text) {
            self.transcript.warn(&format!("the history of messages is not being saved: {error}"));
        }
    }
}

/// `/etc/hosts` and `/tmp` are paths.
fn is_command(word: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name.chars().all(|char| char.is_ascii_alphanumeric() || "-_:".contains(char))
    };
    word.strip_prefix('/').is_some_and(is_name) && !Path::new(word).exists()
}
