//! Dialogs on Linux. rfd would drive GTK from a second thread, which WebKit does not allow.

use std::path::PathBuf;

use anyhow::{Context, Result};
use gtk::prelude::*;
use gtk::{
    ButtonsType, DialogFlags, FileChooserAction, FileChooserNative, MessageDialog, MessageType,
    ResponseType,
};
use tao::platform::unix::WindowExtUnix;
use tao::window::Window;

pub fn start() -> Result<()> {
    gtk::init().context("there is no display. Without one, use `stratum web --no-open`")
}

pub fn pick_folder(window: &Window) -> Option<PathBuf> {
    let dialog = FileChooserNative::new(
        Some("Open a project"),
        Some(window.gtk_window()),
        FileChooserAction::SelectFolder,
        None,
        None,
    );
    (dialog.run() == ResponseType::Accept).then(|| dialog.filename())?
}

pub fn confirm(window: &Window, question: &str, yes: &str) -> bool {
    let dialog = MessageDialog::new(
        Some(window.gtk_window()),
        DialogFlags::MODAL,
        MessageType::Question,
        ButtonsType::Cancel,
        question,
    );
    dialog.add_button(yes, ResponseType::Accept);
    show(&dialog, "Close Stratum?") == ResponseType::Accept
}

pub fn alert(text: &str) {
    let dialog = MessageDialog::new(
        None::<&gtk::Window>,
        DialogFlags::MODAL,
        MessageType::Error,
        ButtonsType::Close,
        text,
    );
    show(&dialog, "Stratum cannot go on");
}

fn show(dialog: &MessageDialog, title: &str) -> ResponseType {
    dialog.set_title(title);
    let response = dialog.run();
    dialog.close();
    response
}
