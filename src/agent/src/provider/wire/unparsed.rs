//! Tells a call in a form that nobody parsed from an answer that only mentions a tool.
//!
//! Such a call is never run, since it may be an example after all. The model is asked again.

use super::printed::ends_in_code;
use crate::provider::ToolSpec;

/// Words in the markers that models put around a call.
const MARKER_WORDS: [&str; 5] = ["tool", "call", "function", "invoke", "action"];
/// What a model says of a call that it believes it is making.
const INTENTIONS: [&str; 5] = ["i will", "i'll", "let me", "let's", "i am going to"];
/// How far a marker or an argument may be from the tool's name.
const NEAR_BYTES: usize = 80;
/// Only the last ones are looked at.
const MAX_MENTIONS: usize = 16;

pub fn is_call(text: &str, tools: &[ToolSpec]) -> bool {
    tools.iter().any(|tool| {
        text.rmatch_indices(&tool.name).take(MAX_MENTIONS).any(|(start, name)| {
            let (before, after) = (text.split_at(start).0, text.split_at(start + name.len()).1);
            let is_word = !before.ends_with(is_in_name) && !after.starts_with(is_in_name);
            is_word
                && (follows_marker(before)
                    || has_argument(after, tool) && stands_apart(before, after))
        })
    })
}

fn is_in_name(char: char) -> bool {
    char.is_alphanumeric() || char == '_'
}

/// Such as `<|tool_call_begin|>functions.`, outside code.
fn follows_marker(before: &str) -> bool {
    let near = stratum_kit::text::tail(before, NEAR_BYTES);
    let mut tags = near.match_indices(['<', '[']).map(|(start, _)| near.split_at(start + 1).1);
    !ends_in_code(before)
        && tags.any(|tag| {
            let (tag, gap) = tag.split_once(['>', ']']).unwrap_or((tag, ""));
            let name = tag.split(' ').next().unwrap_or_default().to_lowercase();
            MARKER_WORDS.iter().any(|word| name.contains(word))
                && !name.starts_with('/')
                && !is_prose(gap)
                && !is_prose(tag)
        })
}

/// One of the tool's own arguments follows as a key, or an empty set of them does.
fn has_argument(after: &str, tool: &ToolSpec) -> bool {
    let near = stratum_kit::text::head(after, NEAR_BYTES);
    let own = tool.parameters["properties"].as_object().into_iter().flat_map(|all| all.keys());
    own.map(String::as_str).chain(["arguments", "parameters"]).any(|key| {
        near.match_indices(key).any(|(start, _)| {
            let (gap, rest) = (near.split_at(start).0, near.split_at(start + key.len()).1);
            !gap.ends_with(is_in_name)
                && !is_prose(gap)
                && rest.trim_start_matches(['"', '\'', ' ']).starts_with([':', '=', '>'])
        })
    })
}

/// It is not inside a sentence, and either ends the reply or was announced.
fn stands_apart(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let is_in_span = line.matches('`').count() == 1;
    let ends_reply = !after.trim_end().ends_with(['.', '!', '?', '。']);
    let lead = stratum_kit::text::tail(before, 4 * NEAR_BYTES).to_lowercase();
    let is_announced = INTENTIONS.iter().any(|words| lead.contains(words));
    let is_inline = is_prose(line) && !after.trim_end().ends_with('}');
    !is_in_span && !is_inline && (ends_reply || is_announced)
}

/// It has two plain words in a row.
fn is_prose(text: &str) -> bool {
    let words: Vec<_> = text
        .split(' ')
        .map(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
        .collect();
    words.windows(2).any(|pair| pair == [true, true])
}
