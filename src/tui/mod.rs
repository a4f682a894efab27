//! `stratum chat`: keys and events in, ops and rows out.

mod answering;
mod attention;
mod background;
mod chat;
mod clipboard;
mod dialog;
mod diff;
mod editor;
mod external_editor;
mod form;
mod history;
mod input;
mod markdown;
mod mentions;
mod menu;
mod pastes;
mod patch;
mod plan;
mod screen;
mod status;
mod style;
mod subagents;
mod terminal;
mod text;
mod tool;
mod transcript;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use stratum_core::{Handle, Options, Runtime, Subscription};
use stratum_hub::config::Config;
use stratum_hub::config::settings::Tui;
use stratum_kit::Redactor;
use stratum_protocol::{Mode, Op, Query, Snapshot, Update};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until};

use crate::term::Signals;
use attention::Attention;
use chat::{Chat, Effect};
use history::History;
use screen::{Frame, Screen};
use style::{BOLD, DIM, USER};
use terminal::RawMode;

/// The least time between frames.
const FRAME: Duration = Duration::from_millis(16);

pub struct Launch {
    options: Options,
    history_file: PathBuf,
    output_dir: PathBuf,
    redactor: Redactor,
    shown_cwd: String,
    health_period: Duration,
    settings: Tui,
    first_message: String,
    /// The chat begins with the list of sessions.
    picks_session: bool,
}

pub struct Ending {
    /// The id of the last session.
    pub session: String,
    pub by_signal: bool,
}

struct Driver<'a> {
    runtime: &'a Runtime,
    /// Those of the current session.
    options: Options,
    chat: Chat,
    session: String,
    handle: Handle,
    updates: UnboundedReceiver<Update>,
    screen: Screen,
    attention: Attention,
    mode: RawMode,
    /// For pasted images, and the draft while it is in an editor.
    output_dir: PathBuf,
}

impl Launch {
    pub fn new(
        config: &Config,
        options: Options,
        first_message: String,
        picks_session: bool,
    ) -> Self {
        Self {
            first_message,
            picks_session,
            options,
            history_file: config.places.state.join("history.jsonl"),
            output_dir: config.places.state.join("output"),
            redactor: config.redactor.clone(),
            settings: config.settings.tui.clone(),
            shown_cwd: config.places.shown_cwd(),
            health_period: Duration::from_millis(
                config.settings.provider.health_check_ms.max(1000),
            ),
        }
    }
}

pub async fn run(runtime: &Runtime, launch: Launch, signals: &mut Signals) -> Result<Ending> {
    let Launch {
        options,
        history_file,
        output_dir,
        redactor,
        shown_cwd,
        health_period,
        settings,
        first_message,
        picks_session,
    } = launch;
    let handle = tokio::select! {
        handle = runtime.open(options.clone()) => handle?,
        () = signals.stop() => return Ok(Ending { session: String::new(), by_signal: true }),
    };
    let Subscription { snapshot, updates } = handle.subscribe().await?;
    let mut chat = Chat::new(
        History::load(history_file, redactor, options.save),
        Duration::from_millis(settings.notify_after_ms),
    );
    chat.resize(terminal::size());
    let version = format!(" {}  {shown_cwd}", env!("CARGO_PKG_VERSION"));
    chat.transcript.block(vec![text::row([("≡ ", USER), ("Stratum", BOLD), (&version, DIM)])]);

    let mode = RawMode::enter().context("cannot use this terminal; try `stratum run`")?;
    background::find_out(settings.theme)?;
    let mut driver = Driver {
        attention: Attention::new(settings),
        runtime,
        options,
        chat,
        session: String::new(),
        handle,
        updates,
        screen: Screen::new(),
        mode,
        output_dir,
    };
    driver.begin(snapshot);
    driver.chat.start_with(&first_message, picks_session);
    let by_signal = driver.drive(health_period, signals).await;
    driver.close_session().await;
    driver.clear_live_area().ok();
    Ok(Ending { session: driver.session, by_signal: by_signal? })
}

impl Driver<'_> {
    /// Returns whether a signal, or the loss of the terminal, ended it.
    async fn drive(&mut self, health_period: Duration, signals: &mut Signals) -> Result<bool> {
        let mut bursts = input::listen();
        let mut suspensions = terminal::Suspensions::catch()?;
        let mut drawn = Instant::now();
        let mut is_stale = true;
        let mut keyboard_pause = None;
        let mut health_check = Instant::now() + health_period;
        loop {
            while !self.chat.effects.is_empty() {
                let effect = self.chat.effects.remove(0);
                if matches!(effect, Effect::Quit) {
                    return Ok(false);
                }
                if let Err(error) = self.perform(effect).await {
                    self.chat.transcript.error(&format!("{error:#}"));
                }
            }
            drop(keyboard_pause.take());
            let next_frame = drawn + if is_stale { FRAME } else { tool::SPINNER_STEP };
            tokio::select! {
                biased;
                () = signals.stop() => return Ok(true),
                () = suspensions.next() => self.chat.effects.push(Effect::Suspend),
                burst = bursts.recv() => match burst {
                    Some(input::Burst { events, pause }) => {
                        keyboard_pause = pause;
                        events.into_iter().for_each(|event| self.chat.input(event));
                    }
                    None => return Ok(true),
                },
                () = sleep_until(next_frame), if is_stale || self.chat.is_animated() => {
                    self.draw()?;
                    drawn = Instant::now();
                    is_stale = false;
                    continue;
                }
                update = self.updates.recv() => {
                    self.chat.event(update.context("the agent stopped unexpectedly, which is a bug in Stratum")?.event);
                }
                () = sleep_until(health_check) => {
                    health_check = Instant::now() + health_period;
                    self.chat.ask(Query::Health);
                }
            }
            is_stale = true;
        }
    }

    fn draw(&mut self) -> Result<()> {
        let size = terminal::size();
        self.chat.resize(size);
        let folder = self.options.cwd.file_name().unwrap_or_default().display();
        self.attention.set_title(format!("{}Stratum · {folder}", self.chat.state_mark()))?;
        let (finished, frame) = self.chat.view(size);
        Ok(self.screen.draw(&finished, frame, size)?)
    }

    fn clear_live_area(&mut self) -> Result<()> {
        let (mut finished, _) = self.chat.transcript.rows();
        finished.push(text::Row::default());
        Ok(self.screen.draw(&finished, Frame::default(), terminal::size())?)
    }

    async fn perform(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Send(op) => self.handle.send(op),
            Effect::Switch { opening, model, is_copy } => {
                let handle = self
                    .runtime
                    .open(Options { opening, model, fork: false, ..self.options.clone() })
                    .await?;
                let Subscription { mut snapshot, updates } = handle.subscribe().await?;
                anyhow::ensure!(
                    snapshot.id != self.session,
                    "that session is the one that is open."
                );
                self.close_session().await;
                self.handle = handle;
                self.updates = updates;
                if is_copy {
                    snapshot.transcript.clear();
                } else if snapshot.transcript.is_empty() {
                    self.chat.transcript.note("New session. The model has forgotten all above.");
                }
                self.begin(snapshot);
                // A limit carries over, and a yes to all does not.
                if let mode @ (Mode::ReadOnly | Mode::AskBeforeEdits) = self.chat.bar.mode {
                    self.handle.send(Op::SetMode { mode });
                }
            }
            Effect::Suspend => {
                self.clear_live_area()?;
                self.attention.restore_title();
                self.mode.suspend()?;
            }
            Effect::OpenEditor(draft) => {
                self.screen.draw(&[], Frame::default(), terminal::size())?;
                let edited =
                    self.mode.lend(external_editor::edit(&draft, &self.output_dir)).await??;
                self.chat.replace_draft(&edited);
            }
            Effect::Copy(text) => self.chat.transcript.note(clipboard::copy(&text).await?),
            Effect::Notify(message) => self.attention.notify(&message)?,
            Effect::PasteImage => {
                let file = clipboard::save_image(&self.output_dir).await?;
                self.chat.mention(&file.to_string_lossy());
            }
            Effect::Quit => {}
        }
        Ok(())
    }

    fn begin(&mut self, snapshot: Snapshot) {
        self.session = snapshot.id.clone();
        self.options.cwd = snapshot.cwd.clone();
        self.chat.begin_session(snapshot);
    }

    /// Waits until a running turn has stopped and been saved.
    async fn close_session(&mut self) {
        self.handle.send(Op::Close);
        while let Some(update) = self.updates.recv().await {
            self.chat.event(update.event);
        }
        self.chat.event(stratum_protocol::Event::Idle);
    }
}
