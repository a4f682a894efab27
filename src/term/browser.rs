//! Opens a page in the user's browser.

use std::path::Path;
use std::process::Stdio;

use stratum_kit::program;

const OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else if cfg!(windows) {
    "rundll32 url.dll,FileProtocolHandler"
} else {
    "xdg-open"
};

/// The address has been printed, so a machine with no browser is no failure.
pub fn open_browser(page: &str) {
    let words =
        program::words(&std::env::var("BROWSER").unwrap_or(OPENER.into())).unwrap_or_default();
    // A server may have chosen the address, and an opener would run whatever a scheme leads to.
    if let (Some((program, arguments)), true) =
        (words.split_first(), page.starts_with("http://") || page.starts_with("https://"))
    {
        program::command(program, Path::new("."))
            .args(arguments)
            .arg(page)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok();
    }
}
