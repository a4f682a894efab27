//! The desktop's clipboard: an image from it, which a terminal cannot paste, and text to it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};
use base64::prelude::*;
use stratum_kit::files::{self, Access};
use stratum_kit::picture;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const READERS: [(&str, &[&str]); 3] = [
    ("wl-paste", &["--type", "image/png"]),
    ("xclip", &["-selection", "clipboard", "-target", "image/png", "-out"]),
    ("pngpaste", &["-"]),
];
const WRITERS: [(&str, &[&str]); 4] = [
    ("pbcopy", &[]),
    ("wl-copy", &[]),
    ("xclip", &["-selection", "clipboard"]),
    ("tmux", &["load-buffer", "-w", "-"]),
];
/// The chat takes no key meanwhile.
const PATIENCE: Duration = Duration::from_secs(3);

/// Returns what to tell the user.
pub async fn copy(text: &str) -> Result<&'static str> {
    for (program, arguments) in WRITERS {
        let is_near = match program {
            "tmux" => std::env::var_os("TMUX").is_some(),
            // The clipboard of the machine that is logged in to is no use.
            _ => std::env::var_os("SSH_CONNECTION").is_none(),
        };
        let write = async {
            let mut writer = Command::new(program);
            writer
                .args(arguments)
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let mut writer = writer.kill_on_drop(true).spawn().ok()?;
            writer.stdin.take()?.write_all(text.as_bytes()).await.ok()?;
            writer.wait().await.ok().filter(|status| status.success())
        };
        if is_near && let Ok(Some(_)) = tokio::time::timeout(PATIENCE, write).await {
            return Ok("Copied the last answer.");
        }
    }
    super::attention::send(&format!("\x1b]52;c;{}\x1b\\", BASE64_STANDARD.encode(text)))?;
    Ok("Asked the terminal to copy the last answer. Some need that turned on (OSC 52).")
}

/// Returns the file, which is in `dir`.
pub async fn save_image(dir: &Path) -> Result<PathBuf> {
    for (program, arguments) in READERS {
        let mut reader = Command::new(program);
        let output = reader.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        if let Ok(Ok(output)) = tokio::time::timeout(PATIENCE, output).await
            && picture::is_image(&output.stdout)
        {
            let file = dir.join(format!("pasted-{}.png", jiff::Timestamp::now().as_millisecond()));
            files::create_private_dir(dir)?;
            files::write(&file, &output.stdout, Access::Private)?;
            return Ok(file);
        }
    }
    bail!(
        "no image could be read from the clipboard. That needs wl-paste, xclip or pngpaste. You can also attach a file with @."
    )
}
