//! Commands that keep running after their call has returned.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::join_all;
use stratum_kit::host::Running;
use stratum_kit::{AuditLog, Exit, lock};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::audit::Entry;
use crate::run::{self, Ending, Order, Stop};
use crate::tail::Tail;

/// For each token of a hub, and for all other callers together.
const MAX_RUNNING: usize = 32;
/// With those that have ended. The oldest of these is forgotten.
const MAX_KEPT: usize = 2 * MAX_RUNNING;
const UNREAD_BYTES: usize = 512 << 10;

#[derive(Clone, Default)]
pub struct Jobs {
    by_number: Arc<Mutex<BTreeMap<usize, Arc<Job>>>>,
    changes: watch::Sender<()>,
}

pub struct Job {
    pub id: String,
    session: String,
    order: Order,
    started: Instant,
    unread: Mutex<Tail>,
    ending: watch::Sender<Option<Ending>>,
    stop: CancellationToken,
}

/// The hub ends a named token's part of a session's id with a `+`.
fn token_of(session: &str) -> Option<&str> {
    session.split_once('+').map(|(token, _)| token)
}

impl Jobs {
    pub fn all(&self) -> Vec<Arc<Job>> {
        lock(&self.by_number).values().cloned().collect()
    }

    /// A `session` sees only its own. The user sees all.
    pub fn find(&self, id: &str, session: Option<&str>) -> Result<Arc<Job>> {
        let own: Vec<_> = self
            .all()
            .into_iter()
            .filter(|job| session.is_none_or(|session| job.session == session))
            .collect();
        let found = own
            .iter()
            .find(|job| job.id.trim_start_matches("job-") == id.trim().trim_start_matches("job-"));
        found.cloned().with_context(|| {
            match own.iter().map(|job| &*job.id).collect::<Vec<_>>().join(", ") {
                ids if ids.is_empty() => "There are no jobs.".into(),
                ids => format!("There is no such job. Choose from: {ids}."),
            }
        })
    }

    pub fn running(&self, session: &str) -> Vec<Arc<Job>> {
        let is_running = |job: &Arc<Job>| job.session == session && job.is_running();
        self.all().into_iter().filter(is_running).collect()
    }

    /// Of every session.
    pub fn count_running(&self) -> usize {
        self.all().iter().filter(|job| job.is_running()).count()
    }

    /// Moves when one starts or ends.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn stop_all(&self) {
        self.stop_those_of("").await;
    }

    /// Of every session whose id starts so.
    pub async fn stop_those_of(&self, start: &str) {
        join_all(
            self.all().iter().filter(|job| job.session.starts_with(start)).map(|job| job.stop()),
        )
        .await;
    }

    pub(crate) fn make_room(&self, session: &str) -> Result<()> {
        let is_own = |job: &Job| token_of(&job.session) == token_of(session);
        let mut jobs = lock(&self.by_number);
        let running = jobs.values().filter(|job| is_own(job) && job.is_running()).count();
        ensure!(running < MAX_RUNNING, "{MAX_RUNNING} jobs are running already. Stop one first.");
        if jobs.values().filter(|job| is_own(job)).count() >= MAX_KEPT {
            jobs.extract_if(.., |_, job| is_own(job) && job.ending().is_some()).next();
        }
        Ok(())
    }

    pub(crate) fn adopt(
        &self,
        session: &str,
        order: Order,
        running: Running,
        audit: AuditLog,
    ) -> Arc<Job> {
        let mut jobs = lock(&self.by_number);
        let number = jobs.last_key_value().map_or(1, |(last, _)| last + 1);
        let job = Arc::new(Job {
            id: format!("job-{number}"),
            session: session.into(),
            order,
            started: Instant::now(),
            unread: Mutex::new(Tail::new(UNREAD_BYTES)),
            ending: watch::Sender::new(None),
            stop: CancellationToken::new(),
        });
        jobs.insert(number, Arc::clone(&job));
        let changes = self.changes.clone();
        changes.send_replace(());
        tokio::spawn(Arc::clone(&job).keep(running, audit).map(move |()| changes.send_replace(())));
        job
    }
}

impl Job {
    /// Its target and its command.
    pub fn what(&self) -> String {
        format!("{}: {}", self.order.site.target(), self.order.command.script)
    }

    pub fn is_running(&self) -> bool {
        self.ending().is_none()
    }

    pub fn state(&self) -> String {
        match self.ending() {
            None => format!("running for {} s", self.started.elapsed().as_secs()),
            Some(Ending::Exited { exit, .. }) => format!("over: {exit}"),
            Some(Ending::Stopped { is_certain: false, .. }) => {
                "told to stop, which is unconfirmed".into()
            }
            Some(_) => "stopped".into(),
        }
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.wait(Duration::MAX).await;
    }

    pub(crate) async fn wait(&self, most: Duration) {
        tokio::time::timeout(most, self.ending.subscribe().wait_for(Option::is_some)).await.ok();
    }

    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.ending(), Some(Ending::Exited { exit, .. }) if exit != Exit::Code(0))
    }

    /// What it has printed since the last time.
    pub(crate) fn take_output(&self) -> String {
        match lock(&self.unread).take() {
            (output, 0) => output,
            (output, dropped) => format!("[{dropped} earlier bytes were dropped]\n{output}"),
        }
    }

    fn ending(&self) -> Option<Ending> {
        self.ending.borrow().clone()
    }

    /// It is over once its output is too: a script may leave the real work in the background.
    async fn keep(self: Arc<Self>, Running { mut output, mut process }: Running, audit: AuditLog) {
        let follow = async {
            while let Some(chunk) = output.recv().await {
                lock(&self.unread).push(&chunk);
            }
            process.exit().await
        };
        let exit = self.stop.run_until_cancelled(follow).await;
        let is_certain = process.end().await;
        run::drain(&mut output, |chunk| lock(&self.unread).push(chunk)).await;
        let stopped = Ending::Stopped { why: Stop::Cancelled, is_certain };
        let ending = exit.map_or(stopped, |exit| Ending::Exited { exit, output_open: false });
        let (session, order, started) = (&self.session, &self.order, self.started);
        Entry { session, order, ending: Some(&ending), started, truncated: false }.write(&audit);
        self.ending.send_replace(Some(ending));
    }
}
