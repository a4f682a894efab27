//! Whether a decision is a copy of another, and whether it bears on a request.
//!
//! Embeddings put "use X" next to "never use X", and "service 1" next to "service 2". So words decide too.

use std::collections::HashSet;

use stratum_index::words::{self, keywords};

use crate::Decision;

/// With all-MiniLM-L6-v2, texts on different subjects stay below it.
const SAME_SUBJECT: f32 = 0.45;

type Words = HashSet<String>;

/// What is compared of a decision.
pub struct Wording {
    title: Vec<String>,
    /// The keywords of its title.
    subject: Words,
    all: Words,
}

impl Wording {
    pub fn of(decision: &Decision) -> Self {
        let title = words::stems(decision.title());
        let mut subject = keywords(decision.title());
        // In "Plan A" it is no article.
        subject.extend(title.last().filter(|last| last.len() == 1).cloned());
        Self { title, subject, all: keywords(&decision.text()) }
    }

    /// The title is the same, or it names the same things and the texts are close.
    ///
    /// `cosine` is of the two texts, where there are embeddings.
    pub fn repeats(&self, older: &Decision, cosine: Option<f32>, threshold: f32) -> bool {
        // Most decisions are ruled out by their titles, which is quick.
        if !keywords(older.title()).is_subset(&self.subject) {
            return false;
        }
        let older = Self::of(older);
        let shared = self.all.intersection(&older.all).count() as f32;
        let likeness =
            cosine.unwrap_or(shared / ((self.all.len() * older.all.len()) as f32).sqrt());
        !self.title.is_empty() && self.title == older.title
            || !self.subject.is_empty() && self.subject == older.subject && likeness >= threshold
    }
}

/// `request` is its keywords.
pub fn bears_on(decision: &Decision, request: &Words, cosine: Option<f32>) -> bool {
    let shared = |text: &str| keywords(text).intersection(request).count();
    let (in_title, title) = (shared(decision.title()), keywords(decision.title()).len());
    let in_heading = shared(&format!("{} {}", decision.title(), decision.tags().join(" ")));
    let in_all = shared(&format!("{} {}", decision.text(), decision.tags().join(" ")));
    cosine.is_some_and(|cosine| cosine >= SAME_SUBJECT)
        || in_title > 0 && 2 * in_title >= title
        || in_heading + in_all >= 3
        || in_all >= 2 && 2 * in_all >= request.len()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn decision(text: &str) -> Decision {
        let (title, content) = text.split_once(": ").unwrap_or((text, ""));
        Decision(json!({ "id": "x", "title": title, "content": content }))
    }

    #[test]
    fn only_the_same_title_or_a_near_copy_replaces() {
        let cases = [
            ("Package manager: npm", "package MANAGER: pnpm", None, true),
            ("Use pnpm: It is faster", "We use pnpm: it is faster.", None, true),
            ("Use pnpm: It halves the install", "We use pnpm: It is quicker", Some(0.92), true),
            ("Use pnpm: It is faster", "Do not use pnpm: It broke the build", None, false),
            (
                "Use pytest for tests: The backend",
                "Use vitest for tests: The frontend",
                Some(0.95),
                false,
            ),
            ("Use C#: Windows client", "Use C++: Game engine", None, false),
            ("Plan A: Ship it", "Plan I: Ship it", None, false),
            ("Port of service 1: 8001", "Port of service 2: 8002", Some(0.98), false),
        ];
        for (older, newer, cosine, repeats) in cases {
            assert_eq!(
                Wording::of(&decision(newer)).repeats(&decision(older), cosine, 0.9),
                repeats,
                "{older} / {newer}"
            );
        }
    }
}
