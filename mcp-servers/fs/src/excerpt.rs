//! The part of a file that bears on a request, for a model that is slow to read and soon lost.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use anyhow::{Result, ensure};
use stratum_kit::text;

const MAX_SHOWN_BYTES: usize = 1500;
const OPENING_BYTES: usize = 400;
/// A small model copies about this much without a slip.
const PASSAGE_BYTES: usize = 900;
/// A passage grows past its usual size only to become unique.
const MAX_PASSAGE_BYTES: usize = 4000;
/// Around the best line, in a paragraph that is too long to take whole.
const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 6;
const SAMPLE_LINES: usize = 12;
const SAMPLE_LINE_CHARS: usize = 200;
const MAX_QUERY_WORDS: usize = 64;

pub fn to_show(name: &str, file: &str, query: &str) -> String {
    whole_or_sample(name, file, |lines| {
        kinds_of_line(lines).unwrap_or_else(|| lines[passage(lines, query)].to_vec())
    })
}

/// "What does this do?" shares no word with its answer, which is at the start of a README.
pub fn to_introduce(name: &str, file: &str, query: &str) -> String {
    whole_or_sample(name, file, |lines| {
        let is_picture =
            |line: &str| ["<", "![", "[!["].iter().any(|it| line.trim().starts_with(it));
        let mut bytes = 0;
        let opening =
            (0..lines.len()).filter(|&at| !is_picture(lines[at]) && !lines[at].trim().is_empty());
        let opening = opening.take_while(|&at| {
            let has_room = bytes < OPENING_BYTES && !lines[at].starts_with("```");
            bytes += lines[at].len();
            has_room
        });
        let shown: BTreeSet<_> = opening.chain(passage(lines, query)).collect();
        shown.into_iter().map(|at| lines[at]).collect()
    })
}

fn whole_or_sample<'a>(
    name: &str,
    file: &'a str,
    sample: impl FnOnce(&[&'a str]) -> Vec<&'a str>,
) -> String {
    if file.len() <= MAX_SHOWN_BYTES {
        return format!("{name}:\n{}", text::fenced(file));
    }
    let lines: Vec<_> = file.lines().collect();
    let sample: Vec<_> =
        sample(&lines).iter().map(|line| text::ellipsis(line, SAMPLE_LINE_CHARS)).collect();
    let length = text::count(lines.len(), "line");
    format!(
        "{name} has {length}. These are only a few of them:\n{}",
        text::fenced(&sample.join("\n"))
    )
}

pub fn to_rewrite(file: &str, query: &str) -> Result<String> {
    if file.len() <= PASSAGE_BYTES {
        return Ok(file.into());
    }
    let lines: Vec<_> = file.split_inclusive('\n').collect();
    let mut range = passage(&lines, query);
    loop {
        let text = lines[range.clone()].concat();
        ensure!(
            text.len() <= MAX_PASSAGE_BYTES,
            "The lines there are too long or too much alike to rewrite. Change the file with exec."
        );
        if file.find(&text) == file.rfind(&text) {
            return Ok(text);
        }
        range = range.start.saturating_sub(1)..lines.len().min(range.end + 1);
    }
}

/// Two lines of each kind, if the file is a log or a table whose lines differ mostly in their numbers.
fn kinds_of_line<'a>(lines: &[&'a str]) -> Option<Vec<&'a str>> {
    let mut counts = HashMap::new();
    let is_new = |line: &&str| {
        let count = counts.entry(line.replace(|char: char| char.is_ascii_digit(), "")).or_insert(0);
        *count += 1;
        *count <= 2
    };
    let sample: Vec<_> = lines.iter().copied().filter(is_new).take(SAMPLE_LINES + 1).collect();
    (sample.len() <= SAMPLE_LINES).then_some(sample)
}

/// The paragraph of the best line, or that line's neighbours.
fn passage(lines: &[&str], query: &str) -> Range<usize> {
    let best = best_line(lines, query);
    let is_blank = |line: &&str| line.trim().is_empty();
    let start = lines[..best].iter().rposition(is_blank).map_or(0, |blank| blank + 1);
    let end =
        lines[best + 1..].iter().position(is_blank).map_or(lines.len(), |blank| best + 1 + blank);
    if lines[start..end].iter().map(|line| line.len()).sum::<usize>() <= PASSAGE_BYTES {
        return start..end;
    }
    start.max(best.saturating_sub(LINES_BEFORE))..end.min(best + LINES_AFTER)
}

/// A word of the query counts for more the rarer it is in the file. The first of equals wins.
fn best_line(lines: &[&str], query: &str) -> usize {
    let mut wanted: Vec<String> = Vec::new();
    for word in words(query) {
        if wanted.len() < MAX_QUERY_WORDS && !wanted.contains(&word) {
            wanted.push(word);
        }
    }
    let mut places = vec![Vec::new(); wanted.len()];
    for (number, line) in lines.iter().enumerate() {
        let own: HashSet<_> = words(line).collect();
        for (found, _) in places.iter_mut().zip(&wanted).filter(|(_, word)| own.contains(*word)) {
            found.push(number);
        }
    }
    let mut scores = vec![0.0; lines.len()];
    for found in &places {
        for &number in found {
            scores[number] += 1.0 / found.len() as f64;
        }
    }
    (0..lines.len()).rev().max_by(|&a, &b| f64::total_cmp(&scores[a], &scores[b])).unwrap_or(0)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|char: char| !char.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
}
