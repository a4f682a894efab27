//! The `sessions` server. It shows this project's sessions and no others.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{Resource, ResourceContents};
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::{Builtin, Call, Caller, Declaration, Role, ToolResult};

use crate::{Found, Store, Summary};

const URI_PREFIX: &str = "stratum://sessions/";
const MARKDOWN: &str = "text/markdown";
const SHOWN_RESULTS: usize = 8;
const LISTED_RESOURCES: usize = 200;

#[derive(Clone)]
pub struct Sessions {
    pub store: Store,
    pub project: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    query: Option<String>,
    id: Option<String>,
}

#[tool_router]
impl Sessions {
    /// Search past sessions, or read one by id.
    #[tool(annotations(read_only_hint = true), meta = Declaration::role(Role::ReadsResources).into_meta())]
    async fn search_sessions(&self, Parameters(args): Parameters<Args>, call: Call) -> ToolResult {
        let sessions = self.clone();
        let work = move || match args.id.filter(|id| !id.is_empty()) {
            Some(id) => sessions.read(&id).map(|page| call.caller.clip().fit(page)),
            None => sessions.search(args.query.unwrap_or_default().trim(), &call.caller),
        };
        Ok(tokio::task::spawn_blocking(work).await??)
    }
}

impl Sessions {
    fn search(&self, query: &str, caller: &Caller) -> Result<String> {
        let found = match query {
            "" => (self.store.in_project(&self.project).take(SHOWN_RESULTS + 1))
                .map(|summary| Found { summary, excerpt: String::new() })
                .collect(),
            _ => self.store.search(&self.project, query, SHOWN_RESULTS + 1)?,
        };
        let past = found
            .iter()
            .filter(|found| found.summary.header.id != caller.session)
            .take(SHOWN_RESULTS);
        let lines: Vec<_> = past
            .map(|Found { summary, excerpt }| {
                format!("{}: {}\n  {excerpt}", summary.header.id, summary.title)
                    .trim_end()
                    .to_owned()
            })
            .collect();
        Ok(if lines.is_empty() { "No past session matches.".into() } else { lines.join("\n") })
    }

    fn read(&self, prefix: &str) -> Result<String> {
        let id = self.store.find(prefix)?;
        ensure!(
            self.store.in_project(&self.project).any(|summary| summary.header.id == id),
            "{id} belongs to another project."
        );
        Ok(self.store.load(&id)?.markdown())
    }
}

impl Builtin for Sessions {
    const NAME: &'static str = "sessions";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }

    fn resources(&self) -> Result<Vec<Resource>> {
        let resource = |Summary { header, title, .. }| {
            Resource::new(format!("{URI_PREFIX}{}", header.id), header.id)
                .with_title(title)
                .with_mime_type(MARKDOWN)
        };
        Ok(self.store.in_project(&self.project).take(LISTED_RESOURCES).map(resource).collect())
    }

    fn read_resource(&self, uri: &str) -> Option<Result<ResourceContents>> {
        Some(
            self.read(uri.strip_prefix(URI_PREFIX)?)
                .map(|page| ResourceContents::text(page, uri).with_mime_type(MARKDOWN)),
        )
    }
}
