//! Notices a model that goes round in a circle: the same calls, with the same results.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The most steps that one round of a circle may have.
const MAX_PERIOD: usize = 4;
const REMEMBERED_STEPS: usize = 256;

#[derive(Default)]
pub struct Repetition {
    /// Newest first.
    steps: VecDeque<u64>,
}

impl Repetition {
    /// Returns how many times in a row the latest steps have now been repeated.
    ///
    /// Tests that fail alike after each new edit are no circle, since the edits differ.
    pub fn observe(&mut self, step: impl Hash) -> usize {
        let mut hasher = DefaultHasher::new();
        step.hash(&mut hasher);
        self.steps.push_front(hasher.finish());
        self.steps.truncate(REMEMBERED_STEPS);
        let rounds = |period| {
            self.steps
                .iter()
                .zip(self.steps.iter().skip(period))
                .take_while(|(a, b)| a == b)
                .count()
                / period
        };
        (1..=MAX_PERIOD).map(rounds).max().unwrap_or(0)
    }
}
