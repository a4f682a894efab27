//! The `web` server: fetches a page, and searches.

mod body;
mod fetch;
mod guard;
mod page;
mod search;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::{Builtin, Call, Declaration, ToolResult};

pub use fetch::FetchSettings;
use guard::Clients;
pub use search::SearchSettings;

pub struct Web {
    fetch: FetchSettings,
    search: SearchSettings,
    clients: Clients,
}

#[derive(Deserialize, JsonSchema)]
struct FetchArgs {
    url: String,
    /// Keep the HTML
    raw: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    query: String,
    max_results: Option<usize>,
}

impl Builtin for Web {
    const NAME: &'static str = "web";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }
}

#[tool_router]
impl Web {
    pub fn new(fetch: FetchSettings, search: SearchSettings) -> Self {
        Self { fetch, search, clients: Clients::default() }
    }

    /// Read a web page.
    #[tool(annotations(read_only_hint = true, open_world_hint = true), meta = Declaration::default().not_listing(&["raw"]).into_meta())]
    async fn web_fetch(&self, Parameters(args): Parameters<FetchArgs>, call: Call) -> ToolResult {
        let page = call
            .unless_cancelled(self.fetch.fetch(&args.url, args.raw == Some(true), &self.clients))
            .await?;
        Ok(call.caller.clip().fit(page))
    }

    /// Search the web.
    #[tool(annotations(read_only_hint = true, open_world_hint = true), meta = Declaration::default().not_listing(&["max_results"]).into_meta())]
    async fn web_search(&self, Parameters(args): Parameters<SearchArgs>, call: Call) -> ToolResult {
        Ok(call
            .unless_cancelled(self.search.search(
                args.query.trim(),
                args.max_results,
                self.clients.open()?,
            ))
            .await?)
    }
}
