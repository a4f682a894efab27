//! Guesses which files a request is about, when it names none.

use indexmap::IndexSet;

use super::leftovers::identifiers;

/// A clue that fits more files tells nothing.
pub const MAX_FILES: usize = 3;
const MAX_WORDS: usize = 40;
/// Shorter words, such as "to" and "a", are part of too many names.
const MIN_WORD_BYTES: usize = 3;

/// Such as `.gitignore` for "make git ignore", or `Dockerfile` for "the Docker image".
pub fn named_alike<'a>(request: &str, files: &[&'a str]) -> IndexSet<&'a str> {
    let words: Vec<_> = identifiers(request).take(MAX_WORDS).map(str::to_lowercase).collect();
    let pairs = words.windows(2).map(|pair| pair.concat());
    let with_file = words.iter().map(|word| format!("{word}file"));
    let names: Vec<_> = pairs.chain(with_file).chain(words.iter().cloned()).collect();
    let is_alike = |file: &&str| {
        let name = file.rsplit('/').next().unwrap_or(file).trim_start_matches('.');
        let stem = name.split('.').next().unwrap_or(name).to_lowercase();
        stem.len() >= MIN_WORD_BYTES && names.contains(&stem)
    };
    let (top, nested): (Vec<_>, Vec<_>) =
        files.iter().copied().filter(is_alike).partition(|file| !file.contains('/'));
    let found = if top.is_empty() { nested } else { top };
    if found.len() <= MAX_FILES { found.into_iter().collect() } else { IndexSet::new() }
}

/// A regex for the request's identifiers. Without any, for each two of its words, written as one identifier.
pub fn identifier_pattern(request: &str) -> Option<String> {
    let words: Vec<_> = identifiers(request).take(MAX_WORDS).collect();
    let is_camel_case = |word: &str| {
        word.chars().skip(1).any(char::is_uppercase) && word.chars().any(char::is_lowercase)
    };
    let mut terms: Vec<_> = words
        .iter()
        .filter(|word| word.contains('_') || is_camel_case(word))
        .map(|word| word.to_string())
        .collect();
    if terms.is_empty() {
        let pairs =
            words.windows(2).filter(|pair| pair.iter().all(|word| word.len() >= MIN_WORD_BYTES));
        terms.extend(pairs.map(|pair| pair.join("_?")));
    }
    (!terms.is_empty()).then(|| format!(r"(?i)\b({})\b", terms.join("|")))
}
