//! Completes an `@path` in the draft.

/// The path that is being typed at the end of `text`, with its opening quote if it has one.
pub fn typing(text: &str) -> Option<&str> {
    let (before, path) = text.rsplit_once('@')?;
    let is_open = match path.strip_prefix('"') {
        Some(quoted) => !quoted.contains(['"', '\n']),
        None => !path.contains(char::is_whitespace),
    };
    (is_open && stratum_kit::text::starts_mention(before)).then_some(path)
}

/// The one folder to list for a path that leaves the working directory, and otherwise "".
pub fn folder(path: &str) -> &str {
    let leaves = ["/", "~/", "../", "./"].iter().any(|start| path.starts_with(start));
    path.trim_end_matches(|char| char != '/' || !leaves)
}

/// As it is written after the `@`. A folder stays open, to go on into it.
pub fn written(path: &str) -> String {
    match (path.contains(char::is_whitespace), path.ends_with('/')) {
        (true, true) => format!("\"{path}"),
        (true, false) => format!("\"{path}\" "),
        (false, true) => path.into(),
        (false, false) => format!("{path} "),
    }
}
