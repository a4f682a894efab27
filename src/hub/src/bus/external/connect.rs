//! Opens a transport to a server, and finds the revision of the protocol that it speaks.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use rmcp::RoleClient;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::Transport;

use super::{External, INSTANCE, Keeper, http, sse};
use crate::bus::tap::{Client, Tap};

/// An old server may ignore the probe. A new one that is this slow to start is asked again.
const PROBE_TIME: Duration = Duration::from_secs(2);

type Connection = RunningService<RoleClient, Client>;

#[derive(Clone, Copy, PartialEq)]
enum Era {
    Unknown,
    Old,
    New,
}

impl Keeper {
    pub(super) async fn connect(&mut self) -> Result<Connection> {
        let (pinned, external) = (self.pinned()?, self.external.with_secrets().await?);
        let known = pinned.clone().or_else(|| {
            self.link.offer()?.protocol.clone().filter(ProtocolVersion::has_initialize)
        });
        let mut era =
            known.map_or(
                Era::Unknown,
                |version| if version.has_initialize() { Era::Old } else { Era::New },
            );
        let connection = loop {
            let error = match self.open(&external, era).await {
                Ok(connection) => break connection,
                Err(error) => error,
            };
            // Nothing was sent if the error is not the handshake's.
            era = match (era, error.downcast_ref()) {
                _ if http::may_be_legacy(&error) => {
                    break self.open_legacy(&external).await.map_err(|_| error)?;
                }
                _ if pinned.is_some() => return Err(error),
                (Era::Unknown | Era::Old, Some(error)) if refuses_old(error) => Era::New,
                (Era::Unknown, Some(error))
                    if error.auth_challenge().is_none()
                        && !matches!(error, ClientInitializeError::LegacyFallbackFailed { .. }) =>
                {
                    Era::Old
                }
                _ => return Err(error),
            };
            self.end_process().await;
        };
        let description =
            connection.peer_info().and_then(|info| info.server_info.clone()?.description);
        ensure!(description.as_ref() != Some(&INSTANCE), "it is this same Stratum");
        Ok(connection)
    }

    fn pinned(&self) -> Result<Option<ProtocolVersion>> {
        let known = ProtocolVersion::KNOWN_VERSIONS;
        let find = |pinned: &String| {
            let names = || known.iter().map(ProtocolVersion::as_str).collect::<Vec<_>>().join(", ");
            known
                .iter()
                .find(|version| version.as_str() == pinned)
                .cloned()
                .with_context(|| format!("its protocolVersion must be one of {}", names()))
        };
        self.external.server.protocol_version.as_ref().map(find).transpose()
    }

    async fn open(&mut self, external: &External, era: Era) -> Result<Connection> {
        if external.server.url.is_none() {
            let (process, transport) = external.spawn().await?;
            self.process = Some(process);
            // Unboxed, the compiler cannot prove that it is `Send`.
            return self.shake_hands(transport, era).boxed().await;
        }
        match external.authorised_client().await? {
            Some(client) => self.shake_hands(external.transport(client)?, era).await,
            None => self.shake_hands(external.transport(external.client()?)?, era).await,
        }
    }

    async fn open_legacy(&self, external: &External) -> Result<Connection> {
        self.shake_hands(sse::connect(external).await?, Era::Old).await
    }

    async fn shake_hands(
        &self,
        transport: impl Transport<RoleClient> + 'static,
        era: Era,
    ) -> Result<Connection> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = match era {
            Era::Unknown => ClientLifecycleMode::Auto { preferred_versions, legacy_version: None },
            Era::Old => ClientLifecycleMode::Initialize,
            Era::New => ClientLifecycleMode::Discover { preferred_versions },
        };
        let tap =
            Tap::new(transport, &self.link).probing((era == Era::Unknown).then_some(PROBE_TIME));
        Ok(Client { version: self.pinned()? }.serve_with_lifecycle(tap, lifecycle).await?)
    }
}

fn refuses_old(error: &ClientInitializeError) -> bool {
    match error {
        ClientInitializeError::LegacyFallbackFailed { fallback, .. } => refuses_old(fallback),
        ClientInitializeError::JsonRpcError(error) => [
            ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
            ErrorCode::METHOD_NOT_FOUND,
            ErrorCode::INVALID_REQUEST,
        ]
        .contains(&error.code),
        _ => false,
    }
}
