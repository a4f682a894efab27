//! Servers outside this process: finding, installing, starting and keeping them.

mod cache;
mod connect;
mod entry;
mod http;
pub mod install;
mod keeper;
pub mod oauth;
pub mod pins;
mod secrets;
mod sse;
mod stdio;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use globset::Glob;
use serde_json::{Value, json};
use stratum_kit::host::Hosts;
use stratum_kit::{Redactor, files, text};

pub(super) use keeper::Keeper;

use crate::config::Config;
use crate::config::settings::{Mcp, McpServer};

const MAX_REASON_CHARS: usize = 600;

/// How this process describes itself to hosts, so that it can tell when it has connected to itself.
pub static INSTANCE: LazyLock<String> =
    LazyLock::new(|| format!("Stratum's MCP hub, instance {}", uuid::Uuid::new_v4()));

/// What all external servers share.
pub struct Site {
    pub settings: Mcp,
    cwd: PathBuf,
    state: PathBuf,
    install_dir: PathBuf,
    redactor: Redactor,
    hosts: Hosts,
    /// As the config has them, to tell whether a reload has changed one.
    host_settings: Value,
    unset_secrets: HashMap<String, String>,
}

#[derive(Clone)]
pub struct External {
    pub server: McpServer,
    site: Arc<Site>,
}

impl Site {
    pub fn new(config: &Config, hosts: Hosts) -> Self {
        let (settings, places) = (config.settings.mcp.clone(), &config.places);
        Self {
            install_dir: settings
                .install_dir
                .as_deref()
                .map_or(places.state.join("mcp"), |dir| places.resolve(dir)),
            settings,
            hosts,
            host_settings: json!(config.settings.ssh),
            unset_secrets: config.unset_secrets.clone(),
            cwd: places.cwd.clone(),
            state: places.state.clone(),
            redactor: config.redactor.clone(),
        }
    }

    pub fn external(self: &Arc<Self>, server: &McpServer) -> External {
        External { server: server.clone(), site: Arc::clone(self) }
    }
}

impl External {
    pub(super) fn offers(&self, tool: &str) -> bool {
        let McpServer { include_tools, exclude_tools, .. } = &self.server;
        include_tools.as_ref().is_none_or(|included| matches(included, tool))
            && !matches(exclude_tools, tool)
    }

    pub(super) fn only_reads(&self, tool: &str) -> bool {
        self.site
            .settings
            .read_only_tools
            .get(&self.server.name)
            .is_some_and(|listed| matches(listed, tool))
    }

    /// Whether a reload can leave it running.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        let identity = |Self { server, site }: &Self| {
            let Mcp { auto_install, heartbeat_interval, read_only_tools, .. } = &site.settings;
            let hosts = server.target.as_ref().map(|_| &site.host_settings);
            json!([
                server,
                hosts,
                site.install_dir,
                auto_install,
                heartbeat_interval,
                read_only_tools.get(&server.name)
            ])
        };
        identity(self) == identity(other) && !self.has_outside_secrets()
    }

    /// Its name, as one that is safe for a file.
    fn file_name(&self) -> String {
        let name = &self.server.name;
        let is_safe = |char: char| char.is_ascii_alphanumeric() || matches!(char, '-' | '_' | '.');
        if name.chars().all(is_safe) && !name.starts_with('.') && name.len() <= 64 {
            return name.clone();
        }
        let kept: String = name.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        format!("{kept}-{:08x}", crc32fast::hash(name.as_bytes()))
    }

    fn cwd(&self) -> PathBuf {
        self.server
            .cwd
            .as_deref()
            .map_or_else(|| self.site.cwd.clone(), |cwd| files::resolve(&self.site.cwd, cwd))
    }
}

fn matches(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| {
        pattern == tool
            || pattern.contains('*')
                && Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(tool))
    })
}

/// An error of rmcp's, without the names of its types and without the URL, which may hold a key.
pub(super) fn explain(error: &anyhow::Error) -> String {
    let words = http::explain(error).unwrap_or_else(|| format!("{error:#}"));
    text::ellipsis(&words, MAX_REASON_CHARS).into()
}
