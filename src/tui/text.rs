//! Measuring, cutting and wrapping styled lines, by grapheme and in cells.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::term;

pub type Row = Line<'static>;

const TAB: &str = "    ";

/// The one way in for text from a user, a model or a tool.
pub fn span(text: &str, style: Style) -> Span<'static> {
    Span::styled(term::safe(text).replace('\t', TAB).replace('\n', " "), style)
}

pub fn row<const N: usize>(pieces: [(&str, Style); N]) -> Row {
    pieces.into_iter().map(|(text, style)| span(text, style)).collect()
}

pub fn prefixed(prefix: &Row, row: Row) -> Row {
    prefix.spans.iter().cloned().chain(row.spans).collect()
}

/// The part of `row` in a range of bytes of its text.
pub fn slice(row: &Row, range: Range<usize>) -> Row {
    let mut start = 0;
    let part = |span: &Span| {
        let within = |at: usize| at.saturating_sub(start).min(span.content.len());
        let text = span.content.get(within(range.start)..within(range.end));
        start += span.content.len();
        Some(Span::styled(text.filter(|text| !text.is_empty())?.to_owned(), span.style))
    };
    row.spans.iter().filter_map(part).collect()
}

/// At most `width` cells, with an ellipsis if any were dropped.
pub fn clip(row: Row, width: usize) -> Row {
    if row.width() <= width {
        return row;
    }
    let (text, mut cells) = (row.to_string(), 0);
    let end = text.grapheme_indices(true).find(|(_, grapheme)| {
        cells += grapheme.width();
        cells >= width
    });
    let mut kept = slice(&row, 0..end.map_or(0, |(at, _)| at));
    let style = kept.spans.last().map(|span| span.style).unwrap_or_default();
    kept.spans.extend((width > 0).then(|| Span::styled("…", style)));
    kept
}

/// Where each row of `text` lies. A row keeps the spaces at its end, which may pass `width`.
///
/// It is greedy, so more text never moves a break before the last word.
pub fn breaks(text: &str, width: usize) -> Vec<Range<usize>> {
    let (mut rows, mut start, mut cells) = (Vec::new(), 0, 0);
    // The start of the latest word, and the cells before it.
    let (mut word, mut was_space) = ((0, 0), false);
    for (at, grapheme) in text.grapheme_indices(true) {
        let is_space = grapheme == " ";
        // Scripts with wide characters break anywhere.
        if !is_space && (was_space || grapheme.width() > 1) {
            word = (at, cells);
        }
        while !is_space && cells > 0 && cells + grapheme.width() > width {
            let (end, before) = if word.0 > start { word } else { (at, cells) };
            rows.push(start..end);
            (start, cells) = (end, cells - before);
        }
        (cells, was_space) = (cells + grapheme.width(), is_space);
    }
    rows.push(start..text.len());
    rows
}

/// `first` stands before the first row and `rest` before the others.
pub fn wrap(row: &Row, first: &Row, rest: &Row, width: usize) -> Vec<Row> {
    let text = row.to_string();
    let ranges = breaks(&text, width.saturating_sub(first.width()));
    let prefixes = [first].into_iter().chain(std::iter::repeat(rest));
    let cut = |(range, prefix): (Range<usize>, _)| {
        let len = text.get(range.clone()).unwrap_or_default().trim_end().len();
        prefixed(prefix, slice(row, range.start..range.start + len))
    };
    ranges.into_iter().zip(prefixes).map(cut).collect()
}

/// Plain text of any number of lines, hanging from `mark`.
pub fn hanging(mark: (&str, Style), text: &str, style: Style, width: usize) -> Vec<Row> {
    let (mark, indent) = (row([mark]), Row::raw(" ".repeat(mark.0.width())));
    let lines = text.lines().enumerate().flat_map(|(index, line)| {
        wrap(&row([(line, style)]), if index == 0 { &mark } else { &indent }, &indent, width)
    });
    lines.collect()
}

/// `text` with spaces after it, up to `width` cells.
pub fn pad(text: &str, width: usize) -> String {
    format!("{text}{}", " ".repeat(width.saturating_sub(text.width())))
}
