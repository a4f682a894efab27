//! What is indexed of a tool, and how a request with several steps is ranked.

use std::collections::HashMap;

use anyhow::Result;
use heck::ToSnakeCase;
use stratum_index::{Collection, Document, Patience, Ranking, words};
use stratum_kit::text;

use crate::Findable;

/// A description starts with what the tool is for. The rest would blur its embedding, so it counts only as words.
const MEANING_BYTES: usize = 300;
const ARGUMENTS_BYTES: usize = 1000;
/// How much of a tool's score comes from the part of the request that it fits best.
const PART_SHARE: f32 = 0.3;
const MAX_PARTS: usize = 12;
const BREAKS: [&str; 16] = [
    ". ", "! ", "? ", "; ", ": ", ", ", "。", "；", "！", "？", "，", " then ", " and ", " also ",
    " y ", " luego ",
];

pub fn document(Findable { server, tool, .. }: &Findable) -> Document {
    let spaced = |name: &str| name.to_snake_case().replace('_', " ");
    let description = tool.description.as_deref().unwrap_or_default();
    let whole = format!("{} {}: {description}", spaced(server), spaced(&tool.name));
    let meaning = text::head(&whole, MEANING_BYTES);
    let properties = tool.input_schema.get("properties").and_then(|all| all.as_object());
    let arguments = String::from_iter(properties.into_iter().flatten().map(|(name, schema)| {
        format!(" {name} {}", schema["description"].as_str().unwrap_or_default())
    }));
    // From the start of the word that was cut.
    let rest = whole.strip_prefix(meaning.trim_end_matches(char::is_alphanumeric));
    let labels =
        format!("{} {}", rest.unwrap_or_default(), text::head(&arguments, ARGUMENTS_BYTES));
    Document::new(meaning.into(), labels)
}

/// Every tool that matches at all, best first.
pub fn rank(tools: &Collection, request: &str, patience: &dyn Patience) -> Result<Ranking> {
    let mut ranking = tools.search(request, usize::MAX, patience)?;
    let mut best = HashMap::new();
    for part in parts(request) {
        for found in tools.search(&part, usize::MAX, patience)?.matches {
            let score = best.entry(found.position).or_insert(found.score);
            *score = found.score.max(*score);
        }
    }
    for found in &mut ranking.matches {
        let of_part = *best.get(&found.position).unwrap_or(&found.score);
        found.score += PART_SHARE * (of_part - found.score);
    }
    ranking.matches.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(ranking)
}

/// Its clauses that have a subject of their own. Empty if there are not several.
fn parts(request: &str) -> Vec<String> {
    let lines = BREAKS.iter().fold(request.to_owned(), |text, mark| text.replace(mark, "\n"));
    let parts = lines.lines().filter(|part| words::keywords(part).len() > 1).take(MAX_PARTS);
    Some(Vec::from_iter(parts.map(String::from)))
        .filter(|parts| parts.len() > 1)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_split_at_its_clauses_and_not_inside_a_name() {
        assert_eq!(
            parts("Hi, check lodash 4.17.15 and then edit package.json. Thanks!"),
            ["check lodash 4.17.15 and", "edit package.json"]
        );
        assert_eq!(parts("查天气，写文件"), ["查天气", "写文件"]);
        assert!(parts("search and replace text").is_empty());
    }
}
