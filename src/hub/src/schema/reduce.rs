//! Reduces any schema to the subset that every model server accepts.
//!
//! llama.cpp builds one grammar from all tools, so one odd keyword would break every request.
//! The gate still validates against the original.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

const TYPES: [&str; 6] = ["string", "integer", "number", "boolean", "array", "object"];
/// References are written out in full, and may be cyclic or fan out.
const MAX_DEPTH: usize = 8;
const MAX_NODES: usize = 1000;

pub fn reduce(schema: &Value) -> Value {
    let reduced = Reducer { root: schema, nodes: 0 }.reduce(schema, 0);
    match reduced["type"].as_str() {
        Some("object") => reduced,
        _ => json!({ "type": "object", "properties": {} }),
    }
}

struct Reducer<'a> {
    root: &'a Value,
    nodes: usize,
}

impl Reducer<'_> {
    fn reduce(&mut self, schema: &Value, depth: usize) -> Value {
        self.nodes += 1;
        let is_spent = depth >= MAX_DEPTH || self.nodes > MAX_NODES;
        let is_flat =
            ["$ref", "allOf", "anyOf", "oneOf"].iter().all(|key| schema.get(key).is_none())
                && !schema["type"].is_array();
        let schema: Cow<Value> = if is_flat {
            Cow::Borrowed(schema)
        } else {
            Cow::Owned(self.flatten(schema, depth).into())
        };
        let mut reduced = Map::new();
        if let Some(description) = schema["description"].as_str() {
            reduced.insert("description".into(), description.into());
        }
        let choices = choices(&schema);
        let Some(kind) = kind(&schema) else {
            let options = match choices {
                _ if is_spent => vec![json!({ "type": "string" })],
                // A value of any kind. A schema that names no type is refused.
                choices if choices.is_empty() => TYPES
                    .iter()
                    .map(|kind| self.reduce(&json!({ "type": kind }), MAX_DEPTH))
                    .collect(),
                choices => choices.iter().map(|choice| self.reduce(choice, depth + 1)).collect(),
            };
            reduced.insert("anyOf".into(), options.into());
            return reduced.into();
        };
        reduced.insert("type".into(), kind.into());
        let values =
            schema["enum"].as_array().cloned().or_else(|| Some(vec![schema.get("const")?.clone()]));
        if let Some(mut values) = values {
            values.retain(|value| !value.is_null());
            reduced.extend((!values.is_empty()).then(|| ("enum".into(), values.into())));
        }
        reduced.extend(
            schema
                .get("default")
                .filter(|default| !default.is_null())
                .map(|default| ("default".into(), default.clone())),
        );
        match kind {
            "array" if is_spent => {
                drop(reduced.insert("items".into(), json!({ "type": "string" })))
            }
            "array" => {
                drop(reduced.insert("items".into(), self.reduce(&schema["items"], depth + 1)))
            }
            "object" => self.reduce_object(&schema, &mut reduced, depth, is_spent),
            _ => {}
        }
        reduced.into()
    }

    fn reduce_object(
        &mut self,
        schema: &Value,
        reduced: &mut Map<String, Value>,
        depth: usize,
        is_spent: bool,
    ) {
        let listed = schema["properties"].as_object().filter(|_| !is_spent);
        let properties: Map<_, _> = listed
            .into_iter()
            .flatten()
            .map(|(name, property)| (name.clone(), self.reduce(property, depth + 1)))
            .collect();
        let required = schema["required"].as_array().into_iter().flatten();
        let required: Vec<_> = required
            .filter(|name| name.as_str().is_some_and(|name| properties.contains_key(name)))
            .cloned()
            .collect();
        // A grammar takes a list of properties, even an empty one, to be complete.
        let is_open = match &schema["additionalProperties"] {
            Value::Null => listed.is_none() || depth > 0 && properties.is_empty(),
            allowed => *allowed != false,
        };
        reduced.insert("properties".into(), properties.into());
        reduced.extend((!required.is_empty()).then(|| ("required".into(), required.into())));
        reduced.extend(is_open.then(|| ("additionalProperties".into(), true.into())));
    }

    /// One object out of `$ref`, `allOf`, and a choice between one schema and null.
    fn flatten(&mut self, schema: &Value, depth: usize) -> Map<String, Value> {
        let mut flat = schema.as_object().cloned().unwrap_or_default();
        let target =
            schema["$ref"].as_str().and_then(|target| self.root.pointer(target.strip_prefix('#')?));
        let mut parts: Vec<Value> = target
            .into_iter()
            .chain(schema["allOf"].as_array().into_iter().flatten())
            .cloned()
            .collect();
        if let [only] = &choices(schema)[..] {
            flat.retain(|key, _| !matches!(key.as_str(), "anyOf" | "oneOf" | "type"));
            parts.push(only.clone());
        }
        for part in parts {
            self.nodes += 1;
            if depth > MAX_DEPTH || self.nodes > MAX_NODES {
                break;
            }
            for (key, value) in self.flatten(&part, depth + 1) {
                match (flat.get_mut(&key), value) {
                    (Some(Value::Object(ours)), Value::Object(theirs)) if key == "properties" => {
                        ours.extend(theirs)
                    }
                    (Some(Value::Array(ours)), Value::Array(theirs)) if key == "required" => {
                        ours.extend(theirs)
                    }
                    (Some(_), _) => {}
                    (None, value) => drop(flat.insert(key, value)),
                }
            }
        }
        flat
    }
}

/// The schemas that `schema` lets a value choose from, null aside.
fn choices(schema: &Value) -> Vec<Value> {
    let of_type = |kind: &Value| json!({ "type": kind, "items": schema["items"], "properties": schema["properties"] });
    let listed = match (
        schema["type"].as_array(),
        schema["anyOf"].as_array().or(schema["oneOf"].as_array()),
    ) {
        (Some(kinds), _) => kinds.iter().filter(|kind| kind.is_string()).map(of_type).collect(),
        (_, Some(options)) if schema["type"].is_null() => options.clone(),
        _ => Vec::new(),
    };
    listed.into_iter().filter(|choice| choice["type"] != "null").collect()
}

fn kind(schema: &Value) -> Option<&'static str> {
    let example = schema["enum"].get(0).or(schema.get("const"));
    TYPES.into_iter().find(|kind| schema["type"] == *kind).or(match example {
        _ if schema["type"].is_array() => None,
        _ if schema["properties"].is_object() => Some("object"),
        _ if schema["items"].is_object() => Some("array"),
        Some(Value::String(_)) => Some("string"),
        Some(Value::Number(_)) => Some("number"),
        Some(Value::Bool(_)) => Some("boolean"),
        _ => None,
    })
}
