//! All that belongs to one token, so that no other can see it or use it up.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use rmcp::ErrorData;
use rmcp::model::ErrorCode;
use stratum_core::Workspace;
use stratum_core::undo::Tracker;
use stratum_hub::bus::{Authority, Grant};
use stratum_kit::{Caller, lock};
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::work::Parking;
use super::{Hub, quick};

const BUSY: ErrorCode = ErrorCode(-32000);

pub struct Tenant {
    pub hub: Arc<Hub>,
    /// On stdio and with `--no-auth` it has no token.
    pub grant: Arc<Grant>,
    /// Each request adds its host as the approver.
    pub authority: Authority,
    pub parking: Parking,
    pub sessions: quick::Sessions,
    /// Cancels every request.
    pub stop: CancellationToken,
    /// How the id of each of its sessions starts.
    pub session: String,
    /// By server.
    running: Mutex<HashMap<String, usize>>,
    turn: Mutex<Weak<Tracker>>,
}

/// Held while a request runs.
pub struct Slot {
    pub tenant: Arc<Tenant>,
    server: String,
    _running: TaskTrackerToken,
}

impl Tenant {
    pub fn new(hub: &Arc<Hub>, grant: Grant) -> Arc<Self> {
        let grant = Arc::new(grant);
        let own = grant
            .token
            .as_ref()
            .filter(|_| !grant.is_owners())
            .map(|name| format!("_{name}+"))
            .unwrap_or_default();
        Arc::new(Self {
            hub: Arc::clone(hub),
            authority: hub.authority.clone().within(Arc::clone(&grant)),
            grant,
            parking: Parking::default(),
            sessions: quick::Sessions::default(),
            stop: hub.stop.child_token(),
            session: format!("serve_{}{own}", std::process::id()),
            running: Mutex::default(),
            turn: Mutex::default(),
        })
    }

    pub fn count_running(&self) -> usize {
        lock(&self.running).values().sum()
    }

    pub fn take_slot(self: &Arc<Self>, server: &str) -> Result<Slot, ErrorData> {
        let workspace = self.hub.workspace();
        let limits = &workspace.config.settings.mcp.serve;
        let mut running = lock(&self.running);
        let (all, here) =
            (running.values().sum::<usize>(), running.get(server).copied().unwrap_or(0));
        let why = if self.hub.calls.is_closed() {
            "the hub is stopping".into()
        } else if here >= limits.calls_per_server.get() {
            format!("{here} calls are running already on this server (mcp.serve.callsPerServer)")
        } else if all >= limits.calls_per_token.get() {
            format!("{all} calls are running already (mcp.serve.callsPerToken)")
        } else {
            running.insert(server.into(), here + 1);
            return Ok(Slot {
                tenant: Arc::clone(self),
                server: server.into(),
                _running: self.hub.calls.token(),
            });
        };
        Err(ErrorData::new(BUSY, format!("{why}, so this call was not run; try again"), None))
    }

    /// Calls that overlap are one turn to undo, so that they do not queue for snapshots. The last one ends it.
    pub fn join_turn(&self, workspace: &Workspace, caller: &Caller) -> Arc<Tracker> {
        let mut turn = lock(&self.turn);
        let tracker = turn.upgrade().unwrap_or_else(|| workspace.track_call(caller).into());
        *turn = Arc::downgrade(&tracker);
        tracker
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.tenant.running)
            .entry(std::mem::take(&mut self.server))
            .and_modify(|count| *count -= 1);
    }
}
