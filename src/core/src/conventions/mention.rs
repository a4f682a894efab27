//! Finds each `@path` in a message, an instruction file or a command file.

use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;
use stratum_kit::{files, text};

/// Each costs a few looks at the disk.
const MAX_MENTIONS: usize = 200;
const MAX_WORD_BYTES: usize = 1024;

pub struct Mention {
    /// If there is no such file, the word as it was written.
    pub path: String,
    pub exists: bool,
    pub lines: Option<RangeInclusive<usize>>,
}

impl Mention {
    /// Of a whole file that is known to be there.
    pub fn of(path: String) -> Self {
        Self { path, exists: true, lines: None }
    }
}

/// Paths are relative to `base`. An `@` in code is no mention.
pub fn find(source: &str, base: &Path) -> Vec<Mention> {
    let signs = source.match_indices('@').map(|(at, _)| at);
    let mut signs = signs.filter(|at| text::starts_mention(source.split_at(*at).0)).peekable();
    let code = if signs.peek().is_some() { code_in(source) } else { Vec::new() };
    let is_code = |at: &usize| {
        let next = code.get(code.partition_point(|range| range.end <= *at));
        next.is_some_and(|range| range.contains(at))
    };
    let mentions = signs.filter(|at| !is_code(at)).take(MAX_MENTIONS);
    mentions
        .filter_map(|at| read(text::head(source.split_at(at + 1).1, MAX_WORD_BYTES), base))
        .collect()
}

fn code_in(source: &str) -> Vec<Range<usize>> {
    let is_code = |event: &Event| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
    };
    let events = Parser::new(source).into_offset_iter();
    events.filter(|(event, _)| is_code(event)).map(|(_, range)| range).collect()
}

/// `rest` follows the `@`.
fn read(rest: &str, base: &Path) -> Option<Mention> {
    let exists = |path: &str| !path.is_empty() && files::resolve(base, Path::new(path)).exists();
    let (path, after) = match rest.strip_prefix('"') {
        Some(quoted) => quoted.split_once(['"', '\n']).unwrap_or((quoted, "")),
        None => {
            let word = rest.split(char::is_whitespace).next()?;
            let cuts: Vec<_> = cuts(word).collect();
            let found = cuts.iter().rev().find(|(path, _)| exists(path));
            *found.or(cuts.first())?
        }
    };
    (!path.is_empty()).then(|| Mention {
        path: path.into(),
        exists: exists(path),
        lines: lines(after),
    })
}

/// The ways to part `word` into a path and the sentence that goes on after it, the shortest path first.
fn cuts(word: &str) -> impl Iterator<Item = (&str, &str)> {
    let may_end = |(path, after): &(&str, &str)| {
        let is_word = after.starts_with(char::is_alphanumeric);
        after.chars().all(|char| char.is_ascii_punctuation() && char != '/')
            || after.starts_with([',', ':', ';', '?', '!', ')', ']', '#', '\''])
            || after.starts_with(text::needs_no_space) && !(is_word && path.ends_with('/'))
    };
    let ends = word.char_indices().map(|(at, char)| at + char.len_utf8());
    ends.map(|end| word.split_at(end)).filter(may_end)
}

/// `:80`, `:80-90` or `#L80-L90`.
fn lines(after: &str) -> Option<RangeInclusive<usize>> {
    static LINES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^(?::|#L?)([0-9]+)(?:-L?([0-9]+))?").ok());
    let found = after.starts_with([':', '#']).then(|| LINES.as_ref())??.captures(after)?;
    let first: usize = found[1].parse().ok()?;
    let last = found.get(2).map_or(Some(first), |last| last.as_str().parse().ok())?;
    Some(first.min(last).max(1)..=first.max(last).max(1))
}
