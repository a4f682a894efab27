//! The one reader of the keyboard. It recognises a paste that the terminal did not mark.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use tokio::sync::{mpsc, oneshot};

use super::background;

/// Nobody types this fast.
const BURST_GAP: Duration = Duration::from_millis(4);

pub const EDITOR_KEY: KeyEvent = KeyEvent::new(KeyCode::Char('g'), KeyModifiers::CONTROL);

pub struct Burst {
    pub events: Vec<Event>,
    /// The keyboard is not read until this is dropped, so that an editor can have it.
    pub pause: Option<oneshot::Sender<()>>,
}

/// Closes when the terminal has gone.
pub fn listen() -> mpsc::UnboundedReceiver<Burst> {
    let (sender, bursts) = mpsc::unbounded_channel();
    std::thread::spawn(move || {
        while let Ok(mut events) = burst() {
            background::take_reply(&mut events);
            let events = as_paste(&events).map_or(events, |text| vec![Event::Paste(text)]);
            let (pause, resumed) = oneshot::channel();
            let pause = events.contains(&Event::Key(EDITOR_KEY)).then_some(pause);
            if sender.send(Burst { events, pause }).is_err() {
                return;
            }
            resumed.blocking_recv().ok();
        }
    });
    bursts
}

fn burst() -> io::Result<Vec<Event>> {
    let mut burst = vec![event::read()?];
    while event::poll(BURST_GAP)? {
        burst.push(event::read()?);
    }
    burst.retain(|event| !event.is_key_release());
    Ok(burst)
}

/// Text with a line break inside. One line that ends in Enter is somebody's typing, delayed.
fn as_paste(burst: &[Event]) -> Option<String> {
    let typed = |event: &Event| {
        let KeyEvent { code, modifiers, .. } = event.as_key_event()?;
        match (code, modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Char(char), KeyModifiers::NONE) => Some(char),
            (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
            (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
            (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
            _ => None,
        }
    };
    let text: String = burst.iter().map(typed).collect::<Option<_>>()?;
    text.strip_suffix('\r').unwrap_or(&text).contains(['\r', '\n']).then_some(text)
}
