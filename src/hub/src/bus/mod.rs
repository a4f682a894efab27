//! The only way to any tool: one catalogue, one gate, one way to call.

mod audience;
mod audit;
mod authority;
mod call;
mod catalogue;
mod consent;
mod describe;
mod effect;
mod environments;
pub mod external;
mod fleet;
mod form;
mod gate;
mod grant;
mod info;
mod judge;
pub mod lines;
mod link;
mod masking;
mod naming;
mod offer;
pub mod outcome;
mod permit;
mod prompts;
mod request;
mod resources;
mod scope;
mod screening;
mod search;
mod succession;
mod tap;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use stratum_finder::Finder;
use stratum_kit::host::Hosts;
use stratum_kit::{AuditLog, Builtin, Redactor, Server, lock};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use audience::{Ask, Asks, Audience, ClientId, ELICITATION, Nobody};
pub use authority::{Approver, Authority};
pub use catalogue::{Catalogue, Entry};
pub use consent::DENIED;
pub use effect::Effect;
pub use environments::PlanRequest;
pub use form::answer_forms;
pub use gate::Refusal;
pub use grant::{Grant, Servers};
pub use info::disabled_server;
pub use link::{Link, News, State};
pub use permit::Permit;
pub use prompts::{PromptEntry, prompt_text};
pub use request::{Failure, Requester};
pub use resources::Watch;
pub use scope::Scope;
pub use succession::Lineage;

pub use crate::config::Consent;
use crate::config::{Config, Ledger};
use crate::policy::Policy;
use environments::Environments;

pub struct Bus {
    policy: Arc<Policy>,
    token_policies: Mutex<HashMap<String, Arc<Policy>>>,
    project: PathBuf,
    ledger: Ledger,
    audit_log: AuditLog,
    redactor: Redactor,
    hosts: Hosts,
    environments: Environments,
    scope: Scope,
    links: Mutex<Vec<Arc<Link>>>,
    /// With the count of changes that it was made at.
    catalogue: Mutex<(u64, Arc<Catalogue>)>,
    lineage: Arc<Lineage>,
    shutdown: CancellationToken,
    /// The tasks that keep the built-in servers.
    builtins: TaskTracker,
}

impl Bus {
    pub fn new(config: &Config, hosts: Hosts, scope: Scope, lineage: Arc<Lineage>) -> Self {
        let redactor = config.redactor.clone();
        Self {
            hosts,
            environments: Environments::new(&config.settings.environments),
            policy: Arc::new(
                Policy::new(&config.settings.tools, &config.places)
                    .guarding(config.hooks.files(&config.places)),
            ),
            token_policies: Mutex::default(),
            project: config.places.project.clone(),
            ledger: Ledger::of(&config.places),
            audit_log: AuditLog {
                path: config.audit_log().map(|log| log.with_file_name("policy-audit.jsonl")),
                redactor: redactor.clone(),
            },
            redactor,
            scope,
            links: Mutex::default(),
            catalogue: Mutex::default(),
            lineage,
            shutdown: CancellationToken::new(),
            builtins: TaskTracker::new(),
        }
    }

    pub fn add_builtin<B: Builtin>(&self, builtin: B) {
        if self.scope.has_builtin(B::NAME) || B::NAME == Finder::NAME {
            let link =
                Arc::new(Link::new(B::NAME, None, &self.lineage.wire, self.shutdown.child_token()));
            lock(&self.links).push(Arc::clone(&link));
            self.builtins.spawn(link.keep_builtin(Server::new(builtin)));
        }
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub fn hosts(&self) -> &Hosts {
        &self.hosts
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        lock(&self.links).clone()
    }

    /// Moves whenever a server's state or offer does.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.lineage.wire.changes.subscribe()
    }

    pub fn news(&self) -> broadcast::Receiver<News> {
        self.lineage.wire.news.subscribe()
    }

    /// Waits for the servers that are starting for the first time, or listing again.
    pub async fn catalogue(&self) -> Arc<Catalogue> {
        self.listed_links().await;
        self.snapshot()
    }

    /// Waits only until the catalogue `has` what is looked for, so that a slow server holds up no other.
    pub async fn catalogue_with(&self, has: impl Fn(&Catalogue) -> bool) -> Arc<Catalogue> {
        let mut changes = self.changes();
        tokio::select! {
            biased;
            _ = changes.wait_for(|count| has(&self.snapshot_at(*count))) => {}
            _ = self.listed_links() => {}
        }
        self.snapshot()
    }

    /// What is known now.
    pub fn snapshot(&self) -> Arc<Catalogue> {
        let count = *self.lineage.wire.changes.borrow();
        self.snapshot_at(count)
    }

    fn snapshot_at(&self, count: u64) -> Arc<Catalogue> {
        let mut known = lock(&self.catalogue);
        if known.0 != count {
            *known = (count, Arc::new(Catalogue::new(&self.links(), &self.scope)));
        }
        Arc::clone(&known.1)
    }

    async fn listed_links(&self) -> Vec<Arc<Link>> {
        let links = self.links();
        join_all(links.iter().map(|link| link.listed())).await;
        links
    }

    /// A sentence for each server that is down.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.links().into_iter().filter_map(|link| match link.state() {
            State::Down(reason) => {
                Some(format!("the MCP server {} is not available: {reason}", link.name))
            }
            _ => None,
        })
    }

    /// Waits for calls that were cancelled to wind down, then ends every server.
    pub async fn close(&self) {
        self.lineage.calls.close();
        self.lineage.calls.wait().await;
        self.shutdown.cancel();
        self.remove_external().await;
        self.builtins.close();
        self.builtins.wait().await;
    }
}

impl Drop for Bus {
    /// A reload replaces the bus, and the old one ends with its last user.
    fn drop(&mut self) {
        self.shutdown.cancel();
    }
}
