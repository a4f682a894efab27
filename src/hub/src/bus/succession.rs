//! The external servers of a bus, and how the bus of a reloaded config takes them over.

use std::sync::Arc;
use std::time::Duration;

use stratum_kit::lock;
use tokio::sync::{broadcast, watch};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::external::{External, Keeper, Site};
use super::link::Wire;
use super::{Bus, Link, News};

const NEWS_BACKLOG: usize = 1024;
/// An old server may hold a port or a lock that its successor needs, so that one waits this long for it.
const HANDOVER_TIME: Duration = Duration::from_secs(2);

/// What a bus and its successors share.
pub struct Lineage {
    pub(super) wire: Wire,
    pub(super) calls: TaskTracker,
    keepers: TaskTracker,
    stop: CancellationToken,
}

impl Lineage {
    pub fn new(redactor: &stratum_kit::Redactor) -> Arc<Self> {
        Arc::new(Self {
            wire: Wire {
                changes: watch::Sender::default(),
                news: broadcast::Sender::new(NEWS_BACKLOG),
                redactor: redactor.clone(),
            },
            calls: TaskTracker::new(),
            keepers: TaskTracker::new(),
            stop: CancellationToken::new(),
        })
    }
}

impl Drop for Lineage {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

impl Bus {
    pub fn lineage(&self) -> Arc<Lineage> {
        Arc::clone(&self.lineage)
    }

    /// It waits for none of them.
    pub fn add_external(&self, site: Site) {
        self.externals(site).into_iter().for_each(|external| self.start(external, None));
    }

    /// Keeps each server of `old` whose settings are the same. The others end when their calls have.
    pub fn take_over(&self, old: &Self, site: Site) {
        let mut earlier = old.links();
        earlier.retain(|link| link.external.is_some());
        for external in self.externals(site) {
            let namesake = earlier.extract_if(.., |link| link.name == external.server.name).next();
            match namesake {
                Some(link)
                    if link.external.as_ref().is_some_and(|own| own.is_same_as(&external)) =>
                {
                    // Its changes may have been approved.
                    if link.peer().is_some()
                        && link.offer().is_some_and(|offer| !offer.changed.is_empty())
                    {
                        link.list_again();
                    }
                    lock(&self.links).push(link);
                }
                replaced => self.start(external, replaced),
            }
        }
        earlier.into_iter().for_each(|link| drop(self.lineage.keepers.spawn(link.retire())));
        let wire = &self.lineage.wire;
        wire.changes.send_modify(|count| *count += 1);
        [News::Tools, News::Prompts, News::Resources].into_iter().for_each(|news| wire.tell(news));
    }

    /// Waits until they have ended.
    pub async fn remove_external(&self) {
        lock(&self.links).retain(|link| link.external.is_none());
        let Lineage { wire, keepers, stop, .. } = &*self.lineage;
        stop.cancel();
        wire.changes.send_modify(|count| *count += 1);
        keepers.close();
        keepers.wait().await;
    }

    fn externals(&self, site: Site) -> Vec<External> {
        let site = Arc::new(site);
        let servers = site.settings.servers.iter();
        let wanted =
            servers.filter(|server| server.enabled && self.scope.has_external(&server.name));
        wanted.map(|server| site.external(server)).collect()
    }

    fn start(&self, external: External, replaced: Option<Arc<Link>>) {
        let Lineage { wire, keepers, stop, .. } = &*self.lineage;
        let mut link =
            Link::new(&external.server.name, Some(external.clone()), wire, stop.child_token());
        replaced.iter().for_each(|old| link.watched = old.watched.clone());
        let link = Arc::new(link);
        lock(&self.links).push(Arc::clone(&link));
        let (keeper, retiring) =
            (Keeper::new(link, external), replaced.map(|old| keepers.spawn(old.retire())));
        keepers.spawn(async move {
            if let Some(retiring) = retiring {
                timeout(HANDOVER_TIME, retiring).await.ok();
            }
            keeper.keep().await;
        });
    }
}

impl Link {
    async fn retire(self: Arc<Self>) {
        self.requests.close();
        self.stop.run_until_cancelled(self.requests.wait()).await;
        self.stop.cancel();
        self.ended.cancelled().await;
    }
}
