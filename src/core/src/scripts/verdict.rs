//! What a hook's exit code and output ask for. There is no way to allow a call.

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};
use stratum_hub::config::hooks::HookEvent;
use stratum_kit::{Exit, text};

use super::process::Ended;

const BLOCKING_CODE: i32 = 2;
const NO_REASON: &str = "it gave no reason";

/// Each of the first three has its reason.
#[derive(Default)]
pub struct Verdict {
    pub block: Option<String>,
    pub ask: Option<String>,
    /// The whole turn is to end.
    pub halt: Option<String>,
    pub for_model: Vec<String>,
    pub(super) for_user: Vec<String>,
    /// Arguments to change, under Claude Code's names.
    pub input: Map<String, Value>,
    /// In place of the call's result.
    pub output: Option<String>,
}

impl Verdict {
    pub(super) fn of(event: HookEvent, Ended { exit, stdout, stderr }: Ended) -> Result<Self> {
        match exit {
            Exit::Code(0) if stdout.starts_with('{') => Ok(Self::of_json(
                &serde_json::from_str(&stdout).context("its output is no valid JSON")?,
            )),
            Exit::Code(0) => {
                let is_context =
                    matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
                Ok(Self {
                    for_model: Vec::from_iter((is_context && !stdout.is_empty()).then_some(stdout)),
                    ..Self::default()
                })
            }
            Exit::Code(BLOCKING_CODE) => {
                let said = [stderr, stdout].into_iter().find(|text| !text.is_empty());
                Ok(Self { block: Some(said.unwrap_or(NO_REASON.into())), ..Self::default() })
            }
            exit => bail!(format!("{exit}. {}", text::tail(&stderr, 500)).trim_end().to_owned()),
        }
    }

    fn of_json(output: &Value) -> Self {
        let specific = &output["hookSpecificOutput"];
        let words =
            |value: &Value| value.as_str().filter(|text| !text.trim().is_empty()).map(String::from);
        let reason =
            |is_so: bool, why: &Value| is_so.then(|| words(why).unwrap_or(NO_REASON.into()));
        let permission = |word: &str| {
            reason(specific["permissionDecision"] == word, &specific["permissionDecisionReason"])
        };
        let replacement = Some(&specific["updatedToolOutput"]).filter(|output| !output.is_null());
        Self {
            block: (permission("deny"))
                .or(reason(
                    specific["decision"]["behavior"] == "deny",
                    &specific["decision"]["message"],
                ))
                .or(reason(
                    output["decision"] == "block" || output["decision"] == "deny",
                    &output["reason"],
                )),
            ask: permission("ask"),
            halt: reason(output["continue"] == false, &output["stopReason"]),
            for_model: Vec::from_iter(words(&specific["additionalContext"])),
            for_user: Vec::from_iter(words(&output["systemMessage"])),
            input: specific["updatedInput"].as_object().cloned().unwrap_or_default(),
            output: replacement.map(|output| {
                output
                    .as_str()
                    .or(output["stdout"].as_str())
                    .map_or(output.to_string(), String::from)
            }),
        }
    }

    /// `later` is that of a hook further down in the config.
    pub(super) fn and(mut self, later: Self) -> Self {
        let both = |a: Option<String>, b| a.into_iter().chain(b).reduce(|a, b| format!("{a}\n{b}"));
        self.for_model.extend(later.for_model);
        self.input.extend(later.input);
        Self {
            block: both(self.block, later.block),
            ask: both(self.ask, later.ask),
            halt: both(self.halt, later.halt),
            output: later.output.or(self.output),
            ..self
        }
    }

    pub(super) fn map_texts(self, change: impl Fn(String) -> String + Copy) -> Self {
        Self {
            block: self.block.map(change),
            ask: self.ask.map(change),
            halt: self.halt.map(change),
            output: self.output.map(change),
            for_model: self.for_model.into_iter().map(change).collect(),
            ..self
        }
    }
}
