//! Takes the text out of a draft, and looks in it for the slips that small models make.

use std::path::Path;

use serde::de::IgnoredAny;
use stratum_kit::text;

use super::leftovers;
use super::strays::{self, Stray};

/// A line that was changed is still this much like what it was.
const TWIN_LIKENESS: f64 = 0.7;
/// Of each line, when two are compared.
const COMPARED_BYTES: usize = 200;

pub struct Objection {
    /// For the model.
    pub why: String,
    /// What of the text may be right after all. It is taken when the second draft is doubtful too.
    pub tolerable: Option<String>,
}

/// The text that `reply` puts in place of `old`, a passage of the file at `path`.
pub fn proofread(reply: &str, path: &str, old: &str, request: &str) -> Result<String, Objection> {
    let refuse = |why: &str| Err(Objection { why: why.into(), tolerable: None });
    let Some(block) = code_block(reply, old) else {
        return refuse("The reply had no whole code block.");
    };
    let new = fitted(without_caption(&block, path, old, request), old);
    if let Some(error) = syntax_error(path, old, &new) {
        return refuse(&format!("The text had a syntax error: {error}."));
    }
    let left_out = |line: &str| {
        format!("The text left out `{line}`. Keep every line, unless the task is to remove it.")
    };
    if let Some((line, additions)) = strays::only_additions(old, &new, request) {
        return Err(Objection { why: left_out(line), tolerable: Some(additions) });
    }
    if let Some(line) = lost_edge(old, &new) {
        // The model may mean to delete lines, but hardly while it also adds some.
        let is_meant = filled(&new).count() >= filled(old).count()
            || new.lines().all(|line| old.contains(line));
        return Err(Objection { why: left_out(line), tolerable: is_meant.then_some(new) });
    }
    match strays::find(&Vec::from_iter(filled(old)), &Vec::from_iter(filled(&new)), request) {
        Some(Stray::Lost(line)) => return refuse(&left_out(line)),
        Some(Stray::Garbled(line)) => {
            let why = format!(
                "The text changed `{line}`. Copy it exactly, unless the task is to change it."
            );
            return Err(Objection { why, tolerable: Some(new) });
        }
        None => {}
    }
    let left = leftovers::renamed(request, old, &new).and_then(|name| {
        let line =
            filled(&new).find(|line| leftovers::identifiers(line).any(|word| word == name))?;
        Some(format!(
            "{name} is still in `{line}`. Change it there too, if the task asks for that."
        ))
    });
    match left {
        Some(why) => Err(Objection { why, tolerable: Some(new) }),
        None => Ok(new),
    }
}

/// A later block that starts like the first is the model correcting itself. Markdown may have blocks inside.
fn code_block(reply: &str, old: &str) -> Option<String> {
    let lines: Vec<_> = reply.lines().collect();
    let fences: Vec<_> =
        (0..lines.len()).filter(|&index| lines[index].starts_with("```")).collect();
    let (&first, &last) = (fences.first()?, fences[1..].last()?);
    if old.contains("```") || lines[first].ends_with("markdown") || lines[first].ends_with("`md") {
        return Some(lines[first + 1..last].join("\n"));
    }
    let blocks: Vec<_> =
        fences.as_chunks().0.iter().map(|&[start, end]| &lines[start + 1..end]).collect();
    let is_version =
        |block: &&&[&str]| block.len() >= blocks[0].len() && block.first() == blocks[0].first();
    Some(blocks.iter().rfind(is_version)?.join("\n"))
}

/// Models like to start with the file's name, bare or in a comment, and at times twice.
fn without_caption<'a>(mut block: &'a str, path: &str, old: &str, request: &str) -> &'a str {
    let is_caption = |line: &str| {
        let name = line.trim_start_matches(['#', '/', ' ']).trim_end().trim_end_matches(':');
        let is_named = if line.starts_with(['#', '/']) {
            path.ends_with(name) || request.contains(name)
        } else {
            // A bare name of another file may be the very entry that was asked for.
            Path::new(path).ends_with(name)
        };
        is_named
            && name.contains('.')
            && !name.contains(' ')
            && !old.contains(name)
            && !old.is_empty()
    };
    while let Some((_, rest)) = block.split_once('\n').filter(|(first, _)| is_caption(first)) {
        block = rest.trim_start_matches('\n');
    }
    block
}

/// Gives the draft the indentation and the ending of the text that it replaces.
fn fitted(draft: &str, old: &str) -> String {
    let missing = margin(old).strip_suffix(margin(draft)).unwrap_or_default();
    let lines = draft
        .trim_end_matches('\n')
        .lines()
        .map(|line| if line.is_empty() { String::new() } else { format!("{missing}{line}") });
    let ending =
        if old.is_empty() { "\n" } else { old.split_at(old.trim_end_matches('\n').len()).1 };
    lines.collect::<Vec<_>>().join("\n") + ending
}

fn margin(text: &str) -> &str {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines
        .map(|line| text::head(line, line.len() - line.trim_start().len()))
        .min_by_key(|margin| margin.len())
        .unwrap_or_default()
}

/// A small model often stops after the part that it changed, or starts there. Returns a line that went.
fn lost_edge<'a>(old: &'a str, new: &str) -> Option<&'a str> {
    let lines: Vec<_> = filled(old).collect();
    let is_twin = |a: &str, b: &str| {
        strsim::normalized_levenshtein(text::head(a, COMPARED_BYTES), text::head(b, COMPARED_BYTES))
            >= TWIN_LIKENESS
    };
    let is_lost = |line: &str| !filled(new).any(|other| is_twin(line, other));
    let has_shrunk = filled(new).count() < lines.len();
    let (&[first, second], &[next_to_last, last]) = (lines.first_chunk()?, lines.last_chunk()?);
    let mut edges = [(last, next_to_last), (first, second)].into_iter();
    edges
        .find(|(edge, inner)| is_lost(edge) && (has_shrunk || is_lost(inner)))
        .map(|(edge, _)| edge)
}

fn filled(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Only if the old text had none, since a part of a file need not parse.
fn syntax_error(path: &str, old: &str, new: &str) -> Option<String> {
    let check = |text: &str| match path.rsplit('.').next()? {
        "json" => serde_json::from_str::<IgnoredAny>(text).err().map(|error| error.to_string()),
        "toml" => toml::from_str::<IgnoredAny>(text).err().map(|error| error.to_string()),
        "yaml" | "yml" => {
            yaml_serde::from_str::<IgnoredAny>(text).err().map(|error| error.to_string())
        }
        _ => None,
    };
    check(new).filter(|_| check(old).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_name_above_a_draft_is_no_part_of_it() {
        for (start, kept) in
            [("# .gitignore\n\n", ""), (".gitignore:\n.gitignore\n", ""), ("a.log\n", "a.log\n")]
        {
            let reply = format!("```\n{start}dist/\n*.log\n```");
            let new = proofread(&reply, "sub/.gitignore", "dist/\n", "ignore a.log and *.log").ok();
            assert_eq!(new, Some(format!("{kept}dist/\n*.log\n")));
        }
    }
}
