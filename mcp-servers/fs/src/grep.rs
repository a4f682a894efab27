//! `grep`.

use std::cell::LazyCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch, sinks,
};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::{Call, Guided, Redactor, files, is_private_key};

use crate::pattern::Pattern;
use crate::place::Remote;
use crate::remote_search;
use crate::search::{Results, existing, walk};
use crate::seen::MAX_EDIT_BYTES;

/// The searcher holds one line at a time, with its context.
const MAX_SEARCHED_LINE_BYTES: usize = 16 << 20;
const MAX_CONTEXT_LINES: usize = 1000;
/// Bytes shown of a long line, starting a little before the match.
const EXCERPT_BYTES: usize = 300;
/// One line of a private key, with its indentation.
const KEY_LINE_BYTES: std::ops::Range<usize> = 24..200;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    pattern: String,
    /// e.g. *.py
    include: Option<String>,
    /// Folder or file
    cwd: Option<String>,
    context: Option<usize>,
    ignore_case: Option<bool>,
    files_only: Option<bool>,
    #[schemars(skip)]
    pub target: Option<String>,
    #[schemars(skip)]
    pub sudo: Option<bool>,
}

pub fn grep(args: &Args, host: Remote, call: &Call, redactor: &Redactor) -> Result<String> {
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .case_insensitive(args.ignore_case == Some(true))
        .build(&args.pattern)
        .context("pattern is not a valid regex (put \\ before a literal ( [ { * + or ?)")?;
    let include = args.include.as_deref().filter(|glob| !glob.is_empty());
    let include = include
        .map(|glob| Pattern::new(&format!("**/{}", glob.trim_start_matches("./"))))
        .transpose()?;
    let files_only = args.files_only == Some(true);
    let context = args.context.filter(|_| !files_only).unwrap_or(0);
    ensure!(
        context <= MAX_CONTEXT_LINES,
        "context is at most {MAX_CONTEXT_LINES} lines. Use read_file for more."
    );
    if let Some(host) = host {
        // Not every host's grep knows this flag.
        let unflagged = args.pattern.strip_prefix("(?i)");
        let ignores_case = args.ignore_case == Some(true) || unflagged.is_some();
        let search = remote_search::Grep {
            pattern: unflagged.unwrap_or(&args.pattern),
            include,
            context,
            ignores_case,
            files_only,
        };
        let show = |line: &[u8]| excerpt(&redactor.hide_piece(line, &mut 0), &matcher);
        return search.run(&*host, args.cwd.as_deref().unwrap_or("."), call, show);
    }
    let root = existing(args.cwd.as_deref(), call)?;
    let mut searcher = SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .line_terminator(grep_matcher::LineTerminator::crlf())
        .heap_limit(Some(MAX_SEARCHED_LINE_BYTES))
        .before_context(context)
        .after_context(context)
        .build();
    let (mut results, screen, mut guarded) =
        (Results::new(call), call.caller.screen()?, Vec::new());
    for entry in walk(&root, None, call, &results)?
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        let shown = call.caller.shorten(entry.path());
        if entry.depth() > 0 && include.as_ref().is_some_and(|glob| !glob.is_match(shown)) {
            continue;
        }
        // A file that the call named has passed the gate.
        let is_named = entry.depth() == 0;
        if !is_named && !(screen.may_open)(entry.path()) {
            guarded.push(shown.to_owned());
            continue;
        }
        let has_key = LazyCell::new(|| holds_private_key(entry.path()));
        let found = Lines(|number, separator, line: &[u8]| {
            if files_only {
                results.add(files::with_slashes(shown));
                return false;
            }
            let mut key_left =
                if KEY_LINE_BYTES.contains(&line.len()) && *has_key { line.len() } else { 0 };
            let line = excerpt(&redactor.hide_piece(line, &mut key_left), &matcher);
            results.add(format_args!(
                "{}{separator}{number}{separator}{line}",
                files::with_slashes(shown)
            ))
        });
        let search = || {
            let mut file = BufReader::with_capacity(128, File::open(entry.path())?);
            if !is_named && is_private_key(file.fill_buf()?) {
                guarded.push(shown.to_owned());
                return Ok(());
            }
            searcher.search_reader(&matcher, file, found)
        };
        if let Err(error) = search() {
            results.add(format_args!("[{} was not searched: {error}]", files::with_slashes(shown)));
        }
        if results.is_full() {
            break;
        }
    }
    // A small model cannot count them.
    if call.caller.handles.get::<Guided>().is_some()
        && context == 0
        && results.count > 1
        && !results.is_full()
    {
        let count = results.count;
        results.add(format_args!("[{count} {} match]", if files_only { "files" } else { "lines" }));
    }
    let more = Some(guarded.len().saturating_sub(3))
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    let named: Vec<_> = guarded.iter().take(3).map(|path| path.to_string_lossy()).collect();
    let note = (!named.is_empty()).then(|| {
        format!("\n[protected, and not searched: {}{}]", named.join(", "), more.unwrap_or_default())
    });
    Ok(results.finish("No matches.") + &note.unwrap_or_default())
}

/// Takes each line with its number, and `:` for a match or `-` for context. Returns whether to go on.
struct Lines<F>(F);

impl<F: FnMut(u64, char, &[u8]) -> bool> Sink for Lines<F> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        Ok(self.0(line.line_number().unwrap_or(0), ':', line.bytes()))
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        Ok(self.0(line.line_number().unwrap_or(0), '-', line.bytes()))
    }
}

fn holds_private_key(path: &Path) -> bool {
    let (Ok(file), Ok(edge)) = (File::open(path), RegexMatcher::new("PRIVATE KEY-----")) else {
        return false;
    };
    let mut holds = false;
    let note = sinks::Bytes(|_, _| Ok(!std::mem::replace(&mut holds, true)));
    SearcherBuilder::new().build().search_reader(edge, file.take(MAX_EDIT_BYTES), note).ok();
    holds
}

fn excerpt(line: &[u8], matcher: &RegexMatcher) -> String {
    let line = line.trim_ascii_end();
    if line.len() <= EXCERPT_BYTES {
        return String::from_utf8_lossy(line).into_owned();
    }
    let found = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = found.saturating_sub(EXCERPT_BYTES / 3);
    let end = line.len().min(start + EXCERPT_BYTES);
    let part = String::from_utf8_lossy(&line[start..end]);
    let cut = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{}{}",
        cut(start > 0),
        part.trim_matches(char::REPLACEMENT_CHARACTER),
        cut(end < line.len())
    )
}
