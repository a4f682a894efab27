//! Switches the terminal's modes on, and sees that they are switched off again.

use std::io;
use std::sync::Mutex;

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::{cursor, execute, terminal};
use ratatui::layout::Size;
use stratum_kit::lock;

/// For a terminal that does not know its own.
const USUAL_SIZE: Size = Size::new(80, 24);

static LAST_PANIC: Mutex<Option<String>> = Mutex::new(None);

/// Dropping it restores the terminal, also in a panic.
pub struct RawMode(());

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        // A tool's panic costs one call and must not scribble on the screen.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(%panic);
            *lock(&LAST_PANIC) = Some(panic.to_string());
        }));
        let mode = Self(());
        enable()?;
        Ok(mode)
    }

    /// Gives the terminal to another program until `work` is done.
    pub async fn lend<T>(&self, work: impl Future<Output = T>) -> io::Result<T> {
        disable();
        let done = work.await;
        enable().map(|()| done)
    }

    /// Gives the terminal back to the shell until the job is continued.
    #[cfg(unix)]
    pub fn suspend(&self) -> io::Result<()> {
        use rustix::process::{self, Signal};
        // The session's own group has no shell above it that could continue it.
        if process::getsid(None)? == process::getpgrp() {
            return Ok(());
        }
        disable();
        process::kill_current_process_group(Signal::STOP)?;
        enable()
    }

    #[cfg(windows)]
    pub fn suspend(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        disable();
        if !std::thread::panicking() {
            drop(std::panic::take_hook());
        } else if let Some(panic) = lock(&LAST_PANIC).take() {
            crate::term::error(format!("this is a bug in Stratum: {panic}"));
        }
    }
}

/// SIGTSTP from another process. In raw mode Ctrl-Z is a key.
pub struct Suspensions(#[cfg(unix)] tokio::signal::unix::Signal);

#[cfg(unix)]
impl Suspensions {
    pub fn catch() -> io::Result<Self> {
        tokio::signal::unix::signal(rustix::process::Signal::TSTP.as_raw().into()).map(Self)
    }

    pub async fn next(&mut self) {
        self.0.recv().await;
    }
}

#[cfg(windows)]
impl Suspensions {
    pub fn catch() -> io::Result<Self> {
        Ok(Self())
    }

    pub async fn next(&mut self) {
        std::future::pending().await
    }
}

fn enable() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnableBracketedPaste)
}

/// It only fails once the terminal has gone.
fn disable() {
    execute!(io::stdout(), terminal::EndSynchronizedUpdate, DisableBracketedPaste, cursor::Show)
        .ok();
    terminal::disable_raw_mode().ok();
}

pub fn size() -> Size {
    let size = terminal::size().ok().filter(|(width, height)| *width > 0 && *height > 0);
    size.map_or(USUAL_SIZE, Size::from)
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// The test runs itself again on a terminal, where it panics.
    #[test]
    fn a_panic_restores_the_terminal() {
        if std::env::var_os("PANIC_NOW").is_some() {
            let _mode = RawMode::enter().unwrap();
            panic!("on purpose");
        }
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let before = pty.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_restores_the_terminal", "--nocapture"]);
        command.env("PANIC_NOW", "1");
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut shown = String::new();
        pty.master.try_clone_reader().unwrap().read_to_string(&mut shown).unwrap();
        assert!(!child.wait().unwrap().success());
        assert_eq!(pty.master.get_termios(), before);
        assert!(shown.split_once("\x1b[?2004l").unwrap().1.contains("on purpose"), "{shown}");
    }
}
