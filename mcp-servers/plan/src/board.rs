//! One conversation's plan, shared by its loop and the tools.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::lock;
use stratum_protocol::plan::{Plan, Stage, Status, Step};

const MAX_STEPS: usize = 100;
/// A plan stays in the context through every compaction.
const MAX_BYTES: usize = 64 << 10;

/// A step as a model or a person writes it.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq)]
#[schemars(inline, description = "")]
pub struct Draft {
    title: String,
    #[serde(default)]
    detail: String,
}

#[derive(Clone)]
pub struct Board {
    plan: Arc<Mutex<Plan>>,
    save: Arc<dyn Fn(&Plan) + Send + Sync>,
}

impl Board {
    /// `save` hears of each change before the call that made it returns.
    pub fn new(plan: Plan, save: impl Fn(&Plan) + Send + Sync + 'static) -> Self {
        Self { plan: Arc::new(Mutex::new(plan)), save: Arc::new(save) }
    }

    pub fn plan(&self) -> Plan {
        lock(&self.plan).clone()
    }

    pub fn stage(&self) -> Stage {
        lock(&self.plan).stage
    }

    pub fn enter(&self, stage: Stage) {
        self.set(Plan { stage, ..self.plan() });
    }

    /// For a plan that is saved already.
    pub fn restore(&self, plan: Plan) {
        *lock(&self.plan) = plan;
    }

    /// Drops the earlier plan.
    pub fn begin(&self) {
        self.set(Plan { stage: Stage::Exploring, ..Plan::default() });
    }

    pub fn propose(&self, summary: &str, drafts: Vec<Draft>) -> Result<()> {
        ensure!(
            (1..=MAX_STEPS).contains(&drafts.len()),
            "A plan needs from 1 to {MAX_STEPS} steps."
        );
        let steps = drafts.into_iter().zip(1..).map(|(Draft { title, detail }, number)| {
            let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
            ensure!(!title.is_empty(), "Step {number} has no title.");
            Ok(Step {
                id: format!("step-{number}"),
                title,
                detail: detail.trim().into(),
                status: Status::Pending,
            })
        });
        let plan = Plan {
            stage: Stage::Proposed,
            summary: summary.trim().into(),
            steps: steps.collect::<Result<_>>()?,
        };
        ensure!(
            plan.to_string().len() <= MAX_BYTES,
            "The plan is over {} KiB. Make it shorter.",
            MAX_BYTES >> 10
        );
        self.set(plan);
        Ok(())
    }

    pub(crate) fn mark(&self, id: &str, status: Status) -> Result<Plan> {
        let mut plan = self.plan();
        let count = plan.steps.len();
        // Small models write `2` or `Step 2` too.
        let wanted =
            format!("step-{}", id.trim().trim_start_matches(|char: char| !char.is_ascii_digit()));
        let step = plan.steps.iter_mut().find(|step| step.id == wanted);
        step.with_context(|| {
            format!("There is no such step. The ids are step-1 to step-{count}.")
        })?
        .status = status;
        plan.stage = if plan.next_step().is_some() { Stage::Executing } else { Stage::Done };
        self.set(plan.clone());
        Ok(plan)
    }

    fn set(&self, plan: Plan) {
        (self.save)(&plan);
        *lock(&self.plan) = plan;
    }
}

impl Draft {
    /// Reads what [`Plan::outline`] writes, after a person has edited it.
    pub fn from_outline(outline: &str) -> Vec<Self> {
        let mut drafts: Vec<Self> = Vec::new();
        for line in outline.lines().filter(|line| !line.trim().is_empty()) {
            match drafts.last_mut().filter(|_| line.starts_with(char::is_whitespace)) {
                Some(draft) => {
                    draft.detail +=
                        &format!("{}\n", line.strip_prefix("   ").unwrap_or(line.trim()))
                }
                None => drafts.push(Self {
                    title: without_marker(line.trim()).into(),
                    detail: String::new(),
                }),
            }
        }
        drafts
    }
}

fn without_marker(line: &str) -> &str {
    let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
    let is_number =
        first.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
    if is_number || matches!(first, "-" | "*") { rest } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_outline_is_renumbered_and_keeps_its_details() {
        let board = Board::new(Plan::default(), |_| {});
        board
            .propose(
                "s",
                Draft::from_outline(
                    "7. Añadir\n   1. a\n     b\n\n- Test\n3.5 is the version\n  why",
                ),
            )
            .unwrap();
        let outline = board.plan().outline();
        assert_eq!(outline, "1. Añadir\n   1. a\n     b\n2. Test\n3. 3.5 is the version\n   why");
        board.propose("s", Draft::from_outline(&outline)).unwrap();
        assert_eq!(board.plan().outline(), outline);
        assert!(board.propose("s", Draft::from_outline("1.\n")).is_err());
        assert!(board.propose("s", Draft::from_outline("")).is_err());
    }
}
