//! Finds where an edit belongs, or explains why it fits nowhere or in several places.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use stratum_kit::{lookalike, text};

use crate::document::Replacement;
use crate::seen::MAX_EDIT_BYTES;
use crate::spelling;

const MAX_MATCHES: usize = 100_000;
/// Lines and characters that an error shows or compares.
const SHOWN_LINES: usize = 20;
const SHOWN_CHARS: usize = 200;

const SPACE: &str = "whitespace";
const SPELLING: &str = "typography (look-alike quotes, dashes, spaces or accents)";
const BOTH: &str = "whitespace and typography (look-alike characters)";

pub struct Found {
    pub replacements: Vec<Replacement>,
    /// What differed between `old` and the file.
    pub forgiven: Option<&'static str>,
}

pub fn find(file: &str, old: &str, new: &str, replace_all: bool) -> Result<Found> {
    let starts: Vec<usize> = file.match_indices(old).map(|(start, _)| start).collect();
    let (Some(&first), Some(last)) = (starts.first(), file.rfind(old)) else {
        let respelt = || Some((spelling::find(file, old, new)?, SPELLING));
        let in_both_ways =
            || Some((loosely(file, old, new, |line| lookalike::plain(line).into())?, BOTH));
        let respaced = loosely(file, old, new, |line| line.into()).map(|found| (found, SPACE));
        return match respaced.or_else(respelt).or_else(in_both_ways) {
            Some((found, forgiven)) => {
                Ok(Found { replacements: vec![found], forgiven: Some(forgiven) })
            }
            None => bail!("old_string is not in the file. {}", nearest(file, old)),
        };
    };
    // Searching from both ends also catches matches that overlap.
    if first != last && !replace_all {
        let mut lines: Vec<_> = (starts.iter().take(SHOWN_LINES).chain([&last]))
            .map(|&start| (text::head(file, start).matches('\n').count() + 1).to_string())
            .collect();
        lines.dedup();
        bail!(
            "old_string matches {} times, at lines {}. Add neighbouring lines to pick one, or set replace_all.",
            starts.len().max(2),
            lines.join(", ")
        );
    }
    ensure!(
        starts.len() <= MAX_MATCHES
            && starts.len().saturating_mul(new.len()) as u64 <= MAX_EDIT_BYTES,
        "Nothing was written: an edit changes up to {MAX_MATCHES} places, and adds up to {} MiB. Use exec.",
        MAX_EDIT_BYTES >> 20
    );
    let replace = |start| Replacement { range: start..start + old.len(), text: new.into() };
    Ok(Found { replacements: starts.into_iter().map(replace).collect(), forgiven: None })
}

/// Matches whole lines whatever the space around them, if there is just one such place.
fn loosely(file: &str, old: &str, new: &str, spell: fn(&str) -> Cow<str>) -> Option<Replacement> {
    let wanted: Vec<&str> = old.lines().collect();
    if old.trim().is_empty() {
        return None;
    }
    let lines: Vec<&str> = file.split_inclusive('\n').collect();
    // As one text each, since a search in text is linear and one in lists of lines is not.
    let joined = |lines: &[&str]| {
        lines.iter().fold(String::from("\n"), |all, line| all + &spell(line.trim()) + "\n")
    };
    let (haystack, needle) = (joined(&lines), joined(&wanted));
    let place = haystack.find(&needle).filter(|first| haystack.rfind(&needle) == Some(*first))?;
    let index = text::head(&haystack, place).matches('\n').count();
    let window = lines.get(index..index + wanted.len())?;

    let mut indents = BTreeMap::new();
    for (written, real) in
        wanted.iter().zip(window).filter(|(written, _)| !written.trim().is_empty())
    {
        if *indents.entry(indent(written)).or_insert(indent(real)) != indent(real) {
            return None;
        }
    }
    let real_lines: BTreeMap<_, _> = wanted.iter().zip(window).rev().collect();
    let translate = |line: &str| match real_lines.get(&line) {
        // A line that stays also keeps its trailing space.
        Some(kept) => Some(kept.trim_end_matches('\n').to_owned()),
        None => reindent(line, &indents),
    };
    let text = new.split('\n').map(translate).collect::<Option<Vec<_>>>()?.join("\n");
    let start: usize = lines[..index].iter().map(|line| line.len()).sum();
    let matched = window.concat();
    let matched = matched.strip_suffix('\n').filter(|_| !old.ends_with('\n')).unwrap_or(&matched);
    Some(Replacement { range: start..start + matched.len(), text })
}

/// `None` where the right indentation would be a guess.
fn reindent(line: &str, indents: &BTreeMap<&str, &str>) -> Option<String> {
    if line.trim().is_empty() {
        return Some(String::new());
    }
    let (written, real) = indents.iter().rev().find(|(written, _)| line.starts_with(**written))?;
    let rest = line.strip_prefix(written)?;
    let uses_tabs = indents.values().any(|real| real.contains('\t'));
    let foreign = if uses_tabs { ' ' } else { '\t' };
    (!indent(rest).contains(foreign)).then(|| format!("{real}{rest}"))
}

fn indent(line: &str) -> &str {
    text::head(line, line.len() - line.trim_start_matches([' ', '\t']).len())
}

fn nearest(file: &str, old: &str) -> String {
    let wanted: Vec<&str> = old.lines().collect();
    let lines: Vec<&str> = file.lines().collect();
    // Three lines stand for the block, which keeps the search linear in the file.
    let longest = (0..wanted.len()).max_by_key(|&index| wanted[index].trim().len());
    let probes = [0, longest.unwrap_or(0), wanted.len().saturating_sub(1)];
    let likeness = |start: usize| -> f64 {
        let pairs = probes
            .iter()
            .filter_map(|&probe| Some((wanted.get(probe)?, lines.get(start + probe)?)));
        pairs
            .map(|(a, b)| {
                strsim::sorensen_dice(text::head(a, SHOWN_CHARS), text::head(b, SHOWN_CHARS))
            })
            .sum()
    };
    let scores = (0..lines.len()).rev().map(|start| (start, likeness(start)));
    let Some((start, _)) = scores.max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return "The file is empty.".into();
    };
    let shown = lines
        .iter()
        .zip(1..)
        .skip(start.saturating_sub(1))
        .take((wanted.len() + 2).min(SHOWN_LINES));
    let shown: Vec<_> = shown
        .map(|(line, number)| format!("{number}\t{}", text::ellipsis(line, SHOWN_CHARS)))
        .collect();
    format!("Copy it exactly, without line numbers. The nearest text is:\n{}", shown.join("\n"))
}
