//! Reloads a hub when its config or its certificate has changed, or when it is asked to.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use stratum_hub::config::Places;
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::cli::Loader;
use crate::serve::tls::Identity;
use crate::serve::{Hub, Stamp};
use crate::term;

const INTERVAL: Duration = Duration::from_millis(250);

pub struct Reloader {
    loader: Loader,
    places: Places,
    identity: Option<Arc<Identity>>,
    asked: Notify,
}

impl Reloader {
    pub fn new(loader: Loader, places: &Places, identity: Option<Arc<Identity>>) -> Self {
        Self { loader, places: places.clone(), identity, asked: Notify::new() }
    }

    pub fn ask(&self) {
        self.asked.notify_one();
    }

    pub async fn follow<Never>(&self, hub: &Arc<Hub>) -> Never {
        let (mut loaded, mut seen) = (self.stamps(), self.stamps());
        let mut _reporting = report(hub);
        loop {
            let is_asked = timeout(INTERVAL, self.asked.notified()).await.is_ok();
            let before = std::mem::replace(&mut seen, self.stamps());
            // A file that is still being written could pass for an empty config.
            if is_asked || seen != loaded && seen == before {
                loaded = before;
                if self.reload(hub) {
                    _reporting = report(hub);
                }
            }
        }
    }

    fn reload(&self, hub: &Hub) -> bool {
        if let Some(Err(error)) = self.identity.as_ref().map(|identity| identity.reload()) {
            term::warn(format!("the old certificate stays in use: {error:#}"));
        }
        let reloaded = hub.reload(self.loader.read(self.places.clone()));
        match &reloaded {
            Ok(()) => {
                term::note("Reloaded the config.");
                hub.workspace().config.warnings.iter().for_each(term::warn);
            }
            Err(error) => term::warn(format!("the old config stays in force: {error:#}")),
        }
        reloaded.is_ok()
    }

    fn stamps(&self) -> Vec<Stamp> {
        let configs = [self.places.global_config(), self.places.project_config()];
        let tls = self.identity.iter().flat_map(|identity| &identity.files);
        configs.iter().chain(tls).map(|file: &PathBuf| Stamp::of(file)).collect()
    }
}

fn report(hub: &Arc<Hub>) -> AbortOnDropHandle<()> {
    hub.workspace().warnings().iter().for_each(term::warn);
    let hub = Arc::clone(hub);
    AbortOnDropHandle::new(tokio::spawn(
        async move { hub.settle().await.iter().for_each(term::warn) },
    ))
}
