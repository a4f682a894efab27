//! Splits the finished content of a reply into reasoning, answer and calls printed as text.

use super::guided;
use super::printed::{self, Printed};
use crate::provider::ToolSpec;

/// Opener and closer.
pub const THINK_TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]")];
pub const HARMONY_STARTS: [&str; 2] = ["<|channel|>", "<|start|>"];

#[derive(Default)]
pub struct Parts {
    pub reasoning: String,
    pub answer: String,
    pub calls: Vec<Printed>,
    /// It has the form that guided mode asks for.
    pub is_in_form: bool,
}

/// Only calls of `tools` are recovered.
pub fn split(content: &str, tools: &[ToolSpec], is_guided: bool) -> Parts {
    if HARMONY_STARTS.iter().any(|start| content.trim_start().starts_with(start)) {
        return harmony(content, tools);
    }
    let (reasoning, rest) = thinking(content).unwrap_or(("", content));
    if let Some(parts) = is_guided.then(|| guided::split(rest)).flatten() {
        // The thought is the last line, where the history's writer looks for it.
        return Parts { reasoning: format!("{}\n{}", reasoning.trim(), parts.reasoning), ..parts };
    }
    let (answer, calls) = printed::recover(rest, tools).unwrap_or((rest, Vec::new()));
    Parts {
        reasoning: reasoning.trim().into(),
        answer: tidy(answer).into(),
        calls,
        is_in_form: false,
    }
}

/// Drops blank lines at the start and space at the end. The first line keeps its indentation.
pub fn tidy(answer: &str) -> &str {
    let blank = stratum_kit::text::head(answer, answer.len() - answer.trim_start().len());
    let start = blank.rfind('\n').map_or(0, |newline| newline + 1);
    let answer = answer.split_at(start).1.trim_end();
    // One space is a tokenizer's, not the model's.
    answer.strip_prefix(' ').filter(|rest| !rest.starts_with(' ')).unwrap_or(answer)
}

fn thinking(content: &str) -> Option<(&str, &str)> {
    THINK_TAGS.into_iter().find_map(|(opener, closer)| {
        match content.trim_start().strip_prefix(opener) {
            Some(inside) => Some(inside.split_once(closer).unwrap_or((inside, ""))),
            // A template may write the opener itself. A closer in a sentence or in code is a mention.
            None => content.split_once(closer).filter(|(before, after)| {
                (before.ends_with('\n') || after.starts_with('\n'))
                    && !before.contains(opener)
                    && !printed::ends_in_code(before)
            }),
        }
    })
}

/// gpt-oss's own format, when the server leaves it unparsed.
fn harmony(content: &str, tools: &[ToolSpec]) -> Parts {
    let mut parts = Parts::default();
    let mut rest = content;
    while let Some((header, after)) = rest.split_once("<|message|>") {
        let body = after.split("<|").next().unwrap_or_default();
        rest = after.strip_prefix(body).unwrap_or_default();
        let recipient = header
            .split_once("to=")
            .and_then(|(_, name)| name.split([' ', '<']).next())
            .map(super::calls::clean_name);
        match recipient {
            Some(name) if printed::offered(&name, tools).is_some() => {
                parts.calls.push(Printed { name, arguments: body.into() })
            }
            None if header.contains("analysis") => parts.reasoning += body,
            None if !rest.starts_with("<|call|>")
                && (header.contains("final") || !body.starts_with('{')) =>
            {
                parts.answer += body
            }
            // A call to nobody is dropped, and an empty reply is asked for again.
            _ => {}
        }
    }
    parts
}
