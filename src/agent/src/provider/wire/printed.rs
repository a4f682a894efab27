//! Recovers tool calls that a model printed as text, in the dialects of Qwen, Llama, Mistral, GLM and DeepSeek.

use serde_json::{Deserializer, Map, Value};

use super::dialects;
use crate::provider::ToolSpec;
use stratum_hub::schema;

/// What a printed call starts with.
pub const MARKERS: [&str; 11] = [
    "<tool_call>",
    "<function=",
    "[TOOL_CALLS]",
    "<function_call>",
    "<tools>",
    "<|python_tag|>",
    "<｜DSML｜tool_calls>",
    "<｜DSML｜function_calls>",
    dialects::DSML_INVOKE,
    "<｜tool▁calls▁begin｜>",
    "<｜tool▁call▁begin｜>",
];
const CLOSERS: [&str; 7] = [
    "</tool_call>",
    "</function_call>",
    "</tools>",
    "</｜DSML｜tool_calls>",
    "</｜DSML｜function_calls>",
    "<｜tool▁call▁end｜>",
    "<｜tool▁calls▁end｜>",
];
/// Stands for the arguments of a call that has no end. It is not valid JSON, so it never runs.
pub const CUT_OFF: &str = "{";

const MAX_ENDING_CALLS: usize = 16;

pub struct Printed {
    pub name: String,
    pub arguments: String,
}

/// The text before the calls, and the calls. `None` if `text` only talks about one.
pub fn recover<'a>(text: &'a str, tools: &[ToolSpec]) -> Option<(&'a str, Vec<Printed>)> {
    if let Some((calls, "")) =
        run(unfenced(text), tools).filter(|_| unfenced(text).starts_with(['{', '[']))
    {
        return Some(("", calls));
    }
    let start = MARKERS.iter().filter_map(|marker| text.find(marker)).min()?;
    let (before, marked) = text.split_at(start);
    let (calls, after) = run(marked, tools).filter(|_| !ends_in_code(before))?;
    // With prose on both sides it is an example.
    (after.is_empty() || before.trim().is_empty()).then_some((before, calls))
}

/// The calls that `reasoning` ends with. One in the middle was only considered.
pub fn ending(reasoning: &str, tools: &[ToolSpec]) -> Vec<Printed> {
    let starts =
        MARKERS.iter().flat_map(|marker| reasoning.rmatch_indices(marker).take(MAX_ENDING_CALLS));
    let mut starts: Vec<_> = starts.map(|(start, _)| start).collect();
    starts.sort_unstable();
    let calls =
        starts.into_iter().map(|start| reasoning.split_at(start)).find_map(|(before, marked)| {
            run(marked, tools).filter(|(_, after)| after.is_empty() && !ends_in_code(before))
        });
    calls.unwrap_or_default().0
}

pub fn offered<'a>(name: &str, tools: &'a [ToolSpec]) -> Option<&'a ToolSpec> {
    tools.iter().find(|tool| tool.name == name)
}

/// Whether what follows `text` is inside a code fence or a code span.
pub fn ends_in_code(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or_default();
    text.matches("```").count() % 2 == 1 || line.matches('`').count() % 2 == 1
}

fn unfenced(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(text, |inside| inside.trim_start_matches("json")).trim()
}

/// The calls that `text` starts with, and what follows them.
fn run<'a>(mut text: &'a str, tools: &[ToolSpec]) -> Option<(Vec<Printed>, &'a str)> {
    let mut calls = Vec::new();
    let mut is_marked = false;
    loop {
        text = text.trim_start();
        if let Some(rest) = text.strip_prefix("<function=") {
            text = xml(rest, tools, &mut calls)?;
        } else if let Some((call, rest)) = dialects::call(text, is_marked, tools) {
            calls.push(call);
            text = rest;
        } else if let Some(rest) =
            MARKERS.iter().chain(&CLOSERS).find_map(|tag| text.strip_prefix(tag))
        {
            (text, is_marked) = (rest, true);
        } else if let Some(rest) =
            json(text, is_marked, tools, &mut calls).or_else(|| named(text, tools, &mut calls))
        {
            text = rest;
        } else {
            return (!calls.is_empty()).then_some((calls, text));
        }
    }
}

/// `{"name": ..., "arguments": ...}`, or a list of them.
fn json<'a>(
    text: &'a str,
    is_marked: bool,
    tools: &[ToolSpec],
    calls: &mut Vec<Printed>,
) -> Option<&'a str> {
    let Some((value, rest)) = first_value(text) else {
        // The model is told that its call is broken, if it got as far as the name.
        let name =
            text.strip_prefix('{')?.trim_start().strip_prefix("\"name\"")?.split('"').nth(1)?;
        calls.push(Printed { name: offered(name, tools)?.name.clone(), arguments: text.into() });
        return Some("");
    };
    let as_call = |value: &Value| {
        let value = value.get("function").filter(|function| function.is_object()).unwrap_or(value);
        // A tool's definition has the same keys, and a description.
        let name = value["name"].as_str().filter(|_| value.get("description").is_none())?;
        let arguments = value.get("arguments").or(value.get("parameters")).map(Value::to_string);
        Some(Printed {
            name: offered(name, tools)?.name.clone(),
            arguments: arguments.or(is_marked.then(String::new))?,
        })
    };
    calls.extend(
        super::one_or_many(&value)
            .iter()
            .map(as_call)
            .collect::<Option<Vec<_>>>()
            .filter(|found| !found.is_empty())?,
    );
    Some(rest)
}

/// `name[ARGS]{...}`
fn named<'a>(text: &'a str, tools: &[ToolSpec], calls: &mut Vec<Printed>) -> Option<&'a str> {
    let (header, arguments) = text.split_at(text.find('{')?);
    let name = offered(header.split('[').next()?.trim(), tools)?.name.clone();
    let (arguments, rest) = first_value(arguments)
        .map_or((arguments.into(), ""), |(value, rest)| (value.to_string(), rest));
    calls.push(Printed { name, arguments });
    Some(rest)
}

/// `name><parameter=key>value</parameter></function>`, or JSON in place of the parameters.
fn xml<'a>(text: &'a str, tools: &[ToolSpec], calls: &mut Vec<Printed>) -> Option<&'a str> {
    let (name, mut rest) = text.split_once('>')?;
    let tool = offered(name.trim(), tools)?;
    let mut arguments = Value::Object(Map::new());
    if let Some((whole @ Value::Object(_), after)) = first_value(rest) {
        (arguments, rest) = (whole, after);
    }
    while let Some((key, after)) =
        rest.trim_start().strip_prefix("<parameter=").and_then(|tag| tag.split_once('>'))
        && let Some((value, after)) = after.split_once("</parameter>")
    {
        let value = value.strip_prefix('\n').unwrap_or(value);
        arguments[key.trim()] = value.strip_suffix('\n').unwrap_or(value).into();
        rest = after;
    }
    schema::coerce(&mut arguments, &tool.parameters);
    let rest = rest.trim_start().strip_prefix("</function>");
    calls.push(Printed {
        name: tool.name.clone(),
        arguments: rest.map_or(CUT_OFF.into(), |_| arguments.to_string()),
    });
    Some(rest.unwrap_or_default())
}

pub fn first_value(text: &str) -> Option<(Value, &str)> {
    let mut values = Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}
