//! The web view. It shows Stratum's page and nothing else. `src/web/page/src/shell.ts` is the other end.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use tao::window::Window;
use url::{Origin, Url};
use wry::{NewWindowResponse, WebView, WebViewBuilder};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Message {
    PickFolder,
    /// How many have a turn or a background command running.
    Work {
        sessions: usize,
    },
    Notify {
        summary: String,
        body: String,
    },
}

#[derive(Debug, PartialEq)]
enum Destination {
    OwnPage,
    /// The user's browser or mail program.
    Outside,
    /// The system would run whatever program another scheme leads to.
    Refused,
}

pub fn show(window: &Window, link: &Url, hear: impl Fn(Message) + 'static) -> Result<WebView> {
    let (for_pages, for_windows) = (link.origin(), link.origin());
    let builder = WebViewBuilder::new()
        .with_url(link.as_str())
        // The token is in the page's storage, which must not reach the disk.
        .with_incognito(true)
        .with_clipboard(true)
        .with_hotkeys_zoom(true)
        .with_navigation_handler(move |address| follow(&address, &for_pages))
        .with_new_window_req_handler(move |address, _| {
            follow(&address, &for_windows);
            NewWindowResponse::Deny
        })
        .with_download_started_handler(|_, _| false)
        .with_ipc_handler(move |request| {
            if let Ok(message) = serde_json::from_str(request.body()) {
                hear(message);
            }
        });
    // Only a GTK container works under Wayland too.
    #[cfg(target_os = "linux")]
    let view = {
        use anyhow::Context;
        use tao::platform::unix::WindowExtUnix;
        wry::WebViewBuilderExtUnix::build_gtk(
            builder,
            window.default_vbox().context("the window has no content box")?,
        )?
    };
    #[cfg(not(target_os = "linux"))]
    let view = builder.build(window)?;
    view.focus()?;
    Ok(view)
}

pub fn open_folder(view: &WebView, folder: &Path) {
    let detail = serde_json::json!({ "detail": folder.to_string_lossy() });
    if let Err(error) =
        view.evaluate_script(&format!("dispatchEvent(new CustomEvent('folderpicked', {detail}))"))
    {
        eprintln!("warning: the folder did not reach the page: {error}");
    }
}

/// Whether the window itself may go there.
fn follow(address: &str, own: &Origin) -> bool {
    let destination = destination(address, own);
    if destination == Destination::Outside
        && let Err(error) = open::that_detached(address)
    {
        eprintln!("warning: no program opens that link: {error}");
    }
    destination == Destination::OwnPage
}

fn destination(address: &str, own: &Origin) -> Destination {
    match Url::parse(address) {
        Ok(url) if url.scheme() == "http" && url.origin() == *own => Destination::OwnPage,
        Ok(url) if ["http", "https", "mailto"].contains(&url.scheme()) => Destination::Outside,
        _ => Destination::Refused,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_origin_is_shown_and_only_web_and_mail_links_leave() -> Result<()> {
        let own = Url::parse("http://127.0.0.1:7070/#code")?.origin();
        for (address, expected) in [
            ("http://127.0.0.1:7070/", Destination::OwnPage),
            ("http://127.0.0.1:7071/", Destination::Outside),
            ("https://127.0.0.1:7070/", Destination::Outside),
            ("http://127.0.0.1:7070@example.com/", Destination::Outside),
            ("mailto:?subject=hello", Destination::Outside),
            ("blob:http://127.0.0.1:7070/page", Destination::Refused),
            ("file:///etc/passwd", Destination::Refused),
            ("javascript:alert(1)", Destination::Refused),
            ("data:text/html,hello", Destination::Refused),
            ("ssh://example.com", Destination::Refused),
            ("--help", Destination::Refused),
        ] {
            assert_eq!(destination(address, &own), expected, "{address}");
        }
        Ok(())
    }
}
