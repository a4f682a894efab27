//! What each server offered last time, so that it need not start until it is used.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use stratum_kit::files::{self, Access};

use super::External;
use crate::bus::offer::Offer;

const VERSION: u32 = 1;
/// An older one is still offered, and its server is started to renew it.
const FRESH: Duration = Duration::from_secs(24 * 3600);

#[derive(Deserialize, Serialize)]
struct Cached<O> {
    version: u32,
    offer: O,
}

impl External {
    /// With whether it is fresh.
    pub(super) fn recall(&self) -> Option<(Offer, bool)> {
        let file = self.cache_file();
        let cached: Cached<Offer> = serde_json::from_slice(&std::fs::read(&file).ok()?).ok()?;
        let age = file.metadata().ok()?.modified().ok()?.elapsed();
        (cached.version == VERSION).then_some((cached.offer, age.is_ok_and(|age| age < FRESH)))
    }

    pub(super) fn remember(&self, offer: &Offer) {
        let cached = json!(Cached { version: VERSION, offer }).to_string();
        if let Err(error) = files::write(&self.cache_file(), cached.as_bytes(), Access::Private) {
            tracing::warn!(%error, "a server's tools were not cached");
        }
    }

    /// Anything that could make it another server makes it another file.
    fn cache_file(&self) -> PathBuf {
        let server = &self.server;
        let cwd = server.url.is_none().then(|| self.cwd().to_string_lossy().into_owned());
        let installed = self.installed().map(|marker| marker.installed_at);
        let identity = json!([
            server.target,
            server.command,
            server.package,
            installed,
            server.args,
            server.env,
            cwd,
            server.url,
            server.headers,
            server.protocol_version
        ]);
        let name = format!(
            "{}-{:08x}.json",
            self.file_name(),
            crc32fast::hash(identity.to_string().as_bytes())
        );
        self.site.state.join("cache").join("mcp").join(name)
    }
}
