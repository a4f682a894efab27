//! Draws a patch of several files.

use stratum_kit::text::head;

use super::style::BOLD;
use super::transcript::Transcript;
use super::{diff, text};
use crate::term;

const DIFF_BYTES: usize = 200 << 10;

pub fn show(patch: &str, transcript: &mut Transcript) {
    if patch.is_empty() {
        transcript.note("The latest turn changed only what undo skips.");
    }
    for file in format!("\n{}", head(patch, DIFF_BYTES)).split("\ndiff --git ").skip(1) {
        let (heading, hunks) = file.split_at(file.find("\n--- ").unwrap_or(file.len()));
        let mut lines = heading.lines();
        let name = lines.next().unwrap_or_default().rsplit(" b/").next().unwrap_or_default();
        let kinds = [
            ("new file", " (new)"),
            ("deleted", " (deleted)"),
            ("old mode", " (mode)"),
            ("Binary", " (binary)"),
        ];
        let kind: String = lines
            .filter_map(|line| Some(kinds.iter().find(|(start, _)| line.starts_with(start))?.1))
            .collect();
        let title = text::row([(&*term::exact(&format!("{name}{kind}")), BOLD)]);
        transcript.block(
            [title].into_iter().chain(diff::rows(hunks.trim_start(), transcript.width)).collect(),
        );
    }
    if patch.len() > DIFF_BYTES {
        transcript.note("`stratum undo --diff` prints the rest.");
    }
}
