//! The draft: several lines, edited by grapheme with readline's keys.

use std::collections::VecDeque;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::pastes::Pastes;
use super::style::PLAIN;
use super::text::{self, Row};

/// Of all the states that undo can bring back.
const MAX_UNDO_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Editor {
    before: String,
    after: String,
    killed: String,
    pastes: Pastes,
    /// `before` and `after`, the latest last.
    earlier: VecDeque<(String, String)>,
    /// The next key of this kind is undone together with the last.
    run: Option<Run>,
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Typing,
    Deleting,
}

/// A stretch of bytes beside the caret.
#[derive(Clone, Copy)]
enum Reach {
    Back(usize),
    Forward(usize),
}

impl Editor {
    /// With each paste in whole.
    pub fn text(&self) -> String {
        self.pastes.unfold(&self.shown())
    }

    fn shown(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn before_caret(&self) -> &str {
        &self.before
    }

    pub fn take(&mut self) -> String {
        let text = self.text();
        self.set("");
        text
    }

    pub fn set(&mut self, text: &str) {
        self.save(None);
        self.after.clear();
        self.before = with_line_feeds(text);
    }

    pub fn insert(&mut self, text: &str) {
        self.complete(0, text);
    }

    /// A long one is folded.
    pub fn paste(&mut self, text: &str) {
        let shown = self.pastes.fold(with_line_feeds(text));
        self.insert(&shown);
    }

    /// Replaces the last `bytes` before the caret.
    pub fn complete(&mut self, bytes: usize, text: &str) {
        self.save(None);
        self.remove(Reach::Back(bytes));
        self.before += &with_line_feeds(text);
    }

    pub fn key(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, End, Home, Left, Right};
        let (ctrl, alt) = (modifiers == KeyModifiers::CONTROL, modifiers == KeyModifiers::ALT);
        match code {
            Char('a') if ctrl => self.go(self.line_start()),
            Char('e') if ctrl => self.go(self.line_end()),
            Char('b') if ctrl => self.go(self.previous()),
            Char('f') if ctrl => self.go(self.next()),
            Char('h') if ctrl => self.delete(self.previous()),
            Char('d') if ctrl => self.delete(self.next()),
            Char('u') if ctrl => self.kill(self.line_start()),
            Char('k') if ctrl && self.after.starts_with('\n') => self.kill(self.next()),
            Char('k') if ctrl => self.kill(self.line_end()),
            Char('w') if ctrl => self.kill(self.word_back(char::is_whitespace)),
            Char('y') if ctrl => self.insert(&self.killed.clone()),
            // Most terminals send the same byte for these three.
            Char('_' | '/' | '7') if ctrl => self.undo(),
            Char('j') if ctrl => self.insert("\n"),
            Char('b') if alt => self.go(self.word_back(is_gap)),
            Char('f') if alt => self.go(self.word_forward()),
            Char('d') if alt => self.kill(self.word_forward()),
            // Ctrl with Alt is AltGr, which types.
            Char(char) if !ctrl && !alt => {
                self.save(Some(Run::Typing));
                self.before.push(char);
                self.run.take_if(|_| char.is_whitespace());
            }
            Left if ctrl || alt => self.go(self.word_back(is_gap)),
            Right if ctrl || alt => self.go(self.word_forward()),
            Backspace if ctrl || alt => self.kill(self.word_back(is_gap)),
            Left => self.go(self.previous()),
            Right => self.go(self.next()),
            Backspace => self.delete(self.previous()),
            Delete => self.delete(self.next()),
            Home => self.go(self.line_start()),
            End => self.go(self.line_end()),
            _ => {}
        }
    }

    /// Moves a row up (-1) or down (1). Returns whether there was one.
    pub fn climb(&mut self, rows: isize, width: usize) -> bool {
        let (text, (ranges, caret)) = (self.shown(), self.layout(width));
        let target = usize::from(caret.y).checked_add_signed(rows).and_then(|row| ranges.get(row));
        let Some(target) = target else { return false };
        let (row, mut cells) = (text.get(target.clone()).unwrap_or_default().trim_end(), 0);
        let column = row.grapheme_indices(true).find(|(_, grapheme)| {
            cells += shown_width(grapheme);
            cells > caret.x.into()
        });
        let (from, to) = (self.before.len(), target.start + column.map_or(row.len(), |(at, _)| at));
        self.go(if to < from { Reach::Back(from - to) } else { Reach::Forward(to - from) });
        true
    }

    /// At most `height` rows around the caret, and where the caret is in them.
    pub fn view(&self, width: usize, height: usize) -> (Vec<Row>, Position) {
        let (text, (ranges, caret)) = (self.shown(), self.layout(width));
        let hidden = usize::from(caret.y).saturating_sub(height.max(1) - 1);
        let shown = ranges.into_iter().skip(hidden).take(height.max(1));
        let rows = shown.map(|range| {
            let row = text.get(range).unwrap_or_default();
            // Spaces at the end of a row may pass the width.
            text::row([(
                &visible(if shown_width(row) > width { row.trim_end() } else { row }),
                PLAIN,
            )])
        });
        (rows.collect(), Position::new(caret.x, caret.y - hidden as u16))
    }

    fn layout(&self, width: usize) -> (Vec<Range<usize>>, Position) {
        let (text, mut ranges, mut start) = (self.shown(), Vec::new(), 0);
        for line in text.split('\n') {
            let rows = text::breaks(line, width).into_iter();
            ranges.extend(rows.map(|row| start + row.start..start + row.end));
            start += line.len() + 1;
        }
        let row = ranges.iter().rposition(|range| range.start <= self.before.len()).unwrap_or(0);
        let column = shown_width(self.before.get(ranges[row].start..).unwrap_or_default());
        let [x, y] = [column, row].map(|cells| cells.try_into().unwrap_or(u16::MAX));
        (ranges, Position::new(x, y))
    }

    fn previous(&self) -> Reach {
        Reach::Back(self.before.graphemes(true).next_back().map_or(0, str::len))
    }

    fn next(&self) -> Reach {
        Reach::Forward(self.after.graphemes(true).next().map_or(0, str::len))
    }

    fn line_start(&self) -> Reach {
        Reach::Back(self.before.rsplit('\n').next().map_or(0, str::len))
    }

    fn line_end(&self) -> Reach {
        Reach::Forward(self.after.split('\n').next().map_or(0, str::len))
    }

    fn word_back(&self, is_gap: fn(char) -> bool) -> Reach {
        Reach::Back(word(self.before.graphemes(true).rev(), is_gap))
    }

    fn word_forward(&self) -> Reach {
        Reach::Forward(word(self.after.graphemes(true), is_gap))
    }

    /// Keeps the draft as it is for undo, unless the change that follows goes on with a run.
    fn save(&mut self, run: Option<Run>) {
        let is_new = std::mem::replace(&mut self.run, run) != run || run.is_none();
        let state = || (self.before.clone(), self.after.clone());
        if is_new && self.earlier.back() != Some(&state()) {
            self.earlier.push_back(state());
            while self
                .earlier
                .iter()
                .map(|(before, after)| before.len() + after.len())
                .sum::<usize>()
                > MAX_UNDO_BYTES
            {
                self.earlier.pop_front();
            }
        }
    }

    fn undo(&mut self) {
        let now = self.shown();
        let mut states = std::iter::from_fn(|| self.earlier.pop_back());
        if let Some(state) = states.find(|(before, after)| format!("{before}{after}") != now) {
            (self.before, self.after) = state;
        }
        self.run = None;
    }

    /// It takes all of a paste's label, or none of it.
    fn remove(&mut self, reach: Reach) -> String {
        let (draft, caret) = (self.shown(), self.before.len());
        match reach {
            Reach::Back(bytes) => {
                let start = self
                    .pastes
                    .around(&draft, caret - bytes)
                    .map_or(caret - bytes, |label| label.start);
                self.before.split_off(start)
            }
            Reach::Forward(bytes) => {
                let end = self
                    .pastes
                    .around(&draft, caret + bytes)
                    .map_or(caret + bytes, |label| label.end);
                self.after.drain(..end - caret).collect()
            }
        }
    }

    fn delete(&mut self, reach: Reach) {
        self.save(Some(Run::Deleting));
        self.remove(reach);
    }

    fn kill(&mut self, reach: Reach) {
        self.save(None);
        let removed = self.remove(reach);
        if !removed.is_empty() {
            self.killed = removed;
        }
    }

    fn go(&mut self, reach: Reach) {
        self.run = None;
        let passed = self.remove(reach);
        match reach {
            Reach::Back(_) => self.after.insert_str(0, &passed),
            Reach::Forward(_) => self.before += &passed,
        }
    }
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn is_gap(char: char) -> bool {
    !char.is_alphanumeric()
}

/// The bytes of a gap and of the word after it.
fn word<'a>(graphemes: impl Iterator<Item = &'a str>, is_gap: fn(char) -> bool) -> usize {
    let mut has_begun = false;
    let passed = graphemes.take_while(|grapheme| {
        let is_gap = grapheme.starts_with(is_gap);
        has_begun |= !is_gap;
        !(is_gap && has_begun)
    });
    passed.map(str::len).sum()
}

/// Each control character takes one cell, as wrapping assumes.
fn visible(text: &str) -> String {
    crate::term::exact(text).replace('\t', "⇥")
}

fn shown_width(text: &str) -> usize {
    visible(text).width()
}
