//! Finds the JSON values in a body that is meant to be server-sent events.
//!
//! An SSE library would drop what real servers send: events with no blank line between them,
//! a last one with no line end, bare JSON lines, or one plain JSON document.

use serde_json::{Deserializer, Value};
use stratum_kit::text;

use crate::provider::Failure;

const MAX_FRAME_BYTES: usize = 16 << 20;
/// A value spread over lines is parsed again at each line that could end it.
const MAX_PARSES: usize = 2000;

pub enum Frame {
    Json(Value),
    Error(Value),
    /// Part of the reply is lost. Going on could write a file with a hole in it.
    Broken(String),
    Done,
}

#[derive(Default)]
pub struct Frames {
    line: Vec<u8>,
    /// The lines so far of a value that has not ended.
    open: String,
    parses: usize,
    in_error_event: bool,
    saw_json: bool,
    first_noise: Option<String>,
    /// Of all but comments and blank lines, which a proxy sends also when the model has stalled.
    pub payload_bytes: usize,
}

impl Frames {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            self.line.extend_from_slice(piece);
            if !matches!(self.line[..], [b':' | b'\n' | b'\r', ..]) {
                self.payload_bytes += piece.len();
            }
            if self.line.len() + self.open.len() > MAX_FRAME_BYTES || self.parses > MAX_PARSES {
                frames.push(Frame::Broken("a part of the reply does not end".into()));
                break;
            }
            if matches!(piece, [.., b'\n' | b'\r']) {
                let line = std::mem::take(&mut self.line);
                self.read_line(
                    String::from_utf8_lossy(&line).trim_start_matches('\u{FEFF}').trim(),
                    &mut frames,
                );
            }
        }
        frames
    }

    /// Why a body ended with no sign that the reply had.
    pub fn explain_silence(&self) -> Failure {
        match &self.first_noise {
            Some(noise) if !self.saw_json => Failure::rejected(format!(
                "the reply is not a chat completion (check baseUrl): {noise}"
            )),
            _ => Failure::transient("the reply stopped before its end"),
        }
    }

    fn read_line(&mut self, line: &str, frames: &mut Vec<Frame>) {
        let joined;
        let mut line = line;
        match line.split_once(':') {
            Some(("event", name)) => return self.in_error_event = name.trim() == "error",
            Some(("" | "id" | "retry", _)) => return,
            Some(("error", rest)) => (self.in_error_event, line) = (true, rest),
            _ => {}
        }
        if !self.open.is_empty() {
            self.open += payload(line);
            if !line.ends_with(['}', ']']) {
                return;
            }
            self.parses += 1;
            joined = std::mem::take(&mut self.open);
            line = &joined;
        }
        while let rest @ [_, ..] = payload(line).as_bytes() {
            line = payload(line);
            if line.starts_with("[DONE]") {
                return frames.push(Frame::Done);
            }
            if rest[0] != b'{' {
                if self.in_error_event {
                    frames.push(Frame::Error(line.into()));
                }
                self.first_noise.get_or_insert_with(|| text::ellipsis(line, 80).into());
                return;
            }
            let mut values = Deserializer::from_str(line).into_iter();
            match values.next() {
                Some(Ok(value)) if self.in_error_event => frames.push(Frame::Error(value)),
                Some(Ok(value)) => frames.push(Frame::Json(value)),
                Some(Err(error)) if error.is_eof() => return self.open = line.into(),
                _ => {
                    return frames
                        .push(Frame::Broken("a part of the reply is not valid JSON".into()));
                }
            }
            (self.saw_json, self.parses) = (true, 0);
            line = line.get(values.byte_offset()..).unwrap_or_default();
        }
    }
}

fn payload(mut line: &str) -> &str {
    // A proxy may wrap what was already wrapped.
    while let Some(rest) = line.trim_start().strip_prefix("data:") {
        line = rest;
    }
    line.trim_start()
}
