//! Logs in: with the configured keys, then the agent, then the password. It never prompts.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use russh::MethodKind;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse as Prompted};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{self, Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use stratum_kit::files;

use crate::connect::Session;
use crate::settings::{Settings, secret_variable};

const MAX_KEY_BYTES: u64 = 64 << 10;
const USUAL_AGENT: &str =
    if cfg!(windows) { r"\\.\pipe\openssh-ssh-agent" } else { "$SSH_AUTH_SOCK" };
const MAX_PROMPT_ROUNDS: usize = 3;

#[derive(Clone, Copy)]
enum Way {
    Key,
    Agent,
    Password,
}

struct Login<'a> {
    session: &'a mut Session,
    alias: &'a str,
    settings: &'a Settings,
    user: String,
}

pub async fn log_in(session: &mut Session, alias: &str, settings: &Settings) -> Result<()> {
    let (has_key, has_password) =
        (settings.key_files().next().is_some(), !matches!(settings.password(alias), Ok(None)));
    let ways = [
        (Way::Key, has_key),
        (
            Way::Agent,
            settings
                .use_agent
                .unwrap_or(settings.agent_socket.is_some() || !has_key && !has_password),
        ),
        (Way::Password, has_password),
    ];
    let (mut login, mut failures) =
        (Login { session, alias, settings, user: settings.login() }, Vec::new());
    ensure!(!login.user.is_empty(), "its entry in ssh.hosts has no \"user\"");
    for (way, _) in ways.into_iter().filter(|(_, is_set)| *is_set) {
        let outcome = match way {
            Way::Key => login.with_keys().await,
            Way::Agent => login.with_agent().await,
            Way::Password => login.with_password().await,
        };
        let Err(error) = outcome else { return Ok(()) };
        if login.session.is_closed() {
            failures.push("the server hung up, as it does after too many tries (MaxAuthTries); name the right key in privateKey".into());
            break;
        }
        failures.push(format!("{error:#}"));
    }
    ensure!(!failures.is_empty(), "it has no way to log in; set privateKey, useAgent or password");
    bail!("authentication failed: {}", failures.join("; "))
}

impl Login<'_> {
    async fn with_keys(&mut self) -> Result<()> {
        let mut failures = IndexSet::new();
        for file in self.settings.key_files() {
            let Err(error) = self.with_key(file).await else { return Ok(()) };
            failures.insert(format!("{error:#}"));
        }
        bail!(Vec::from_iter(failures).join("; "))
    }

    async fn with_key(&mut self, file: &Path) -> Result<()> {
        let (settings, alias, file) =
            (self.settings.clone(), self.alias.to_owned(), file.to_owned());
        // Unlocking a key is slow on purpose.
        let key =
            Arc::new(tokio::task::spawn_blocking(move || load(&file, &settings, &alias)).await??);
        let hashes = self.hashes_for(key.public_key()).await?;
        for certificate in
            self.certificates_of(key.public_key()).into_iter().map(Some).chain([None])
        {
            for hash in &hashes {
                let key = PrivateKeyWithHashAlg::new(Arc::clone(&key), *hash);
                let result = match certificate.clone() {
                    Some(certificate) => {
                        self.session.authenticate_openssh_cert(&self.user, key, certificate).await
                    }
                    None => self.session.authenticate_publickey(&self.user, key).await,
                };
                if result?.success() {
                    return Ok(());
                }
            }
        }
        bail!("the server refused its privateKey")
    }

    fn certificates_of(&self, key: &PublicKey) -> Vec<Certificate> {
        let beside = self.settings.key_files().map(|file| {
            format!("{}-cert.pub", file.to_string_lossy().trim_end_matches(".pub")).into()
        });
        let files = self.settings.certificates.iter().cloned().chain(beside);
        let certificates =
            files.filter_map(|file| Certificate::from_openssh(read(&file).ok()?.trim()).ok());
        certificates.filter(|certificate| certificate.public_key() == key.key_data()).collect()
    }

    async fn with_agent(&mut self) -> Result<()> {
        let chosen = self.settings.agent_socket.as_deref();
        let socket = match chosen.unwrap_or(USUAL_AGENT) {
            variable if variable.starts_with('$') => {
                std::env::var_os(variable.trim_matches(['$', '{', '}'])).unwrap_or_default().into()
            }
            path => files::expand_tilde(Path::new(path)),
        };
        #[cfg(unix)]
        let agent = AgentClient::connect_uds(socket).await;
        #[cfg(windows)]
        let agent = AgentClient::connect_named_pipe(socket).await;
        let mut agent = agent.map_err(|_| {
            anyhow!("no SSH agent answers ({})", chosen.map_or("SSH_AUTH_SOCK", |_| "agentSocket"))
        })?;
        let mut identities = agent.request_identities().await.context("the SSH agent failed")?;
        // A server allows few tries.
        let configured: Vec<_> =
            self.settings.key_files().filter_map(|file| public_half(file)).collect();
        let is_configured = |identity: &AgentIdentity| {
            configured.iter().any(|key| key.key_data() == identity.public_key().key_data())
        };
        identities.retain(|identity| is_configured(identity) || !self.settings.identities_only);
        identities.sort_by_key(|identity| !is_configured(identity));
        let count = stratum_kit::text::count(identities.len(), "key");
        let mut tries = Vec::new();
        for identity in identities {
            let key = identity.public_key();
            let certified = self.certificates_of(&key).into_iter().map(|certificate| {
                AgentIdentity::Certificate { certificate, comment: String::new() }
            });
            let forms: Vec<_> = certified.chain([identity.clone()]).collect();
            for (round, hash) in self.hashes_for(&key).await?.into_iter().enumerate() {
                tries.extend(
                    forms
                        .iter()
                        .map(|form| (round > 0 && !is_configured(&identity), form.clone(), hash)),
                );
            }
        }
        tries.sort_by_key(|(is_last_resort, ..)| *is_last_resort);
        for (_, identity, hash) in tries {
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    self.session
                        .authenticate_publickey_with(&self.user, key, hash, &mut agent)
                        .await
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    self.session
                        .authenticate_certificate_with(&self.user, certificate, hash, &mut agent)
                        .await
                }
            };
            if result?.success() {
                return Ok(());
            }
        }
        bail!("the agent has {count}, and the server took none")
    }

    async fn with_password(&mut self) -> Result<()> {
        let password = self.settings.password(self.alias)?.unwrap_or_default();
        let AuthResult::Failure { remaining_methods: offered, .. } =
            self.session.authenticate_none(&self.user).await?
        else {
            return Ok(());
        };
        let is_in = if offered.contains(&MethodKind::Password) {
            self.session.authenticate_password(&self.user, password).await?.success()
        } else {
            ensure!(
                offered.contains(&MethodKind::KeyboardInteractive),
                "the server takes no passwords"
            );
            self.answer_prompts(&password).await?
        };
        ensure!(is_in, "the server refused the password");
        Ok(())
    }

    async fn answer_prompts(&mut self, password: &str) -> Result<bool> {
        let mut reply =
            self.session.authenticate_keyboard_interactive_start(&self.user, None).await?;
        for _ in 0..MAX_PROMPT_ROUNDS {
            let Prompted::InfoRequest { prompts, .. } = reply else { break };
            let answers = prompts
                .iter()
                .map(|prompt| if prompt.echo { String::new() } else { password.into() });
            reply =
                self.session.authenticate_keyboard_interactive_respond(answers.collect()).await?;
        }
        Ok(matches!(reply, Prompted::Success))
    }

    /// New servers refuse RSA with SHA-1, and old ones know nothing else. OpenSSH announces SHA-512
    /// even where it is set to refuse it.
    async fn hashes_for(&self, key: &PublicKey) -> Result<Vec<Option<HashAlg>>> {
        let best = if key.algorithm().is_rsa() {
            self.session.best_supported_rsa_hash().await?.flatten()
        } else {
            None
        };
        Ok([best]
            .into_iter()
            .chain((best == Some(HashAlg::Sha512)).then_some(Some(HashAlg::Sha256)))
            .collect())
    }
}

fn load(file: &Path, settings: &Settings, alias: &str) -> Result<PrivateKey> {
    let text = read(file).context("its privateKey cannot be read")?;
    let unsupported = || {
        anyhow!(
            "its privateKey is not a private key in a supported format; `ssh-keygen -p -f <file>` converts an old one"
        )
    };
    let is_locked = match keys::decode_secret_key(&text, None) {
        Ok(key) => return Ok(key),
        Err(error) => {
            matches!(error, keys::Error::KeyIsEncrypted)
                || text.contains("BEGIN ENCRYPTED")
                || text.contains("Encryption: aes")
        }
    };
    ensure!(is_locked, unsupported());
    let passphrase = settings.passphrase(alias)?;
    let passphrase = passphrase.with_context(|| {
        format!(
            "its privateKey needs a passphrase; set passphrase or {}, or use the agent",
            secret_variable(alias)
        )
    })?;
    keys::decode_secret_key(&text, Some(&passphrase))
        .map_err(|_| anyhow!("the passphrase of its privateKey is wrong"))
}

/// A locked key has it in the clear.
fn public_half(path: &Path) -> Option<PublicKey> {
    let inside = read(path).ok().and_then(|text| PrivateKey::from_openssh(text).ok());
    let beside = || {
        [path.with_added_extension("pub"), path.into()]
            .iter()
            .find_map(|path| PublicKey::from_openssh(read(path).ok()?.trim()).ok())
    };
    inside.map(|key| key.public_key().clone()).or_else(beside)
}

fn read(path: &Path) -> Result<String> {
    let path = files::expand_tilde(path);
    ensure!(path.metadata()?.len() <= MAX_KEY_BYTES && path.is_file(), "it is not a key file");
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{FEFF}').into())
}
