//! `stratum chat`: keys and events in, ops and rows out.

mod chat;
mod commands;
mod dialog;
mod editor;
mod errands;
mod form;
mod history;
mod input;
mod markdown;
mod mentions;
mod menu;
mod plan;
mod prompts;
mod screen;
mod status;
mod style;
mod subagents;
mod terminal;
mod text;
mod tool;
mod transcript;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::agent::{self, Conversation, Event, Job, Outcome, Query, Stop};
use crate::app::{App, Opened, Opening};
use crate::init::Init;
use crate::provider::Router;
use crate::term::Signals;
use chat::{Chat, Effect};
use dialog::{Dialog, Picked};
use errands::{Errand, Runner, Showing};
use history::History;
use menu::{Choice, Menu};
use screen::{Frame, Screen};
use status::Mode;
use stratum_hub::bus::{Authority, Consent};
use stratum_hub::config::profile::Profiles;
use style::{BOLD, DIM, USER};
use terminal::RawMode;

/// The least time between frames.
const FRAME: Duration = Duration::from_millis(16);
const LISTED_SESSIONS: usize = 100;

pub struct Launch<'a> {
    pub app: &'a App,
    pub router: Arc<Router>,
    pub save: bool,
    pub authority: Authority,
}

pub struct Ending {
    /// The session, if it has been saved.
    pub session: Option<String>,
    pub by_signal: bool,
}

struct Driver<'a> {
    launch: Launch<'a>,
    chat: Chat,
    conversation: Conversation,
    session: String,
    screen: Screen,
    mode: RawMode,
    listings: JoinSet<(String, Vec<String>)>,
    errands: (mpsc::UnboundedSender<Showing>, mpsc::UnboundedReceiver<Showing>),
    /// The `/init` whose turn is running.
    init: Option<Init>,
}

pub async fn run(launch: Launch<'_>, opened: Opened, signals: &mut Signals) -> Result<Ending> {
    let config = &launch.app.config;
    let history = History::load(
        config.places.state.join("history.jsonl"),
        config.redactor.clone(),
        launch.save,
    );
    let providers = launch.router.endpoints().into_iter().map(|endpoint| {
        let model = endpoint.model().unwrap_or_default();
        Choice::new(&endpoint.alias, &format!("{} {model}", endpoint.client.address))
    });
    let mut chat = Chat::new(config.places.cwd.clone(), history, providers.collect());
    chat.resize(terminal::size());
    let version = format!(" {}  {}", env!("CARGO_PKG_VERSION"), config.places.shown_cwd());
    chat.transcript.block(vec![text::row([("≡ ", USER), ("Stratum", BOLD), (&version, DIM)])]);
    if launch.router.active().model().is_none() {
        chat.ask(Query::Models);
    }

    let mode = RawMode::enter().context("cannot use this terminal; try `stratum run`")?;
    let (session, conversation) = begin(&launch, opened, &mut chat);
    let mut driver = Driver {
        launch,
        chat,
        conversation,
        session,
        screen: Screen::new(),
        mode,
        listings: JoinSet::new(),
        errands: mpsc::unbounded_channel(),
        init: None,
    };
    let by_signal = driver.drive(signals).await;
    driver.end_conversation().await;
    driver.clear_live_area().ok();
    let session = driver.launch.app.store.find(&driver.session).ok();
    Ok(Ending { session, by_signal: by_signal? })
}

/// Returns the session's id too.
fn begin(launch: &Launch, opened: Opened, chat: &mut Chat) -> (String, Conversation) {
    let Launch { app, router, authority, .. } = launch;
    let session = &opened.session;
    let id = session.summary.header.id.clone();
    if !session.transcript.is_empty() {
        chat.transcript.replay(&session.transcript);
        chat.transcript.abandon_calls();
        chat.transcript.note(&format!("Resumed {id}."));
    }
    session.warnings.iter().for_each(|warning| chat.transcript.warn(warning));
    chat.subagents.transcripts = session.subagents.clone();
    chat.bar.plan = session.plan.clone().unwrap_or_default();
    chat.show_open_plan();
    chat.bar.mode = match authority.consent() {
        _ if authority.is_read_only() => Mode::ReadOnly,
        _ if !app.config.settings.tools.confirm_destructive => Mode::Allow,
        Consent::Allow => Mode::Allow,
        Consent::Deny => Mode::Deny,
        Consent::Ask => Mode::Ask,
    };
    chat.ask(Query::Servers);
    let mut setup = app.setup(opened, Arc::clone(router), authority.clone());
    setup.asks_front_end = true;
    (id, agent::start(setup))
}

impl Driver<'_> {
    /// Returns whether a signal, or the loss of the terminal, ended it.
    async fn drive(&mut self, signals: &mut Signals) -> Result<bool> {
        let (mut bursts, mut suspensions) = (input::listen(), terminal::Suspensions::catch()?);
        let health_period = Duration::from_millis(
            self.launch.app.config.settings.provider.health_check_ms.max(1000),
        );
        let (mut drawn, mut is_stale) = (Instant::now(), true);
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
            let next_frame = drawn + if is_stale { FRAME } else { tool::SPINNER_STEP };
            tokio::select! {
                biased;
                () = signals.stop() => return Ok(true),
                () = suspensions.next() => self.chat.effects.push(Effect::Suspend),
                burst = bursts.recv() => match burst {
                    Some(events) => events.into_iter().for_each(|event| self.chat.input(event)),
                    None => return Ok(true),
                },
                () = sleep_until(next_frame), if is_stale || self.chat.is_animated() => {
                    self.draw()?;
                    (drawn, is_stale) = (Instant::now(), false);
                    continue;
                }
                event = self.conversation.events.recv() => {
                    self.hear(event.context("the agent stopped unexpectedly, which is a bug in Stratum")?);
                }
                Some(show) = self.errands.1.recv() => show(&mut self.chat.transcript),
                Some(Ok((folder, paths))) = self.listings.join_next() => self.chat.listed_files(folder, paths),
                () = sleep_until(health_check) => {
                    health_check = Instant::now() + health_period;
                    self.chat.ask(Query::Health);
                }
            }
            is_stale = true;
        }
    }

    fn hear(&mut self, event: Event) {
        let outcome =
            if let Event::Result(outcome) = &event { Some(outcome.clone()) } else { None };
        self.chat.event(event);
        if let Some((outcome, init)) =
            outcome.and_then(|outcome| Some((outcome, self.init.take()?)))
            && outcome.stop_reason != Stop::Cancelled
            && let Err(error) = self.finish_init(init, outcome)
        {
            self.chat.transcript.error(&format!("{error:#}"));
        }
    }

    fn finish_init(
        &mut self,
        init: Init,
        Outcome { stop_reason, text, .. }: Outcome,
    ) -> Result<()> {
        let (answer, transcript) =
            ((stop_reason == Stop::Answered).then_some(text.as_str()), &mut self.chat.transcript);
        let done = init.finish(&self.launch.app.config, answer, Some(&self.launch.router))?;
        done.warning.into_iter().for_each(|warning| transcript.warn(warning));
        transcript.note(&if init.dry_run {
            format!("It would write:\n{}", done.text)
        } else {
            done.notes.join("\n")
        });
        Ok(())
    }

    fn draw(&mut self) -> Result<()> {
        let size = terminal::size();
        self.chat.resize(size);
        let (finished, frame) = self.chat.view(size);
        Ok(self.screen.draw(&finished, frame, size)?)
    }

    fn clear_live_area(&mut self) -> Result<()> {
        let (mut finished, _) = self.chat.transcript.rows();
        finished.push(text::Row::default());
        Ok(self.screen.draw(&finished, Frame::default(), terminal::size())?)
    }

    async fn perform(&mut self, effect: Effect) -> Result<()> {
        let Launch { app, router, save, .. } = &self.launch;
        match effect {
            Effect::Send(op) => self.conversation.send(op),
            Effect::Open(opening) => {
                let opened = app.open(&opening, router, *save)?;
                self.end_conversation().await;
                if opening == Opening::New {
                    self.chat.transcript.note("New session. The model has forgotten all above.");
                }
                (self.session, self.conversation) = begin(&self.launch, opened, &mut self.chat);
            }
            Effect::ReloadServers => {
                app.reload_servers()
                    .await?
                    .iter()
                    .for_each(|warning| self.chat.transcript.warn(warning));
                self.chat
                    .transcript
                    .note("The MCP servers are starting afresh. /mcp shows how they fare.");
            }
            Effect::ListProfiles => {
                let profiles = Profiles::load(&app.config.places);
                let entries = profiles
                    .by_name
                    .iter()
                    .map(|(name, found)| (name.clone(), found.description().into()));
                self.chat.transcript.listing("Profiles", &entries.collect::<Vec<_>>());
                profiles.warnings().for_each(|warning| self.chat.transcript.warn(&warning));
            }
            Effect::Run(errand) => {
                let runner = Runner {
                    memory: app.memory.clone(),
                    undo: app.workshop.undo.clone(),
                    shown: self.errands.0.clone(),
                    doing: Default::default(),
                };
                let must_end = matches!(errand, Errand::Undo);
                let work = tokio::task::spawn_blocking(|| runner.run(errand));
                // Neither a new turn nor leaving may come in the middle of it.
                if must_end {
                    work.await?;
                }
            }
            Effect::Study(init, typed) => {
                self.chat.queue(Job::Study { typed, task: init.task(&app.config)? });
                self.init = Some(init);
            }
            Effect::ListJobs => match &app.jobs.all()[..] {
                [] => self.chat.transcript.note("There are no background commands."),
                jobs => {
                    let entries = jobs
                        .iter()
                        .map(|job| (job.id.clone(), format!("{}\n{}", job.state(), job.what())));
                    self.chat
                        .transcript
                        .listing("Background commands", &entries.collect::<Vec<_>>());
                }
            },
            Effect::StopJob(id) => {
                let job = app.jobs.find(&id, None)?;
                job.stop().await;
                self.chat.transcript.note(&format!("{} is {}.", job.id, job.state()));
            }
            Effect::ListSessions => self.list_sessions(),
            Effect::ListFiles(folder) => {
                let cwd = app.config.places.cwd.clone();
                self.listings.spawn_blocking(move || {
                    let paths = mentions::list(&cwd, &folder);
                    (folder, paths)
                });
            }
            Effect::SaveModel { provider, model } => {
                if let Some(file) =
                    app.config.save_first_model(&provider, &router.active().settings, &model)?
                {
                    self.chat.transcript.note(&format!("Saved the model in {}.", file.display()));
                }
            }
            Effect::Suspend => {
                self.clear_live_area()?;
                self.mode.suspend()?;
            }
            Effect::Quit => {}
        }
        Ok(())
    }

    fn list_sessions(&mut self) {
        let (app, zone) = (self.launch.app, TimeZone::system());
        let others = app
            .store
            .in_project(&app.config.places.project)
            .filter(|summary| summary.header.id != self.session);
        let choices: Vec<_> = (others.take(LISTED_SESSIONS))
            .map(|summary| {
                let time = summary
                    .updated_at
                    .to_zoned(zone.clone())
                    .strftime("%Y-%m-%d %H:%M")
                    .to_string();
                Choice {
                    value: summary.header.id,
                    label: format!("{time}  {}", summary.title),
                    detail: String::new(),
                }
            })
            .collect();
        if choices.is_empty() {
            self.chat.transcript.note("This project has no other session.");
        } else {
            self.chat.dialog = Some(Dialog::pick(Picked::Session, Menu::new(choices)));
        }
    }

    /// Waits until a running turn has stopped and been saved.
    async fn end_conversation(&mut self) {
        self.init = None;
        self.conversation.close();
        while let Some(event) = self.conversation.events.recv().await {
            self.chat.event(event);
        }
        self.chat.end_conversation();
    }
}
