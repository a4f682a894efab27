//! Printed calls whose form is neither JSON nor Qwen's XML.

use serde_json::{Map, Value};

use super::printed::{CUT_OFF, Printed, first_value, offered};
use crate::provider::ToolSpec;
use stratum_hub::schema;

pub const DSML_INVOKE: &str = "<｜DSML｜invoke name=\"";

type Parsed<'a> = Option<(Printed, &'a str)>;

/// The call that `text` starts with, and what follows it. `is_marked` if a marker came before.
pub fn call<'a>(text: &'a str, is_marked: bool, tools: &[ToolSpec]) -> Parsed<'a> {
    if let Some(rest) = text.strip_prefix(DSML_INVOKE) {
        return dsml(rest, tools);
    }
    let end = text.find(|char: char| !char.is_ascii_alphanumeric() && !"_-".contains(char))?;
    let (name, rest) = text.split_at(end);
    let tool = offered(name, tools).filter(|_| is_marked)?;
    if let Some(rest) = rest.strip_prefix("<｜tool▁sep｜>") {
        let (arguments, rest) = first_value(rest)?;
        return Some((Printed { name: name.into(), arguments: arguments.to_string() }, rest));
    }
    match rest.strip_prefix('(') {
        Some(rest) => python(tool, rest),
        None => glm(tool, rest),
    }
}

/// `name"><｜DSML｜parameter name="key" string="true">value</｜DSML｜parameter></｜DSML｜invoke>`
fn dsml<'a>(text: &'a str, tools: &[ToolSpec]) -> Parsed<'a> {
    let (name, mut rest) = text.split_once("\">")?;
    let mut arguments = Map::new();
    while let Some(tag) = rest.trim_start().strip_prefix("<｜DSML｜parameter name=\"")
        && let Some((attributes, after)) = tag.split_once('>')
        && let Some((value, after)) = after.split_once("</｜DSML｜parameter>")
    {
        arguments.insert(attributes.split('"').next()?.into(), value.into());
        rest = after;
    }
    Some(finish(
        offered(name, tools)?,
        arguments,
        rest.trim_start().strip_prefix("</｜DSML｜invoke>"),
    ))
}

/// `<arg_key>key</arg_key><arg_value>value</arg_value></tool_call>`
fn glm<'a>(tool: &ToolSpec, mut rest: &'a str) -> Parsed<'a> {
    let mut arguments = Map::new();
    if !["<arg_key>", "</tool_call>"].iter().any(|tag| rest.trim_start().starts_with(tag)) {
        return None;
    }
    while let Some(tag) = rest.trim_start().strip_prefix("<arg_key>")
        && let Some((key, after)) = tag.split_once("</arg_key>")
        && let Some(after) = after.trim_start().strip_prefix("<arg_value>")
        && let Some((value, after)) = after.split_once("</arg_value>")
    {
        arguments.insert(key.trim().into(), value.into());
        rest = after;
    }
    Some(finish(tool, arguments, rest.trim_start().strip_prefix("</tool_call>")))
}

/// `key="value", other=3)`. A value that is not also JSON is not guessed at: the model is asked again.
fn python<'a>(tool: &ToolSpec, mut rest: &'a str) -> Parsed<'a> {
    let mut arguments = Map::new();
    while !rest.trim_start().starts_with(')') {
        let (key, after) = rest.split_once('=')?;
        let (value, after) = match after.trim_start() {
            nested if nested.starts_with(['"', '[', '{']) => first_value(nested)?,
            word => {
                let (word, after) = word.split_at(word.find([',', ')'])?);
                (serde_json::from_str(&word.to_lowercase()).ok()?, after)
            }
        };
        arguments.insert(key.trim().into(), value);
        rest = after.trim_start().trim_start_matches(',');
    }
    Some(finish(tool, arguments, rest.trim_start().strip_prefix(')')))
}

/// `rest` is `None` for a call that has no end.
fn finish<'a>(
    tool: &ToolSpec,
    arguments: Map<String, Value>,
    rest: Option<&'a str>,
) -> (Printed, &'a str) {
    let mut arguments = Value::Object(arguments);
    schema::coerce(&mut arguments, &tool.parameters);
    let arguments = rest.map_or(CUT_OFF.into(), |_| arguments.to_string());
    (Printed { name: tool.name.clone(), arguments }, rest.unwrap_or_default())
}
