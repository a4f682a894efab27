//! Who may come in over HTTP. Each token has a service of its own, so no session is valid with another.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use stratum_hub::bus::Grant;
use stratum_kit::{Redactor, lock};

use super::tokens::{self, OWNER, Store, Token};
use super::{Handler, Hub, Stamp, Tenant};
use crate::term;

const MAX_BODY_BYTES: usize = 16 << 20;
/// An old host that is left open overnight keeps its session.
const IDLE_TIME: Duration = Duration::from_secs(24 * 3600);
/// How long a reply is kept for a host that lost its stream.
const REPLAY_TIME: Duration = Duration::from_secs(1);
/// For the cancelled calls of a revoked token to say so. A client that gets no reply waits for its own timeout.
const LAST_REPLY_TIME: Duration = Duration::from_millis(250);

pub struct Member {
    pub tenant: Arc<Tenant>,
    pub sessions: Arc<LocalSessionManager>,
    pub service: StreamableHttpService<Handler, LocalSessionManager>,
    pub sees_all_metrics: bool,
}

pub struct Roster {
    hub: Arc<Hub>,
    owner: Arc<Member>,
    /// `None` lets everyone in.
    owner_hash: Option<String>,
    store: Store,
    named: Mutex<Named>,
}

/// By hash.
#[derive(Default)]
struct Named {
    stamp: Stamp,
    tokens: HashMap<String, Token>,
    /// Those that have come in.
    members: HashMap<String, (Token, Arc<Member>)>,
}

pub enum Refused {
    Missing,
    Unknown,
    Expired(String),
}

impl Roster {
    pub fn new(hub: &Arc<Hub>, owner_secret: Option<&str>) -> Self {
        Self {
            hub: Arc::clone(hub),
            owner: Member::new(
                Tenant::new(
                    hub,
                    Grant { token: owner_secret.map(|_| OWNER.into()), ..Grant::default() },
                ),
                true,
            ),
            owner_hash: owner_secret.map(tokens::hash),
            store: Store::of(&hub.workspace().config.places),
            named: Mutex::default(),
        }
    }

    /// Only hashes are compared, so the time that it takes tells nothing of a secret.
    pub fn admit(&self, secret: Option<&str>) -> Result<Arc<Member>, Refused> {
        let hash = secret.map(tokens::hash);
        if self.owner_hash.is_none() || hash == self.owner_hash {
            return Ok(Arc::clone(&self.owner));
        }
        let hash = hash.ok_or(Refused::Missing)?;
        self.refresh();
        let Named { tokens, members, .. } = &mut *lock(&self.named);
        let token = tokens.get(&hash).ok_or(Refused::Unknown)?;
        if token.has_expired() {
            return Err(Refused::Expired(token.name.clone()));
        }
        let (_, member) = members.entry(hash).or_insert_with(|| {
            self.hub.workspace().config.redactor.learn(&Redactor::new(secret.map(String::from)));
            (token.clone(), Member::new(Tenant::new(&self.hub, token.grant()), token.metrics))
        });
        Ok(Arc::clone(member))
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        let named = lock(&self.named);
        [&self.owner]
            .into_iter()
            .chain(named.members.values().map(|(_, member)| member))
            .cloned()
            .collect()
    }

    /// Ends all that belongs to a token which was revoked or changed, or has expired.
    pub fn refresh(&self) {
        let (now, mut named) = (Stamp::of(&self.store.0), lock(&self.named));
        let Named { stamp, tokens, members } = &mut *named;
        if *stamp != now {
            let stored = self
                .store
                .read()
                .inspect_err(|error| term::warn(format!("no named token is accepted: {error:#}")));
            *tokens =
                stored.into_iter().flatten().map(|token| (token.sha256.clone(), token)).collect();
            *stamp = now;
        }
        for (_, (_, member)) in members
            .extract_if(|hash, (token, _)| token.has_expired() || tokens.get(hash) != Some(token))
        {
            let has_calls = member.tenant.count_running() > 0;
            member.tenant.stop.cancel();
            let jobs = self.hub.workspace().jobs().clone();
            tokio::spawn(async move {
                if has_calls {
                    tokio::time::sleep(LAST_REPLY_TIME).await;
                }
                member.service.config.cancellation_token.cancel();
                member.sessions.sessions.write().await.clear();
                jobs.stop_those_of(&member.tenant.session).await
            });
        }
    }
}

impl Member {
    fn new(tenant: Arc<Tenant>, sees_all_metrics: bool) -> Arc<Self> {
        let mut sessions = LocalSessionManager::default();
        let limits = &mut sessions.session_config;
        (limits.keep_alive, limits.completed_cache_ttl, limits.sse_retry) =
            (Some(IDLE_TIME), REPLAY_TIME, None);
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_json_response(true)
            .with_sse_retry(None)
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            .with_cancellation_token(tenant.hub.stop.child_token());
        let (served, sessions) = (Arc::clone(&tenant), Arc::new(sessions));
        let service = StreamableHttpService::new(
            move || Ok(Handler::new(&served)),
            Arc::clone(&sessions),
            config,
        );
        Arc::new(Self { tenant, sessions, service, sees_all_metrics })
    }
}
