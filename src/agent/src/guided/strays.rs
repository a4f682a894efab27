//! Finds the changes of a draft that its request does not account for.
//!
//! While it adds a line to a list, a small model also drops or garbles others.

use std::collections::HashSet;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::leftovers::identifiers;

/// Each has a line of the old text.
#[derive(Debug, PartialEq)]
pub enum Stray<'a> {
    /// With no word in common with the request, or with what took its place.
    Lost(&'a str),
    /// Only its punctuation is different.
    Garbled(&'a str),
}

struct Hunk<'a> {
    first_removed: Option<&'a str>,
    has_shrunk: bool,
    removed: HashSet<String>,
    added: HashSet<String>,
}

/// `None` unless the draft also adds a word of the request: any change may be the answer to "fix it".
pub fn find<'a>(old: &[&'a str], new: &[&str], request: &str) -> Option<Stray<'a>> {
    let asked = words(&[request]);
    let changes = capture_diff_slices(Algorithm::Myers, old, new).into_iter();
    let hunks: Vec<_> = changes
        .filter(|change| change.tag() != DiffTag::Equal)
        .map(|change| {
            let (removed, added) = (&old[change.old_range()], &new[change.new_range()]);
            Hunk {
                first_removed: removed.first().copied(),
                has_shrunk: removed.len() > added.len(),
                removed: words(removed),
                added: words(added),
            }
        })
        .collect();
    hunks.iter().find(|hunk| !(&hunk.added - &hunk.removed).is_disjoint(&asked))?;
    let unasked =
        || hunks.iter().filter(|hunk| !hunk.removed.is_empty() && hunk.removed.is_disjoint(&asked));
    let is_kept = |line: &str| new.contains(&line);
    let lost = unasked().filter(|hunk| hunk.has_shrunk && hunk.removed.is_disjoint(&hunk.added));
    let lost = lost.filter_map(|hunk| hunk.first_removed).find(|line| !is_kept(line));
    let garbled = || unasked().find(|hunk| hunk.removed == hunk.added)?.first_removed;
    lost.map(Stray::Lost).or_else(|| garbled().map(Stray::Garbled))
}

/// For a list of one entry to a line, whose draft drops more entries than it adds: one that it dropped, and
/// `old` with only the new entries that the request names.
pub fn only_additions<'a>(old: &'a str, new: &str, request: &str) -> Option<(&'a str, String)> {
    let asked = words(&[request]);
    let is_named = |line: &&str| !words(&[line]).is_disjoint(&asked);
    let is_entry = |line: &str| line.starts_with('#') || !line.contains(char::is_whitespace);
    let is_in = |text: &str, line: &str| line.is_empty() || text.lines().any(|other| other == line);
    let dropped: Vec<_> = old.lines().filter(|line| !is_in(new, line)).collect();
    let added: Vec<_> =
        new.lines().filter(|line| is_entry(line) && !is_in(old, line)).filter(is_named).collect();
    // An entry that the request names was meant to go.
    let is_slip = (1..dropped.len()).contains(&added.len()) && !dropped.iter().any(is_named);
    let (entries, ending) = old.split_at(old.trim_end_matches('\n').len());
    (is_slip && old.lines().all(is_entry))
        .then(|| (dropped[0], format!("{entries}\n{}{ending}", added.join("\n"))))
}

fn words(lines: &[&str]) -> HashSet<String> {
    lines.iter().flat_map(|line| identifiers(line)).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_beside_the_one_that_was_asked_for_is_a_stray() {
        for (old, new, request, expected) in [
            ("a/|dist/|out/|z/", "a/|*.log|z/", "ignore log files", Some(Stray::Lost("dist/"))),
            ("a/|cov/|z/", "a/|.cov/|z/|*.log", "ignore log files", Some(Stray::Garbled("cov/"))),
            ("a/|dist/|z/", "a/|dist/|z/|*.log", "ignore log files", None),
            ("a/|dist/|z/", "a/|z/|*.log", "ignore log files, and not dist", None),
            ("b/|a/", "a/|b/|*.log", "sort it, and ignore log files", None),
            ("t = 0|for v in vs:|t += v", "t = sum(vs)", "use sum", None),
            ("x: 1,|y", "x: 1|y", "fix it", None),
        ] {
            let [old, new] = [old, new].map(|text| text.split('|').collect::<Vec<_>>());
            assert_eq!(find(&old, &new, request), expected, "{new:?}");
        }
    }
}
