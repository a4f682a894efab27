//! `stratum mcp serve`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use futures::FutureExt;
use stratum_core::Workspace;
use stratum_kit::Redactor;
use tokio::net::{TcpListener, TcpSocket};
use tokio::time::{sleep, timeout};

use super::reload::Reloader;
use crate::cli::{Exit, Loader, options};
use crate::serve::names::Names;
use crate::serve::tls::Identity;
use crate::serve::{Hub, http, tokens};
use crate::term::{self, Order, Signals};
use stratum_hub::bus::Scope;
use stratum_hub::config::Places;

/// For the last replies to leave: before their streams are ended, and after.
const FAREWELL: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));

#[derive(clap::Args)]
pub struct Args {
    /// Listen here, at /mcp, in place of stdio. A port alone means 127.0.0.1
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// Ask for no token. Only on loopback
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Another name that hosts may call this machine by
    #[arg(long, value_name = "NAME", requires = "http")]
    allow_host: Vec<String>,
    /// Serve HTTPS, with the certificate chain in this PEM file
    #[arg(long, value_name = "FILE", requires_all = ["http", "tls_key"])]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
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
    let identity =
        args.tls_cert.zip(args.tls_key).map(|files| Identity::read(files.into())).transpose()?;
    let mut signals =
        if args.http.is_some() { Signals::catch_as_service() } else { Signals::catch() }?;
    let mut port = None;
    if let Some(address) = args.http {
        let secret = (!args.no_auth).then(|| tokens::of_owner(&config.places)).transpose()?;
        // It may have been made just now.
        config.redactor.learn(&Redactor::new(secret.clone()));
        raise_limit_of_open_files();
        let listener = listen(address).with_context(|| format!("cannot listen on {address}"))?;
        port = Some(Port {
            listener,
            secret,
            identity: identity.clone(),
            names: Names { bound: address.ip(), others: args.allow_host },
        });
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
    let reloader = Reloader::new(loader, &config.places, identity);
    let hub = Hub::new(Workspace::start(config, scope)?, args.consent.authority());
    let mut serve = match port {
        Some(port) => port.serve(&hub).boxed_local(),
        None => hub.serve_stdio().boxed_local(),
    };
    let obey = async {
        loop {
            match signals.next().await {
                Order::Reload => reloader.ask(),
                Order::Stop => return Exit::Interrupted,
                Order::Finish => return finish(&hub, &mut signals).await,
            }
        }
    };
    let exit = tokio::select! {
        served = &mut serve => {
            hub.close().await;
            return served.map(|()| Exit::Done);
        }
        exit = obey => exit,
        never = reloader.follow(&hub) => never,
    };
    tokio::join!(hub.close(), timeout(FAREWELL.1, serve).map(drop));
    Ok(exit)
}

struct Port {
    listener: TcpListener,
    secret: Option<String>,
    identity: Option<Arc<Identity>>,
    names: Names,
}

impl Port {
    async fn serve(self, hub: &Arc<Hub>) -> Result<()> {
        let Self { listener, secret, identity, names } = self;
        let scheme = if identity.is_some() { "https" } else { "http" };
        let hint =
            if secret.is_some() { " `stratum mcp token` prints the bearer token." } else { "" };
        term::note(format!(
            "Serving at {scheme}://{}{} until Ctrl-C.{hint}",
            listener.local_addr()?,
            http::PATH
        ));
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        match identity {
            Some(identity) => {
                http::serve(hub, identity.guard(listener), secret.as_deref(), names).await
            }
            None => http::serve(hub, listener, secret.as_deref(), names).await,
        }
        Ok(())
    }
}

/// A second signal cuts it short.
async fn finish(hub: &Hub, signals: &mut Signals) -> Exit {
    let hurry = async { while signals.next().await == Order::Reload {} };
    tokio::select! {
        left = hub.drain() => {
            if left > 0 {
                term::warn(format!("{left} running calls are cancelled, since mcp.serve.drainTimeout has passed."));
            }
            sleep(FAREWELL.0).await;
            Exit::Done
        }
        () = hurry => Exit::Interrupted,
    }
}

/// With room for a thousand hosts that connect at once.
fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
}

/// The usual 1,024 would serve some 500 hosts.
fn raise_limit_of_open_files() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        // macOS refuses more than 10,240, whatever the hard limit says.
        let wanted = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let current = current.map(|current| current.max(maximum.unwrap_or(wanted).min(wanted)));
        if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current, maximum }) {
            term::warn(format!("the limit of open files could not be raised: {error}"));
        }
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.trim_start_matches("localhost").trim_start_matches(':');
    let loopback = |port: u16| SocketAddr::from(([127, 0, 0, 1], port));
    text.parse()
        .or_else(|_| port.parse().map(loopback))
        .map_err(|_| "write an address and a port, such as 127.0.0.1:7777")
}
