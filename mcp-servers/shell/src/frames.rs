//! Drops the frames of a progress bar, which a terminal would have overwritten.

use stratum_kit::text;

/// A longer line is no progress bar, and is passed on before it ends.
const MAX_FRAME_BYTES: usize = 4096;

#[derive(Default)]
pub struct Frames {
    /// The line so far. It may yet be overwritten.
    line: Vec<u8>,
    dropped: usize,
}

impl Frames {
    /// Returns the output that is now final.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut kept = Vec::with_capacity(chunk.len());
        // Most output has no frames, and its whole lines pass in one piece.
        let has_frames = self.line.ends_with(b"\r") || chunk.contains(&b'\r');
        let last_end = chunk.iter().rposition(|byte| *byte == b'\n').filter(|_| !has_frames);
        let (whole, rest) = chunk.split_at(last_end.map_or(0, |end| end + 1));
        if !whole.is_empty() {
            kept.append(&mut self.line);
            kept.extend_from_slice(whole);
        }
        for piece in rest.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if self.line.ends_with(b"\r") && !matches!(piece, b"\r" | b"\n") {
                self.dropped += usize::from(!self.line.trim_ascii().is_empty());
                self.line.clear();
            }
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.line.len() > MAX_FRAME_BYTES {
                kept.append(&mut self.line);
            }
        }
        kept
    }

    /// The rest of the output. It says how many frames went, since a file with CR line ends looks the same.
    pub fn finish(mut self) -> Vec<u8> {
        if self.dropped > 0 {
            let gap = if self.line.is_empty() { "" } else { "\n" };
            let frames = text::count(self.dropped, "overwritten progress frame");
            self.line.extend(format!("{gap}[dropped {frames}]").bytes());
        }
        self.line
    }
}

pub fn without_frames(output: &str) -> String {
    let mut frames = Frames::default();
    String::from_utf8_lossy(&[frames.push(output.as_bytes()), frames.finish()].concat())
        .into_owned()
}
