//! Opens a session in the editor's folder, with the editor's MCP servers.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::McpServer as Offered;
use agent_client_protocol::{Error, ErrorCode};
use anyhow::Result;
use serde_json::{Value, json};
use stratum_agent::provider::NoProvider;
use stratum_core::{Handle, Options, Runtime, Subscription};
use stratum_hub::bus::Scope;
use stratum_hub::config::settings::McpServer;
use stratum_hub::config::{Config, Ledger, Places, Untrusted};
use stratum_kit::files;
use stratum_protocol::Opening;

use super::{invalid, not_found};

/// What the command line gives every session.
pub struct Launch {
    pub load: Box<dyn Fn(Places) -> Result<Config> + Send + Sync>,
    pub scope: Scope,
    pub options: Options,
}

pub struct Wanted {
    /// `None` for a new session.
    pub id: Option<String>,
    pub cwd: PathBuf,
    pub servers: Vec<Offered>,
    /// The settings that the page has shown, and its user has accepted.
    pub trusted: Option<Value>,
}

impl Launch {
    /// A new session in the folder of the conversations gets a folder of its own in there.
    pub(super) async fn open(&self, wanted: Wanted) -> Result<(Runtime, Handle, Subscription)> {
        let conversations = Places::find()?.conversations();
        if wanted.id.is_some() || wanted.cwd != conversations {
            return self.open_in_folder(wanted).await;
        }
        let cwd = conversations.join(format!(
            "{}-{:06x}",
            jiff::ZonedDateTime::now().date(),
            fastrand::u32(..1 << 24)
        ));
        files::create_private_dir(&cwd)?;
        let opened = self.open_in_folder(Wanted { cwd: cwd.clone(), ..wanted }).await;
        opened.inspect_err(|_| remove_empty_conversation(&cwd))
    }

    async fn open_in_folder(
        &self,
        Wanted { id, cwd, servers, trusted }: Wanted,
    ) -> Result<(Runtime, Handle, Subscription)> {
        let here = places(&cwd)?;
        let cwd = here.cwd.clone();
        let opening = id.clone().map_or(Opening::New, Opening::Resume);
        let location = stratum_core::locate(&opening, here)
            .map_err(|error| not_found(format!("{error:#}")))?;
        if location.id != id {
            return Err(not_found("give the whole id of the session.".into()));
        }
        let mut config = self.config(location.places, trusted)?;
        let mut guests = Vec::new();
        for server in servers {
            match guest(server) {
                Ok(guest) => guests.push(guest),
                Err(why) => {
                    config.warnings.push(format!("an MCP server of the editor is left out: {why}."))
                }
            }
        }
        config.add_guests(guests);
        let warnings = config.warnings.clone();
        let runtime = Runtime::start(config, self.scope.clone())?;
        let opened = async {
            let handle = runtime.open(Options { cwd, opening, ..self.options.clone() }).await?;
            anyhow::Ok((handle.subscribe().await?, handle))
        };
        match opened.await {
            Ok((Subscription { mut snapshot, updates }, handle)) => {
                snapshot.warnings.extend(warnings.into_iter().chain(runtime.warnings()));
                Ok((runtime, handle, Subscription { snapshot, updates }))
            }
            Err(error) => {
                runtime.close().await;
                let Some(missing) = error.downcast_ref::<NoProvider>() else { return Err(error) };
                let error = Error::new(ErrorCode::INTERNAL_ERROR, missing.to_string());
                Err(error.data(json!({ "needsProvider": true })).into())
            }
        }
    }

    /// A yes counts only for the very settings that were shown.
    fn config(&self, places: Places, trusted: Option<Value>) -> Result<Config> {
        let untrusted: Untrusted = match (self.load)(places.clone()) {
            Ok(config) => return Ok(config),
            Err(error) => error.downcast()?,
        };
        let shown = json!(crate::term::REDACTOR.mask_known(&untrusted.listing()));
        if trusted.as_ref() != Some(&shown) {
            let error = Error::new(
                ErrorCode::INTERNAL_ERROR,
                crate::term::REDACTOR.mask_known(&untrusted.to_string()),
            );
            return Err(error.data(json!({ "untrusted": shown })).into());
        }
        Ledger::trust_if_still(&places, &untrusted)?;
        (self.load)(places)
    }
}

/// Links are resolved as in a terminal, so that both see the same project, trust and sessions.
pub fn places(cwd: &Path) -> Result<Places> {
    if !cwd.is_absolute() || !cwd.is_dir() {
        return Err(invalid(format!(
            "cwd must be the absolute path of a folder, and {} is not.",
            cwd.display()
        )));
    }
    Places::around(files::resolve(cwd, cwd))
}

/// A folder that holds anything is the user's, and stays.
pub fn remove_empty_conversation(folder: &Path) {
    if Places::around(folder.into()).is_ok_and(|places| places.is_conversation()) {
        std::fs::remove_dir(folder).ok();
    }
}

fn guest(offered: Offered) -> Result<McpServer, String> {
    match offered {
        Offered::Stdio(server)
            if server.command.file_stem().is_some_and(|name| name == "stratum") =>
        {
            Err(format!("{} is Stratum itself", server.name))
        }
        Offered::Stdio(server) => Ok(McpServer {
            name: server.name,
            command: Some(server.command.to_string_lossy().into()),
            args: server.args,
            env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
            ..McpServer::default()
        }),
        Offered::Http(server) => Ok(McpServer {
            name: server.name,
            url: Some(server.url),
            headers: server.headers.into_iter().map(|header| (header.name, header.value)).collect(),
            ..McpServer::default()
        }),
        _ => Err("only stdio and HTTP are supported".into()),
    }
}
