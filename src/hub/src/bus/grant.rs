//! What the holder of one of the hub's tokens can reach.

use std::sync::Arc;

use stratum_kit::{Role, lock};

use super::scope::BUILTIN_PREFIX;
use super::{Bus, Entry, Link};
use crate::policy::Policy;

/// The default is the user's own, and reaches everything.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grant {
    /// Rules can name it.
    pub token: Option<String>,
    pub servers: Servers,
    pub read_only: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Servers {
    #[default]
    All,
    External,
    /// A built-in has its prefix.
    Only(Vec<String>),
}

impl Grant {
    pub fn is_owners(&self) -> bool {
        self.servers == Servers::All
    }

    pub fn reaches(&self, link: &Link) -> bool {
        match (&self.servers, link.external.is_some()) {
            (Servers::All, _) => true,
            (Servers::External, is_external) => is_external,
            (Servers::Only(names), true) => names.contains(&link.name),
            (Servers::Only(names), false) => {
                names.iter().any(|name| name.strip_prefix(BUILTIN_PREFIX) == Some(&link.name))
            }
        }
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        // What they find or call is judged by itself.
        matches!(entry.role(), Some(Role::FindsTools | Role::Forwards))
            || self.reaches(&entry.link) && (entry.read_only || !self.read_only)
    }
}

impl Bus {
    /// With the rules that name the grant's token.
    pub(super) fn policy_of(&self, grant: &Grant) -> Arc<Policy> {
        let Some(token) = &grant.token else { return Arc::clone(&self.policy) };
        let mut known = lock(&self.token_policies);
        Arc::clone(
            known.entry(token.clone()).or_insert_with(|| self.policy.for_token(token).into()),
        )
    }
}
