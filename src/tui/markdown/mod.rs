//! Renders markdown as it streams. Each row is given out once, as soon as it cannot change.
//!
//! That keeps the live area small, and a small one survives a resize.

pub mod highlight;
mod parse;
mod table;

use highlight::Highlighter;
use parse::{Content, Line, Parsed};

use super::text::{self, Row};

/// Past this, a block is taken as ended, so that a frame's work stays bounded.
const MAX_BLOCK_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Stream {
    /// From the start of the first block that is not all given out.
    source: String,
    /// What has been given out of it: whole lines, and bytes of the next one.
    lines: usize,
    bytes: usize,
    highlighter: Highlighter,
}

impl Stream {
    pub fn push(&mut self, text: &str) {
        self.source += text;
    }

    /// The rows that have become final, and those that may still change.
    pub fn advance(&mut self, width: usize) -> (Vec<Row>, Vec<Row>) {
        if self.source.len() > MAX_BLOCK_BYTES {
            return (std::mem::take(self).finish(width), Vec::new());
        }
        let Parsed { lines, starts } = parse::parse(&self.source);
        // A block that has just begun may yet join the one before it.
        let latest = lines.last().map_or(0, |line| line.block);
        let recent = lines.iter().rposition(|line| line.block != latest).map_or(0, |before| {
            lines.iter().position(|line| line.block == lines[before].block).unwrap_or(0)
        });
        let is_spaced = lines.iter().find(|line| line.block == latest).is_some_and(is_blank);
        let is_open = |(index, line): (usize, &Line)| {
            line.open_at.is_some() && (line.block == latest || index >= recent && !is_spaced)
        };
        let settled =
            lines.iter().enumerate().position(is_open).unwrap_or(lines.len().saturating_sub(1));

        let mut finished = self.give(&lines[..settled], width);
        if let Some(line) = lines.get(settled).filter(|_| settled == self.lines) {
            finished.extend(self.give_start(line, width));
        }
        let skipped = [self.bytes].into_iter().chain(std::iter::repeat(0));
        let open = lines.iter().skip(self.lines).zip(skipped);
        let live = open.flat_map(|(line, skipped)| rows(line, skipped, width)).collect();

        // The last block stays with the one before it until its first line is whole.
        let is_whole = |start| self.source.get(start..).is_some_and(|rest| rest.contains('\n'));
        let cut = starts.iter().rfind(|(start, line)| *line <= self.lines && is_whole(*start));
        if let Some(&(start, line)) = cut {
            let is_spaced = lines.get(line).is_some_and(is_blank);
            self.source.replace_range(..start, if is_spaced { "\n" } else { "" });
            self.lines -= line;
        }
        (finished, live)
    }

    pub fn finish(mut self, width: usize) -> Vec<Row> {
        self.give(&parse::parse(&self.source).lines, width)
    }

    fn give(&mut self, lines: &[Line], width: usize) -> Vec<Row> {
        let mut given = Vec::new();
        for line in lines.iter().skip(self.lines) {
            match &line.content {
                Content::Code(code, language) => {
                    if let Some(language) = language {
                        self.highlighter = Highlighter::new(language);
                    }
                    given.push(code_row(line, self.highlighter.colour(code.clone())));
                }
                _ => given.extend(rows(line, self.bytes, width)),
            }
            (self.lines, self.bytes) = (self.lines + 1, 0);
        }
        given
    }

    /// The full rows of a line that is still growing.
    fn give_start(&mut self, line: &Line, width: usize) -> Vec<Row> {
        let Content::Prose(row) = &line.content else { return Vec::new() };
        let sure = text::slice(row, self.bytes..line.open_at.unwrap_or(usize::MAX)).to_string();
        let sure = sure.trim_end_matches(|char: char| char.is_ascii_graphic());
        let breaks = text::breaks(sure, width.saturating_sub(line.first.width()));
        let mut given = rows(line, self.bytes, width);
        given.truncate(breaks.len() - 1);
        self.bytes += breaks.last().map_or(0, |last| last.start);
        given
    }
}

fn is_blank(line: &Line) -> bool {
    matches!(&line.content, Content::Prose(row) if row.spans.is_empty())
}

fn rows(line: &Line, skipped: usize, width: usize) -> Vec<Row> {
    let first = if skipped == 0 { &line.first } else { &line.rest };
    match &line.content {
        Content::Prose(row) => {
            text::wrap(&text::slice(row, skipped..usize::MAX), first, &line.rest, width)
        }
        Content::Code(code, _) => vec![code_row(line, code.clone())],
        Content::Table(table) => {
            let rows = table.layout(width.saturating_sub(line.rest.width()));
            rows.into_iter().map(|row| text::prefixed(&line.rest, row)).collect()
        }
    }
}

/// The terminal wraps code, so that a copied line is one line.
fn code_row(line: &Line, code: Row) -> Row {
    text::prefixed(&line.first, text::prefixed(&Row::raw("  "), code))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKS: [&str; 14] = [
        "# Title",
        "Plain words that go on for long enough to wrap a few times over, with a snake_case name.",
        "Some **bold words that run past the end of a row**, `code with * in it` and a [link](http://h/x).",
        "Two lines\nof *one paragraph\nwith emphasis* across them, and 2 * 3.",
        "- one\n- two is a longer item that has to wrap\n  - nested\n- three",
        "1. first\n\n2. second\n\n   more of it\n10. tenth",
        "```rust\nfn main() {\n\n    /* a\n    b */ let x = \"y\";\n}\n```",
        "1. run\n   ```sh\n   ls -l\n   ```",
        "| a | b |\n|---|--:|\n| 界界 | 1 |\n| a cell that is long enough to wrap | 22 |",
        "> quoted words that also wrap when it is narrow\n>\n> - in a list",
        "***",
        "日本語の長い文章は空白がなくても行の終わりで折り返されます。",
        "<div>\nhtml\n</div>",
        "[ref]: http://h/y",
    ];

    /// Each character with its style, however the spans are cut.
    fn cells(rows: Vec<Row>) -> Vec<Vec<(char, ratatui::style::Style)>> {
        let of = |span: &ratatui::text::Span| -> Vec<_> {
            span.content.chars().map(|char| (char, span.style)).collect()
        };
        rows.iter().map(|row| row.spans.iter().flat_map(of).collect()).collect()
    }

    #[test]
    fn streamed_output_equals_one_shot_output() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..300 {
            let blocks = (0..4).map(|_| random.choice(BLOCKS).unwrap());
            let source =
                blocks.collect::<Vec<_>>().join(if random.u8(..4) == 0 { "\n" } else { "\n\n" });
            let (width, mut stream, mut rows) =
                (random.usize(12..70), Stream::default(), Vec::new());
            for piece in source.chars().collect::<Vec<_>>().chunks(random.usize(1..9)) {
                stream.push(&String::from_iter(piece));
                rows.extend(stream.advance(width).0);
            }
            rows.extend(stream.finish(width));
            let whole = Stream { source: source.clone(), ..Stream::default() }.finish(width);
            let plain =
                |rows: &[Row]| rows.iter().map(|row| format!("{row}\n")).collect::<String>();
            assert_eq!(plain(&rows), plain(&whole), "at {width}:\n{source}");
            assert!(cells(rows) == cells(whole), "styles differ at {width}:\n{source}");
        }
    }
}
