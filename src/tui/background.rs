//! Whether the terminal's background is light. Only a diff's tints need to know.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use stratum_hub::config::settings::Theme;

static IS_LIGHT: AtomicBool = AtomicBool::new(false);

pub fn is_light() -> bool {
    IS_LIGHT.load(Ordering::Relaxed)
}

/// Nothing waits for the terminal's reply, since many give none.
pub fn find_out(theme: Option<Theme>) -> io::Result<()> {
    let is_white =
        std::env::var("COLORFGBG").is_ok_and(|pair| pair.ends_with(";7") || pair.ends_with(";15"));
    IS_LIGHT.store(theme.map_or(is_white, |theme| theme == Theme::Light), Ordering::Relaxed);
    // The Linux console would print the query.
    if theme.is_some() || cfg!(windows) || std::env::var("TERM").is_ok_and(|name| name == "linux") {
        return Ok(());
    }
    io::stdout().write_all(b"\x1b]11;?\x1b\\")
}

/// The reply comes as keys: Alt-], then `11;rgb:ffff/ffff/ffff`, then Alt-\ or Ctrl-G.
pub fn take_reply(events: &mut Vec<Event>) -> Option<()> {
    let key = |char, modifiers| Event::Key(KeyEvent::new(KeyCode::Char(char), modifiers));
    let ends = [key('\\', KeyModifiers::ALT), key('g', KeyModifiers::CONTROL)];
    let start = events.iter().position(|event| *event == key(']', KeyModifiers::ALT))?;
    let end = start + events[start..].iter().position(|event| ends.contains(event))?;
    let reply: String = events
        .drain(start..=end)
        .filter_map(|event| event.as_key_event()?.code.as_char())
        .collect();
    let channels = reply.strip_prefix("]11;rgb")?.split_once(':')?.1.split('/').take(3);
    let brightness: u32 = channels.filter_map(|channel| channel.chars().next()?.to_digit(16)).sum();
    IS_LIGHT.store(brightness > 3 * 7, Ordering::Relaxed);
    Some(())
}
