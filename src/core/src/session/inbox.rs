//! Takes ops, also while the agent is busy, and hands it one job after another.

use std::collections::VecDeque;
use std::sync::Arc;

use stratum_agent::{Agent, Moment, Output};
use stratum_protocol::{Event, Input, Op};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::commands::{self, Action, Inquiry, Job};

#[derive(Default)]
pub struct Inbox {
    waiting: VecDeque<Pending>,
    /// The running job is a turn, or may become one.
    is_busy: bool,
    /// A turn has been recorded, and has not ended.
    pub is_in_turn: bool,
    has_offered_models: bool,
}

pub struct Pending {
    pub typed: String,
    pub job: Job,
}

impl Session {
    pub(super) async fn serve(self: Arc<Self>, mut agent: Agent, mut ops: UnboundedReceiver<Op>) {
        // Also after a panic, subscribers must hear that the session has gone.
        let _close = Close(&self);
        let mut reloads = self.slot.subscribe();
        while !self.closing.is_cancelled() {
            let cancel = self.closing.child_token();
            let Some(pending) = self.next_job(|_| true) else {
                tokio::select! {
                    biased;
                    op = ops.recv() => self.take(op, &cancel),
                    _ = async { self.idle(&mut agent).await; reloads.changed().await } => {}
                }
                continue;
            };
            self.inbox().is_busy = pending.job.is_turn();
            let listen = async {
                while !self.closing.is_cancelled() {
                    self.take(ops.recv().await, &cancel);
                }
                std::future::pending().await
            };
            tokio::select! {
                biased;
                () = listen => {}
                () = self.run(pending, &mut agent, &cancel) => {}
            }
            self.inbox().is_busy = false;
        }
        self.announce_end().await;
    }

    async fn idle(&self, agent: &mut Agent) {
        self.report_surroundings();
        self.feed.emit(Event::Idle);
        self.report_failure(self.follow_reload(agent).await);
        agent.report_status();
        if agent.load_tools(Moment::BetweenTurns).await {
            agent.report_status();
        }
    }

    /// The first that waits, if `can_run` it. None overtakes another.
    pub(super) fn next_job(&self, can_run: impl FnOnce(&Job) -> bool) -> Option<Pending> {
        let pending = self.inbox().waiting.pop_front_if(|pending| can_run(&pending.job))?;
        self.report_queue();
        let typed =
            if pending.typed.contains('\n') { &pending.typed } else { pending.typed.trim() };
        self.feed.emit(Event::Began { typed: pending.job.is_shown().then(|| typed.into()) });
        Some(pending)
    }

    fn take(self: &Arc<Self>, op: Option<Op>, running: &CancellationToken) {
        match op.unwrap_or(Op::Close) {
            Op::Submit(Input::Line { text }) => self.take_line(text),
            Op::Submit(Input::Task { words, piped, files, starts_plan, resumes_plan }) => self
                .enqueue(
                    words.clone(),
                    Job::Task(commands::Task { words, piped, files, starts_plan, resumes_plan }),
                ),
            Op::Answer { question, reply } => self.feed.answer(question, reply),
            Op::Query(query) => self.spawn(Inquiry::Query(query)),
            Op::SetMode { mode } => self.switch_mode(mode),
            Op::Interrupt => self.interrupt(running),
            Op::Close => self.interrupt(&self.closing),
        }
    }

    fn take_line(self: &Arc<Self>, line: String) {
        match commands::parse_line(&line, &self.workspace()) {
            Ok(None) => {}
            Ok(Some(Action::Now(inquiry))) => self.spawn(inquiry),
            Ok(Some(Action::InOrder(job))) if job.needs_idle() && self.has_turn() => {
                self.feed.warn("A turn is running. Wait, or press Esc.")
            }
            Ok(Some(Action::InOrder(Job::Say { .. }))) if self.should_offer_models() => {
                self.feed.emit(Event::Returned { inputs: vec![line] });
                self.spawn(Inquiry::Models);
            }
            Ok(Some(Action::InOrder(job))) => self.enqueue(line.trim_end().into(), job),
            Err(mistake) => {
                self.feed.warn(mistake.why);
                if mistake.returns_line {
                    self.feed.emit(Event::Returned { inputs: vec![line] });
                }
            }
        }
    }

    fn has_turn(&self) -> bool {
        let inbox = self.inbox();
        inbox.is_busy || inbox.waiting.iter().any(|pending| pending.job.is_turn())
    }

    /// Once, since a server that lists no model may still answer.
    fn should_offer_models(&self) -> bool {
        let mut inbox = self.inbox();
        self.model.router().active().model().is_none()
            && inbox.waiting.is_empty()
            && !std::mem::replace(&mut inbox.has_offered_models, true)
    }

    fn enqueue(&self, typed: String, job: Job) {
        self.inbox().waiting.push_back(Pending { typed, job });
        self.report_queue();
    }

    fn interrupt(&self, running: &CancellationToken) {
        running.cancel();
        let inputs: Vec<_> = self.inbox().waiting.drain(..).map(|pending| pending.typed).collect();
        if !inputs.is_empty() {
            self.report_queue();
            self.feed.emit(Event::Returned { inputs });
        }
    }

    fn report_queue(&self) {
        let inputs = self.inbox().waiting.iter().map(|pending| pending.typed.clone()).collect();
        self.feed.emit(Event::Queued { inputs });
    }
}

struct Close<'a>(&'a Session);

impl Drop for Close<'_> {
    fn drop(&mut self) {
        let Self(session) = self;
        session.closing.cancel();
        session.workspace().kept.stamps.forget(&session.feed.session);
        session.feed.close();
    }
}
