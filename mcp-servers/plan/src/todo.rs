//! A list of things to do, which the model keeps by itself. Unlike a plan, it needs no approval.

use std::sync::Arc;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::text;
use stratum_protocol::plan::{Status, Step};

const MAX_ITEMS: usize = 50;
const ITEM_CHARS: usize = 200;

/// Rides in the caller's handles, and takes each new list.
#[derive(Clone)]
pub struct TodoKeeper(pub Arc<dyn Fn(Vec<Step>) + Send + Sync>);

/// The names are those that models know from other agents.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    todos: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Item {
    content: String,
    status: State,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum State {
    Pending,
    InProgress,
    Completed,
}

impl Args {
    pub fn into_steps(self) -> Result<Vec<Step>> {
        ensure!(self.todos.len() <= MAX_ITEMS, "The list takes {MAX_ITEMS} items at most.");
        let step = |(Item { content, status }, number): (Item, usize)| {
            ensure!(
                (1..=ITEM_CHARS).contains(&content.trim().chars().count()),
                "Item {number} needs from 1 to {ITEM_CHARS} characters."
            );
            let status = match status {
                State::Pending => Status::Pending,
                State::InProgress => Status::InProgress,
                State::Completed => Status::Done,
            };
            Ok(Step {
                id: number.to_string(),
                title: text::one_line(&content, ITEM_CHARS),
                detail: String::new(),
                status,
            })
        };
        self.todos.into_iter().zip(1..).map(step).collect()
    }
}
