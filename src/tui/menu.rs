//! A list to choose from, narrowed by what is typed.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use stratum_protocol::Choice;
use unicode_width::UnicodeWidthStr;

use super::style::{ACCENT, DIM, PLAIN};
use super::text::{self, Row};

const SHOWN: usize = 8;

#[derive(Default)]
pub struct Picker {
    choices: Vec<Choice>,
    query: String,
    /// Indexes of `choices`, the best first.
    matches: Vec<usize>,
    selected: usize,
}

impl Picker {
    pub fn new(choices: Vec<Choice>) -> Self {
        Self { matches: (0..choices.len()).collect(), choices, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.choices.len()
    }

    pub fn narrow(&mut self, query: &str) {
        if self.query == query {
            return;
        }
        let wanted = query.to_lowercase();
        let ranks = self.choices.iter().map(|choice| rank(&choice.label.to_lowercase(), &wanted));
        let mut ranked: Vec<_> =
            ranks.zip(0..).filter_map(|(rank, index)| Some((rank?, index))).collect();
        ranked.sort_unstable();
        self.matches = ranked.into_iter().map(|(_, index)| index).collect();
        (self.query, self.selected) = (query.into(), 0);
    }

    pub fn select(&mut self, value: &str) {
        self.selected =
            self.matches.iter().position(|&index| self.choices[index].value == value).unwrap_or(0);
    }

    pub fn selected(&self) -> Option<&Choice> {
        self.choices.get(*self.matches.get(self.selected)?)
    }

    /// Returns whether the key moved the selection.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        let count = self.matches.len().max(1);
        let step = match (key.code, key.modifiers) {
            (KeyCode::Up, _) | (KeyCode::Char('p'), KeyModifiers::CONTROL) => count - 1,
            (KeyCode::Down, _) | (KeyCode::Char('n' | 'r'), KeyModifiers::CONTROL) => 1,
            _ => return false,
        };
        self.selected = (self.selected + step) % count;
        true
    }

    pub fn rows(&self, height: usize) -> Vec<Row> {
        let height = height.clamp(1, SHOWN);
        let hidden = self.selected.saturating_sub(height - 1);
        let shown = self.matches.iter().enumerate().skip(hidden).take(height);
        let shown: Vec<_> = shown.map(|(place, &index)| (place, &self.choices[index])).collect();
        let column = shown.iter().map(|(_, choice)| choice.label.width() + 2).max().unwrap_or(0);
        let rows = shown.iter().map(|(place, Choice { label, detail, .. })| {
            let (mark, style) =
                if *place == self.selected { ("▸ ", ACCENT.bold()) } else { ("  ", PLAIN) };
            let label = if detail.is_empty() { label } else { &text::pad(label, column) };
            text::row([(mark, style), (label, style), (detail, DIM)])
        });
        let more = self.matches.len() - hidden - shown.len();
        rows.chain((more > 0).then(|| text::row([(&format!("  … {more} more"), DIM)]))).collect()
    }
}

/// Lower is better: the whole, the start of the last part of a path, anywhere, or scattered.
fn rank(label: &str, query: &str) -> Option<u8> {
    let name = label.trim_end_matches('/').rsplit('/').next().unwrap_or(label);
    let mut letters = label.chars();
    let is_scattered = query.chars().all(|wanted| letters.any(|letter| letter == wanted));
    let fits = [
        label == query,
        name.starts_with(query) || label.starts_with(query),
        label.contains(query),
        is_scattered,
    ];
    (0..).zip(fits).find_map(|(rank, fits)| fits.then_some(rank))
}
