//! The resources of every server. Their URIs are left as they are.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use rmcp::ErrorData;
use rmcp::model::{
    CallToolResult, ClientRequest, ContentBlock, ErrorCode, ReadResourceRequest,
    ReadResourceRequestParams, ReadResourceResult, Resource, ResourceTemplate, ServerResult,
};
use serde_json::json;
use tokio::time::timeout;

use super::request::{Failure, Requester};
use super::{Bus, Grant, Link, offer};

/// After this, the list that a server gave earlier stands in.
const LIST_TIME: Duration = Duration::from_secs(5);

/// Changes to a resource are news for as long as this is kept.
pub struct Watch {
    link: Arc<Link>,
    uri: String,
}

impl Bus {
    pub async fn resources(&self, grant: &Grant) -> Vec<Resource> {
        let links = self.links_of(grant).await;
        let allowed = links.iter().map(async |link| {
            let mut resources = link.resources().await;
            resources.retain(|resource| self.screen_resource(link, &resource.uri, grant).is_ok());
            resources
        });
        join_all(Vec::from_iter(allowed)).await.concat()
    }

    pub async fn templates(&self, grant: &Grant) -> Vec<ResourceTemplate> {
        self.links_of(grant)
            .await
            .iter()
            .filter(|link| self.screen_resource(link, "", grant).is_ok())
            .filter_map(|link| link.offer())
            .flat_map(|offer| offer.templates.clone())
            .collect()
    }

    pub async fn read_resource(
        &self,
        uri: &str,
        grant: &Grant,
        requester: Requester<'_>,
    ) -> Result<ReadResourceResult, ErrorData> {
        for (link, is_listed) in self.holders(uri, grant).await {
            match self.screen_resource(&link, uri, grant) {
                Err(_) if !is_listed => continue,
                screened => screened?,
            }
            match link.read(uri, requester).await {
                Err(Failure::Refused(error))
                    if !is_listed || error.code == ErrorCode::RESOURCE_NOT_FOUND => {}
                read => return Ok(read?),
            }
        }
        Err(not_found(uri))
    }

    pub async fn watch(&self, uri: &str, grant: &Grant) -> Result<Watch, ErrorData> {
        let (link, _) =
            self.holders(uri, grant).await.into_iter().next().ok_or_else(|| not_found(uri))?;
        self.screen_resource(&link, uri, grant)?;
        link.watched.send_modify(|watched| *watched.entry(uri.into()).or_default() += 1);
        link.ready().await.ok();
        Ok(Watch { link, uri: uri.into() })
    }

    async fn links_of(&self, grant: &Grant) -> Vec<Arc<Link>> {
        let mut links = self.listed_links().await;
        links.retain(|link| grant.reaches(link));
        links
    }

    /// The servers that may have it, the likeliest first, and whether each has said so.
    pub(super) async fn holders(&self, uri: &str, grant: &Grant) -> Vec<(Arc<Link>, bool)> {
        let scheme = uri.split_inclusive(':').next().unwrap_or_default();
        let rank = |link: &Link| {
            let offer = link.offer()?;
            let templates =
                || offer.templates.iter().map(|template| template.uri_template.as_str());
            let listed = || offer.resources.iter().map(|resource| resource.uri.as_str());
            let fits = [
                listed().chain(templates()).any(|known| known == uri),
                templates()
                    .filter_map(|template| template.split('{').next())
                    .any(|start| !start.is_empty() && uri.starts_with(start)),
                link.external.is_none() && scheme == "stratum:"
                    || listed().chain(templates()).any(|known| known.starts_with(scheme)),
                link.external.is_some() && link.serves_resources(),
            ];
            fits.iter().position(|fits| *fits)
        };
        let links = self.links_of(grant).await;
        let mut ranked: Vec<_> =
            links.into_iter().filter_map(|link| Some((rank(&link)?, link))).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(rank, link)| (link, rank < 3)).collect()
    }
}

impl Link {
    fn serves_resources(&self) -> bool {
        self.peer()
            .and_then(|peer| peer.peer_info())
            .is_some_and(|info| info.capabilities.resources.is_some())
    }

    /// It does not start a server.
    async fn resources(&self) -> Vec<Resource> {
        let live = async {
            timeout(LIST_TIME, offer::resources(&self.peer().filter(|_| self.serves_resources())?))
                .await
                .ok()?
                .ok()
        };
        live.await.unwrap_or_else(|| self.offer().unwrap_or_default().resources.clone())
    }

    async fn read(
        &self,
        uri: &str,
        requester: Requester<'_>,
    ) -> Result<ReadResourceResult, Failure> {
        let request = ClientRequest::ReadResourceRequest(ReadResourceRequest::new(
            ReadResourceRequestParams::new(uri),
        ));
        match self.request(request, requester, self.time_limit()).await? {
            ServerResult::ReadResourceResult(result) => Ok(result),
            _ => Err(Failure::Lost(format!(
                "The server {} replied with something that is not a resource.",
                self.name
            ))),
        }
    }

    /// A model has only tools. With no URI it gets the list.
    pub(super) async fn read_as_tool(
        &self,
        uri: Option<&str>,
        requester: Requester<'_>,
    ) -> Result<CallToolResult, Failure> {
        if let Some(uri) = uri.filter(|uri| !uri.is_empty()) {
            let contents = self.read(uri, requester).await?.contents;
            return Ok(CallToolResult::success(
                contents.into_iter().map(ContentBlock::resource).collect(),
            ));
        }
        let (resources, offer) = (self.resources().await, self.offer().unwrap_or_default());
        let resources =
            resources.iter().map(|resource| format!("{} {}", resource.uri, resource.name));
        let templates = offer
            .templates
            .iter()
            .map(|template| format!("{} {}", template.uri_template, template.name));
        Ok(CallToolResult::success(vec![ContentBlock::text(
            resources.chain(templates).collect::<Vec<_>>().join("\n"),
        )]))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.link.watched.send_modify(|watched| {
            watched.entry(self.uri.clone()).and_modify(|hosts| *hosts -= 1);
            watched.retain(|_, hosts| *hosts > 0);
        });
    }
}

fn not_found(uri: &str) -> ErrorData {
    ErrorData::resource_not_found(
        format!("there is no resource {uri}"),
        Some(json!({ "uri": uri })),
    )
}
