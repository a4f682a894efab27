//! What the keyboard does.

use std::time::Instant;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use stratum_protocol::{Answer, Choice, Menu, Mode, Op, Reply, Review};

use super::{Activity, Armed, Chat, Effect};
use crate::tui::dialog::{Decision, Dialog, Purpose};
use crate::tui::{input, mentions};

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
                    self.draft.paste(&text);
                }
            }
            _ => return,
        }
        self.last_key = Instant::now();
        self.follow_draft();
    }

    /// A message for a session that is yet to be picked waits in the draft.
    pub fn start_with(&mut self, message: &str, picks_session: bool) {
        self.draft.set(message);
        if picks_session { self.send_line("/resume") } else { self.submit() }
    }

    pub fn replace_draft(&mut self, text: &str) {
        self.draft.set(text);
    }

    pub fn mention(&mut self, path: &str) {
        let is_in_word = self.draft.before_caret().ends_with(|char: char| !char.is_whitespace());
        let gap = if is_in_word { " " } else { "" };
        self.draft.insert(&format!("{gap}@{}", mentions::written(path)));
    }

    pub fn switch_mode(&mut self, mode: Mode) {
        // The next key may come before the session's answer.
        self.bar.mode = mode;
        self.effects.push(Effect::Send(Op::SetMode { mode }));
    }

    fn key(&mut self, key: KeyEvent) {
        let ctrl = key.modifiers == KeyModifiers::CONTROL;
        let armed = self.armed.take();
        match key.code {
            KeyCode::Char('z') if ctrl => self.effects.push(Effect::Suspend),
            KeyCode::Char('o') if ctrl => self.transcript.unfold(),
            KeyCode::Char('c') if ctrl => self.cancel(armed == Some(Armed::Leave)),
            KeyCode::Esc if self.dialog.is_none() && self.completion.menu().is_some() => {
                self.completion.dismiss()
            }
            KeyCode::Esc if self.dialog.as_mut().is_some_and(Dialog::back) => {}
            KeyCode::Esc if self.stop() => {}
            KeyCode::Esc if armed == Some(Armed::Rewind) => self.send_line("/rewind"),
            KeyCode::Esc if self.has_spoken || self.has_earlier_messages => {
                self.armed = Some(Armed::Rewind)
            }
            KeyCode::Esc => {}
            _ if self.dialog.is_some() => self.dialog_key(key),
            _ if self.completion.menu_mut().is_some_and(|menu| menu.key(key)) => {}
            KeyCode::Char('d') if ctrl && self.draft.is_empty() => self.effects.push(Effect::Quit),
            KeyCode::Char('r') if ctrl => {
                let entries =
                    self.history.entries().iter().rev().map(|entry| Choice::new(entry, ""));
                self.dialog = Some(Dialog::pick(Purpose::History, Menu::new("History", entries)));
            }
            _ if key == input::EDITOR_KEY => {
                self.effects.push(Effect::OpenEditor(self.draft.text()))
            }
            KeyCode::Char('v') if ctrl => self.effects.push(Effect::PasteImage),
            KeyCode::BackTab => self.switch_mode(self.bar.mode.next()),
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
        self.held = None;
        self.activity.iter_mut().for_each(|(activity, _)| *activity = Activity::Stopping);
        // Also when all seems idle: the session may not have told yet of a line that was just sent.
        self.effects.push(Effect::Send(Op::Interrupt));
        self.is_busy()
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
            self.armed = Some(Armed::Leave);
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
            Decision::Reply(Reply::Confirm(Answer::No { .. })) => Some("Denied."),
            Decision::Reply(Reply::Confirm(_)) => Some("Allowed."),
            _ => None,
        });
        match decision {
            Decision::Reply(reply) => {
                if let Reply::Review(Review::Revise(comment)) = &reply {
                    self.transcript.user(comment);
                }
                self.effects.push(Effect::Send(Op::Answer { question: self.question, reply }));
            }
            Decision::Submit(line) => self.send_line(line),
            Decision::Draft(text) => self.draft.set(&text),
            Decision::Close => {}
        }
    }

    /// Past the draft's first and last rows lies the history.
    fn climb(&mut self, rows: isize) {
        let draft = self.draft.text();
        let is_browsing = self.history.is_showing(&draft) && self.draft.before_caret() == draft;
        if is_browsing || !self.draft.climb(rows, self.transcript.width - 2) {
            let entry = if rows < 0 { self.history.older(draft) } else { self.history.newer() };
            if let Some(entry) = entry {
                self.draft.set(&entry);
            }
        }
    }

    fn submit(&mut self) {
        let draft = self.draft.text();
        match draft.split_whitespace().next() {
            None => return,
            Some("/help") => self.show_help(),
            Some("/copy") if self.last_answer.is_empty() => {
                self.transcript.warn("There is no answer to copy yet.")
            }
            Some("/copy") => self.effects.push(Effect::Copy(self.last_answer.clone())),
            Some("/quit" | "/exit") => self.effects.push(Effect::Quit),
            Some(_) => self.send_line(&draft),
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
