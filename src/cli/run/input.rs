//! The task of a run: its words, what was piped in, and the files that its flags name.

use std::io::{IsTerminal, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use stratum_agent::OutputSchema;
use stratum_kit::picture::Picture;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::term;

/// A parent process often leaves a pipe open and never writes to it.
const SILENCE: Duration = Duration::from_secs(3);
const MAX_INPUT_BYTES: u64 = 16 << 20;
const MAX_SCHEMA_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Task {
    pub words: String,
    pub piped: String,
}

impl Task {
    /// `None` if there is neither.
    pub async fn read(arguments: &[String]) -> Result<Option<Self>> {
        let (dashes, words): (Vec<&str>, Vec<&str>) =
            arguments.iter().map(String::as_str).partition(|word| *word == "-");
        let mut stdin = BufReader::new(tokio::io::stdin());
        let has_input = !dashes.is_empty()
            || !std::io::stdin().is_terminal()
                && match tokio::time::timeout(SILENCE, stdin.fill_buf()).await {
                    Ok(first) => first.is_ok_and(|bytes| !bytes.is_empty()),
                    Err(_) => {
                        term::note(format!(
                            "stdin was silent for {} s and is skipped; add `-` to wait for it.",
                            SILENCE.as_secs()
                        ));
                        false
                    }
                };
        let mut piped = Vec::new();
        if has_input {
            stdin.take(MAX_INPUT_BYTES + 1).read_to_end(&mut piped).await?;
        }
        ensure!(
            piped.len() as u64 <= MAX_INPUT_BYTES,
            "stdin is over {} MiB. Save it to a file, and name that in the task.",
            MAX_INPUT_BYTES >> 20
        );
        let task = Self {
            words: words.join(" "),
            piped: encoding_rs::UTF_8.decode(&piped).0.trim_end().into(),
        };
        Ok((!task.words.trim().is_empty() || !task.piped.is_empty()).then_some(task))
    }
}

/// Its absolute path. A script must not get an answer about an image that the model never saw.
pub fn checked_image(path: &Path) -> Result<String> {
    let real = fs_err::canonicalize(path)?;
    ensure!(real.is_file(), "{} is not a regular file.", path.display());
    Picture::read(fs_err::File::open(&real)?).with_context(|| path.display().to_string())?;
    Ok(real.to_string_lossy().into())
}

pub fn schema(path: &Path) -> Result<OutputSchema> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(MAX_SCHEMA_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_SCHEMA_BYTES, "{} is over 1 MiB.", path.display());
    let json = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).context("it is not JSON");
    json.and_then(OutputSchema::new).with_context(|| format!("--output-schema {}", path.display()))
}
