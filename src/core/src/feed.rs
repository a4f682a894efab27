//! All that leaves a session: events to its subscribers, questions to its user, and records to its file.

use std::borrow::Cow;
use std::io;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use async_trait::async_trait;
use futures::FutureExt;
use rmcp::model::InputResponses;
use stratum_agent::Output;
use stratum_hub::bus::{Asks, Audience, answer_forms};
use stratum_kit::{Redactor, lock};
use stratum_plan::Respondent;
use stratum_protocol::message::Message;
use stratum_protocol::{Activity, Event, Question, QuestionId, Reply, Status, TurnId, Update};
use stratum_sessions::{Record, Session as Saved, Writer};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;

use crate::ongoing::Ongoing;

pub struct Feed {
    pub session: Arc<str>,
    redactor: Redactor,
    subscribers: Mutex<Subscribers>,
    /// `None` once the session is closed.
    file: Mutex<Option<File>>,
    open_question: Mutex<Option<(QuestionId, oneshot::Sender<Reply>)>>,
    /// Held while a question is open, so that calls which run together ask in turn.
    latest_question: tokio::sync::Mutex<QuestionId>,
}

struct File {
    writer: Writer,
    is_failing: bool,
}

#[derive(Default)]
struct Subscribers {
    senders: Vec<mpsc::UnboundedSender<Update>>,
    turn: TurnId,
    ongoing: Ongoing,
}

impl Feed {
    pub fn new(session: &str, turn: TurnId, writer: Writer, redactor: Redactor) -> Self {
        Self {
            session: session.into(),
            redactor,
            subscribers: Mutex::new(Subscribers { turn, ..Subscribers::default() }),
            file: Mutex::new(Some(File { writer, is_failing: false })),
            open_question: Mutex::default(),
            latest_question: Default::default(),
        }
    }

    pub fn subscribe(&self) -> mpsc::UnboundedReceiver<Update> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut subscribers = lock(&self.subscribers);
        for event in subscribers.ongoing.events() {
            sender
                .send(Update { session: Arc::clone(&self.session), turn: subscribers.turn, event })
                .ok();
        }
        subscribers.senders.push(sender);
        receiver
    }

    /// Ends the subscriptions, and lets go of the file.
    pub fn close(&self) {
        lock(&self.file).take();
        lock(&self.subscribers).senders.clear();
    }

    pub fn note(&self, text: impl Into<String>) {
        self.emit(Event::Note { text: text.into() });
    }

    pub fn warn(&self, text: impl Into<String>) {
        self.emit(Event::Warning { text: text.into() });
    }

    pub fn list(&self, title: &str, entries: impl IntoIterator<Item = (String, String)>) {
        self.emit(Event::Listing { title: title.into(), entries: entries.into_iter().collect() });
    }

    pub fn status(&self) -> Status {
        match lock(&self.subscribers).ongoing.states.get("status") {
            Some(Event::Status(status)) => status.clone(),
            _ => Status::default(),
        }
    }

    pub fn activity(&self) -> Activity {
        let states = &lock(&self.subscribers).ongoing.states;
        match (states.contains_key("question"), states.contains_key("began")) {
            (true, _) => Activity::Waiting,
            (_, true) => Activity::Working,
            _ => Activity::Idle,
        }
    }

    /// Returns its id.
    pub fn begin_turn(&self, typed: &str) -> TurnId {
        let id = {
            let turn = &mut lock(&self.subscribers).turn;
            *turn = turn.saturating_add(1);
            *turn
        };
        self.record(Record::Turn { id, typed: typed.into() });
        id
    }

    /// `None` if nobody can answer any more. Dropping it gives the question up.
    pub async fn ask(&self, question: Question) -> Option<Reply> {
        let mut id = self.latest_question.lock().await;
        *id += 1;
        let (sender, reply) = oneshot::channel();
        *lock(&self.open_question) = Some((*id, sender));
        let _settle = Settle { feed: self, id: *id };
        self.emit(Event::Question { id: *id, question });
        reply.await.ok()
    }

    /// A late answer must not count for the next question.
    pub fn answer(&self, question: QuestionId, reply: Reply) {
        if let Some((_, asker)) = lock(&self.open_question).take_if(|(open, _)| *open == question) {
            asker.send(reply).ok();
        }
    }

    pub fn record(&self, record: Record) {
        self.write(|writer| writer.append(record));
    }

    /// Makes what is recorded safe from a power cut too.
    pub async fn sync(&self) {
        let Some(Some(file)) = self.write(Writer::flush) else { return };
        if let Ok(Err(error)) = spawn_blocking(move || file.sync_data()).await {
            self.notice(format!("the session may not be on disk yet: {error}."));
        }
    }

    /// The session as it is recorded at the time of this call.
    pub fn read(&self) -> impl Future<Output = Result<Saved>> + use<> {
        let reader = lock(&self.file).as_ref().map(|file| file.writer.reader());
        let running = lock(&self.subscribers).ongoing.subagents.clone();
        async move {
            let reader = reader.context("the session is closed")??;
            let mut saved = spawn_blocking(|| reader.read()).await??;
            running.into_values().for_each(|subagent| saved.subagents.update(subagent));
            Ok(saved)
        }
    }

    fn write<T>(&self, write: impl FnOnce(&mut Writer) -> io::Result<T>) -> Option<T> {
        let mut file = lock(&self.file);
        let file = file.as_mut()?;
        let result = write(&mut file.writer);
        match (&result, std::mem::replace(&mut file.is_failing, result.is_err())) {
            (Err(error), false) => self.notice(format!(
                "the session is not being saved: {error}. What was saved is intact, and the rest follows once it can be written."
            )),
            (Ok(_), true) => self.notice("the session is being saved again, with nothing missing.".into()),
            _ => {}
        }
        result.ok()
    }
}

struct Settle<'a> {
    feed: &'a Feed,
    id: QuestionId,
}

impl Drop for Settle<'_> {
    fn drop(&mut self) {
        self.feed.emit(Event::Settled { id: self.id });
    }
}

impl Output for Feed {
    fn emit(&self, mut event: Event) {
        if let Some(text) = own_words(&mut event) {
            *text = self.redactor.mask_known(text);
        }
        let Subscribers { senders, turn, ongoing } = &mut *lock(&self.subscribers);
        ongoing.follow(&event);
        let update = Update { session: Arc::clone(&self.session), turn: *turn, event };
        senders.retain(|sender| sender.send(update.clone()).is_ok());
    }

    fn said(&self, message: &Message) {
        lock(&self.subscribers).ongoing.forget(message);
        self.record(Record::Message { message: Cow::Borrowed(message) });
    }

    fn compacted(&self, history: &[Message]) {
        self.record(Record::Compaction { history: Cow::Borrowed(history) });
    }
}

#[async_trait]
impl Audience for Feed {
    async fn ask(&self, server: &str, asks: Asks) -> Result<InputResponses, String> {
        let filled = |reply| if let Some(Reply::Form(filled)) = reply { filled } else { None };
        answer_forms(server, asks, |form| self.ask(Question::Form(form)).map(filled)).await
    }
}

#[async_trait]
impl Respondent for Feed {
    async fn ask(&self, text: String, options: Vec<String>) -> Option<String> {
        let Reply::Open(answer) = self.ask(Question::Open { text, options }).await? else {
            return None;
        };
        answer
    }
}

/// What Stratum itself says in an event, which may quote a server or a file. Results are masked by the bus.
fn own_words(event: &mut Event) -> Option<&mut String> {
    match event {
        Event::Notice { text }
        | Event::Note { text }
        | Event::Warning { text }
        | Event::Error { text }
        | Event::Patch { text }
        | Event::Retry { reason: text, .. } => Some(text),
        Event::Result(outcome) => outcome.error.as_mut(),
        Event::FromSubagent { event, .. } => own_words(event),
        _ => None,
    }
}
