//! The `finder` server: two tools that stand for a catalogue too large to list.

mod ranking;

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, JsonObject, Tool};
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use stratum_index::{Collection, Meaning, Patience, patiently};
use stratum_kit::{Builtin, Call, Caller, Declaration, Role, ToolError, ToolResult, lock};

const RESULTS: usize = 5;
const MAX_RESULTS: usize = 50;

/// A tool that the caller may use. The gate puts an `Arc<[Findable]>` among the caller's handles.
#[derive(PartialEq)]
pub struct Findable {
    /// What the caller calls it.
    pub name: String,
    pub server: String,
    pub tool: Tool,
}

#[derive(Clone)]
pub struct Finder {
    meaning: Arc<Meaning>,
    latest: Arc<Mutex<Option<Indexed>>>,
}

type Indexed = (Arc<[Findable]>, Arc<Collection>);

#[derive(Deserialize, JsonSchema)]
struct SearchArgs {
    /// What you need to do
    query: String,
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct CallArgs {
    name: String,
    #[expect(dead_code, reason = "the gate reads it")]
    arguments: Option<JsonObject>,
}

impl Builtin for Finder {
    const NAME: &'static str = "finder";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }
}

#[tool_router]
impl Finder {
    pub fn new(meaning: Arc<Meaning>) -> Self {
        Self { meaning, latest: Arc::default() }
    }

    /// Find more tools, with their arguments.
    #[tool(annotations(read_only_hint = true), meta = Declaration::role(Role::FindsTools).briefly(6, "get more tools, such as for the web").into_meta())]
    async fn search_tools(
        &self,
        Parameters(args): Parameters<SearchArgs>,
        call: Call,
    ) -> Result<CallToolResult, ToolError> {
        let finder = self.clone();
        let found =
            patiently(call, move |patience, caller| finder.search(&args, caller, patience)).await?;
        Ok(CallToolResult::structured(found))
    }

    /// Call a tool that search_tools found.
    #[tool(meta = Declaration::role(Role::Forwards).into_meta())]
    async fn call_tool(&self, Parameters(args): Parameters<CallArgs>) -> ToolResult {
        // The gate turns each call into the one that it names, once.
        Err(anyhow!("call_tool cannot call {}. Name a tool that search_tools found.", args.name)
            .into())
    }
}

impl Finder {
    fn search(&self, args: &SearchArgs, caller: &Caller, patience: &dyn Patience) -> Result<Value> {
        let (query, limit) =
            (args.query.trim(), args.limit.unwrap_or(RESULTS).clamp(1, MAX_RESULTS));
        ensure!(!query.is_empty(), "The query is empty. Say what you need to do.");
        let tools =
            caller.handles.get::<Arc<[Findable]>>().context("there are no tools to search")?;
        let ranking = ranking::rank(&self.collection(tools), query, patience)?;
        let is_named = |found: &&Findable| found.name == query || found.tool.name == query;
        let ranked = ranking
            .matches
            .iter()
            .map(|found| &tools[found.position])
            .filter(|found| !is_named(found));
        let described = tools.iter().filter(is_named).chain(ranked).take(limit).map(|Findable { name, tool, .. }| {
            json!({ "name": name, "description": tool.description.as_deref().unwrap_or_default(), "inputSchema": tool.input_schema })
        });
        // Fewer whole schemas are of more use than many that are cut.
        let mut bytes = 0;
        let fitting = described.enumerate().take_while(|(rank, tool)| {
            bytes += tool.to_string().len() + 1;
            *rank == 0 || bytes + 500 < caller.output_limit
        });
        let mut found = json!({ "tools": fitting.map(|(_, tool)| tool).collect::<Vec<_>>() });
        ranking.caveat.into_iter().for_each(|caveat| found["note"] = caveat.into());
        Ok(found)
    }

    fn collection(&self, tools: &Arc<[Findable]>) -> Arc<Collection> {
        let mut latest = lock(&self.latest);
        latest.take_if(|(indexed, _)| indexed != tools);
        let index = || {
            let collection =
                Collection::new(tools.iter().map(ranking::document).collect(), None, &self.meaning);
            (Arc::clone(tools), Arc::new(collection))
        };
        Arc::clone(&latest.get_or_insert_with(index).1)
    }
}
