//! Stratum Desktop: a window that starts `stratum web` and shows its page.

#![windows_subsystem = "windows"]

#[cfg_attr(target_os = "linux", path = "dialogs/gtk.rs")]
#[cfg_attr(not(target_os = "linux"), path = "dialogs/other.rs")]
mod dialogs;
mod page;
mod server;
mod size;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, bail};
use tao::dpi::LogicalSize;
use tao::event::{Event, WindowEvent};
use tao::event_loop::{ControlFlow, EventLoop, EventLoopBuilder};
use tao::platform::run_return::EventLoopExtRunReturn;
use tao::window::{Icon, Window, WindowBuilder};

use page::Message;
use server::Server;
use size::Size;

const NAME: &str = "Stratum";
const LEAST_SIZE: LogicalSize<u32> = LogicalSize::new(640, 400);
/// `icon.rgba` is the page's icon, as raw pixels of 8 bits a channel.
const ICON_SIDE: u32 = 48;
const HELP: &str = "Stratum in a window.

Usage: stratum-desktop [options]

The options are those of `stratum web`, such as -C <folder>, --provider <alias> and --sandbox.";

enum News {
    FromPage(Message),
    /// With the end of what it wrote to stderr.
    ServerEnded(String),
}

fn main() -> ExitCode {
    let options: Vec<_> = std::env::args_os().skip(1).collect();
    let text = match options.first().and_then(|first| first.to_str()) {
        Some("--version" | "-V") => concat!("stratum-desktop ", env!("CARGO_PKG_VERSION")),
        Some("--help" | "-h") => HELP,
        _ => return show_window(&options),
    };
    writeln!(std::io::stdout(), "{text}").map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn show_window(options: &[OsString]) -> ExitCode {
    if let Err(error) = dialogs::start() {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    let mut events = EventLoopBuilder::with_user_event().build();
    let Err(error) = run(&mut events, options) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    dialogs::alert(&format!("{error:#}"));
    ExitCode::FAILURE
}

fn run(events: &mut EventLoop<News>, options: &[OsString]) -> Result<()> {
    let (from_server, from_page) = (events.create_proxy(), events.create_proxy());
    let server = Server::start(options, move |stderr| {
        drop(from_server.send_event(News::ServerEnded(stderr)))
    })?;
    let mut size = Size::load();
    let window = WindowBuilder::new()
        .with_title(NAME)
        .with_window_icon(Some(Icon::from_rgba(
            include_bytes!("../icon.rgba").into(),
            ICON_SIDE,
            ICON_SIDE,
        )?))
        .with_inner_size(size.unmaximised())
        .with_min_inner_size(LEAST_SIZE)
        .with_maximized(size.is_maximised)
        .build(events)?;
    let view = page::show(&window, &server.link, move |message| {
        drop(from_page.send_event(News::FromPage(message)))
    })?;

    let mut sessions_at_work = 0;
    let mut failure = None;
    events.run_return(|event, _, flow| {
        *flow = ControlFlow::Wait;
        match event {
            Event::WindowEvent { event: WindowEvent::Resized(_), .. } => size.follow(&window),
            Event::WindowEvent { event: WindowEvent::CloseRequested, .. }
                if may_close(&window, sessions_at_work) =>
            {
                *flow = ControlFlow::Exit
            }
            Event::UserEvent(News::FromPage(Message::Work { sessions })) => {
                sessions_at_work = sessions
            }
            Event::UserEvent(News::FromPage(Message::PickFolder)) => {
                if let Some(folder) = dialogs::pick_folder(&window) {
                    page::open_folder(&view, &folder);
                }
            }
            Event::UserEvent(News::FromPage(Message::Notify { summary, body }))
                if !window.is_focused() =>
            {
                notify(summary, body)
            }
            Event::UserEvent(News::ServerEnded(stderr)) => {
                failure = Some(stderr);
                *flow = ControlFlow::Exit;
            }
            _ => {}
        }
    });
    if let Err(error) = size.save() {
        eprintln!("warning: the window's size is not saved: {error}");
    }
    if let Some(stderr) = failure {
        bail!(
            "Stratum has stopped. Your sessions are saved, so start it again to go on.\n\n{stderr}"
        );
    }
    Ok(())
}

fn may_close(window: &Window, sessions_at_work: usize) -> bool {
    let subject = match sessions_at_work {
        0 => return true,
        1 => "A session is".into(),
        count => format!("{count} sessions are"),
    };
    let question = format!(
        "{subject} still at work. Closing stops its turn and its commands. What is done so far is saved."
    );
    dialogs::confirm(window, &question, "Stop and close")
}

/// On its own thread, since a desktop with no notification service may take long to say so.
fn notify(summary: String, body: String) {
    // On Linux the body is markup.
    let body = if cfg!(target_os = "linux") {
        body.replace('&', "&amp;").replace('<', "&lt;")
    } else {
        body
    };
    std::thread::spawn(move || {
        let mut notification = notify_rust::Notification::new();
        if let Err(error) =
            notification.appname(NAME).icon("stratum-desktop").summary(&summary).body(&body).show()
        {
            eprintln!("warning: a notification was not shown: {error}");
        }
    });
}
