//! `read_file`: an image, or one page of a file of any size, in bounded memory.

use std::fmt::Write;
use std::io::{BufRead, BufReader, Cursor, Read};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use encoding_rs_io::DecodeReaderBytesBuilder;
use rmcp::model::{CallToolResult, ContentBlock};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::picture::{self, Picture};
use stratum_kit::{Call, Excerpt, Redactor, text};

use crate::document::Document;
use crate::excerpt;
use crate::place::{Place, Remote};
use crate::seen::{Content, Seen};

const MAX_LINES: usize = 2000;
const MAX_LINE_CHARS: usize = 2000;
/// Enough for one character more than is shown, so that a cut line gets its ellipsis.
const MAX_LINE_BYTES: u64 = 4 * (MAX_LINE_CHARS as u64 + 1);
/// How far back a negative offset reaches in a file that is too large to load.
const TAIL_BYTES: u64 = 4 << 20;
/// Kept free for the line that says how to go on.
const FOOTER_BYTES: usize = 160;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    path: String,
    /// From 1. -9: last 9
    offset: Option<i64>,
    limit: Option<usize>,
    column: Option<usize>,
    #[schemars(skip)]
    pub target: Option<String>,
    #[schemars(skip)]
    pub sudo: Option<bool>,
}

pub fn read(
    args: &Args,
    host: Remote,
    call: &Call,
    seen: &Seen,
    redactor: &Redactor,
) -> Result<CallToolResult> {
    let place = Place::find(host, &args.path, &call.caller)?;
    let content = Content::load(&place)?;
    let block = match picture(&place, &content).with_context(|| args.path.clone())? {
        Some(Picture { bytes, media_type, .. })
            if call.caller.handles.get::<Excerpt>().is_none() =>
        {
            seen.remember(&call.caller, &place, content.stamp());
            ContentBlock::image(BASE64_STANDARD.encode(bytes), media_type)
        }
        _ => ContentBlock::text(read_text(args, &place, content, call, seen, redactor)?),
    };
    Ok(CallToolResult::success(vec![block]))
}

/// `None` if the file is no image.
fn picture(place: &Place, content: &Content) -> Result<Option<Picture>> {
    let mut source: Box<dyn BufRead> = match content {
        Content::Absent => return Ok(None),
        Content::Bytes(bytes) => Box::new(&bytes[..]),
        Content::TooLarge { .. } => Box::new(BufReader::new(place.open()?)),
    };
    picture::is_image(source.fill_buf()?).then(|| Picture::read(source)).transpose()
}

fn read_text(
    args: &Args,
    place: &Place,
    content: Content,
    call: &Call,
    seen: &Seen,
    redactor: &Redactor,
) -> Result<String> {
    if let Some(wanted) = call.caller.handles.get::<Excerpt>() {
        let text = match (&content, wanted) {
            (Content::Bytes(bytes), _) => {
                Document::new(&redactor.hide_piece(bytes, &mut 0)).text().to_owned()
            }
            (Content::Absent, Excerpt::ToRewrite(_)) => String::new(),
            _ => bail!("{} does not exist or is too large. Use exec.", args.path),
        };
        ensure!(!text.contains('\0'), "{} is a binary file. Inspect it with exec.", args.path);
        seen.remember(&call.caller, place, content.stamp());
        return match wanted {
            Excerpt::ToShow(words) => Ok(excerpt::to_show(&args.path, &text, words)),
            Excerpt::ToIntroduce(words) => Ok(excerpt::to_introduce(&args.path, &text, words)),
            Excerpt::ToRewrite(words) => excerpt::to_rewrite(&text, words),
        };
    }
    let bytes: Box<dyn Read> = match &content {
        Content::Absent => {
            bail!("{} does not exist. Find it with glob or list_directory.", args.path)
        }
        Content::Bytes(bytes) => Box::new(Cursor::new(redactor.hide_piece(bytes, &mut 0))),
        Content::TooLarge { len, .. } if args.offset.is_some_and(i64::is_negative) => {
            let mut tail = Vec::new();
            place
                .open_at(len.saturating_sub(TAIL_BYTES))?
                .take(TAIL_BYTES)
                .read_to_end(&mut tail)?;
            let tail = redactor.hide_piece(&tail, &mut 0);
            // Its first line is only a part of one.
            let start =
                tail.iter().position(|byte| *byte == b'\n').filter(|end| end + 1 < tail.len());
            Box::new(Cursor::new(tail[start.map_or(0, |end| end + 1)..].to_vec()))
        }
        Content::TooLarge { .. } => place.open()?,
    };
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes);
    let mut reader = BufReader::with_capacity(64 << 10, decoded);
    let page = match args.offset.unwrap_or(1) {
        back @ ..0 => {
            let mut text = Vec::new();
            reader.read_to_end(&mut text)?;
            let lines = text.split_inclusive(|byte| *byte == b'\n').count() as i64;
            let skipped = lines.saturating_add(back).max(0);
            // Counting the lines of a large file would mean reading all of it, so they are numbered from its end.
            let first = if matches!(content, Content::TooLarge { .. }) {
                skipped - lines
            } else {
                skipped + 1
            };
            page(&text[..], skipped as usize, first, &content, args, call)?
        }
        first => page(reader, first.max(1) as usize - 1, first.max(1), &content, args, call)?,
    };
    seen.remember(&call.caller, place, content.stamp());
    Ok(page)
}

/// `first` is the number of the line that follows those that it skips.
fn page(
    mut reader: impl BufRead,
    skips: usize,
    first: i64,
    content: &Content,
    args: &Args,
    call: &Call,
) -> Result<String> {
    for skipped in 0..skips {
        ensure!(!call.is_cancelled(), "cancelled");
        if reader.skip_until(b'\n')? == 0 {
            return Ok(past_the_end(skipped));
        }
    }
    let wanted = args.limit.filter(|&limit| limit > 0).unwrap_or(MAX_LINES).min(MAX_LINES);
    let room = call.caller.output_limit.saturating_sub(FOOTER_BYTES);
    let mut page = String::new();
    for number in first.. {
        let skipped = args.column.filter(|_| number == first).unwrap_or(1).saturating_sub(1);
        if skipped > 0 {
            skip_chars(&mut reader, skipped)?;
        }
        let Some(whole) = next_line(&mut reader)? else { break };
        ensure!(!whole.contains('\0'), "{} is a binary file. Inspect it with exec.", args.path);
        let shown = text::head(&whole, room).chars().take(MAX_LINE_CHARS).count();
        let line = text::ellipsis(&whole, shown);
        if number - first == wanted as i64 || (number > first && page.len() + line.len() > room) {
            let length = match content {
                Content::TooLarge { len, .. } => format!("{len} bytes"),
                _ => text::count(number as usize + reader.split(b'\n').count(), "line"),
            };
            write!(
                page,
                "[more lines follow: read again with offset={number}]\n[the file has {length}]"
            )?;
            break;
        }
        writeln!(page, "{number}\t{line}")?;
        if line != whole {
            let column = skipped + shown + 1;
            writeln!(
                page,
                "[line {number} is cut: read the rest with offset={number}, column={column}]"
            )?;
        }
    }
    if page.is_empty() {
        return Ok(past_the_end(skips));
    }
    page.truncate(page.trim_end_matches('\n').len());
    Ok(page)
}

/// Stops at the end of the line.
fn skip_chars(reader: &mut impl BufRead, mut left: usize) -> Result<()> {
    while left > 0 || reader.fill_buf()?.first().is_some_and(is_continuation) {
        let Some(byte) = reader.fill_buf()?.first().filter(|byte| **byte != b'\n') else { break };
        left -= usize::from(!is_continuation(byte));
        reader.consume(1);
    }
    Ok(())
}

fn is_continuation(byte: &u8) -> bool {
    byte & 0xC0 == 0x80
}

fn next_line(reader: &mut impl BufRead) -> Result<Option<String>> {
    let mut line = Vec::new();
    if reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.pop_if(|byte| *byte == b'\n').is_some() {
        line.pop_if(|byte| *byte == b'\r');
    } else {
        reader.skip_until(b'\n')?;
    }
    Ok(Some(String::from_utf8_lossy(&line).into_owned()))
}

fn past_the_end(lines: usize) -> String {
    match lines {
        0 => "[the file is empty]".into(),
        _ => format!("[the file has only {}]", text::count(lines, "line")),
    }
}
