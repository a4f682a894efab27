//! Opens a connection, and checks the host's key before anything secret is sent.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use russh::client::{self, Config, Handle};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};
use russh::{Preferred, cipher, kex};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::keys::Key;
use crate::known_hosts::{self, OpenSshKeys};
use crate::proxy;
use crate::remote::{Connection, Remote};
use crate::settings::KeyPolicy;

const MISSED_KEEPALIVES: usize = 3;
/// The kinds of key that a host may have, by a word in their names.
const FAMILIES: [&str; 3] = ["ed25519", "ecdsa", "rsa"];

/// Hardened hosts may offer only these, which the library leaves out by default.
const MORE_KEY_EXCHANGES: [kex::Name; 5] = [
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G16_SHA512,
    kex::DH_G18_SHA512,
];

pub type Session = Handle<Doorman>;

pub struct Doorman {
    expect: Expect,
    revoked: Vec<String>,
}

#[derive(Clone)]
enum Expect {
    Anything,
    Key(Key),
    /// A certificate for that name, by one of these authorities.
    Certificate {
        name: String,
        authorities: Vec<String>,
    },
    /// The handshake only serves to see the key.
    Nothing,
}

/// A handshake ended at this key.
#[derive(Debug)]
struct Presented(Key);

impl std::fmt::Display for Presented {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} {}", self.0.algorithm, self.0.fingerprint)
    }
}

impl client::Handler for Doorman {
    type Error = anyhow::Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool> {
        let (key, certificate) = match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => (Key::of(key), None),
            PublicKeyOrCertificate::Certificate(certificate) => {
                (Key::of(&PublicKey::from(certificate.public_key().clone())), Some(certificate))
            }
        };
        let authority = certificate
            .map(|certificate| Key::of(&PublicKey::from(certificate.signature_key().clone())));
        for key in [&key].into_iter().chain(&authority) {
            let is_revoked = self.revoked.iter().any(|revoked| key.is(revoked));
            ensure!(
                !is_revoked,
                "the key {} is REVOKED, so nothing was sent. The host needs a new one",
                key.fingerprint
            );
        }
        let is_trusted = match &self.expect {
            Expect::Anything => true,
            Expect::Key(known) => known.is(&key.fingerprint),
            Expect::Certificate { name, authorities } => {
                authority.is_some_and(|own| authorities.iter().any(|known| own.is(known)))
                    && certificate.is_some_and(|certificate| is_valid_for(certificate, name))
            }
            Expect::Nothing => false,
        };
        ensure!(is_trusted, Presented(key));
        Ok(true)
    }
}

/// Whether its signer is trusted is for the caller to say.
fn is_valid_for(certificate: &Certificate, name: &str) -> bool {
    let names = certificate.valid_principals();
    certificate.validate([&certificate.signature_key().fingerprint(HashAlg::Sha256)]).is_ok()
        && certificate.cert_type() == CertType::Host
        && certificate.critical_options().is_empty()
        && (names.is_empty() || known_hosts::is_match(names.iter().map(String::as_str), name))
}

impl Remote {
    /// The key that it must have.
    pub fn pinned(&self) -> Result<Option<Key>> {
        match &self.settings.host_key_hash {
            Some(hash) => Ok(Some(Key { fingerprint: hash.clone(), algorithm: String::new() })),
            None => self.known_hosts.get(&self.alias),
        }
    }

    /// The key that it shows now, of the pinned kind if it has one.
    pub async fn probe(&self) -> Result<Key> {
        let algorithm = self.pinned()?.map(|key| key.algorithm).unwrap_or_default();
        let error = self
            .shake_hands(Expect::Nothing, &algorithm)
            .await
            .err()
            .context("it showed no key")?;
        error.downcast().map(|Presented(key)| key)
    }

    /// Also returns the connection that it runs through.
    pub(crate) async fn dial(&self) -> Result<(Session, Option<Arc<Connection>>)> {
        let (alias, policy) = (&self.alias, self.settings.host_key_policy);
        if policy == KeyPolicy::Insecure {
            return self.shake_hands(Expect::Anything, "").await;
        }
        if !self.settings.host_authorities.is_empty() {
            let name = self.settings.host_key_alias.as_ref().unwrap_or(&self.settings.host).clone();
            let expect =
                Expect::Certificate { name, authorities: self.settings.host_authorities.clone() };
            match self.shake_hands(expect, "").await {
                // Its own key may still be known.
                Err(error) if error.is::<Presented>() => {}
                connected => return connected,
            }
        }
        let Some(known) = self.pinned()? else {
            let key = Presented(self.probe().await?);
            let why = if policy == KeyPolicy::Strict {
                ", its policy is strict and it has no hostKeyHash"
            } else {
                ""
            };
            bail!(
                "the host key of {alias} is not trusted ({key}){why}. Only the user can trust it, with `stratum ssh trust {alias}`"
            );
        };
        // A bare fingerprint does not say which of the host's keys it is of.
        let algorithms = if known.algorithm.is_empty() {
            FAMILIES.into()
        } else {
            vec![known.algorithm.as_str()]
        };
        let mut first = None;
        for algorithm in algorithms {
            match self.shake_hands(Expect::Key(known.clone()), algorithm).await {
                Err(error) if error.is::<Presented>() => first = first.or(Some(error)),
                connected => return connected,
            }
        }
        let advice = match self.settings.host_key_hash {
            Some(_) => "change its hostKeyHash".into(),
            None => format!("run `stratum ssh trust {alias} --force`"),
        };
        bail!(
            "the host key of {alias} has CHANGED, so nothing was sent. Someone may be intercepting the connection. \
             Expected {}, got {}. If the host was reinstalled, the user can {advice}",
            known.fingerprint,
            first.context("it showed no key")?
        )
    }

    async fn shake_hands(
        &self,
        expect: Expect,
        algorithm: &str,
    ) -> Result<(Session, Option<Arc<Connection>>)> {
        let (host, port) = (self.settings.host.trim_matches(['[', ']']), self.settings.port);
        ensure!(!host.is_empty(), "its entry in ssh.hosts has no \"host\"");
        let config = self.config(algorithm, matches!(expect, Expect::Certificate { .. }));
        // Read each time, so that a key which is revoked after an import stops working.
        let revoked = [
            OpenSshKeys::revoked_in(&OpenSshKeys::usual_files()),
            self.settings.revoked_keys.clone(),
        ]
        .concat();
        let doorman = Doorman { expect, revoked };
        if let Some(command) = &self.settings.proxy_command {
            ensure!(
                self.settings.jump_host.is_none(),
                "it has both a proxyCommand and a jumpHost; keep one"
            );
            let stream = proxy::start(command, &self.alias, &self.settings)?;
            let session = self.in_time(client::connect_stream(config, stream, doorman)).await;
            return Ok((session.context("through its proxyCommand")?, None));
        }
        let Some(jump) = self.jump()? else {
            let direct = async {
                let stream = TcpStream::connect((host, port)).await?;
                stream.set_nodelay(true)?;
                client::connect_stream(config, stream, doorman).await
            };
            return Ok((self.in_time(direct).await?, None));
        };
        let (tunnel, through) =
            jump.tunnel(host, port).await.with_context(|| format!("through {}", jump.alias))?;
        Ok((
            self.in_time(client::connect_stream(config, tunnel.into_stream(), doorman)).await?,
            Some(through),
        ))
    }

    pub(crate) async fn in_time<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.settings.connect_timeout.get();
        let done = timeout(Duration::from_millis(limit), step).await.ok();
        done.with_context(|| format!("it did not answer within {limit} ms (connectTimeout)"))?
    }

    fn config(&self, algorithm: &str, wants_certificate: bool) -> Arc<Config> {
        // A host that gains a key of another kind has not changed. RSA has three names for one key.
        let family =
            FAMILIES.into_iter().find(|family| algorithm.contains(family)).unwrap_or_default();
        let is_rsa = family == "rsa";
        let mut key = Preferred::DEFAULT.key.into_owned();
        key.sort_by_key(|own: &Algorithm| {
            (!own.as_str().contains(family), !is_rsa && own.as_str() != algorithm)
        });
        // Processors do this one in hardware.
        let mut ciphers = Preferred::DEFAULT.cipher.into_owned();
        ciphers.sort_by_key(|name| *name != cipher::AES_256_GCM);
        let mut config = Config::default();
        config.preferred.kex.to_mut().extend(MORE_KEY_EXCHANGES);
        if wants_certificate {
            config.preferred.host_key_certificates = key.clone().into();
        }
        (config.preferred.key, config.preferred.cipher) = (key.into(), ciphers.into());
        config.keepalive_interval =
            Some(Duration::from_millis(self.settings.keepalive_interval.get()));
        config.keepalive_max = MISSED_KEEPALIVES;
        Arc::new(config)
    }
}
