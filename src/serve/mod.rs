//! The bus as an MCP server, for other agents.

mod consent;
mod handler;
pub mod http;
mod news;
mod work;

use std::sync::Arc;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use stratum_kit::Caller;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use handler::Handler;
use stratum_core::Workspace;
use stratum_hub::bus::{Authority, Bus};
use work::Parking;

const MAX_CALLS: usize = 256;

/// What all hosts share.
pub struct Hub {
    bus: Arc<Bus>,
    caller: Caller,
    workspace: Arc<Workspace>,
    /// Each request adds its host as the approver.
    authority: Authority,
    parking: Parking,
    calls: Semaphore,
    stop: CancellationToken,
}

impl Hub {
    pub fn new(workspace: Arc<Workspace>, caller: Caller, authority: Authority) -> Arc<Self> {
        let (parking, calls, stop) =
            (Parking::default(), Semaphore::new(MAX_CALLS), CancellationToken::new());
        Arc::new(Self {
            bus: Arc::clone(&workspace.bus),
            caller,
            workspace,
            authority,
            parking,
            calls,
            stop,
        })
    }

    pub async fn serve_stdio(self: &Arc<Self>) -> Result<()> {
        match Handler::new(self)
            .serve_with_ct(rmcp::transport::stdio_pipes(), self.stop.child_token())
            .await
        {
            Ok(service) => drop(service.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Cancels every request.
    pub fn close(&self) {
        self.stop.cancel();
        self.parking.clear();
    }
}
