//! `stratum chat` on a pseudo-terminal that answers no query.

mod attention;
mod commands;
mod editor;
mod look;
mod memory;
mod modes;
mod plan;
mod progress;
mod starting;
mod states;
mod subagents;
mod terminal;
mod todos;
mod turns;

use std::sync::{Arc, Mutex, mpsc};

use regex::Regex;

use crate::support::http::Step;
use crate::support::*;

pub const IDLE: &str = "Ask anything";

pub fn open(world: &World, flags: &[&str]) -> Pty {
    let mut pty = Pty::program(world, &[&[world::BINARY], flags].concat(), 60, 40);
    pty.expect("● main");
    pty
}

impl Pty {
    /// Types a line, sends it, and waits for `reply` and for the turn's end.
    #[track_caller]
    pub fn turn(&mut self, line: &str, reply: &str) -> &mut Self {
        self.keys(&format!("{line}\r")).expect(reply).expect(IDLE)
    }

    /// The transcript without what differs from run to run.
    fn steady(&self) -> String {
        let changing = [
            (r"\b[0-9.]+m?s\b", "[time]"),
            ("[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]", "⠋"),
            (r"(?m)^≡ Stratum .*$", "≡ Stratum"),
            (r"sess_\w+", "[id]"),
            (r"\d+% of", "[n]% of"),
            (r"[0-9.]+k? tok\b", "[n] tok"),
        ];
        changing.iter().fold(self.transcript(), |text, (pattern, stand_in)| {
            Regex::new(pattern).unwrap().replace_all(&text, *stand_in).into()
        })
    }

    fn colour_of(&self, text: &str) -> vt100::Color {
        self.cell_of(text).fgcolor()
    }

    /// The first cell of `text`, wherever it is on the screen.
    fn cell_of(&self, text: &str) -> vt100::Cell {
        self.inspect(|screen| {
            let found = screen
                .rows(0, u16::MAX)
                .zip(0..)
                .find_map(|(row, y)| Some((y, row.split_once(text)?.0.chars().count() as u16)));
            let (y, x) = found.unwrap();
            screen.cell(y, x).unwrap().clone()
        })
    }
}

/// A step of a reply that waits until the sender sends or is dropped.
pub fn gate() -> (mpsc::Sender<()>, Step) {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    (sender, Step::Run(Arc::new(move || receiver.lock().unwrap().recv().unwrap_or(()))))
}

pub fn piece(text: &str) -> Step {
    Step::Send(delta(json!({ "content": text })))
}

pub fn streamed(steps: impl IntoIterator<Item = Step>) -> Reply {
    steps.into_iter().fold(model::stream([]), Reply::then).then(Step::Send(finish("stop")))
}
