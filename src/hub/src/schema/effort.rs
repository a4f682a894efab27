//! Whether validating a value would cost about its size. Under a recursive `anyOf` it costs a power of its depth.

use serde_json::Value;

/// Checks for each byte of the value, and at least.
const CHECKS_PER_BYTE: usize = 10;
const MIN_CHECKS: usize = 2000;
const MAX_DEPTH: usize = 200;
const SHORT_SCHEMA_BYTES: usize = 1000;
/// They apply to the value itself.
const BRANCHES: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
/// They apply to what the value holds.
const FOR_CHILDREN: [&str; 6] = [
    "items",
    "prefixItems",
    "additionalItems",
    "contains",
    "additionalProperties",
    "propertyNames",
];
/// Their cost is not worked out here.
const UNKNOWN: [&str; 6] = [
    "$dynamicRef",
    "$recursiveRef",
    "unevaluatedProperties",
    "unevaluatedItems",
    "dependentSchemas",
    "dependencies",
];

/// A short schema that refers to nothing costs about the size of any value.
pub fn is_always_cheap(schema: &Value) -> bool {
    let text = schema.to_string();
    text.len() <= SHORT_SCHEMA_BYTES
        && !UNKNOWN.iter().chain(&["$ref"]).any(|word| text.contains(word))
}

pub fn is_cheap_to_validate(value: &Value, schema: &Value) -> bool {
    let mut count =
        Count { root: schema, left: MIN_CHECKS + CHECKS_PER_BYTE * value.to_string().len() };
    count.visit(value, schema, 0).is_some()
}

struct Count<'a> {
    root: &'a Value,
    left: usize,
}

impl Count<'_> {
    /// Goes where a validator might. `None` once that is too much.
    fn visit(&mut self, value: &Value, schema: &Value, depth: usize) -> Option<()> {
        self.left = self.left.checked_sub(1)?;
        if depth > MAX_DEPTH || UNKNOWN.iter().any(|keyword| schema.get(keyword).is_some()) {
            return None;
        }
        if let Some(target) = schema["$ref"].as_str() {
            self.visit(value, self.root.pointer(target.strip_prefix('#')?)?, depth + 1)?;
        }
        for branch in subschemas(schema, &BRANCHES) {
            self.visit(value, branch, depth + 1)?;
        }
        let fields = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, field)| (schema["properties"].get(name), field));
        let items = value.as_array().into_iter().flatten().map(|item| (None, item));
        for (named, child) in fields.chain(items) {
            let by_pattern = schema["patternProperties"]
                .as_object()
                .into_iter()
                .flat_map(|patterns| patterns.values());
            self.left = self.left.checked_sub(1)?;
            for schema in
                named.into_iter().chain(subschemas(schema, &FOR_CHILDREN)).chain(by_pattern)
            {
                self.visit(child, schema, depth + 1)?;
            }
        }
        Some(())
    }
}

fn subschemas<'a>(schema: &'a Value, keywords: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let found = keywords.iter().filter_map(|keyword| schema.get(keyword));
    found.flat_map(|found| found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice))
}
