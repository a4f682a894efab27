//! Whether a model calls tools natively, or is guided by a schema.

use std::fmt;

use super::quirks::{Quirk, Quirks};
use super::served::Served;
use stratum_hub::config::settings::ToolMode;

/// Models with fewer parameters are guided.
const SMALL_MODEL: f64 = 5e9;

/// Why a model is guided.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guidance {
    Configured,
    NoToolCalls,
    SmallModel,
    UnparsedCall,
}

impl Guidance {
    /// `None` for native calls.
    pub(super) fn of(mode: ToolMode, quirks: &Quirks) -> Option<Self> {
        let reasons = [
            (Quirk::NoToolCalls, Self::NoToolCalls),
            (Quirk::SmallModel, Self::SmallModel),
            (Quirk::UnparsedCall, Self::UnparsedCall),
        ];
        match mode {
            ToolMode::Native => None,
            ToolMode::Guided => Some(Self::Configured),
            ToolMode::Auto => {
                reasons.into_iter().find(|(quirk, _)| quirks.has(*quirk)).map(|(_, reason)| reason)
            }
        }
    }

    /// The mode in words, for a person.
    pub fn describe(guidance: Option<Self>) -> String {
        guidance.map_or("native".into(), |reason| format!("guided, because {reason}"))
    }
}

impl fmt::Display for Guidance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::Configured => "toolMode says so",
            Self::NoToolCalls => "the model's template has no tool calls",
            Self::SmallModel => "the model is small",
            Self::UnparsedCall => "the model wrote a call that did not parse",
        })
    }
}

/// What the server says now outweighs what is remembered, since another model may have the same name.
pub(super) fn learn(quirks: &mut Quirks, served: &Served) {
    if let Some(has_tool_calls) = served.has_tool_calls {
        quirks.set(Quirk::NoToolCalls, !has_tool_calls);
    }
    if let Some(parameters) = served.parameters {
        quirks.set(Quirk::SmallModel, parameters < SMALL_MODEL);
    }
}

/// Such as `qwen2.5-coder:3b`.
pub(super) fn is_named_small(model: &str) -> bool {
    let billions = |part: &str| part.strip_suffix(['b', 'B'])?.parse::<f64>().ok();
    model
        .split(['-', '_', ':', '/'])
        .find_map(billions)
        .is_some_and(|count| count * 1e9 < SMALL_MODEL)
}
