//! `stratum mcp serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use stratum_kit::Redactor;
use tokio::net::TcpListener;

use crate::cli::Loader;
use crate::cli::{Exit, options};
use crate::serve::Hub;
use crate::serve::http::{self, Guard};
use crate::term;
use stratum_hub::bus::Scope;
use stratum_hub::config::Places;

#[derive(clap::Args)]
pub struct Args {
    /// Listen here, at /mcp, in place of stdio. A port alone means 127.0.0.1
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    http: Option<SocketAddr>,
    /// Ask for no token. Only on loopback
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Another name that hosts may call this machine by
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// Offer only these servers. builtin:<name> picks the built-in of a shared name
    #[arg(long, value_name = "SERVER", value_delimiter = ',')]
    only: Vec<String>,
    /// Offer one server's tools and prompts under their own names
    #[arg(long)]
    no_prefix: bool,
    /// Offer search_tools and call_tool in place of the external servers' tools
    #[arg(long)]
    tool_search: bool,
    /// Let the tools reach the hosts of ssh.hosts
    #[arg(long)]
    ssh: bool,
    /// The folder to work in, wherever the host starts Stratum
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    consent: options::Consent,
}

pub async fn run(args: Args, loader: Loader) -> Result<Exit> {
    if args.no_auth && args.http.is_some_and(|address| !address.ip().is_loopback()) {
        term::error(
            "--no-auth would let the whole network run commands here. Listen on 127.0.0.1, or use the token.",
        );
        return Ok(Exit::Usage);
    }
    let config = loader.load_trusted_part(
        args.project.as_deref().map_or_else(Places::find, Places::of_project)?,
    )?;
    loader.start_log(&config);
    let mut http = None;
    if let Some(address) = args.http {
        let token = (!args.no_auth).then(|| http::token(&config.places)).transpose()?;
        // It may have been made just now.
        config.redactor.learn(&Redactor::new(token.clone()));
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot listen on {address}"))?;
        http = Some((listener, Guard { token, bound: address.ip(), names: args.allow_host }));
    }
    if args.only.iter().any(|name| name.ends_with("delegate")) && args.only.len() == 1 {
        term::warn(
            "a subagent has only the servers that --only names, so it will have no tools. Add fs and shell.",
        );
    }
    let scope = Scope {
        only: args.only,
        no_prefix: args.no_prefix,
        no_ssh: !args.ssh,
        tool_search: args.tool_search,
        ..args.consent.scope()
    };
    super::with_workspace(config, scope, async |workspace| {
        workspace.warnings().iter().for_each(term::warn);
        let caller = workspace.caller(&format!("serve_{}", std::process::id()));
        let hub = Closing(Hub::new(Arc::clone(workspace), caller, args.consent.authority()));
        let serve = async {
            let Some((listener, guard)) = http else { return hub.0.serve_stdio().await };
            let token = if guard.token.is_some() {
                " `stratum mcp token` prints the bearer token."
            } else {
                ""
            };
            term::note(format!(
                "Serving at http://{}{} until Ctrl-C.{token}",
                listener.local_addr()?,
                http::PATH
            ));
            http::serve(&hub.0, listener, guard).await
        };
        let report_failures = async {
            workspace.bus.catalogue().await;
            workspace.bus.failures().for_each(term::warn);
            std::future::pending().await
        };
        tokio::select! {
            served = serve => served.map(|()| Exit::Done),
            never = report_failures => never,
        }
    })
    .await
}

/// The bus waits for calls, so they must be cancelled first, however serving ends.
struct Closing(Arc<Hub>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':');
    let loopback = |port: u16| SocketAddr::from(([127, 0, 0, 1], port));
    text.parse()
        .or_else(|_| port.parse().map(loopback))
        .map_err(|_| "write an address and a port, such as 127.0.0.1:7777")
}
