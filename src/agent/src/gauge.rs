//! Estimates tokens from bytes, corrected by the server's last count.

/// Code and tool output run to about 3.5 bytes a token.
pub fn tokens(bytes: usize) -> usize {
    bytes * 2 / 7
}

pub fn bytes(tokens: usize) -> usize {
    tokens * 7 / 2
}

#[derive(Default)]
pub(crate) struct Gauge {
    /// The server's count less our own, for the last prompt.
    correction: isize,
    /// Compactions in a row that left the prompt over the threshold.
    pub stalls: usize,
    /// The largest prompt that the server has taken.
    pub accepted_bytes: usize,
}

impl Gauge {
    pub fn tokens(&self, bytes: usize) -> usize {
        // A count far below ours left out a cached or truncated part.
        tokens(bytes).saturating_add_signed(self.correction).max(tokens(bytes) * 3 / 4)
    }

    /// How many bytes a prompt of `tokens` holds. It errs on the small side.
    pub fn bytes(&self, tokens: usize) -> usize {
        bytes(tokens.saturating_sub(self.correction.max(0).unsigned_abs()))
    }

    pub fn correct(&mut self, bytes: usize, counted: usize) {
        self.correction =
            if counted < tokens(bytes) / 2 { 0 } else { counted as isize - tokens(bytes) as isize };
    }
}
