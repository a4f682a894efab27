//! Calls the user back: the bell, a desktop notification, and the terminal's title.

use std::io::{self, Write};

use stratum_hub::config::settings::{Notify, Tui};
use stratum_kit::text;

/// They make a desktop notification of `OSC 9`. Others print it, or take it for something else.
const NOTIFYING_TERMINALS: [&str; 5] = ["iterm", "ghostty", "wezterm", "kitty", "foot"];
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";

/// Dropping it gives the terminal its title back.
pub struct Attention {
    settings: Tui,
    /// `None` while the terminal has its own.
    title: Option<String>,
}

impl Attention {
    pub fn new(settings: Tui) -> Self {
        Self { settings, title: None }
    }

    pub fn notify(&self, message: &str) -> io::Result<()> {
        let names = ["TERM_PROGRAM", "TERM"]
            .into_iter()
            .flat_map(std::env::var)
            .collect::<String>()
            .to_lowercase();
        match self.settings.notify {
            Notify::Off => Ok(()),
            Notify::Auto if NOTIFYING_TERMINALS.iter().any(|name| names.contains(name)) => {
                send(&format!("\x1b]9;Stratum: {}\x1b\\\x07", plain(message)))
            }
            Notify::Auto | Notify::Bell => send("\x07"),
        }
    }

    pub fn set_title(&mut self, title: String) -> io::Result<()> {
        if !self.settings.title || self.title.as_ref() == Some(&title) {
            return Ok(());
        }
        let save = if self.title.is_none() { SAVE_TITLE } else { "" };
        send(&format!("{save}\x1b]2;{}\x1b\\", plain(self.title.insert(title))))
    }

    pub fn restore_title(&mut self) {
        if self.title.take().is_some() {
            // It only fails once the terminal has gone.
            send(RESTORE_TITLE).ok();
        }
    }
}

impl Drop for Attention {
    fn drop(&mut self) {
        self.restore_title();
    }
}

fn plain(words: &str) -> String {
    crate::term::safe(&text::one_line(words, 120))
}

pub fn send(sequence: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(sequence.as_bytes()).and_then(|()| stdout.flush())
}
