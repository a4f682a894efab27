//! Takes ops, also while the agent is busy.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::FutureExt;
use rmcp::model::{InputResponses, RequestMetaObject, ServerNotification};
use stratum_kit::lock;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::query::Desk;
use super::{Event, Events, Job, Op, View};
use stratum_hub::bus::{Answer, Approver, Asks, Audience, ClientId, Form};

pub struct Inbox {
    desk: Desk,
    jobs: Mutex<VecDeque<Job>>,
    queries: Mutex<JoinSet<()>>,
    /// Takes the op that answers the latest question.
    question: Mutex<Option<oneshot::Sender<Op>>>,
    /// Calls that run together ask in turn.
    turn_to_ask: tokio::sync::Mutex<()>,
}

impl Inbox {
    pub fn new(desk: Desk) -> Self {
        Self {
            desk,
            jobs: Mutex::default(),
            queries: Mutex::default(),
            question: Mutex::default(),
            turn_to_ask: Default::default(),
        }
    }

    /// Runs `work` to its end, and meanwhile takes ops. Losing the front end interrupts it.
    pub async fn attend(
        &self,
        ops: &mut mpsc::UnboundedReceiver<Op>,
        work: impl AsyncFnOnce(&CancellationToken),
    ) {
        let cancel = CancellationToken::new();
        let listen = async {
            while let Some(op) = ops.recv().await {
                self.take(op, &cancel);
            }
            self.take(Op::Interrupt, &cancel);
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = listen => {}
            () = work(&cancel) => {}
        }
    }

    pub fn take(&self, op: Op, running: &CancellationToken) {
        match op {
            Op::Job(job) => lock(&self.jobs).push_back(job),
            Op::Query(query) => {
                let mut queries = lock(&self.queries);
                while queries.try_join_next().is_some() {}
                queries.spawn(self.desk.clone().answer(query));
            }
            Op::Answer(_) | Op::Fill(_) | Op::Review(_) => {
                drop(lock(&self.question).take().map(|asker| asker.send(op)))
            }
            Op::Interrupt => {
                running.cancel();
                let waiting = lock(&self.jobs).drain(..).collect();
                self.desk.events.show(View::Returned(waiting));
            }
        }
    }

    pub fn next_job(&self) -> Option<Job> {
        let job = lock(&self.jobs).pop_front()?;
        self.desk.events.show(View::Began(job.clone()));
        Some(job)
    }

    pub fn approver(self: &Arc<Self>) -> Approver {
        let inbox = Arc::clone(self);
        let ask = move |question| {
            let inbox = Arc::clone(&inbox);
            let answer = async move {
                match inbox.put(Event::Question(question)).await {
                    Some(Op::Answer(answer)) => answer,
                    _ => Answer::No { comment: None },
                }
            };
            answer.boxed()
        };
        Approver::person(ask)
    }

    /// Asks with an event, and waits for an op.
    pub async fn put(&self, question: Event) -> Option<Op> {
        let _turn = self.turn_to_ask.lock().await;
        let (asker, answer) = oneshot::channel();
        *lock(&self.question) = Some(asker);
        self.desk.events.emit(question);
        answer.await.ok()
    }
}

#[async_trait]
impl Audience for Inbox {
    async fn ask(&self, server: &str, asks: Asks) -> Result<InputResponses, String> {
        let fill = |form| {
            self.put(Event::Form(form))
                .map(|op| if let Some(Op::Fill(filled)) = op { filled } else { None })
        };
        Form::answer_all(server, asks, fill).await
    }
}

/// The audience of one call. Its progress becomes events.
pub struct Listening<'a> {
    pub audience: &'a dyn Audience,
    pub events: &'a Events,
    pub call: &'a str,
    /// Each report is a piece of output, and not a line of its own.
    pub streams: bool,
}

#[async_trait]
impl Audience for Listening<'_> {
    fn client(&self) -> ClientId {
        self.audience.client()
    }

    fn meta(&self) -> RequestMetaObject {
        self.audience.meta()
    }

    async fn hear(&self, notification: ServerNotification) {
        if let ServerNotification::ProgressNotification(report) = notification {
            let text = match (report.params.message, report.params.total) {
                (Some(piece), None) if self.streams => piece,
                (Some(message), None) => format!("{}\n", message.trim_end()),
                (message, Some(total)) => format!(
                    "{}/{total} {}\n",
                    report.params.progress,
                    message.unwrap_or_default().trim_end()
                ),
                (None, None) => return,
            };
            self.events.emit(Event::ToolOutput { id: self.call.into(), text });
        }
    }

    async fn ask(&self, server: &str, asks: Asks) -> Result<InputResponses, String> {
        self.audience.ask(server, asks).await
    }
}
