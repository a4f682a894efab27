//! Has the user's own editor change the draft.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use stratum_kit::{files, program};

const USUAL: &str = if cfg!(windows) { "notepad" } else { "vi" };

/// The draft's file is in `dir`.
pub async fn edit(draft: &str, dir: &Path) -> Result<String> {
    let chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .flat_map(std::env::var)
        .find(|line| !line.trim().is_empty());
    let line = chosen.unwrap_or(USUAL.into());
    let words = program::words(&line).unwrap_or_default();
    let (program, arguments) =
        words.split_first().with_context(|| format!("$EDITOR is no command: {line}"))?;
    files::create_private_dir(dir)?;
    let file =
        tempfile::Builder::new().prefix("draft-").suffix(".md").tempfile_in(dir)?.into_temp_path();
    fs_err::write(&file, draft)?;
    let status =
        program::command(program, Path::new(".")).args(arguments).arg(&file).status().await;
    let status =
        status.with_context(|| format!("cannot run {program}. Set $EDITOR to your editor"))?;
    ensure!(status.success(), "{program} ended with {status}, so the draft stays as it was.");
    Ok(encoding_rs::UTF_8.decode(&fs_err::read(&file)?).0.trim_end().into())
}
