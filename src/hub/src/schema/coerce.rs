//! Mends the slips that small models make in arguments, led by the tool's schema alone.

use serde_json::Value;

/// A schema may refer to itself.
const MAX_DEPTH: usize = 32;

pub fn coerce(value: &mut Value, schema: &Value) {
    coerce_within(value, schema, schema, 0);
}

fn coerce_within(value: &mut Value, schema: &Value, root: &Value, depth: usize) {
    if depth > MAX_DEPTH {
        return;
    }
    let options = alternatives(schema, root);
    let allows = |kind: &str| allows(&options, kind);
    match &*value {
        Value::String(text) if !allows("string") => {
            // Python's True and False come with calls that were printed as text.
            let decoded = serde_json::from_str(text)
                .or_else(|_| serde_json::from_str(&text.to_lowercase()).map(Value::Bool));
            if let Some(decoded) =
                decoded.ok().filter(|decoded| kinds(decoded).iter().any(|kind| allows(kind)))
            {
                *value = decoded;
            }
        }
        Value::Number(number) if !allows("number") => match number.as_f64() {
            Some(float) if allows("integer") && number.is_f64() && float.fract() == 0.0 => {
                *value = (float as i64).into()
            }
            _ if !allows("integer") && allows("string") => *value = number.to_string().into(),
            _ => {}
        },
        _ => {}
    }
    match value {
        Value::Object(entries) => {
            let Some(schema) = options.iter().find(|option| option["properties"].is_object())
            else {
                return;
            };
            entries.retain(|name, entry| {
                let property = &schema["properties"][name];
                coerce_within(entry, property, root, depth + 1);
                // `null` for an optional argument means that it is left out.
                !entry.is_null() || self::allows(&alternatives(property, root), "null")
            });
        }
        Value::Array(items) => {
            let Some(schema) = options.iter().find_map(|option| option.get("items")) else {
                return;
            };
            items.iter_mut().for_each(|item| coerce_within(item, schema, root, depth + 1));
        }
        _ => {}
    }
}

/// The schemas that a value may match, with local references followed.
fn alternatives<'a>(schema: &'a Value, root: &'a Value) -> Vec<&'a Value> {
    let follow = |schema: &'a Value| {
        schema["$ref"]
            .as_str()
            .and_then(|target| root.pointer(target.strip_prefix('#')?))
            .unwrap_or(schema)
    };
    let schema = follow(schema);
    match schema["anyOf"]
        .as_array()
        .or(schema["oneOf"].as_array())
        .filter(|_| schema["type"].is_null())
    {
        Some(options) => options.iter().map(follow).collect(),
        None => vec![schema],
    }
}

fn allows(options: &[&Value], kind: &str) -> bool {
    options.iter().any(|option| match &option["type"] {
        Value::String(only) => only == kind,
        Value::Array(kinds) => kinds.iter().any(|listed| listed == kind),
        _ => true,
    })
}

fn kinds(value: &Value) -> &'static [&'static str] {
    match value {
        Value::Null => &["null"],
        Value::Bool(_) => &["boolean"],
        Value::Number(number) if number.is_f64() => &["number"],
        Value::Number(_) => &["number", "integer"],
        Value::String(_) => &["string"],
        Value::Array(_) => &["array"],
        Value::Object(_) => &["object"],
    }
}
