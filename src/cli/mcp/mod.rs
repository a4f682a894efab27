//! `stratum mcp`.

mod approve;
pub mod call;
mod edit;
mod import;
mod list;
mod login;
mod reload;
mod serve;
mod token;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Exit;
use super::options::Listing;
use crate::cli::Loader;
use crate::term::{self, Signals};
use stratum_core::Workspace;
use stratum_hub::bus::Scope;
use stratum_hub::bus::external::{External, Site};
use stratum_hub::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Offer the built-in and external servers to other agents, on stdio or HTTP
    Serve(serve::Args),
    /// Start every server, and show its state
    List(Listing),
    /// List the tools, of one server or of all
    Tools {
        server: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Call a tool and print its result
    Call(call::Args),
    /// Save a server in the config
    Add(edit::Add),
    /// Delete a server from the config, with its install and its login
    Remove {
        server: String,
        /// Delete the global one, even if the project has one of that name
        #[arg(long)]
        global: bool,
    },
    /// Copy the servers from a config of Claude, Codex, Cursor, Gemini, opencode or VS Code
    Import(import::Args),
    /// Install or update the package of one server, or of all
    Install { server: Option<String> },
    /// Log in to a server with OAuth
    Login { server: String },
    /// Forget a server's login
    Logout { server: String },
    /// Show how a server's tools have changed, and accept that
    Approve(approve::Args),
    /// Print the owner's token for `mcp serve --http`, or manage named ones
    Token {
        #[command(subcommand)]
        command: Option<token::Command>,
    },
}

impl Command {
    pub fn serves_many(&self) -> bool {
        matches!(self, Self::Serve(serve::Args { http: Some(_), .. }))
    }
}

pub async fn run(command: Command, loader: Loader) -> Result<Exit> {
    let config = || loader.load_with_log();
    match command {
        Command::Serve(args) => return serve::run(args, loader).await,
        Command::List(listing) => return list::servers(config()?, &listing).await,
        Command::Tools { server, listing } => {
            return list::tools(config()?, server, &listing).await;
        }
        Command::Call(args) => return call::run(args, config()?).await,
        Command::Approve(args) => return approve::run(args, config()?).await,
        Command::Login { server } => return login::run(config()?, &server).await,
        Command::Install { server } => return install(&config()?, server).await,
        Command::Add(args) => edit::add(args, &loader.inspect()?)?,
        Command::Remove { server, global } => edit::remove(&config()?, &server, global)?,
        Command::Import(args) => import::run(&args, &loader.inspect()?)?,
        Command::Logout { server } => {
            term::note(match external(&config()?, &server)?.logout()? {
                true => format!("Logged out of {server}."),
                false => format!("There was no login to {server}."),
            })
        }
        Command::Token { command } => token::run(command, loader)?,
    }
    Ok(Exit::Done)
}

/// Ends every server afterwards, also after a signal.
pub async fn with_workspace(
    config: Config,
    scope: Scope,
    work: impl AsyncFnOnce(&Arc<Workspace>) -> Result<Exit>,
) -> Result<Exit> {
    let mut signals = Signals::catch()?;
    let workspace = Workspace::start(config, scope)?;
    let exit = tokio::select! {
        exit = work(&workspace) => exit,
        () = signals.stop() => Ok(Exit::Interrupted),
    };
    workspace.close().await;
    exit
}

fn external(config: &Config, name: &str) -> Result<External> {
    let server = config.settings.mcp.servers.iter().find(|server| server.name == name);
    let server = server.with_context(|| {
        format!("the config has no MCP server \"{name}\". See them with `stratum mcp list`.")
    })?;
    Ok(Arc::new(Site::new(config, Default::default())).external(server))
}

async fn install(config: &Config, name: Option<String>) -> Result<Exit> {
    let packaged = config
        .settings
        .mcp
        .servers
        .iter()
        .filter(|server| server.enabled && server.package.is_some());
    let names = name
        .map_or_else(|| packaged.map(|server| server.name.clone()).collect(), |name| vec![name]);
    ensure!(
        !names.is_empty(),
        "no server has a \"package\". Add one with `stratum mcp add <name> --package <spec>`."
    );
    let (mut signals, mut exit) = (Signals::catch()?, Exit::Done);
    for name in names {
        let external = external(config, &name)?;
        term::note(format!("Installing {name}…"));
        let installed = tokio::select! {
            installed = external.install(true, |line| term::passing(&config.redactor.mask(line))) => installed,
            () = signals.stop() => return Ok(Exit::Interrupted),
        };
        term::passing("");
        match installed {
            Ok(()) => {
                term::note(format!("Installed {name} in {}.", external.install_dir().display()))
            }
            Err(error) => {
                let kept = if external.installed().is_some() {
                    "\nThe earlier install stays."
                } else {
                    ""
                };
                term::error(config.redactor.mask(&format!("{name}: {error:#}{kept}")));
                exit = Exit::Failed;
            }
        }
    }
    Ok(exit)
}
