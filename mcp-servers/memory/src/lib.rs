//! The `memory` server: decisions that outlast a session.

mod decision;
mod file;
mod kinship;
mod store;

use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_index::patiently;
use stratum_kit::{Builtin, Call, Declaration, Role, ToolResult};

pub use decision::{Decision, Draft, Importance, Kind};
pub use store::{Found, Memory, Settings};

#[derive(Deserialize, JsonSchema)]
struct RecallArgs {
    query: String,
    k: Option<usize>,
}

impl Builtin for Memory {
    const NAME: &'static str = "memory";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }
}

#[tool_router]
impl Memory {
    /// Remember a decision or preference. replaces: an outdated id.
    #[tool(annotations(destructive_hint = false), meta = Declaration::role(Role::Remembers).not_listing(&["type", "tags", "importance"]).into_meta())]
    async fn store_decision(&self, Parameters(draft): Parameters<Draft>, call: Call) -> ToolResult {
        let memory = self.clone();
        Ok(patiently(call, move |patience, _| {
            Ok(memory.store(draft, "agent", patience)?.to_string())
        })
        .await?)
    }

    /// Search saved decisions.
    #[tool(annotations(read_only_hint = true), meta = Declaration::default().not_listing(&["k"]).into_meta())]
    async fn recall_decisions(
        &self,
        Parameters(args): Parameters<RecallArgs>,
        call: Call,
    ) -> ToolResult {
        let memory = self.clone();
        let recall = patiently(call, move |patience, caller| {
            let Found { decisions, caveat, faults } =
                memory.search(&args.query, args.k, patience)?;
            let mut lines: Vec<_> = decisions.iter().map(Decision::to_string).collect();
            lines.extend(decisions.is_empty().then(|| "No saved decision matches.".into()));
            lines.extend(faults.iter().chain(&caveat).map(|note| format!("[{note}]")));
            Ok(caller.clip().fit(lines.join("\n")))
        });
        Ok(recall.await?)
    }
}
