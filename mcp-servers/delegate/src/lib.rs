//! The `delegate` server: hands a task to a subagent, through the caller's [`Supervisor`].

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stratum_kit::text::{count, ellipsis};
use stratum_kit::{Builtin, Call, Declaration, Role, ToolError};
use stratum_protocol::subagent::State;

const MAX_CONTEXT_PATHS: usize = 20;
/// Every request pays for the list of profiles.
const DESCRIPTION_CHARS: usize = 80;
/// A longer description would be cut, and the last profiles lost.
const LIST_CHARS: usize = 900;

pub struct Delegate {
    /// The name and the description of each.
    pub profiles: Vec<(String, String)>,
}

/// Rides in the caller's handles.
#[async_trait]
pub trait Supervisor: Send + Sync {
    /// Fails only if no subagent could start.
    async fn run(&self, task: Task, call: &Call) -> Result<Report>;
}

#[derive(Deserialize, JsonSchema)]
pub struct Task {
    pub task: String,
    pub profile: Option<String>,
    /// Paths to read first
    #[serde(default)]
    pub context: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub subagent: String,
    pub status: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub summary: String,
    pub files_changed: Vec<String>,
    pub usage: Usage,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    pub steps: usize,
    pub total_tokens: usize,
    pub duration_ms: u64,
}

impl Builtin for Delegate {
    const NAME: &'static str = "delegate";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }

    fn describe(&self, tool: &mut Tool) {
        let names: usize = self.profiles.iter().map(|(name, _)| name.len() + "\n: …".len()).sum();
        let share = LIST_CHARS.saturating_sub(names) / self.profiles.len().max(1);
        let line = |(name, about): &(String, String)| match share.min(DESCRIPTION_CHARS) {
            ..10 => format!(" {name}"),
            chars => format!("\n{name}: {}", ellipsis(about, chars)),
        };
        tool.description.get_or_insert_default().to_mut().extend(self.profiles.iter().map(line));
    }
}

#[tool_router]
impl Delegate {
    /// Give a big job to a subagent, which sees only task. Profiles:
    #[tool(meta = Declaration::role(Role::Delegates).not_listing(&["context"]).into_meta())]
    async fn delegate_task(
        &self,
        Parameters(task): Parameters<Task>,
        call: Call,
    ) -> Result<CallToolResult, ToolError> {
        task.check()?;
        let supervisor = call.caller.handles.get::<Arc<dyn Supervisor>>();
        let report = supervisor.context("This caller cannot delegate.")?.run(task, &call).await?;
        let mut result = CallToolResult::success(vec![ContentBlock::text(report.text())]);
        result.is_error = Some(report.status != State::Completed);
        result.structured_content = Some(json!(report));
        Ok(result)
    }
}

impl Task {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.task.trim().is_empty(),
            "task is empty. Say all that the subagent must know and do."
        );
        ensure!(
            self.context.len() <= MAX_CONTEXT_PATHS,
            "context takes {MAX_CONTEXT_PATHS} paths at most."
        );
        Ok(())
    }
}

impl Report {
    /// The summary is in the middle, where a cut takes the least away.
    fn text(&self) -> String {
        let Self { subagent, status, error, summary, files_changed, usage } = self;
        let why = error.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        let files = if files_changed.is_empty() { "none".into() } else { files_changed.join(", ") };
        let (steps, tokens) = (count(usage.steps, "step"), count(usage.total_tokens, "token"));
        let parts = [
            &format!("{subagent} {status}{why}"),
            summary.trim(),
            &format!("Files changed, not counting commands: {files}"),
            &format!("Usage: {steps}, {tokens}"),
        ];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
