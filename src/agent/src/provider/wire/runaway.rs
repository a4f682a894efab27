//! Notices a reply that repeats one passage without end.

use bstr::ByteSlice;

/// Bytes of repetition that each part of a reply may have. A file's content has the best reasons for some.
pub const REASONING_BYTES: usize = 4 << 10;
pub const CONTENT_BYTES: usize = 16 << 10;
pub const ARGUMENT_BYTES: usize = 64 << 10;
/// A reply is checked once in this many chunks, so one that a server sends whole is never stopped.
pub const CHUNKS_BETWEEN_CHECKS: usize = 256;

const MIN_ROUNDS: usize = 6;
const MAX_PASSAGE_BYTES: usize = 8 << 10;
/// The passage's length is the distance back to where these last bytes were said before.
const NEEDLE_BYTES: usize = 512;

/// Whether `text` ends with at least `bytes` of one passage, over and over.
pub fn repeats(text: &str, bytes: usize) -> bool {
    let text = text.as_bytes();
    let tail = |length: usize| text.get(text.len().checked_sub(length)?..);
    let is_periodic = || {
        let recent = tail(text.len().min(MAX_PASSAGE_BYTES + NEEDLE_BYTES))?;
        let before = recent.split_last()?.1.rfind(tail(NEEDLE_BYTES)?)?;
        let period = recent.len() - NEEDLE_BYTES - before;
        let span = tail(bytes.max(period * MIN_ROUNDS))?;
        Some(span[period..] == span[..span.len() - period])
    };
    is_periodic() == Some(true)
}
