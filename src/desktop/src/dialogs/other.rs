//! Dialogs on Windows and macOS.

use std::path::PathBuf;

use anyhow::Result;
use rfd::{FileDialog, MessageButtons, MessageDialog, MessageDialogResult, MessageLevel};
use tao::window::Window;

pub fn start() -> Result<()> {
    Ok(())
}

pub fn pick_folder(window: &Window) -> Option<PathBuf> {
    FileDialog::new().set_parent(window).set_title("Open a project").pick_folder()
}

pub fn confirm(window: &Window, question: &str, yes: &str) -> bool {
    let dialog = MessageDialog::new().set_parent(window).set_title("Close Stratum?");
    let dialog = dialog
        .set_description(format!("{question}\n\n{yes}?"))
        .set_buttons(MessageButtons::OkCancel);
    dialog.show() == MessageDialogResult::Ok
}

pub fn alert(text: &str) {
    MessageDialog::new()
        .set_level(MessageLevel::Error)
        .set_title("Stratum cannot go on")
        .set_description(text)
        .show();
}
