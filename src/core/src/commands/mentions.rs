//! `@path` in a message: the paths that it can name, and attaching what it names.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use stratum_agent::UserCall;
use stratum_kit::files;

use crate::workspace;

const MAX_LISTED: usize = 50_000;
const MAX_ATTACHED: usize = 20;
/// Of the words that end like an image. Each costs a look at the disk.
const MAX_TRIED: usize = 200;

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

/// A terminal pastes the path of a dropped file, so in what a person typed an image needs no `@`.
pub fn typed_attachments(text: &str, cwd: &Path) -> Vec<UserCall> {
    attach(mentioned(text, cwd).chain(image_paths(text, cwd)), cwd)
}

pub fn attach(paths: impl IntoIterator<Item = String>, cwd: &Path) -> Vec<UserCall> {
    let mut seen = HashSet::new();
    let new = paths.into_iter().filter(|path| seen.insert(files::resolve(cwd, Path::new(path))));
    new.take(MAX_ATTACHED).map(|path| workspace::attachment(&path, cwd)).collect()
}

/// Each terminal has its way with spaces: quotes, backslashes, a URL, or nothing.
fn image_paths(text: &str, cwd: &Path) -> impl Iterator<Item = String> {
    static PATH: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let end = r"\.(?i:png|jpe?g|webp|gif)\b";
        Regex::new(&format!(r#"'([^'\n]+{end})'|"([^"\n]+{end})"|((?:\\.|[^\s'"(])+{end})"#)).ok()
    });
    let found = PATH.iter().flat_map(|pattern| pattern.captures_iter(text));
    let words = found.map(|captures| captures.extract::<1>().1[0]);
    let line = Some(text.trim()).filter(|line| PATH.iter().any(|pattern| pattern.is_match(line)));
    let spellings = |word: &str| {
        let of_url = url::Url::parse(word).ok().filter(|url| url.scheme() == "file");
        let of_url = of_url.and_then(|url| Some(url.to_file_path().ok()?.to_str()?.to_owned()));
        [Some(word.to_owned()), Some(word.replace('\\', "")), of_url].into_iter().flatten()
    };
    let is_file = move |path: &String| files::resolve(cwd, Path::new(path)).is_file();
    words.take(MAX_TRIED).chain(line).filter_map(move |word| spellings(word).find(is_file))
}

/// An `@word` that names no file is just a word.
pub fn mentioned(text: &str, cwd: &Path) -> impl Iterator<Item = String> {
    let starts = text.match_indices('@').filter(|(at, _)| starts_word(text.split_at(*at).0));
    starts.filter_map(|(at, _)| {
        let rest = text.split_at(at + 1).1;
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split(['"', '\n']).next(),
            None => rest.split(char::is_whitespace).next(),
        };
        let word = word.unwrap_or_default();
        [word, word.trim_end_matches(['.', ',', ':', ';', '?', '!', ')'])]
            .into_iter()
            .find(|path| !path.is_empty() && files::resolve(cwd, Path::new(path)).exists())
            .map(String::from)
    })
}

fn starts_word(before: &str) -> bool {
    before.chars().next_back().is_none_or(|char| char.is_whitespace() || char == '(')
}
