//! The bus's part in tool search: what is listed, what can be found, and what `call_tool` names.

use std::sync::Arc;

use indexmap::IndexSet;
use rmcp::model::JsonObject;
use serde_json::{Value, json};
use stratum_finder::Findable;
use stratum_kit::Role;

use super::{Authority, Catalogue, Entry};

const MAX_NAMES_BYTES: usize = 2000;

impl Catalogue {
    /// The built-in tools, and those that search the others.
    pub fn with_search<'a>(
        &'a self,
        authority: &'a Authority,
    ) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.entries().filter(|entry| entry.link.external.is_none() && authority.offers(entry))
    }

    /// One line on the servers whose tools [`Self::with_search`] leaves out.
    pub fn unlisted(&self, authority: &Authority) -> String {
        let servers: IndexSet<&str> =
            self.external(authority).map(|entry| entry.link.name.as_str()).collect();
        let mut bytes = 0;
        let named = servers.iter().copied().take_while(|name| {
            bytes += name.len() + 2;
            bytes <= MAX_NAMES_BYTES
        });
        let named: Vec<_> = named.collect();
        let more = Some(servers.len() - named.len())
            .filter(|more| *more > 0)
            .map(|more| format!(" and {more} more"));
        format!(
            "Search for the tools of these servers: {}{}.",
            named.join(", "),
            more.unwrap_or_default()
        )
    }

    /// A guided model is shown so few tools that it searches the built-in ones too.
    pub(super) fn findable(&self, authority: &Authority, is_guided: bool) -> Arc<[Findable]> {
        let findable = |entry: &Arc<Entry>| Findable {
            name: entry.name.clone(),
            server: entry.link.name.clone(),
            tool: entry.tool.clone(),
        };
        let is_unlisted = |entry: &&Arc<Entry>| {
            entry.link.external.is_some()
                || is_guided
                    && entry.declaration.brief.is_none()
                    && !entry.is_extra()
                    && authority.allows(entry)
        };
        self.offered(authority).filter(is_unlisted).map(findable).collect()
    }

    fn external<'a>(&'a self, authority: &'a Authority) -> impl Iterator<Item = &'a Arc<Entry>> {
        self.offered(authority).filter(|entry| entry.link.external.is_some())
    }
}

impl Entry {
    pub fn serves_search(&self) -> bool {
        matches!(self.role(), Some(Role::FindsTools | Role::Forwards))
    }
}

/// The call inside one that forwards. A small model may put its arguments beside the name.
pub(super) fn forwarded(mut call: JsonObject) -> (String, Value) {
    let name = call.remove("name").unwrap_or_default();
    (name.as_str().unwrap_or_default().into(), call.remove("arguments").unwrap_or(json!(call)))
}
