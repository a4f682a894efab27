//! Asks the person at the terminal for one line.

use std::io::{BufRead, BufReader, IsTerminal};

use anstyle::Style;

/// Not stdin, which may be a pipe with the task's input.
const KEYBOARD: &str = if cfg!(windows) { "CONIN$" } else { "/dev/tty" };

pub fn can_ask() -> bool {
    let in_ci =
        std::env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"));
    !in_ci && std::io::stderr().is_terminal() && std::fs::File::open(KEYBOARD).is_ok()
}

/// `None` at the end of input. What was typed before the question does not answer it.
pub async fn ask(question: &str) -> Option<String> {
    let keyboard = prompt(question)?;
    tokio::task::spawn_blocking(|| read_line(keyboard)).await.ok()?
}

/// With no echo. `None` if it is left empty, or there is no terminal.
pub async fn ask_password(what: &str) -> Option<String> {
    if !can_ask() {
        return None;
    }
    let _silence = Silence::begin()?;
    let keyboard = prompt(&format!("{}:", super::exact(what)))?;
    let line = tokio::task::spawn_blocking(|| BufReader::new(keyboard).lines().next())
        .await
        .ok()??
        .ok()?;
    super::aside(&[(Style::new(), "\n")]);
    Some(line).filter(|line| !line.is_empty())
}

/// The terminal echoes nothing until this is dropped, which an interrupt does too.
#[cfg(unix)]
struct Silence(std::fs::File, rustix::termios::Termios);

#[cfg(unix)]
impl Silence {
    fn begin() -> Option<Self> {
        use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
        let keyboard = std::fs::File::open(KEYBOARD).ok()?;
        let before = tcgetattr(&keyboard).ok()?;
        let mut silent = before.clone();
        silent.local_modes.remove(LocalModes::ECHO);
        tcsetattr(&keyboard, OptionalActions::Now, &silent).ok()?;
        Some(Self(keyboard, before))
    }
}

#[cfg(unix)]
impl Drop for Silence {
    fn drop(&mut self) {
        rustix::termios::tcsetattr(&self.0, rustix::termios::OptionalActions::Now, &self.1).ok();
    }
}

/// Outside the chat, nothing here can turn the echo off on Windows, so nothing is asked.
#[cfg(windows)]
struct Silence;

#[cfg(windows)]
impl Silence {
    fn begin() -> Option<Self> {
        None
    }
}

/// For when nothing else is running.
pub fn ask_now(question: &str) -> Option<String> {
    read_line(prompt(question)?)
}

fn prompt(question: &str) -> Option<std::fs::File> {
    let keyboard = std::fs::File::open(KEYBOARD).ok()?;
    #[cfg(unix)]
    rustix::termios::tcflush(&keyboard, rustix::termios::QueueSelector::IFlush).ok();
    super::aside(&[(super::BOLD, question), (Style::new(), " ")]);
    Some(keyboard)
}

fn read_line(keyboard: std::fs::File) -> Option<String> {
    Some(BufReader::new(keyboard).lines().next()?.ok()?.trim().into())
}

/// Without a terminal, the answer may be piped in.
pub async fn ask_anywhere(question: &str) -> Option<String> {
    if can_ask() {
        return ask(question).await;
    }
    super::aside(&[(super::BOLD, question), (Style::new(), "\n")]);
    Some(std::io::stdin().lines().next()?.ok()?.trim().into())
}

pub fn is_yes(answer: &str) -> bool {
    matches!(answer.to_lowercase().as_str(), "y" | "yes" | "s" | "si" | "sí")
}
