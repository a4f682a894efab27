//! The bus's connection to one server, built-in or external.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use futures::channel::mpsc;
use rmcp::transport::IntoTransport;
use rmcp::{Peer, RoleClient, ServerHandler, ServiceExt};
use tokio::sync::{broadcast, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::external::External;
use super::offer::Offer;
use super::tap::{Client, Tap};

/// Messages in flight between the bus and a built-in, each way.
const CHANNEL_SIZE: usize = 64;
/// How long anyone waits for a server that said its lists have changed.
const RELIST_TIME: Duration = Duration::from_secs(5);

pub struct Link {
    pub name: String,
    /// `None` for a built-in.
    pub external: Option<External>,
    pub(super) standing: watch::Sender<Standing>,
    /// Each request that waits for it holds a receiver.
    waiting: watch::Sender<()>,
    pub(super) requests: TaskTracker,
    /// A call has timed out, and it has answered nothing since.
    is_overdue: AtomicBool,
    /// How many hosts watch each resource.
    pub(super) watched: watch::Sender<BTreeMap<String, usize>>,
    pub(super) stop: CancellationToken,
    /// Its process has gone.
    pub(super) ended: CancellationToken,
    pub(super) wire: Wire,
}

/// How a link tells the rest of Stratum.
#[derive(Clone)]
pub struct Wire {
    pub changes: watch::Sender<u64>,
    pub news: broadcast::Sender<News>,
    pub redactor: stratum_kit::Redactor,
}

#[derive(Clone, Debug, PartialEq)]
pub enum News {
    Tools,
    Prompts,
    Resources,
    Updated(String),
}

#[derive(Default)]
pub(super) struct Standing {
    pub state: State,
    /// It stays while the server is down, so that the list of tools does not change.
    pub offer: Option<Arc<Offer>>,
    /// Whether it has ever been ready or down.
    pub has_settled: bool,
    pub failures: u64,
    /// How often it has said that its lists changed, and how many of those have been acted on.
    pub outdated: u64,
    pub relisted: u64,
}

#[derive(Clone, Debug, Default)]
pub enum State {
    /// Not started until it is needed.
    Idle,
    Installing,
    #[default]
    Starting,
    Ready(Peer<RoleClient>),
    Down(String),
}

impl Link {
    pub(super) fn new(
        name: &str,
        external: Option<External>,
        wire: &Wire,
        stop: CancellationToken,
    ) -> Self {
        Self {
            name: name.into(),
            external,
            standing: watch::Sender::default(),
            waiting: watch::Sender::default(),
            requests: TaskTracker::new(),
            is_overdue: false.into(),
            watched: watch::Sender::default(),
            stop,
            ended: CancellationToken::new(),
            wire: wire.clone(),
        }
    }

    pub(super) fn note_overdue(&self, is_overdue: bool) {
        self.is_overdue.store(is_overdue, Ordering::Relaxed);
    }

    /// Whether a running call could explain its silence.
    pub(super) fn may_be_busy(&self) -> bool {
        !self.requests.is_empty() && !self.is_overdue.load(Ordering::Relaxed)
    }

    pub(super) fn list_again(&self) {
        self.standing.send_modify(|standing| standing.outdated += 1);
    }

    pub fn state(&self) -> State {
        self.standing.borrow().state.clone()
    }

    pub fn offer(&self) -> Option<Arc<Offer>> {
        self.standing.borrow().offer.clone()
    }

    pub(super) fn peer(&self) -> Option<Peer<RoleClient>> {
        match self.state() {
            State::Ready(peer) if !peer.is_transport_closed() => Some(peer),
            _ => None,
        }
    }

    /// Waits until what it offers is known and up to date, or cannot be.
    pub(super) async fn listed(&self) {
        let mut standing = self.standing.subscribe();
        standing.wait_for(|now| now.has_settled || now.offer.is_some()).await.ok();
        let outdated = standing.borrow().outdated;
        timeout(RELIST_TIME, standing.wait_for(|now| now.relisted >= outdated)).await.ok();
    }

    /// Starts it, or tries it again, if it is not ready.
    pub async fn ready(&self) -> Result<Peer<RoleClient>, String> {
        if let Some(peer) = self.peer() {
            return Ok(peer);
        }
        let (mut standing, _waiting) = (self.standing.subscribe(), self.waiting.subscribe());
        // It wakes the keeper, which then sees the receiver.
        self.standing.send_modify(|_| {});
        let was_ready = matches!(self.state(), State::Ready(_));
        let failures = standing.borrow().failures;
        let settle = standing.wait_for(|now| match &now.state {
            State::Ready(peer) => !peer.is_transport_closed(),
            _ => now.failures > failures + u64::from(was_ready),
        });
        let patience =
            self.external.as_ref().map_or(u64::MAX, |external| external.server.startup_timeout);
        timeout(Duration::from_millis(patience), self.stop.run_until_cancelled(settle)).await.ok();
        self.peer().ok_or_else(|| match self.state() {
            State::Down(reason) => format!("The server {} is down: {reason}", self.name),
            _ => format!("The server {} has not started yet. Try again in a moment.", self.name),
        })
    }

    /// Returns once a request is waiting for it.
    pub(super) async fn wanted(&self) {
        self.standing.subscribe().wait_for(|_| self.waiting.receiver_count() > 0).await.ok();
    }

    pub(super) fn enter(&self, state: State) {
        self.change(|standing| {
            standing.has_settled |= matches!(state, State::Ready(_) | State::Down(_));
            if matches!(state, State::Down(_)) {
                standing.relisted = standing.outdated;
                standing.failures += 1;
            }
            standing.state = state;
        });
    }

    /// In one step, so that whoever it wakes on another thread finds no stale catalogue.
    fn change(&self, change: impl FnOnce(&mut Standing)) {
        self.wire.changes.send_modify(|count| {
            self.standing.send_modify(change);
            *count += 1;
        });
    }

    pub(super) fn publish(&self, offer: Offer) {
        let (before, offer) = (self.offer(), Arc::new(offer));
        self.change(|standing| standing.offer = Some(Arc::clone(&offer)));
        // Until a server first settles, whoever lists waits for it.
        if before.is_none() && !self.standing.borrow().has_settled {
            return;
        }
        let before = before.unwrap_or_default();
        let changed = [
            (News::Tools, (&before.tools, &before.changed) != (&offer.tools, &offer.changed)),
            (News::Prompts, before.prompts != offer.prompts),
            (
                News::Resources,
                (&before.resources, &before.templates) != (&offer.resources, &offer.templates),
            ),
        ];
        changed
            .into_iter()
            .filter(|(_, has_changed)| *has_changed)
            .for_each(|(news, _)| self.wire.tell(news));
    }

    /// Runs `server` in this process, behind typed channels.
    pub(super) async fn keep_builtin(self: Arc<Self>, server: impl ServerHandler) {
        let ((to_server, from_client), (to_client, from_server)) =
            (mpsc::channel(CHANNEL_SIZE), mpsc::channel(CHANNEL_SIZE));
        let transport = IntoTransport::<RoleClient, _, _>::into_transport((to_server, from_server));
        let run = async {
            let (server, client) = tokio::join!(
                // Boxed, so that the binary has rmcp's loop once and not for each server.
                server.into_dyn().serve((to_client, from_client)),
                Client::default().serve(Tap::new(transport, &self))
            );
            let (_server, client) = (server?, client?);
            self.publish(Offer::tools_of(&client).await?);
            self.enter(State::Ready(client.peer().clone()));
            self.stop.cancelled().await;
            anyhow::Ok(())
        };
        if let Err(error) = run.await {
            self.enter(State::Down(error.to_string()));
        }
    }
}

impl Wire {
    /// It may be that nobody listens.
    pub fn tell(&self, news: News) {
        self.news.send(news).ok();
    }
}
