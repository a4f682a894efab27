//! Answers a front end's questions about the provider and the bus.

use std::sync::Arc;

use rmcp::model::{ArgumentInfo, CompleteRequestParams, Reference};
use tokio_util::sync::CancellationToken;

use super::event::{ToolInfo, View};
use super::{Events, Query};
use crate::provider::{Kind, Router};
use stratum_hub::bus::{Authority, Bus, Errand, Nobody};

#[derive(Clone)]
pub struct Desk {
    pub bus: Arc<Bus>,
    pub router: Arc<Router>,
    pub authority: Authority,
    pub events: Events,
}

impl Desk {
    pub async fn answer(self, query: Query) {
        let endpoint = self.router.active();
        match query {
            Query::Models => {
                let models = endpoint.client.models().await.map_err(|failure| failure.message);
                self.events.show(View::Models(models));
            }
            Query::Health => {
                // A server that has no list of models may still chat.
                let failure = endpoint.client.models().await.err();
                let is_up = failure.is_none_or(|failure| {
                    matches!(failure.kind, Kind::Rejected | Kind::BadRequest)
                });
                self.events.show(View::Health { provider: endpoint.alias.clone(), is_up });
            }
            Query::Tools => {
                let catalogue = self.bus.catalogue().await;
                let tools = catalogue.offered(&self.authority).map(|entry| ToolInfo {
                    name: entry.name.clone(),
                    server: entry.link.name.clone(),
                    description: entry.tool.description.as_deref().unwrap_or_default().into(),
                });
                self.events.show(View::Tools(tools.collect()));
            }
            Query::Completions { prompt, argument, typed } => {
                let params = CompleteRequestParams::new(
                    Reference::for_prompt(prompt),
                    ArgumentInfo::new(argument, &typed),
                );
                let found = self
                    .bus
                    .complete(params, Errand::new(&Nobody, &CancellationToken::new()))
                    .await;
                self.events.show(View::Completions {
                    typed,
                    values: found.unwrap_or_default().completion.values,
                });
            }
            Query::Servers => {
                let mut changes = self.bus.changes();
                loop {
                    self.events.show(View::Servers(self.bus.servers()));
                    if changes.changed().await.is_err() {
                        return;
                    }
                }
            }
        }
    }
}
