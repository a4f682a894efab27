//! Logging in to a server with OAuth, and keeping its tokens.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, OAuthClientConfig, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use stratum_kit::Redactor;
use stratum_kit::files::{self, Access};

use super::External;
use crate::address::Address;

const VERSION: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Login {
    version: u32,
    /// Tokens go to this URL and to no other.
    url: String,
    credentials: Option<StoredCredentials>,
    /// From registration. A refresh needs it.
    client_secret: Option<String>,
    /// The server's latest refusal, which says where to log in and for which scopes.
    challenge: Option<String>,
}

#[derive(Clone)]
struct Vault {
    file: PathBuf,
    url: String,
    redactor: Redactor,
}

/// A login that waits for the user's visit to [`Self::page`].
pub struct Pending {
    session: AuthorizationSession,
    vault: Vault,
    client_secret: Option<String>,
}

impl External {
    /// Notes the refusal for the next login, and says what to do.
    pub(in crate::bus) fn challenged(&self, challenge: &str) -> String {
        if self.server.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            return "it does not accept its Authorization header; check the token".into();
        }
        let challenge = Some(challenge.to_owned()).filter(|challenge| !challenge.is_empty());
        // A login can also find its way without it.
        self.vault().update(|login| login.challenge = challenge).ok();
        format!("it needs a login; run `stratum mcp login {}`", self.server.name)
    }

    /// `None` unless the user has logged in.
    pub(super) async fn authorised_client(&self) -> Result<Option<AuthClient<reqwest::Client>>> {
        let Login { credentials: Some(credentials), client_secret, .. } = self.vault().read()
        else {
            return Ok(None);
        };
        let mut manager = self.manager().await?;
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        if let Some(secret) = self.server.oauth.client_secret.clone().or(client_secret) {
            manager.configure_client(
                OAuthClientConfig::new(credentials.client_id, self.url()?)
                    .with_client_secret(secret),
            )?;
        }
        Ok(Some(AuthClient::new(self.client()?, manager)))
    }

    pub async fn begin_login(&self, redirect: &str) -> Result<Pending> {
        let (settings, vault, mut manager) =
            (&self.server.oauth, self.vault(), self.manager().await?);
        let Login { credentials, challenge, .. } = vault.read();
        let metadata =
            manager.resolve_metadata_from_challenge(challenge.as_deref()).await?.metadata;
        let takes_url = metadata.additional_fields.get("client_id_metadata_document_supported")
            == Some(&json!(true));
        manager.set_metadata(metadata);

        let mut scopes = settings.scopes.clone();
        let wants_more =
            challenge.is_some_and(|challenge| challenge.contains("insufficient_scope"));
        if wants_more {
            scopes
                .extend(credentials.into_iter().flat_map(|credentials| credentials.granted_scopes));
        }
        if wants_more || scopes.is_empty() {
            scopes = manager.select_scopes(Some(&scopes.join(" ")), &[]);
        }
        let mut request = AuthorizationRequest::new(redirect).with_scopes(&scopes);
        let mut client_secret = None;
        match (&settings.client_id, &settings.client_metadata_url) {
            (Some(id), _) => {
                (request.client_id, request.client_secret) =
                    (Some(id.clone()), settings.client_secret.clone())
            }
            (_, Some(url)) if takes_url => request = request.with_client_metadata_url(url),
            _ => {
                let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
                let client = manager.register_client("Stratum", redirect, &scopes).await;
                let client = client.context(
                    "the server did not register Stratum; set oauth.clientId in its config",
                )?;
                client_secret.clone_from(&client.client_secret);
                (request.client_id, request.client_secret) =
                    (Some(client.client_id), client.client_secret);
            }
        }
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        Ok(Pending { session, vault, client_secret })
    }

    /// Returns whether there was a login.
    pub fn logout(&self) -> Result<bool> {
        let vault = self.vault();
        let was_logged_in = vault.read().credentials.is_some();
        match fs_err::remove_file(vault.file) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(was_logged_in),
        }
    }

    async fn manager(&self) -> Result<AuthorizationManager> {
        let url = self.url()?;
        // A public server must not send us to an address on the user's own network.
        let mut manager = match Address::parse(url.as_str())?.is_surely_public().await {
            true => AuthorizationManager::new(url).await?,
            false => AuthorizationManager::new_allowing_private_addresses(url).await?,
        };
        manager.set_credential_store(self.vault());
        Ok(manager)
    }

    fn vault(&self) -> Vault {
        let url = self.server.url.clone().unwrap_or_default();
        let name = format!("{}-{:08x}.json", self.file_name(), crc32fast::hash(url.as_bytes()));
        Vault {
            file: self.site.state.join("oauth").join(name),
            url,
            redactor: self.site.redactor.clone(),
        }
    }
}

impl Pending {
    pub fn page(&self) -> &str {
        self.session.get_authorization_url()
    }

    /// `redirected` is where that page sent the browser.
    pub async fn finish(self, redirected: &str) -> Result<()> {
        self.session.handle_callback_url(redirected).await?;
        Ok(self
            .vault
            .update(|login| (login.client_secret, login.challenge) = (self.client_secret, None))?)
    }
}

impl Vault {
    fn read(&self) -> Login {
        let login = serde_json::from_slice::<Login>(&std::fs::read(&self.file).unwrap_or_default());
        let login = login.ok().filter(|login| login.url == self.url).unwrap_or_default();
        self.mask(&login);
        login
    }

    /// A server may quote its token in an error or a result.
    fn mask(&self, login: &Login) {
        let tokens = &json!(login.credentials)["token_response"];
        let tokens =
            ["access_token", "refresh_token"].map(|name| tokens[name].as_str().map(String::from));
        self.redactor.learn(&Redactor::new(
            tokens.into_iter().chain([login.client_secret.clone()]).flatten(),
        ));
    }

    fn update(&self, change: impl FnOnce(&mut Login)) -> Result<(), AuthError> {
        let _lock = files::lock_beside(&self.file).map_err(failure)?;
        let mut login = Login { version: VERSION, url: self.url.clone(), ..self.read() };
        change(&mut login);
        self.mask(&login);
        files::write(&self.file, json!(login).to_string().as_bytes(), Access::Private)
            .map_err(failure)
    }
}

fn failure(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait]
impl CredentialStore for Vault {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().credentials)
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        self.update(|login| login.credentials = Some(credentials))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.update(|login| login.credentials = None)
    }

    /// A refresh token may work only once, and several Stratums share it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = files::open_private_log(&self.file.with_extension("lock")).map_err(failure)?;
        let locked = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await;
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(failure)?.map_err(failure)?)))
    }
}
