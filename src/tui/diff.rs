//! Draws a unified diff: line numbers in place of its headers, syntax colour, tints, and the changed words picked out.

use std::ops::Range;

use ratatui::style::{Color, Style};
use ratatui::text::Span;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::background;
use super::markdown::highlight::Highlighter;
use super::style::{DIM, PLAIN};
use super::text::{self, Row};
use crate::term;

/// Syntax colour is slow, and so is comparing words.
const MAX_COLOURED_LINES: usize = 500;
const MAX_COMPARED_BYTES: usize = 500;

/// A tinted row sets its text's colour too, so that it can be read even if the background was guessed wrong.
struct Palette {
    /// For a line, and for its changed words.
    removed: [Color; 2],
    added: [Color; 2],
    /// For plain text, and in place of the terminal's colours 1 to 6.
    text: [u8; 7],
}

impl Palette {
    fn current() -> Self {
        let has_rgb =
            std::env::var("COLORTERM").is_ok_and(|depth| depth == "truecolor" || depth == "24bit");
        let tint =
            |(rgb, index)| if has_rgb { Color::from_u32(rgb) } else { Color::Indexed(index) };
        match background::is_light() {
            true => Self {
                removed: [(0xFFE4E1, 224), (0xFFB8B2, 217)].map(tint),
                added: [(0xDDF7DF, 194), (0xA6E9B0, 157)].map(tint),
                text: [235, 124, 22, 94, 25, 90, 24],
            },
            false => Self {
                removed: [(0x462224, 52), (0x7D2F33, 88)].map(tint),
                added: [(0x1D3A26, 22), (0x2A6638, 28)].map(tint),
                text: [253, 217, 157, 222, 153, 225, 159],
            },
        }
    }

    fn tinted(&self, row: Row, tint: Color) -> impl Iterator<Item = Span<'static>> {
        row.spans.into_iter().map(move |span| {
            let index =
                if let Some(Color::Indexed(index @ ..7)) = span.style.fg { index } else { 0 };
            span.patch_style(
                Style::new().fg(Color::Indexed(self.text[usize::from(index)])).bg(tint),
            )
        })
    }
}

struct Line {
    /// `None` for what is no line of the file.
    number: Option<usize>,
    sign: char,
    code: Row,
    changed: Vec<Range<usize>>,
}

/// The path in a `+++` line.
pub fn file_of(header: &str) -> &str {
    let path = header.trim_start_matches("+++ ").trim_end();
    path.strip_prefix("b/").unwrap_or(path)
}

pub fn rows(unified: &str, width: usize) -> Vec<Row> {
    let mut lines = parse(&term::exact(unified));
    for block in
        lines.chunk_by_mut(|a, b| a.sign == '-' && b.sign != ' ' || a.sign == '+' && b.sign == '+')
    {
        let (removed, added) =
            block.split_at_mut(block.iter().take_while(|line| line.sign == '-').count());
        removed.iter_mut().zip(added).for_each(|(old, new)| pick_out_words(old, new));
    }
    let palette = Palette::current();
    lines.into_iter().flat_map(|line| draw(line, &palette, width)).collect()
}

fn parse(unified: &str) -> Vec<Line> {
    let file = unified.lines().nth(1).map_or("", file_of);
    let language = file.rsplit(['.', '/']).next().unwrap_or_default();
    let aside = |words: &str| Line {
        number: None,
        sign: ' ',
        code: text::row([(words, DIM)]),
        changed: Vec::new(),
    };
    let mut lines = Vec::new();
    // The next number of the old side and of the new, and how far the syntax of each has come. `None` outside a hunk.
    let mut sides: Option<[(usize, Highlighter); 2]> = None;
    for line in unified.lines().skip(2) {
        if let Some(ranges) = line.strip_prefix("@@ ") {
            let mut starts = ranges
                .split(' ')
                .map(|range| range.trim_start_matches(['-', '+']).split(',').next()?.parse().ok());
            sides = Some(
                [(); 2]
                    .map(|()| (starts.next().flatten().unwrap_or(0), Highlighter::new(language))),
            );
            lines.extend((!lines.is_empty()).then(|| aside("⋮")));
            continue;
        }
        sides.take_if(|_| line.is_empty());
        let (Some(sides), Some(sign @ ('-' | '+' | ' '))) = (&mut sides, line.chars().next())
        else {
            lines.push(aside(line));
            continue;
        };
        let plain = text::row([(line.split_at(1).1, PLAIN)]);
        let own = sides.iter_mut().zip(['+', '-']).filter(|(_, other)| sign != *other);
        let read = own.map(|((number, syntax), _)| {
            *number += 1;
            let code = if lines.len() < MAX_COLOURED_LINES {
                syntax.colour(plain.clone())
            } else {
                plain.clone()
            };
            Line { number: Some(*number - 1), sign, code, changed: Vec::new() }
        });
        // A line of context is read by both sides, and has the new one's number.
        let newest = read.reduce(|_, new| new);
        lines.extend(newest);
    }
    lines
}

/// Only where most of the line stays, or else all of it would stand out.
fn pick_out_words(old: &mut Line, new: &mut Line) {
    let texts = [old.code.to_string(), new.code.to_string()];
    if texts.iter().any(|text| text.len() > MAX_COMPARED_BYTES) {
        return;
    }
    let words = texts.each_ref().map(|text| text.split_word_bounds().collect::<Vec<_>>());
    let bytes = |words: &[&str], range: Range<usize>| {
        words[..range.start].concat().len()..words[..range.end].concat().len()
    };
    let changes = capture_diff_slices(Algorithm::Myers, &words[0], &words[1]);
    let changes = changes.iter().filter(|change| change.tag() != DiffTag::Equal);
    let (removed, added): (Vec<_>, Vec<_>) = changes
        .map(|change| (bytes(&words[0], change.old_range()), bytes(&words[1], change.new_range())))
        .unzip();
    let kept = texts[0].trim().len().saturating_sub(removed.iter().map(Range::len).sum());
    if 3 * kept >= texts[0].trim().len().max(texts[1].trim().len()) {
        old.changed = removed;
        new.changed = added;
    }
}

fn draw(Line { number, sign, code, changed }: Line, palette: &Palette, width: usize) -> Vec<Row> {
    let margin = text::row([(
        &format!("  {:>4} ", number.map(|number| number.to_string()).unwrap_or_default()),
        DIM,
    )]);
    let width = width.saturating_sub(margin.width());
    let (first, rest) = (Row::raw(format!("{sign} ")), Row::raw("  "));
    let rows = match sign {
        ' ' => text::wrap(&code, &first, &rest, width),
        _ => {
            let [tint, strong] = if sign == '-' { palette.removed } else { palette.added };
            let (mut spans, mut done) = (Vec::new(), 0);
            for range in changed {
                spans.extend(palette.tinted(text::slice(&code, done..range.start), tint));
                done = range.end;
                spans.extend(
                    palette
                        .tinted(text::slice(&code, range), strong)
                        .map(|span| span.patch_style(Style::new().bold())),
                );
            }
            spans.extend(palette.tinted(text::slice(&code, done..usize::MAX), tint));
            let [first, rest] = [first, rest].map(|prefix| palette.tinted(prefix, tint).collect());
            let fill = |row: Row| {
                Span::styled(" ".repeat(width.saturating_sub(row.width())), Style::new().bg(tint))
            };
            text::wrap(&spans.into(), &first, &rest, width)
                .into_iter()
                .map(|row| row.clone() + fill(row))
                .collect()
        }
    };
    let blank = Row::raw(" ".repeat(margin.width()));
    let margins = [&margin].into_iter().chain(std::iter::repeat(&blank));
    margins.zip(rows).map(|(margin, row)| text::prefixed(margin, row)).collect()
}
