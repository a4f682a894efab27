//! `stratum mcp list` and `stratum mcp tools`.

use anyhow::Result;
use serde_json::json;
use stratum_kit::text::ellipsis;

use crate::cli::Exit;
use crate::cli::options::Listing;
use crate::term;
use stratum_hub::bus::{Scope, disabled_server};
use stratum_hub::config::Config;
use stratum_hub::config::settings::Startup;
use stratum_protocol::{Condition, ServerInfo};

pub async fn servers(mut config: Config, listing: &Listing) -> Result<Exit> {
    // First, since an install may take longer than a start may.
    for server in config.settings.mcp.servers.iter().filter(|server| server.enabled) {
        if super::external(&config, &server.name)?.needs_install()
            && super::install(&config, Some(server.name.clone())).await? == Exit::Interrupted
        {
            return Ok(Exit::Interrupted);
        }
    }
    (config.settings.mcp.startup, config.settings.mcp.auto_install) = (Startup::Eager, false);
    super::with_workspace(config, Scope::default(), async |workspace| {
        workspace.bus.catalogue().await;
        let disabled =
            workspace.config.settings.mcp.servers.iter().filter(|server| !server.enabled);
        let servers: Vec<_> =
            workspace.bus.servers().into_iter().chain(disabled.map(disabled_server)).collect();
        for link in workspace
            .bus
            .links()
            .iter()
            .filter(|link| link.offer().is_some_and(|offer| !offer.changed.is_empty()))
        {
            term::warn(format!(
                "tools of {0} have changed, and ask until `stratum mcp approve {0}`.",
                link.name
            ));
        }
        if listing.json {
            return term::json(&servers).map(|()| Exit::Done);
        }
        let rows = servers.iter().map(|server| {
            let protocol = server.protocol.clone().unwrap_or("-".into());
            [
                server.name.clone(),
                server.kind.to_string(),
                server.state.to_string(),
                protocol,
                server.tools.to_string(),
            ]
        });
        term::table(
            &[["NAME", "KIND", "STATE", "PROTOCOL", "TOOLS"].map(String::from)]
                .into_iter()
                .chain(rows)
                .collect::<Vec<_>>(),
        )?;
        for ServerInfo { name, error, .. } in
            servers.iter().filter(|server| server.state == Condition::Down)
        {
            term::line(term::safe(&format!("\n{name}: {}", error.as_deref().unwrap_or_default())))?;
        }
        Ok(Exit::Done)
    })
    .await
}

pub async fn tools(config: Config, server: Option<String>, listing: &Listing) -> Result<Exit> {
    super::with_workspace(config, server.as_deref().map(Scope::only).unwrap_or_default(), async |workspace| {
        let catalogue = workspace.bus.catalogue().await;
        let failures = workspace.bus.failures().inspect(|failure| term::warn(failure)).count();
        let entries = catalogue.entries().filter(|entry| !entry.serves_search()).map(|entry| (entry, entry.tool.description.as_deref().unwrap_or_default()));
        if listing.json {
            let tools = entries.map(|(entry, description)| {
                json!({ "name": entry.name, "server": entry.link.name, "description": description, "readOnly": entry.read_only, "inputSchema": entry.schema() })
            });
            term::json(&tools.collect::<Vec<_>>())?;
        } else {
            let rows = entries.map(|(entry, description)| {
                [entry.name.clone(), entry.link.name.clone(), ellipsis(description.trim().lines().next().unwrap_or_default(), 70).into()]
            });
            term::table(&[["TOOL", "SERVER", "DESCRIPTION"].map(String::from)].into_iter().chain(rows).collect::<Vec<_>>())?;
        }
        Ok(if server.is_some() && failures > 0 { Exit::Failed } else { Exit::Done })
    })
    .await
}
