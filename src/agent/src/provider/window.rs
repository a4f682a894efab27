//! How many tokens a model can take: what the config says, what the server says, what errors show.

/// For when nobody has said. An overflow error corrects it.
const ASSUMED: usize = 32_768;
/// Anything smaller is a misreading.
pub(super) const SMALLEST: usize = 256;

pub const OLLAMA_FIX: &str = "With Ollama, start the server with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in a Modelfile.";

#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub configured: Option<usize>,
    pub served: Option<usize>,
}

impl Window {
    pub fn tokens(self) -> usize {
        self.configured.into_iter().chain(self.served).min().unwrap_or(ASSUMED)
    }

    /// Returns a notice if that is news, and differs from the config.
    pub fn learn(&mut self, served: usize) -> Option<String> {
        if served < SMALLEST || self.served.is_some_and(|known| known <= served) {
            return None;
        }
        self.served = Some(served);
        let configured = self.configured.filter(|&configured| configured != served)?;
        Some(format!(
            "the server's context window is {served} tokens and contextWindow says {configured}; using {}.",
            self.tokens()
        ))
    }
}
