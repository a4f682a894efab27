//! Markdown that starts with YAML between two lines of `---`.

use serde_json::{Map, Value};

const FENCE: &str = "---";
/// Where the YAML is broken, only these start a new value.
const KEYS: &str = "name description tools disallowedTools model color maxTurns permissionMode skills hooks \
    allowed-tools argument-hint arguments disable-model-invocation user-invocable when_to_use agent subtask context \
    license compatibility metadata version";

pub struct Parts {
    /// From the file's first line, so that an error's line is right.
    pub head: String,
    pub body: String,
}

/// It fails with the line of a `---` that is never closed.
pub fn split(text: &str) -> Result<Parts, usize> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines: Vec<&str> = text.trim_start_matches('\u{FEFF}').lines().collect();
    let mut fences = (0..lines.len()).filter(|&index| lines[index].trim_end() == FENCE);
    let is_at_top = |first: &usize| lines[..*first].iter().all(|line| line.trim().is_empty());
    let (head, body) = match fences.next().filter(is_at_top) {
        None => (&[][..], &lines[..]),
        Some(first) => {
            let last = fences.next().ok_or(first + 1)?;
            (&lines[..last], &lines[last + 1..])
        }
    };
    Ok(Parts { head: head.join("\n"), body: body.join("\n").trim().into() })
}

/// Other agents take what is no YAML, such as `description: Use when: x`. Such a value is its text.
pub fn lenient(head: &str) -> Map<String, Value> {
    if let Ok(all) = yaml_serde::from_str(head) {
        return all;
    }
    let mut entries: Vec<(&str, String)> = Vec::new();
    for line in head.lines() {
        match line.split_once(':').filter(|(key, _)| KEYS.split(' ').any(|known| known == *key)) {
            Some((key, value)) => entries.push((key, value.into())),
            None => {
                entries.last_mut().into_iter().for_each(|(_, value)| *value += &format!("\n{line}"))
            }
        }
    }
    let value = |(key, text): (&str, String)| {
        let alone = yaml_serde::from_str::<Map<_, _>>(&format!("{key}:{text}")).ok();
        let parsed = alone.filter(|alone| alone.len() == 1).and_then(|mut alone| alone.remove(key));
        (key.into(), parsed.unwrap_or(text.trim().into()))
    };
    entries.into_iter().map(value).collect()
}
