//! OpenRouter streams a block of reasoning in pieces, and its signature holds only for the whole.

use serde_json::Value;

const GROWING_FIELDS: [&str; 2] = ["text", "summary"];

pub fn add(blocks: &mut Vec<Value>, piece: &Value) {
    let open = blocks.last_mut().filter(|block| continues(block, piece));
    let (Some(Value::Object(block)), Value::Object(fields)) = (open, piece) else {
        return blocks.push(piece.clone());
    };
    for (name, value) in fields {
        match (block.entry(name).or_insert(Value::Null), value) {
            (Value::String(text), Value::String(more))
                if GROWING_FIELDS.contains(&name.as_str()) =>
            {
                *text += more
            }
            (known, _) if known.is_null() || *known == "" => *known = value.clone(),
            _ => {}
        }
    }
}

/// A signature ends a block, and an encrypted one comes whole.
fn continues(block: &Value, piece: &Value) -> bool {
    matches!(piece["type"].as_str(), Some("reasoning.text" | "reasoning.summary"))
        && block["type"] == piece["type"]
        && block["index"] == piece["index"]
        && block["signature"].as_str().is_none_or(str::is_empty)
}
