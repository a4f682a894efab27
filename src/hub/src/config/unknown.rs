//! Tells a mistyped key from one that only the TypeScript Stratum has.

use serde_json::Value;

use super::key::Key;

pub struct Unknown {
    pub key: Key,
    pub suggestion: Option<Key>,
}

/// The keys of `written` that `understood`, the same file after a trip through the types, lacks.
pub fn find(written: &Value, understood: &Value, at: &Key) -> Vec<Unknown> {
    match (written, understood) {
        (Value::Object(written), Value::Object(known)) => (written.iter())
            .filter(|(name, _)| *name != "$schema")
            .flat_map(|(name, value)| match known.get(name) {
                Some(known) => find(value, known, &at.child(name)),
                None => {
                    let meant = nearest(name, known.keys());
                    vec![Unknown {
                        key: at.child(name),
                        suggestion: meant.map(|meant| at.child(meant)),
                    }]
                }
            })
            .collect(),
        (Value::Array(written), Value::Array(known)) => (written.iter().zip(known).enumerate())
            .flat_map(|(index, (written, known))| find(written, known, &at.child(index)))
            .collect(),
        _ => Vec::new(),
    }
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<T: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = T>) -> Option<T> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let name = plain(name);
    let tolerance = if name.len() > 5 { 2 } else { 1 };
    let distances = candidates
        .into_iter()
        .map(|known| (strsim::damerau_levenshtein(&name, &plain(known.as_ref())), known));
    distances
        .filter(|(distance, _)| *distance <= tolerance)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, known)| known)
}
