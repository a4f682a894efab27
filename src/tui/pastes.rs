//! Long pastes, each of which stands in the draft as a short label.

use std::ops::Range;

const MAX_LINES: usize = 10;
const MAX_CHARS: usize = 1000;

/// Labels, and their texts.
#[derive(Default)]
pub struct Pastes(Vec<(String, String)>);

impl Pastes {
    /// What to put in the draft for `text`.
    pub fn fold(&mut self, text: String) -> String {
        let size = match (text.lines().count(), text.chars().count()) {
            (..=MAX_LINES, ..=MAX_CHARS) => return text,
            (..=MAX_LINES, chars) => format!("{chars} characters"),
            (lines, _) => format!("{lines} lines"),
        };
        let label = format!("[Paste {}: {size}]", self.0.len() + 1);
        self.0.push((label.clone(), text));
        label
    }

    pub fn unfold(&self, draft: &str) -> String {
        let mut labels: Vec<_> = self.labels(draft).collect();
        labels.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let mut whole = draft.to_owned();
        labels.into_iter().for_each(|(range, text)| whole.replace_range(range, text));
        whole
    }

    /// The label that `offset` would cut in two.
    pub fn around(&self, draft: &str, offset: usize) -> Option<Range<usize>> {
        self.labels(draft)
            .map(|(range, _)| range)
            .find(|range| range.start < offset && offset < range.end)
    }

    fn labels(&self, draft: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
        self.0.iter().flat_map(move |(label, text)| {
            draft.match_indices(label).map(move |(at, _)| (at..at + label.len(), text.as_str()))
        })
    }
}
