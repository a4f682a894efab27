//! One entry of `ssh.hosts`. Times are in milliseconds.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
#[schemars(rename = "SshHost")]
pub struct Settings {
    pub host: String,
    pub user: Option<String>,
    pub port: u16,
    pub private_key: Option<PathBuf>,
    /// More keys, which are tried after `privateKey`.
    pub private_keys: Vec<PathBuf>,
    /// Besides the one that lies beside a key, as `<key>-cert.pub`.
    pub certificates: Vec<PathBuf>,
    pub passphrase: Option<String>,
    pub password: Option<String>,
    pub sudo_password: Option<String>,
    pub use_agent: Option<bool>,
    /// A path, or `$VAR` for the one in that variable.
    pub agent_socket: Option<String>,
    /// Of the agent's keys, offer only those that are named here.
    pub identities_only: bool,
    /// A shell command whose input and output lead to the host. It may use `%h`, `%p`, `%r` and `%n`.
    pub proxy_command: Option<String>,
    /// Fingerprints of the authorities whose host certificates are trusted.
    pub host_authorities: Vec<String>,
    /// The name that such a certificate must have, if it is not `host`.
    pub host_key_alias: Option<String>,
    /// Fingerprints that are never trusted.
    pub revoked_keys: Vec<String>,
    /// A target can name one, as `tag:web`.
    pub tags: Vec<String>,
    pub jump_host: Option<String>,
    pub host_key_policy: KeyPolicy,
    pub host_key_hash: Option<String>,
    pub confirm_all: bool,
    pub connect_timeout: NonZeroU64,
    pub command_timeout: NonZeroU64,
    /// Three that go unanswered end the connection.
    pub keepalive_interval: NonZeroU64,
    pub max_bytes: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyPolicy {
    Tofu,
    Strict,
    Insecure,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            host: String::new(),
            user: None,
            port: 22,
            private_key: None,
            passphrase: None,
            password: None,
            use_agent: None,
            private_keys: Vec::new(),
            certificates: Vec::new(),
            sudo_password: None,
            agent_socket: None,
            identities_only: false,
            proxy_command: None,
            host_authorities: Vec::new(),
            host_key_alias: None,
            revoked_keys: Vec::new(),
            tags: Vec::new(),
            jump_host: None,
            host_key_policy: KeyPolicy::Tofu,
            host_key_hash: None,
            confirm_all: false,
            connect_timeout: const { NonZeroU64::new(10_000).unwrap() },
            command_timeout: const { NonZeroU64::new(30_000).unwrap() },
            keepalive_interval: const { NonZeroU64::new(10_000).unwrap() },
            max_bytes: const { NonZeroUsize::new(256 << 10).unwrap() },
        }
    }
}

impl Settings {
    pub fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    pub fn login(&self) -> String {
        let own = || {
            ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok())
        };
        self.user.clone().or_else(own).unwrap_or_default()
    }

    pub fn key_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.private_key.iter().chain(&self.private_keys)
    }

    /// With a variable that is not set, the user is asked.
    pub fn sudo_password(&self) -> Option<String> {
        let written = self.sudo_password.as_deref()?;
        let password = written
            .strip_prefix("env:")
            .map_or(Some(written.into()), |name| std::env::var(name).ok());
        password.filter(|password| !password.is_empty())
    }

    pub fn passphrase(&self, alias: &str) -> Result<Option<String>> {
        secret(self.passphrase.as_deref(), alias)
    }

    /// Beside a key, the alias's variable is its passphrase, which no server may see.
    pub fn password(&self, alias: &str) -> Result<Option<String>> {
        match (&self.password, self.key_files().next()) {
            (None, Some(_)) => Ok(None),
            (written, _) => secret(written.as_deref(), alias),
        }
    }
}

pub fn secret_variable(alias: &str) -> String {
    let name: String = alias
        .chars()
        .map(|char| if char.is_ascii_alphanumeric() { char.to_ascii_uppercase() } else { '_' })
        .collect();
    format!("STRATUM_SSH_{name}_SECRET")
}

fn secret(written: Option<&str>, alias: &str) -> Result<Option<String>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let fallback = || variable(&secret_variable(alias));
    match written
        .filter(|written| !written.is_empty())
        .map(|written| (written, written.strip_prefix("env:")))
    {
        None => Ok(fallback()),
        Some((literal, None)) => Ok(Some(literal.into())),
        Some((_, Some(name))) => match variable(name).or_else(fallback) {
            None => bail!("neither {name} nor {} is set", secret_variable(alias)),
            found => Ok(found),
        },
    }
}
