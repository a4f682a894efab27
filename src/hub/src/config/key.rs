//! A path into the config, such as `provider.providers.desk.model`.

use std::fmt;

use serde_json::Value;
use serde_path_to_error::Segment;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Key(Vec<String>);

impl Key {
    pub fn provider(alias: &str) -> Self {
        Self::from("provider.providers").child(alias)
    }

    pub fn parts(&self) -> &[String] {
        &self.0
    }

    pub fn child(&self, part: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([part.to_string()]).collect())
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, part| match value {
            Value::Array(items) => items.get(part.parse::<usize>().ok()?),
            _ => value.get(part),
        })
    }
}

/// Splits at dots. Brackets hold an index, or a name with dots in it: `models[qwen2.5]`.
impl From<&str> for Key {
    fn from(text: &str) -> Self {
        let stretches = text.split(['[', ']']).enumerate();
        let parts = stretches.flat_map(|(index, stretch)| match index % 2 {
            0 => stretch.split('.').collect(),
            _ => vec![stretch.trim_matches(['"', '\''])],
        });
        Self(parts.filter(|part| !part.is_empty()).map(String::from).collect())
    }
}

impl From<&serde_path_to_error::Path> for Key {
    fn from(path: &serde_path_to_error::Path) -> Self {
        let parts = path.iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } => Some(key.clone()),
            Segment::Enum { .. } | Segment::Unknown => None,
        });
        Self(parts.collect())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(index, part)| match index {
            _ if part.contains('.') || part.parse::<usize>().is_ok() => write!(out, "[{part}]"),
            0 => write!(out, "{part}"),
            _ => write!(out, ".{part}"),
        })
    }
}
