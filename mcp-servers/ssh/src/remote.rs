//! One host, and its pooled connection.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use russh::Channel;
use russh::client::Msg;
use stratum_kit::host::{Host, Hosts};
use tokio::sync::Mutex;

use crate::account::Account;
use crate::auth;
use crate::connect::Session;
use crate::keys::KnownHosts;
use crate::settings::{KeyPolicy, Settings};
use crate::sftp::Sftp;
use crate::sudo::Sudo;

pub const MAX_JUMPS: usize = 8;

/// Every configured host. Making it connects to none.
#[derive(Clone)]
pub struct Inventory(pub Arc<IndexMap<String, Arc<Remote>>>);

pub struct Remote {
    pub alias: String,
    pub settings: Settings,
    pub known_hosts: KnownHosts,
    others: Weak<IndexMap<String, Arc<Remote>>>,
    pooled: Mutex<Option<Arc<Connection>>>,
    /// The user's session, and root's.
    pub(crate) sftp: [Mutex<Option<Arc<Sftp>>>; 2],
    pub(crate) sudo: Sudo,
    pub(crate) has_been_root: AtomicBool,
}

/// Whatever uses one holds it, so a new one can take its place in the pool.
pub struct Connection {
    pub session: Session,
    /// Something went unanswered on it.
    is_suspect: AtomicBool,
    _through: Option<Arc<Connection>>,
}

/// Marks the connection if it is dropped while the host has yet to answer.
struct Awaiting<'a>(Option<&'a Connection>);

impl Drop for Awaiting<'_> {
    fn drop(&mut self) {
        self.0.into_iter().for_each(Connection::suspect);
    }
}

impl Connection {
    pub fn suspect(&self) {
        self.is_suspect.store(true, Ordering::Relaxed);
    }

    pub fn is_sound(&self) -> bool {
        !self.is_suspect.load(Ordering::Relaxed) && !self.is_closed()
    }

    pub fn is_closed(&self) -> bool {
        self.session.is_closed()
    }
}

impl Inventory {
    pub fn new(settings: &IndexMap<String, Settings>, state: &Path) -> Self {
        let known_hosts = KnownHosts::new(state);
        let verdicts = Arc::default();
        Self(Arc::new_cyclic(|others| {
            let remote = |(alias, settings): (&String, &Settings)| {
                let (settings, known_hosts, others) =
                    (settings.clone(), known_hosts.clone(), Weak::clone(others));
                let remote = Remote {
                    alias: alias.clone(),
                    sudo: Sudo::new(alias, settings.sudo_password(), &verdicts),
                    settings,
                    known_hosts,
                    others,
                    pooled: Mutex::default(),
                    sftp: Default::default(),
                    has_been_root: false.into(),
                };
                (alias.clone(), Arc::new(remote))
            };
            settings.iter().map(remote).collect()
        }))
    }

    /// They work only while the inventory lives.
    pub fn hosts(&self) -> Hosts {
        Hosts(
            self.0
                .values()
                .map(|remote| Arc::new(Account::new(remote, false)) as Arc<dyn Host>)
                .collect(),
        )
    }
}

impl Remote {
    /// Its jump hosts, the nearest to it first.
    pub fn jumps(&self) -> Result<Vec<Arc<Self>>> {
        let (others, mut jumps) =
            (self.others.upgrade().unwrap_or_default(), Vec::<Arc<Self>>::new());
        while let Some(name) = jumps.last().map_or(self, |last| last).settings.jump_host.clone() {
            ensure!(
                name != self.alias && jumps.iter().all(|jump| jump.alias != name),
                "its jumpHost settings form a cycle at {name}"
            );
            jumps.push(Arc::clone(
                others
                    .get(&name)
                    .with_context(|| format!("its jumpHost {name} is not in ssh.hosts"))?,
            ));
        }
        ensure!(
            jumps.len() <= MAX_JUMPS,
            "it is {} jumps away, and the limit is {MAX_JUMPS}",
            jumps.len()
        );
        Ok(jumps)
    }

    pub(crate) fn jump(&self) -> Result<Option<Arc<Self>>> {
        Ok(self.jumps()?.into_iter().next())
    }

    pub fn is_connected(&self) -> bool {
        self.pooled
            .try_lock()
            .is_ok_and(|pooled| pooled.as_ref().is_some_and(|connection| connection.is_sound()))
    }

    /// Logs in, and times one round trip.
    pub async fn latency(&self) -> Result<Duration> {
        let (connection, _) = self.connection().await?;
        let started = Instant::now();
        self.in_time(async { Ok(connection.session.send_ping().await?) }).await?;
        Ok(started.elapsed())
    }

    /// With whether it is new.
    pub(crate) async fn connection(&self) -> Result<(Arc<Connection>, bool)> {
        let mut pooled = self.pooled.lock().await;
        if let Some(connection) = pooled.take().filter(|connection| connection.is_sound()) {
            return Ok((Arc::clone(pooled.insert(connection)), false));
        }
        let (mut session, _through) = self.dial().await?;
        self.in_time(auth::log_in(&mut session, &self.alias, &self.settings)).await?;
        Ok((
            Arc::clone(pooled.insert(Arc::new(Connection {
                session,
                is_suspect: false.into(),
                _through,
            }))),
            true,
        ))
    }

    /// A pooled connection may be dead or full. Nothing has run yet, so it is safe to try a new one.
    async fn channel(
        &self,
        tunnel: Option<(&str, u16)>,
    ) -> Result<(Channel<Msg>, Arc<Connection>)> {
        const TRIES: usize = 8;
        for _ in 0..TRIES {
            let (connection, is_new) = self.connection().await?;
            let mut awaiting = Awaiting(Some(&connection));
            let open = async {
                Ok(match tunnel {
                    Some((host, port)) => {
                        connection
                            .session
                            .channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 0)
                            .await?
                    }
                    None => connection.session.channel_open_session().await?,
                })
            };
            match self.in_time(open).await {
                Ok(channel) => {
                    awaiting.0 = None;
                    return Ok((channel, Arc::clone(&connection)));
                }
                Err(error)
                    if tunnel.is_some()
                        && matches!(
                            error.downcast_ref(),
                            Some(russh::Error::ChannelOpenFailure(_))
                        ) =>
                {
                    awaiting.0 = None;
                    return Err(error.context("it cannot reach the next host, or may not forward"));
                }
                Err(error)
                    if is_new
                        && !matches!(
                            error.downcast_ref(),
                            Some(russh::Error::ChannelOpenFailure(_))
                        ) =>
                {
                    return Err(error);
                }
                Err(_) => {}
            }
        }
        bail!("the server refuses to open a session")
    }

    /// Boxed, since a tunnel needs a connection, which may need a tunnel.
    pub(crate) fn tunnel<'a>(
        &'a self,
        host: &'a str,
        port: u16,
    ) -> BoxFuture<'a, Result<(Channel<Msg>, Arc<Connection>)>> {
        self.channel(Some((host, port))).boxed()
    }

    pub(crate) async fn session(&self) -> Result<(Channel<Msg>, Arc<Connection>)> {
        self.channel(None)
            .await
            .map_err(|error| anyhow!("cannot connect to {}: {error:#}", self.alias))
    }

    pub fn may_be_trusted(&self) -> bool {
        self.settings.host_key_policy == KeyPolicy::Tofu && matches!(self.pinned(), Ok(None))
    }

    /// It has no key of its own stored, and no authority vouches for it.
    pub async fn is_stranger(&self) -> bool {
        self.may_be_trusted()
            && (self.settings.host_authorities.is_empty() || self.connection().await.is_err())
    }
}
