//! Permission for one call, with these exact arguments. Only the gate creates one.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::Arc;

use rmcp::model::JsonObject;
use serde_json::Value;
use stratum_kit::host::{Host, PREFIX};
use stratum_kit::{Caller, lookalike};

use super::Entry;
use crate::policy::Policy;

pub struct Permit {
    pub(super) entry: Arc<Entry>,
    pub(super) arguments: JsonObject,
    pub(super) caller: Caller,
    pub(super) policy: Arc<Policy>,
    /// It would have asked, and someone or something has allowed it.
    pub(super) is_approved: bool,
    /// Those that it works on or reads from.
    pub(super) hosts: Vec<Arc<dyn Host>>,
    /// Its path on each of them, by alias, with links followed.
    pub(super) remote_paths: HashMap<String, String>,
    /// Why its command is not known to change nothing.
    pub(super) doubt: Option<String>,
    /// How many hosts are changed at a time, after the first.
    pub(super) batch: Option<NonZeroUsize>,
    /// The command that must succeed on each host after the change.
    pub(super) check: Option<Box<Permit>>,
}

impl Permit {
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    pub fn is_approved(&self) -> bool {
        self.is_approved
    }

    pub fn tool_and_arguments(&self) -> (Arc<Entry>, Value) {
        (Arc::clone(&self.entry), Value::Object(self.arguments.clone()))
    }

    /// Puts the real name in place of one that only looks like it, before the call is judged.
    pub(super) fn find_lookalike(&mut self) {
        let declared = &self.entry.declaration;
        let argument = if declared.replaces.is_some() { &declared.writes } else { &declared.reads };
        let path = self.text(argument).filter(|_| self.hosts.is_empty());
        let found = path.and_then(|path| lookalike::existing(&self.caller.cwd, path));
        self.arguments.extend(argument.clone().zip(found.map(Value::from)));
    }

    pub(super) fn into_parts(self) -> (Arc<Entry>, JsonObject, Caller) {
        (self.entry, self.arguments, self.caller)
    }

    pub(super) fn arguments(&self) -> &JsonObject {
        &self.arguments
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(super) fn hosts(&self) -> &[Arc<dyn Host>] {
        &self.hosts
    }

    pub(super) fn text(&self, argument: &Option<String>) -> Option<&str> {
        self.arguments.get(argument.as_ref()?)?.as_str()
    }

    /// Whether it is made once for each host, and the results are gathered.
    pub(super) fn is_for_fleet(&self) -> bool {
        self.entry.declaration.target.is_some() && (self.hosts.len() > 1 || self.check.is_some())
    }

    /// The same call on one of its hosts.
    pub(super) fn on(&self, host: &Arc<dyn Host>) -> Self {
        let mut part =
            Self { hosts: vec![Arc::clone(host)], batch: None, check: None, ..self.copy() };
        let target = self.entry.declaration.target.clone();
        part.arguments
            .extend(target.map(|name| (name, format!("{PREFIX}{}", host.alias()).into())));
        part
    }

    /// Permission to describe this call, and not to make it.
    pub(super) fn preview(&self) -> Self {
        Self {
            caller: Caller { preview: true, ..self.caller.clone() },
            batch: None,
            check: None,
            ..self.copy()
        }
    }

    /// Only the bus may make another of a permit.
    pub(super) fn copy(&self) -> Self {
        Self {
            entry: Arc::clone(&self.entry),
            arguments: self.arguments.clone(),
            caller: self.caller.clone(),
            policy: Arc::clone(&self.policy),
            is_approved: self.is_approved,
            hosts: self.hosts.clone(),
            remote_paths: self.remote_paths.clone(),
            doubt: self.doubt.clone(),
            batch: self.batch,
            check: self.check.as_ref().map(|check| Box::new(check.copy())),
        }
    }
}
