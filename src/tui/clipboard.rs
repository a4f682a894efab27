//! Gets an image from the desktop's clipboard, which a terminal cannot paste.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, bail};
use stratum_kit::files::{self, Access};
use stratum_kit::picture;
use tokio::process::Command;

const READERS: [(&str, &[&str]); 3] = [
    ("wl-paste", &["--type", "image/png"]),
    ("xclip", &["-selection", "clipboard", "-target", "image/png", "-out"]),
    ("pngpaste", &["-"]),
];
/// The chat takes no key meanwhile.
const PATIENCE: Duration = Duration::from_secs(3);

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
