//! Where providers contradict each other: which refusal teaches which change to a request.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use stratum_kit::files::{self, Access};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    RequireReasoning,
    OmitReasoning,
    OmitSignatures,
    /// Gemini wants a signature on the calls that another model made, too.
    StandInSignatures,
    NoEffortWithTools,
    NullContent,
    EmptyContent,
    MaxCompletionTokens,
    OmitTemperature,
    OmitTopP,
    /// It holds for one level, and so is not cached.
    OmitEffort,
    OmitTemplateArguments,
    OmitStreamOptions,
    ShortIds,
    NoSystemRole,
    /// The server reserves the whole window for output unless told otherwise.
    LimitOutput,
    NoUserAfterTool,
    /// Guided replies are asked for in words alone.
    OmitSchema,
    /// A request has worked, so a start need not wait for the server to describe the model.
    Known,
    // The reasons for guided mode.
    SmallModel,
    NoToolCalls,
    UnparsedCall,
}

use Quirk::*;

/// The first rule whose words are all in a refusal, and that changes the request, is tried.
const RULES: &[(&[&str], Quirk)] = &[
    (&["thought_signature", "missing"], StandInSignatures),
    (&["reasoning_effort", "tools", "none"], NoEffortWithTools),
    (&["reasoning_content", "must be"], RequireReasoning),
    (&["reasoning_content", "missing"], RequireReasoning),
    (&["reasoning_content", "required"], RequireReasoning),
    (&["effort"], OmitEffort),
    (&["reasoning value"], OmitEffort),
    (&["reasoning"], OmitReasoning),
    (&["reasoning"], OmitEffort),
    (&["chat_template_kwargs"], OmitTemplateArguments),
    (&["signature", "thinking"], OmitReasoning),
    (&["think"], OmitEffort),
    (&["top_p"], OmitTopP),
    (&["extra_content"], OmitSignatures),
    (&["max_completion_tokens"], MaxCompletionTokens),
    (&["temperature"], OmitTemperature),
    (&["stream_options"], OmitStreamOptions),
    (&["include_usage"], OmitStreamOptions),
    (&["length of 9"], ShortIds),
    (&["tool", "id", "too long"], ShortIds),
    (&["tool", "id", "pattern"], ShortIds),
    (&["system role"], NoSystemRole),
    (&["after", "tool"], NoUserAfterTool),
    (&["alternate"], NoUserAfterTool),
    (&["content", "nil"], EmptyContent),
    (&["content", "null"], EmptyContent),
    // Gateways word these in too many ways, so they are the last guesses at any refusal.
    (&[], OmitSchema),
    (&[], NullContent),
    (&[], NoUserAfterTool),
];

const OPPOSITES: [(Quirk, Quirk); 3] = [
    (RequireReasoning, OmitReasoning),
    (NullContent, EmptyContent),
    (OmitSignatures, StandInSignatures),
];

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Quirks(BTreeSet<Quirk>);

impl Quirks {
    pub fn has(&self, quirk: Quirk) -> bool {
        self.0.contains(&quirk)
    }

    pub fn set(&mut self, quirk: Quirk, is_present: bool) {
        if is_present {
            self.0.insert(quirk)
        } else {
            self.0.remove(&quirk)
        };
    }

    pub fn with(&self, quirk: Quirk) -> Self {
        let is_opposite = |other: &Quirk| {
            OPPOSITES.contains(&(quirk, *other)) || OPPOSITES.contains(&(*other, quirk))
        };
        Self(self.0.iter().copied().filter(|other| !is_opposite(other)).chain([quirk]).collect())
    }
}

pub fn suggested_by(refusal: &str) -> impl Iterator<Item = Quirk> {
    RULES
        .iter()
        .filter(|(words, _)| words.iter().all(|word| refusal.contains(word)))
        .map(|(_, quirk)| *quirk)
}

/// A cache, by server and model. Losing it costs one refused request.
#[derive(Default, Deserialize, Serialize)]
struct Memory {
    version: u32,
    servers: BTreeMap<String, Quirks>,
}

const VERSION: u32 = 1;

fn load(file: &Path) -> Memory {
    let memory =
        std::fs::read(file).ok().and_then(|bytes| serde_json::from_slice::<Memory>(&bytes).ok());
    memory.filter(|memory| memory.version == VERSION).unwrap_or_default()
}

pub fn recall(file: &Path, server: &str) -> Quirks {
    load(file).servers.remove(server).unwrap_or_default()
}

pub fn remember(file: &Path, server: &str, quirks: &Quirks) -> std::io::Result<()> {
    let _lock = files::lock_beside(file)?;
    let mut memory = Memory { version: VERSION, ..load(file) };
    memory.servers.insert(server.into(), quirks.clone());
    files::write(file, &serde_json::to_vec_pretty(&memory)?, Access::Private)
}
