//! `@path` in a message: the paths that it can name, and attaching what it names.

use std::path::Path;

use stratum_agent::UserCall;
use stratum_kit::files;

use crate::workspace;

const MAX_LISTED: usize = 50_000;
const MAX_ATTACHED: usize = 20;

/// Shallow paths first. It may block.
pub fn list(cwd: &Path, folder: &str) -> Vec<String> {
    let root = files::resolve(cwd, Path::new(folder));
    if root.ancestors().any(|dir| files::endless_ignore_file(dir).is_some()) {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(&root);
    walk.hidden(false).filter_entry(|entry| {
        entry.file_name() != ".git" && files::endless_ignore_file(entry.path()).is_none()
    });
    walk.max_depth((!folder.is_empty()).then_some(1));
    let paths = walk.build().flatten().skip(1).take(MAX_LISTED).filter_map(|entry| {
        let slash = if entry.path().is_dir() { "/" } else { "" };
        let path = format!("{folder}{}{slash}", entry.path().strip_prefix(&root).ok()?.to_str()?);
        Some((entry.depth(), path))
    });
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.into_iter().map(|(_, path)| path).collect()
}

/// An `@word` that names no file is just a word.
pub fn attachments(text: &str, cwd: &Path) -> Vec<UserCall> {
    let mut calls: Vec<UserCall> = Vec::new();
    for (at, _) in text.match_indices('@').filter(|(at, _)| starts_word(text.split_at(*at).0)) {
        let rest = text.split_at(at + 1).1;
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split(['"', '\n']).next(),
            None => rest.split(char::is_whitespace).next(),
        };
        let word = word.unwrap_or_default();
        let found = [word, word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')'])]
            .into_iter()
            .find(|path| !path.is_empty() && files::resolve(cwd, Path::new(path)).exists())
            .map(|path| workspace::attachment(path, cwd));
        if calls.len() < MAX_ATTACHED
            && let Some(call) = found
            && calls.iter().all(|known| known.typed != call.typed)
        {
            calls.push(call);
        }
    }
    calls
}

fn starts_word(before: &str) -> bool {
    before.chars().next_back().is_none_or(|char| char.is_whitespace() || char == '(')
}
