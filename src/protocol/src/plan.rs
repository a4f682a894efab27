//! A plan, in the form that the loop keeps and session files store.

use std::fmt;

use serde::{Deserialize, Serialize};

const BEFORE_DETAIL: &str = " :: ";
const LINE_BREAK: &str = "⏎";

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Plan {
    pub stage: Stage,
    pub summary: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// There is no plan, or it was given up.
    #[default]
    None,
    Exploring,
    Proposed,
    Executing,
    Done,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Step {
    pub id: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    pub status: Status,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    InProgress,
    Done,
    Skipped,
}

impl Stage {
    /// Nothing may be changed before a plan is approved.
    pub fn is_planning(self) -> bool {
        matches!(self, Self::Exploring | Self::Proposed)
    }

    pub fn is_open(self) -> bool {
        !matches!(self, Self::None | Self::Done)
    }
}

impl Step {
    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Pending | Status::InProgress)
    }

    /// For a person to edit. With a whole step on one line, no edit can move a part of it into another.
    pub fn as_line(&self) -> String {
        let detail = self.detail.replace('\n', LINE_BREAK);
        if detail.is_empty() {
            self.title.clone()
        } else {
            format!("{}{BEFORE_DETAIL}{detail}", self.title)
        }
    }

    /// The title and the detail of such a line.
    pub fn split_line(line: &str) -> (&str, String) {
        let (title, detail) = line.split_once(BEFORE_DETAIL).unwrap_or((line, ""));
        (title, detail.replace(LINE_BREAK, "\n"))
    }
}

impl Plan {
    pub fn next_step(&self) -> Option<&Step> {
        let begun = self.steps.iter().find(|step| step.status == Status::InProgress);
        begun.or_else(|| self.steps.iter().find(|step| step.is_open()))
    }

    /// The steps as a numbered list, with each one's detail indented under it.
    pub fn outline(&self) -> String {
        let lines = self.steps.iter().zip(1..).flat_map(|(step, number)| {
            let detail = step.detail.lines().map(|line| format!("   {line}"));
            [format!("{number}. {}", step.title)].into_iter().chain(detail)
        });
        lines.collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}\n\n{}", self.summary, self.outline())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
