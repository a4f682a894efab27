//! Keeps one external server connected: starts it when it is needed, watches it, and tries again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rmcp::model::{
    ClientRequest, CustomRequest, SubscriptionFilter, SubscriptionsListenRequest,
    SubscriptionsListenRequestParams,
};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::External;
use super::stdio::Process;
use crate::bus::link::{Link, State};
use crate::bus::offer::Offer;
use crate::config::settings::Startup;

const BACKOFF: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(300));
/// However many calls wait, a server is not tried more often than this.
const LEAST_PAUSE: Duration = Duration::from_millis(200);
/// A server that stayed up this long starts its backoff afresh.
const STABLE: Duration = Duration::from_secs(10);
/// How long past its `startupTimeout` a server may still join.
const LATE_TIME: Duration = Duration::from_secs(120);
const HEARTBEAT_TIME: Duration = Duration::from_secs(10);
const MISSED_HEARTBEATS: usize = 2;

pub struct Keeper {
    pub(super) link: Arc<Link>,
    pub(super) external: External,
    pub(super) process: Option<Process>,
}

impl Keeper {
    /// A cached offer is on the bus when this returns.
    pub fn new(link: Arc<Link>, external: External) -> Self {
        let mut state = if external.needs_install() { State::Installing } else { State::Starting };
        if external.site.settings.startup == Startup::Lazy
            && let Some((offer, is_fresh)) = external.recall()
        {
            link.publish(offer);
            state = if is_fresh { State::Idle } else { state };
        }
        link.enter(state);
        Self { link, external, process: None }
    }

    pub async fn keep(mut self) {
        let stop = self.link.stop.clone();
        stop.run_until_cancelled(self.run()).await;
        self.link.enter(State::Down("it has been stopped".into()));
        self.end_process().await;
        self.link.ended.cancel();
    }

    async fn run(&mut self) {
        if matches!(self.link.state(), State::Idle) {
            self.link.wanted().await;
        }
        let mut backoff = BACKOFF.0;
        loop {
            let started = Instant::now();
            // Boxed, so that an idle server costs little.
            let Err(error) = Box::pin(self.attempt()).await;
            let reason = self.external.reason(&error);
            let reason = match &mut self.process {
                Some(process) => process.explain(reason).await,
                None => reason,
            };
            tracing::warn!(server = self.link.name, reason, "server down");
            self.link.enter(State::Down(self.external.site.redactor.mask_known(&reason)));
            self.end_process().await;

            if started.elapsed() > STABLE && self.link.offer().is_some() {
                backoff = BACKOFF.0;
            }
            sleep(LEAST_PAUSE).await;
            // An install that failed would only fail again, at length.
            let pause = if self.external.needs_install() {
                Duration::MAX
            } else {
                backoff.mul_f64(0.5 + fastrand::f64() / 2.0)
            };
            timeout(pause, self.link.wanted()).await.ok();
            backoff = (backoff * 2).min(BACKOFF.1);
        }
    }

    pub(super) async fn end_process(&mut self) {
        if let Some(process) = self.process.take() {
            process.end().await;
        }
    }

    /// Returns only when the connection has ended, or could not be made.
    async fn attempt(&mut self) -> Result<std::convert::Infallible> {
        let (link, limit) = (Arc::clone(&self.link), self.external.server.startup_timeout);
        let overdue = async {
            sleep(Duration::from_millis(limit)).await;
            link.enter(State::Down(match link.state() {
                State::Installing => format!("it is still being installed; `stratum mcp install {}` waits for that", link.name),
                _ => format!("it did not answer within {limit} ms; if it is just slow, raise its startupTimeout"),
            }));
            std::future::pending().await
        };
        let start = async {
            self.install().await?;
            link.enter(State::Starting);
            let connect = async {
                let client = self.connect().await?;
                self.relist(&client).await?;
                anyhow::Ok(client)
            };
            let patience = Duration::from_millis(limit).saturating_add(LATE_TIME);
            timeout(patience, connect)
                .await
                .map_err(|_| anyhow!("it did not answer within {} s", patience.as_secs()))?
        };
        let client = tokio::select! {
            client = start => client?,
            never = overdue => never,
        };
        let peer = client.peer().clone();
        link.note_overdue(false);
        link.enter(State::Ready(peer.clone()));
        tracing::info!(server = link.name, "server ready");
        tokio::select! {
            _ = client.waiting() => bail!("it closed the connection"),
            error = self.heartbeat(&peer) => Err(error),
            never = self.follow_lists(&peer) => Ok(never),
            never = self.follow_watches(&peer) => Ok(never),
        }
    }

    async fn install(&self) -> Result<()> {
        if !self.external.needs_install() {
            return Ok(());
        }
        self.link.enter(State::Installing);
        match self.external.install(false, |line| tracing::debug!(line, "install")).await {
            Err(error) if self.external.installed().is_some() => {
                tracing::warn!(
                    server = self.link.name,
                    error = format!("{error:#}"),
                    "the earlier install is used"
                );
                Ok(())
            }
            installed => installed,
        }
    }

    async fn relist(&self, peer: &Peer<RoleClient>) -> Result<(), ServiceError> {
        let outdated = self.link.standing.borrow().outdated;
        let listed =
            Offer::of(peer, &self.link.offer().unwrap_or_default()).await.map(|mut offer| {
                offer.changed = self.external.check_pins(&offer.tools);
                self.external.remember(&offer);
                self.link.publish(offer);
            });
        self.link.standing.send_modify(|standing| standing.relisted = outdated);
        listed
    }

    async fn follow_lists<Never>(&self, peer: &Peer<RoleClient>) -> Never {
        let mut standing = self.link.standing.subscribe();
        loop {
            standing.wait_for(|now| now.relisted < now.outdated).await.ok();
            if let Err(error) = self.relist(peer).await {
                tracing::warn!(server = self.link.name, %error, "the earlier lists stay");
            }
            // A server may answer each listing with another change.
            sleep(LEAST_PAUSE).await;
        }
    }

    /// Asks for news of the lists, and of the resources that hosts watch.
    async fn follow_watches<Never>(&self, peer: &Peer<RoleClient>) -> Never {
        let (mut watched, mut before) = (self.link.watched.subscribe(), BTreeSet::new());
        let declared = peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        loop {
            let uris: BTreeSet<String> = watched.borrow_and_update().keys().cloned().collect();
            let filter = SubscriptionFilter::builder()
                .tools_list_changed()
                .prompts_list_changed()
                .resources_list_changed();
            let filter =
                if uris.is_empty() { filter } else { filter.resource_subscriptions(&uris) };
            let filter = filter.build().supported_by(&declared);
            if is_old(peer) {
                let changes = uris.symmetric_difference(&before).map(|uri| {
                    let method = if uris.contains(uri) {
                        "resources/subscribe"
                    } else {
                        "resources/unsubscribe"
                    };
                    CustomRequest::new(method, Some(json!({ "uri": uri })))
                });
                // A server that cannot do it has no news to give.
                futures::future::join_all(
                    changes.map(|request| send(peer, request, HEARTBEAT_TIME)),
                )
                .await;
                before = uris;
            } else if filter != SubscriptionFilter::new() {
                let request =
                    SubscriptionsListenRequest::new(SubscriptionsListenRequestParams::new(filter));
                let request = ClientRequest::SubscriptionsListenRequest(request);
                if let Ok(mut listening) =
                    peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await
                {
                    let reply = tokio::select! {
                        _ = watched.changed() => None,
                        reply = &mut listening.rx => Some(reply),
                    };
                    match reply {
                        None => drop(listening.cancel(None).await),
                        Some(Ok(Err(ServiceError::McpError(_)))) => drop(watched.changed().await),
                        // The stream broke, and news may have been missed.
                        Some(_) => {
                            sleep(STABLE).await;
                            self.link.list_again();
                        }
                    }
                    continue;
                }
            }
            watched.changed().await.ok();
        }
    }

    async fn heartbeat(&self, peer: &Peer<RoleClient>) -> anyhow::Error {
        let interval = match self.external.site.settings.heartbeat_interval {
            0 => Duration::MAX,
            ms => Duration::from_millis(ms),
        };
        let method = if is_old(peer) { "ping" } else { "server/discover" };
        let mut missed = 0;
        while missed < MISSED_HEARTBEATS {
            sleep(interval).await;
            missed = match send(
                peer,
                CustomRequest::new(method, Some(json!({}))),
                interval.min(HEARTBEAT_TIME),
            )
            .await
            {
                // A server with one thread cannot answer during a call, which has its own limit.
                Err(ServiceError::Timeout { .. }) if self.link.may_be_busy() => 0,
                Err(ServiceError::Timeout { .. }) => missed + 1,
                Ok(()) | Err(ServiceError::McpError(_)) => {
                    self.link.note_overdue(false);
                    0
                }
                Err(error) => return error.into(),
            };
        }
        anyhow!("it stopped answering")
    }
}

fn is_old(peer: &Peer<RoleClient>) -> bool {
    peer.peer_info().is_none_or(|info| info.protocol_version.has_initialize())
}

async fn send(
    peer: &Peer<RoleClient>,
    request: CustomRequest,
    limit: Duration,
) -> Result<(), ServiceError> {
    let sent = peer.send_request_with_option(
        ClientRequest::CustomRequest(request),
        PeerRequestOptions::with_timeout(limit),
    );
    sent.await?.await_response().await.map(drop)
}
