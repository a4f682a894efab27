//! One host, and its pooled connection.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use russh::Channel;
use russh::client::Msg;
use stratum_kit::host::{
    Command, Host, Hosts, Kind, Piped, Reader, Rules, Running, Stat, Stranger,
};
use tokio::sync::Mutex;

use crate::connect::Session;
use crate::keys::{Key, KnownHosts};
use crate::settings::{KeyPolicy, Settings};
use crate::sftp::Sftp;
use crate::{auth, process, script};

const MAX_JUMPS: usize = 2;

/// Every configured host. Making it connects to none.
#[derive(Clone)]
pub struct Inventory(pub Arc<IndexMap<String, Arc<Remote>>>);

pub struct Remote {
    pub alias: String,
    pub settings: Settings,
    pub known_hosts: KnownHosts,
    others: Weak<IndexMap<String, Arc<Remote>>>,
    pooled: Mutex<Option<Arc<Connection>>>,
    sftp: Mutex<Option<Arc<Sftp>>>,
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
        Self(Arc::new_cyclic(|others| {
            let remote = |(alias, settings): (&String, &Settings)| {
                let (settings, known_hosts, others) =
                    (settings.clone(), known_hosts.clone(), Weak::clone(others));
                let remote = Remote {
                    alias: alias.clone(),
                    settings,
                    known_hosts,
                    others,
                    pooled: Mutex::default(),
                    sftp: Mutex::default(),
                };
                (alias.clone(), Arc::new(remote))
            };
            settings.iter().map(remote).collect()
        }))
    }

    /// They work only while the inventory lives.
    pub fn hosts(&self) -> Hosts {
        Hosts(self.0.values().map(|remote| Arc::clone(remote) as Arc<dyn Host>).collect())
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
    async fn connection(&self) -> Result<(Arc<Connection>, bool)> {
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

    async fn session(&self) -> Result<(Channel<Msg>, Arc<Connection>)> {
        self.channel(None)
            .await
            .map_err(|error| anyhow!("cannot connect to {}: {error:#}", self.alias))
    }

    pub(crate) async fn sftp(&self) -> Result<Arc<Sftp>> {
        let mut kept = self.sftp.lock().await;
        if let Some(sftp) = kept.take().filter(|sftp| sftp.is_sound()) {
            return Ok(Arc::clone(kept.insert(sftp)));
        }
        let (channel, connection) = self.session().await?;
        let sftp = self.in_time(Sftp::start(channel, connection)).await;
        Ok(Arc::clone(
            kept.insert(Arc::new(sftp.with_context(|| format!("{} offers no SFTP", self.alias))?)),
        ))
    }

    pub fn may_be_trusted(&self) -> bool {
        self.settings.host_key_policy == KeyPolicy::Tofu && matches!(self.pinned(), Ok(None))
    }
}

#[async_trait]
impl Host for Remote {
    fn alias(&self) -> &str {
        &self.alias
    }

    fn rules(&self) -> Rules {
        let Settings { confirm_all, command_timeout, max_bytes, .. } = self.settings;
        Rules {
            confirms_all: confirm_all,
            timeout: Duration::from_millis(command_timeout.get()),
            max_bytes: max_bytes.get(),
        }
    }

    async fn stranger(&self) -> Option<Stranger> {
        let jumps = self.jumps().ok()?;
        let unknown =
            jumps.iter().rev().map(Arc::as_ref).chain([self]).find(|hop| hop.may_be_trusted())?;
        // If it cannot be reached, the call itself says why.
        let Key { fingerprint, algorithm } = unknown.probe().await.ok()?;
        Some(Stranger {
            alias: unknown.alias.clone(),
            address: unknown.settings.address(),
            algorithm,
            fingerprint,
        })
    }

    fn trust(&self, Stranger { alias, algorithm, fingerprint, .. }: &Stranger) -> Result<()> {
        let jumps = self.jumps()?;
        let hop = jumps
            .iter()
            .map(Arc::as_ref)
            .chain([self])
            .find(|hop| hop.alias == *alias && hop.may_be_trusted());
        let key = Key { fingerprint: fingerprint.clone(), algorithm: algorithm.clone() };
        hop.map_or(Ok(()), |hop| self.known_hosts.set(alias, &key, &hop.settings.host))
    }

    async fn start(&self, command: &Command) -> Result<Running> {
        let (channel, connection) = self.session().await?;
        process::start(channel, connection, command).await
    }

    async fn pipe(&self, words: &[&str], cwd: Option<&str>, env: &[(&str, &str)]) -> Result<Piped> {
        let (channel, connection) = self.session().await?;
        process::pipe(channel, connection, script::program(words, cwd, env)).await
    }

    async fn resolve(&self, path: &str) -> Result<String> {
        match self.sftp().await?.resolve(path).await {
            // It comes first in every file call, and changes nothing: the place to find a link dead.
            Err(_) if self.sftp.lock().await.as_ref().is_some_and(|sftp| !sftp.is_sound()) => {
                self.sftp().await?.resolve(path).await
            }
            resolved => resolved,
        }
    }

    async fn stat(&self, path: &str) -> Result<Option<Stat>> {
        self.sftp().await?.stat(path).await
    }

    async fn open(&self, path: &str) -> Result<Reader> {
        self.sftp().await?.read(path).await
    }

    async fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.sftp().await?.write(path, bytes).await
    }

    async fn list(&self, path: &str, most: usize) -> Result<Vec<(String, Kind)>> {
        self.sftp().await?.list(path, most).await
    }
}
