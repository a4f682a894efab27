//! Draws inline: finished rows go to the terminal's scrollback once, above a small live area.
//!
//! Every move is relative. ratatui's inline viewport asks the terminal where the cursor is, which
//! some never answer, and clears the screen when the window narrows.

use std::io::{self, Write};

use crossterm::cursor::{Hide, MoveRight, MoveUp, Show};
use crossterm::queue;
use crossterm::style::{ContentStyle, Print};
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate,
};
use ratatui::backend::IntoCrossterm;
use ratatui::layout::{Position, Size};
use ratatui::style::Style;
use ratatui::text::Span;

use super::text::{self, Row};

/// Variables that only terminals which wrap their rows again on a resize set.
const REFLOWING_VARIABLES: [&str; 6] =
    ["TMUX", "STY", "TERM_PROGRAM", "VTE_VERSION", "WT_SESSION", "KONSOLE_VERSION"];
const REFLOWING_TERMS: [&str; 7] =
    ["tmux", "screen", "kitty", "alacritty", "foot", "wezterm", "ghostty"];

/// The live area.
#[derive(Default, PartialEq)]
pub struct Frame {
    pub rows: Vec<Row>,
    /// With none, the cursor hides at the top, where no resize can part it from the first row.
    pub caret: Option<Position>,
}

impl Frame {
    pub fn below(self, above: Vec<Row>) -> Self {
        let shift = above.len().try_into().unwrap_or(u16::MAX);
        let caret = self.caret.map(|caret| Position::new(caret.x, caret.y.saturating_add(shift)));
        Self { rows: [above, self.rows].concat(), caret }
    }
}

pub struct Screen {
    drawn: Frame,
    size: Size,
    has_colour: bool,
    reflows: bool,
}

impl Screen {
    pub fn new() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let term = variable("TERM").unwrap_or_default();
        Self {
            drawn: Frame::default(),
            size: Size::ZERO,
            has_colour: variable("NO_COLOR").is_none(),
            reflows: REFLOWING_VARIABLES.iter().any(|name| variable(name).is_some())
                || REFLOWING_TERMS.iter().any(|name| term.contains(name)),
        }
    }

    pub fn draw(&mut self, finished: &[Row], frame: Frame, size: Size) -> io::Result<()> {
        let frame = fit(frame, size);
        let is_in_place =
            finished.is_empty() && size == self.size && frame.rows.len() == self.drawn.rows.len();
        if is_in_place && frame == self.drawn {
            return Ok(());
        }
        let mut out = Vec::new();
        queue!(out, BeginSynchronizedUpdate, Hide, Print('\r'))?;
        step(&mut out, MoveUp, self.rows_above_cursor(size.width))?;
        if !is_in_place {
            // tmux saves the screen to its history if it is cleared from the very corner.
            queue!(out, Clear(ClearType::UntilNewLine), MoveRight(1))?;
            queue!(out, Clear(ClearType::FromCursorDown), Print('\r'))?;
        }
        for row in finished {
            self.print(&mut out, &with_erased_band(row))?;
            queue!(out, Print("\r\n"))?;
        }
        // The window may have shrunk and not said so yet.
        queue!(out, DisableLineWrap)?;
        let cursor = frame.caret.unwrap_or_default();
        let has_changed =
            |&index: &usize| !is_in_place || self.drawn.rows[index] != frame.rows[index];
        let lowest = (0..frame.rows.len()).rfind(has_changed).unwrap_or(0).max(cursor.y.into());
        for (index, row) in frame.rows.iter().enumerate().take(lowest + 1) {
            // A plain move down would stop at the bottom, and the move back would then pass the top.
            queue!(out, Print(if index == 0 { "" } else { "\r\n" }))?;
            if has_changed(&index) {
                queue!(out, Clear(ClearType::UntilNewLine))?;
                self.print(&mut out, row)?;
            }
        }
        queue!(out, EnableLineWrap, Print('\r'))?;
        step(&mut out, MoveUp, lowest as u16 - cursor.y)?;
        step(&mut out, MoveRight, cursor.x)?;
        if frame.caret.is_some() {
            queue!(out, Show)?;
        }
        queue!(out, EndSynchronizedUpdate)?;
        (self.drawn, self.size) = (frame, size);
        let mut stdout = io::stdout().lock();
        stdout.write_all(&out).and_then(|()| stdout.flush())
    }

    /// Too many would erase finished rows, so an unknown terminal is taken not to reflow.
    fn rows_above_cursor(&self, width: u16) -> u16 {
        let cursor = self.drawn.caret.unwrap_or_default();
        if !self.reflows {
            return cursor.y;
        }
        let height = |row: &Row| (row.width() as u16).div_ceil(width).max(1);
        let mut heights = self.drawn.rows.iter().map(height);
        let above: u16 = heights.by_ref().take(cursor.y.into()).sum();
        above + (cursor.x / width).min(heights.next().unwrap_or(1) - 1)
    }

    fn print(&self, out: &mut Vec<u8>, row: &Row) -> io::Result<()> {
        for span in &row.spans {
            let style = if self.has_colour {
                span.style
            } else {
                Style { fg: None, bg: None, ..span.style }
            };
            let style: ContentStyle = style.into_crossterm();
            write!(out, "{}", style.apply(&span.content))?;
        }
        Ok(())
    }
}

/// Spaces that fill a coloured row would wrap once the window shrinks. Cells erased in that colour do not.
fn with_erased_band(row: &Row) -> Row {
    let mut row = row.clone();
    let is_band = |span: &&mut Span| {
        span.style.bg.is_some() && !span.content.is_empty() && span.content.trim().is_empty()
    };
    if let Some(band) = row.spans.last_mut().filter(is_band) {
        band.content = Clear(ClearType::UntilNewLine).to_string().into();
    }
    row
}

/// A live row that wrapped or scrolled away could not be erased.
fn fit(Frame { rows, caret }: Frame, size: Size) -> Frame {
    let excess = rows.len().saturating_sub(size.height.saturating_sub(1).max(1).into());
    let excess = caret.map_or(excess, |caret| excess.min(caret.y.into()));
    let shown = rows.into_iter().skip(excess).take(size.height.into());
    Frame {
        rows: shown.map(|row| text::clip(row, usize::from(size.width) - 1)).collect(),
        caret: caret
            .map(|Position { x, y }| Position::new(x.min(size.width - 1), y - excess as u16)),
    }
}

/// To a terminal, a move of 0 is a move of 1.
fn step<C: crossterm::Command>(out: &mut Vec<u8>, way: fn(u16) -> C, cells: u16) -> io::Result<()> {
    if cells == 0 { Ok(()) } else { queue!(out, way(cells)) }
}
