//! The model's questions to the user.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_QUESTIONS: usize = 4;
const MAX_OPTIONS: usize = 6;

/// Rides in the caller's handles.
#[async_trait]
pub trait Respondent: Send + Sync {
    /// `None` if the user gives no answer.
    async fn ask(&self, question: String, options: Vec<String>) -> Option<String>;
}

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    questions: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct Item {
    question: String,
    #[serde(default)]
    options: Vec<String>,
}

impl Args {
    pub async fn put_to(self, user: &dyn Respondent) -> Result<String> {
        ensure!(
            (1..=MAX_QUESTIONS).contains(&self.questions.len()),
            "Ask from 1 to {MAX_QUESTIONS} questions."
        );
        for Item { question, options } in &self.questions {
            ensure!(!question.trim().is_empty(), "A question is empty.");
            ensure!(
                options.len() <= MAX_OPTIONS,
                "A question takes {MAX_OPTIONS} options at most."
            );
        }
        let mut answers = Vec::new();
        for Item { question, options } in self.questions {
            answers.push(match user.ask(question.clone(), options).await {
                Some(answer) => format!("{question} → {answer}"),
                None => format!("{question} → no answer, so make an assumption and say which"),
            });
        }
        Ok(answers.join("\n"))
    }
}
