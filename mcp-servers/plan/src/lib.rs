//! The `plan` server: lets a model propose a plan and tick off its steps, keep a list, and ask the user.

mod board;
mod question;
mod todo;

use std::sync::Arc;

use anyhow::Context;
use rmcp::handler::server::router::tool::ToolRouter;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::{Builtin, Call, Declaration, Role, ToolResult};
use stratum_protocol::plan::Status;

pub use board::{Board, Draft};
pub use question::Respondent;
pub use todo::TodoKeeper;

pub struct Plans;

#[derive(Deserialize, JsonSchema)]
struct PresentArgs {
    summary: String,
    steps: Vec<Draft>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct UpdateArgs {
    step_id: String,
    #[schemars(with = "String", extend("enum" = ["in_progress", "done", "skipped"]))]
    status: Status,
}

impl Builtin for Plans {
    const NAME: &'static str = "plan";

    fn tools() -> ToolRouter<Self> {
        Self::tool_router()
    }
}

#[tool_router]
impl Plans {
    /// Only in plan mode: propose a plan.
    #[tool(meta = Declaration::role(Role::ProposesPlan).into_meta())]
    async fn present_plan(
        &self,
        Parameters(args): Parameters<PresentArgs>,
        call: Call,
    ) -> ToolResult {
        board(&call)?.propose(&args.summary, args.steps)?;
        Ok("The plan goes to the user.".into())
    }

    /// Mark a step of an approved plan.
    #[tool(meta = Declaration::role(Role::TracksPlan).into_meta())]
    async fn update_plan(
        &self,
        Parameters(args): Parameters<UpdateArgs>,
        call: Call,
    ) -> ToolResult {
        let plan = board(&call)?.mark(&args.step_id, args.status)?;
        Ok(match plan.next_step() {
            Some(step) if step.status == Status::InProgress => {
                format!("Now do {}: {}", step.id, step.title)
            }
            Some(step) => format!("Next is {}: {}", step.id, step.title),
            None => "No step is left. Tell the user what was done.".into(),
        })
    }

    /// Track a long task. Send the whole list.
    #[tool(meta = Declaration::role(Role::KeepsTodos).into_meta())]
    async fn todo(&self, Parameters(args): Parameters<todo::Args>, call: Call) -> ToolResult {
        let TodoKeeper(keep) = call.caller.handles.get().context("This caller has no list.")?;
        let steps = args.into_steps()?;
        let open = steps.iter().filter(|step| step.is_open()).count();
        keep(steps);
        Ok(format!("Saved, with {open} left to do."))
    }

    /// Ask the user what only they can decide.
    #[tool(meta = Declaration { times_itself: true, ..Declaration::role(Role::AsksUser) }.into_meta())]
    async fn question(
        &self,
        Parameters(args): Parameters<question::Args>,
        call: Call,
    ) -> ToolResult {
        let user = call
            .caller
            .handles
            .get::<Arc<dyn Respondent>>()
            .context("Nobody is there to answer.")?;
        Ok(call.unless_cancelled(args.put_to(&**user)).await?)
    }
}

fn board(call: &Call) -> anyhow::Result<&Board> {
    call.caller.handles.get().context("This caller has no plan.")
}
