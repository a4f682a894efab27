//! A glob that also finds what its writer meant: a folder named `[slug]`, or a name with curly quotes.

use std::path::Path;

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};
use stratum_kit::lookalike;

pub struct Pattern {
    /// In plain spelling: as written, and with its brackets taken literally.
    readings: Vec<GlobMatcher>,
}

impl Pattern {
    pub fn new(glob: &str) -> Result<Self> {
        let glob = lookalike::plain(glob);
        let literal = glob.chars().map(|char| match char {
            '[' | ']' => format!("[{char}]"),
            _ => char.into(),
        });
        let readings = match (compile(&glob), compile(&literal.collect::<String>())) {
            (Err(error), Err(_)) => return Err(error),
            (written, literal) => written.into_iter().chain(literal).collect(),
        };
        Ok(Self { readings })
    }

    pub fn is_match(&self, path: &Path) -> bool {
        let path = lookalike::plain(&path.to_string_lossy());
        self.readings.iter().any(|reading| reading.is_match(&path))
    }
}

fn compile(glob: &str) -> Result<GlobMatcher> {
    Ok(GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher())
}
