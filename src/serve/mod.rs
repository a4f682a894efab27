//! The bus as an MCP server, for other agents.

pub mod audit;
mod client;
mod connections;
mod consent;
mod delegated;
mod handler;
pub mod http;
mod job;
mod metrics;
pub mod names;
mod news;
mod quick;
mod record;
mod roster;
mod stamp;
mod tenant;
pub mod tls;
pub mod tokens;
mod traces;
mod work;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use stratum_core::Workspace;
use stratum_hub::bus::lines::Lines;
use stratum_hub::bus::{Authority, Grant};
use stratum_hub::config::Config;
use stratum_kit::lock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use handler::Handler;
use metrics::Metrics;
pub use stamp::Stamp;
use tenant::Tenant;
use traces::Traces;

/// What all hosts share.
pub struct Hub {
    /// A call keeps the one that it began with.
    workspace: Mutex<Arc<Workspace>>,
    authority: Authority,
    /// Once it is closed, no call is taken.
    calls: TaskTracker,
    has_started: AtomicBool,
    audit: audit::Writer,
    metrics: Metrics,
    traces: Option<Traces>,
    stop: CancellationToken,
}

impl Hub {
    pub fn new(workspace: Arc<Workspace>, authority: Authority) -> Arc<Self> {
        Arc::new(Self {
            traces: Traces::from_environment(&workspace.config.redactor),
            workspace: workspace.into(),
            authority,
            calls: TaskTracker::new(),
            has_started: false.into(),
            audit: audit::Writer::default(),
            metrics: Metrics::default(),
            stop: CancellationToken::new(),
        })
    }

    pub fn workspace(&self) -> Arc<Workspace> {
        Arc::clone(&lock(&self.workspace))
    }

    /// Waits until each server has said what it offers, or is down, and returns a sentence for each that is.
    pub async fn settle(&self) -> Vec<String> {
        let bus = Arc::clone(&self.workspace().bus);
        bus.catalogue().await;
        self.has_started.store(true, Ordering::Relaxed);
        bus.failures().collect()
    }

    /// If it fails, the hub goes on as it was.
    pub fn reload(&self, config: Result<Config>) -> Result<()> {
        let next = config.and_then(|config| self.workspace().succeed(config));
        self.metrics.count_reload(next.is_ok());
        *lock(&self.workspace) = next?;
        Ok(())
    }

    pub async fn serve_stdio(self: &Arc<Self>) -> Result<()> {
        let tenant = Tenant::new(self, Grant::default());
        let (input, output) = rmcp::transport::stdio_pipes();
        match Handler::new(&tenant)
            .serve_with_ct(Lines::new(Box::new(input), Box::new(output)), self.stop.child_token())
            .await
        {
            Ok(service) => drop(service.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Takes no more calls, and gives the running ones some time. Returns how many are left.
    pub async fn drain(&self) -> usize {
        let limit = self.workspace().config.settings.mcp.serve.drain_timeout;
        self.calls.close();
        tokio::time::timeout(Duration::from_millis(limit), self.calls.wait()).await.ok();
        self.calls.len()
    }

    /// Cancels every request, and ends every server.
    pub async fn close(&self) {
        self.stop.cancel();
        self.workspace().close().await;
        if let Some(traces) = &self.traces {
            traces.flush().await;
        }
    }
}
