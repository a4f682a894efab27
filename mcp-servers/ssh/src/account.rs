//! A host as the tools use it: as the user who logs in, or as root.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use russh::client::Msg;
use russh::{Channel, ChannelMsg};
use stratum_kit::host::{Command, Host, Kind, Piped, Reader, Rules, Running, Stat, Stranger};

use crate::keys::Key;
use crate::remote::Remote;
use crate::settings::Settings;
use crate::sftp::Sftp;
use crate::{process, script};

#[derive(Clone)]
pub struct Account {
    pub remote: Arc<Remote>,
    is_root: bool,
}

impl Account {
    pub fn new(remote: &Arc<Remote>, is_root: bool) -> Self {
        Self { remote: Arc::clone(remote), is_root }
    }

    /// The shell then waits for one line. Returns what has been read of its stderr.
    pub async fn start_shell(&self, channel: &mut Channel<Msg>) -> Result<String> {
        channel.exec(true, script::BOOTSTRAP).await?;
        if !self.is_root {
            return Ok(String::new());
        }
        let elevated = self.remote.in_time(self.remote.sudo.elevate(channel)).await;
        self.remote.has_been_root.store(elevated.is_ok(), Ordering::Relaxed);
        if elevated.is_err() {
            // sudo would wait for another password.
            channel.close().await.ok();
        }
        elevated
    }

    pub async fn sftp(&self) -> Result<Arc<Sftp>> {
        let mut kept = self.remote.sftp[usize::from(self.is_root)].lock().await;
        if let Some(sftp) = kept.take().filter(|sftp| sftp.is_sound()) {
            return Ok(Arc::clone(kept.insert(sftp)));
        }
        let (mut channel, connection) = self.remote.session().await?;
        if self.is_root {
            self.start_shell(&mut channel).await?;
        }
        let start = async {
            self.start_sftp_server(&mut channel).await?;
            Sftp::start(channel, connection).await
        };
        let sftp = self
            .remote
            .in_time(start)
            .await
            .with_context(|| format!("{} offers no SFTP", self.alias()))?;
        Ok(Arc::clone(kept.insert(Arc::new(sftp))))
    }

    async fn start_sftp_server(&self, channel: &mut Channel<Msg>) -> Result<()> {
        if self.is_root {
            channel.data(script::SFTP_SERVER.as_bytes()).await?;
        } else {
            channel.request_subsystem(true, "sftp").await?;
        }
        loop {
            match channel.wait().await {
                Some(ChannelMsg::Success) if !self.is_root => return Ok(()),
                Some(ChannelMsg::Data { .. }) if self.is_root => return Ok(()),
                Some(ChannelMsg::Close) | None if self.is_root => bail!(
                    "with sudo it needs OpenSSH's sftp-server program, which is not installed there"
                ),
                Some(ChannelMsg::Failure) | None => bail!("the server refused it"),
                Some(_) => {}
            }
        }
    }

    /// Its jump hosts, the nearest to us first, and then itself.
    fn route(&self) -> Result<impl Iterator<Item = Arc<Remote>>> {
        Ok(self.remote.jumps()?.into_iter().rev().chain([Arc::clone(&self.remote)]))
    }
}

#[async_trait]
impl Host for Account {
    fn alias(&self) -> &str {
        &self.remote.alias
    }

    fn tags(&self) -> &[String] {
        &self.remote.settings.tags
    }

    fn rules(&self) -> Rules {
        let Settings { confirm_all, command_timeout, max_bytes, .. } = self.remote.settings;
        Rules {
            confirms_all: confirm_all,
            timeout: Duration::from_millis(command_timeout.get()),
            max_bytes: max_bytes.get(),
        }
    }

    fn as_root(&self) -> Arc<dyn Host> {
        Arc::new(Self::new(&self.remote, true))
    }

    fn is_root(&self) -> bool {
        self.is_root
    }

    async fn try_sudo(&self) -> Result<()> {
        if self.remote.has_been_root.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.remote.sudo.forget_refusal();
        let (mut channel, _connection) = self.remote.session().await?;
        self.start_shell(&mut channel).await?;
        Ok(channel.close().await?)
    }

    fn use_sudo_password(&self, password: &str) {
        self.remote.sudo.use_password(password);
    }

    async fn stranger(&self) -> Option<Stranger> {
        for hop in self.route().ok()? {
            if hop.is_stranger().await {
                // If it cannot be reached, the call itself says why.
                let Key { fingerprint, algorithm } = hop.probe().await.ok()?;
                return Some(Stranger {
                    alias: hop.alias.clone(),
                    address: hop.settings.address(),
                    algorithm,
                    fingerprint,
                });
            }
        }
        None
    }

    fn trust(&self, Stranger { alias, algorithm, fingerprint, .. }: &Stranger) -> Result<()> {
        let hop = self.route()?.find(|hop| hop.alias == *alias && hop.may_be_trusted());
        let key = Key { fingerprint: fingerprint.clone(), algorithm: algorithm.clone() };
        hop.map_or(Ok(()), |hop| hop.known_hosts.set(alias, &key, &hop.settings.host))
    }

    async fn start(&self, command: &Command) -> Result<Running> {
        process::start(self, command).await
    }

    async fn pipe(&self, words: &[&str], cwd: Option<&str>, env: &[(&str, &str)]) -> Result<Piped> {
        process::pipe(self, script::program(words, cwd, env)).await
    }

    async fn resolve(&self, path: &str) -> Result<String> {
        let sftp = self.sftp().await?;
        match sftp.resolve(path).await {
            // It comes first in every file call, and changes nothing: the place to find a link dead.
            Err(_) if !sftp.is_sound() => self.sftp().await?.resolve(path).await,
            resolved => resolved,
        }
    }

    async fn stat(&self, path: &str) -> Result<Option<Stat>> {
        self.sftp().await?.stat(path).await
    }

    async fn open(&self, path: &str, offset: u64) -> Result<Reader> {
        self.sftp().await?.read(path, offset).await
    }

    async fn write(&self, path: &str, bytes: &[u8], mode: Option<u32>) -> Result<()> {
        self.sftp().await?.write(path, bytes, mode).await
    }

    async fn check_writable(&self, path: &str) -> Result<()> {
        self.sftp().await?.check_writable(path).await
    }

    async fn remove(&self, path: &str) -> Result<()> {
        self.sftp().await?.remove(path).await
    }

    async fn list(&self, path: &str, most: usize) -> Result<Vec<(String, Kind)>> {
        self.sftp().await?.list(path, most).await
    }
}
