//! Tells hosts when a list or a resource has changed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::model::{
    ResourceUpdatedNotification, ResourceUpdatedNotificationParam, ServerNotification,
};
use rmcp::service::SubscriptionContext;
use rmcp::{ErrorData, Peer, RoleServer};
use stratum_kit::lock;
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::Tenant;
use stratum_hub::bus::{News, Watch};

const MAX_WATCHED: usize = 1000;

/// The resources that one old host has subscribed to.
#[derive(Clone, Default)]
pub struct Watched(Arc<Mutex<HashMap<String, Watch>>>);

impl Watched {
    pub async fn add(&self, tenant: &Tenant, uri: String) -> Result<(), ErrorData> {
        if lock(&self.0).len() >= MAX_WATCHED {
            return Err(ErrorData::invalid_params(
                format!("a host may watch {MAX_WATCHED} resources"),
                None,
            ));
        }
        let watch = tenant.hub.workspace().bus.watch(&uri, &tenant.grant).await?;
        lock(&self.0).insert(uri, watch);
        Ok(())
    }

    pub fn remove(&self, uri: &str) {
        lock(&self.0).remove(uri);
    }

    pub async fn tell(self, mut news: Receiver<News>, host: Peer<RoleServer>) {
        while let Some(news) = next(&mut news).await {
            if !matches!(&news, News::Updated(uri) if !lock(&self.0).contains_key(uri)) {
                host.send_notification(notification(news)).await.ok();
            }
        }
    }
}

/// For a new host, until it stops listening.
pub async fn listen(tenant: &Tenant, subscription: &SubscriptionContext) {
    let (mut news, watched) = (tenant.hub.workspace().bus.news(), Watched::default());
    for uri in subscription.accepted().resource_subscriptions.iter().flatten() {
        // A resource that does not exist has no news.
        watched.add(tenant, uri.clone()).await.ok();
    }
    while let Some(news) = next(&mut news).await {
        // The sink refuses what was not asked for.
        subscription.sink().send(notification(news)).await.ok();
    }
}

async fn next(news: &mut Receiver<News>) -> Option<News> {
    match news.recv().await {
        Ok(news) => Some(news),
        Err(RecvError::Lagged(_)) => Some(News::Tools),
        Err(RecvError::Closed) => None,
    }
}

fn notification(news: News) -> ServerNotification {
    match news {
        News::Tools => ServerNotification::ToolListChangedNotification(Default::default()),
        News::Prompts => ServerNotification::PromptListChangedNotification(Default::default()),
        News::Resources => ServerNotification::ResourceListChangedNotification(Default::default()),
        News::Updated(uri) => ServerNotification::ResourceUpdatedNotification(
            ResourceUpdatedNotification::new(ResourceUpdatedNotificationParam::new(uri)),
        ),
    }
}
