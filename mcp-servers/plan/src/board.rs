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
    #[serde(default, skip_serializing_if = "String::is_empty")]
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
    /// Each line is a step, as [`Step::as_line`] writes it. It may have a number.
    pub fn from_lines(lines: &str) -> Vec<Self> {
        let draft = |line: &str| {
            let (title, detail) = Step::split_line(without_marker(line));
            Self { title: title.into(), detail }
        };
        lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(draft).collect()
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
    fn each_edited_line_is_a_step_however_it_is_indented() {
        let board = Board::new(Plan::default(), |_| {});
        let edited = "7. Añadir :: 1. a⏎  b\n\n   - Test\n 3.5 is the version :: why :: so";
        board.propose("s", Draft::from_lines(edited)).unwrap();
        let plan = board.plan();
        assert_eq!(
            plan.outline(),
            "1. Añadir\n   1. a\n     b\n2. Test\n3. 3.5 is the version\n   why :: so"
        );
        let lines: Vec<_> = plan.steps.iter().map(Step::as_line).collect();
        board.propose("s", Draft::from_lines(&lines.join("\n"))).unwrap();
        assert_eq!(board.plan(), plan);
        assert!(board.propose("s", Draft::from_lines("1.\n")).is_err());
        assert!(board.propose("s", Draft::from_lines("")).is_err());
    }
}
