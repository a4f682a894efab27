//! What a server lists. One bad entry costs that entry.

use std::collections::BTreeSet;
use std::time::Duration;

use rmcp::model::{ClientRequest, Prompt, ProtocolVersion, Resource, ResourceTemplate, Tool};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;

const MAX_PAGES: usize = 1000;
const MAX_ENTRIES: usize = 10_000;
const MAX_LIST_BYTES: usize = 32 << 20;
const PAGE_TIME: Duration = Duration::from_secs(60);
/// The tools do not wait longer for the other lists.
const SIDE_LIST_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Offer {
    pub protocol: Option<ProtocolVersion>,
    pub tools: Vec<Tool>,
    /// The names of those that differ from their pins.
    #[serde(default)]
    pub changed: BTreeSet<String>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
    pub templates: Vec<ResourceTemplate>,
}

impl Offer {
    pub(super) async fn tools_of(peer: &Peer<RoleClient>) -> Result<Self, ServiceError> {
        let info = peer.peer_info();
        let is_declared = info.as_ref().is_some_and(|info| info.capabilities.tools.is_some());
        let tools = match list(peer, "tools/list", "tools").await {
            // Some servers have tools and do not declare them, so every one is asked.
            Err(ServiceError::McpError(_)) if !is_declared => Vec::new(),
            listed => listed?,
        };
        Ok(Self {
            protocol: info.map(|info| info.protocol_version.clone()),
            tools,
            ..Self::default()
        })
    }

    /// A side list that fails or is slow stays as it was `before`.
    pub(super) async fn of(peer: &Peer<RoleClient>, before: &Self) -> Result<Self, ServiceError> {
        let declared = peer.peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let has_resources = declared.resources.is_some();
        let (offer, prompts, resources, templates) = tokio::join!(
            Self::tools_of(peer),
            side(
                declared.prompts.is_some(),
                list(peer, "prompts/list", "prompts"),
                &before.prompts
            ),
            side(has_resources, resources(peer), &before.resources),
            side(
                has_resources,
                list(peer, "resources/templates/list", "resourceTemplates"),
                &before.templates
            ),
        );
        Ok(Self { prompts, resources, templates, ..offer? })
    }
}

pub(super) async fn resources(peer: &Peer<RoleClient>) -> Result<Vec<Resource>, ServiceError> {
    list(peer, "resources/list", "resources").await
}

async fn side<T: Clone>(
    is_declared: bool,
    listing: impl Future<Output = Result<Vec<T>, ServiceError>>,
    before: &[T],
) -> Vec<T> {
    if !is_declared {
        return Vec::new();
    }
    timeout(SIDE_LIST_TIME, listing)
        .await
        .ok()
        .and_then(Result::ok)
        .unwrap_or_else(|| before.to_vec())
}

/// It goes past rmcp's cache, which can make a dead server look alive.
async fn list<T: DeserializeOwned>(
    peer: &Peer<RoleClient>,
    method: &str,
    key: &str,
) -> Result<Vec<T>, ServiceError> {
    let (mut entries, mut cursors, mut bytes) = (Vec::new(), Vec::<String>::new(), 0);
    let mut first = Value::Null;
    while cursors.len() < MAX_PAGES && entries.len() < MAX_ENTRIES && bytes < MAX_LIST_BYTES {
        let params = cursors.last().map_or(json!({}), |cursor| json!({ "cursor": cursor }));
        let request = ClientRequest::deserialize(json!({ "method": method, "params": params }))
            .map_err(|_| ServiceError::UnexpectedResponse)?;
        let sent =
            peer.send_request_with_option(request, PeerRequestOptions::with_timeout(PAGE_TIME));
        let page = match sent.await?.await_response().await {
            // Others refuse it.
            Err(ServiceError::McpError(_)) if cursors.last().is_some_and(String::is_empty) => break,
            page => json!(page?),
        };
        bytes += page.to_string().len();
        // Some servers end with an empty cursor, and take it for the start.
        if cursors.last().is_some_and(String::is_empty) && page[key] == first {
            break;
        }
        entries.extend(page[key].as_array().into_iter().flatten().filter_map(mended));
        if cursors.is_empty() && !page["nextCursor"].is_null() {
            first = page[key].clone();
        }
        match page["nextCursor"].as_str() {
            Some(next) if cursors.iter().all(|seen| seen != next) => cursors.push(next.into()),
            _ => break,
        }
    }
    entries.truncate(MAX_ENTRIES);
    Ok(entries)
}

/// As it is, or else with only the fields that it cannot do without.
fn mended<T: DeserializeOwned>(entry: &Value) -> Option<T> {
    let bare = || {
        let schema = Some(&entry["inputSchema"]).filter(|schema| schema.is_object());
        let hint = |name: &str| entry["annotations"][name].as_bool();
        T::deserialize(json!({
            "name": entry["name"].as_str().or(entry["uri"].as_str()),
            "uri": entry["uri"],
            "uriTemplate": entry["uriTemplate"],
            "description": entry["description"].as_str(),
            "inputSchema": schema.unwrap_or(&json!({ "type": "object" })),
            "annotations": hint("destructiveHint").map(|hint| json!({ "destructiveHint": hint })),
        }))
    };
    let mended = T::deserialize(entry).or_else(|_| bare());
    mended.inspect_err(|error| tracing::warn!(%error, "an entry of a list was skipped")).ok()
}
