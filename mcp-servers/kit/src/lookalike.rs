//! Characters that look alike. A model writes the plain one where a file or its name has another.

use std::path::{Path, PathBuf};

use unicode_normalization::char::decompose_canonical;

use crate::files;

/// Appends the plain spelling of `char`, with any accent as a separate character.
pub fn push_plain(char: char, out: &mut String) {
    match char {
        '\u{2018}'..='\u{201B}' | '\u{2BC}' | '\u{2032}' => out.push('\''),
        '\u{201C}'..='\u{201F}' | '\u{2033}' => out.push('"'),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => out.push('-'),
        '\u{A0}' | '\u{2000}'..='\u{200A}' | '\u{202F}' | '\u{205F}' | '\u{3000}' => out.push(' '),
        '\u{AD}' | '\u{200B}' | '\u{2060}' | '\u{FEFF}' => {}
        '…' => out.push_str("..."),
        _ => decompose_canonical(char, |part| out.push(part)),
    }
}

/// The same for any two texts that look alike.
pub fn plain(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|char| push_plain(char, &mut out));
    out
}

/// The one existing path that looks like `path`. `None` if `path` itself exists.
pub fn existing(cwd: &Path, path: &str) -> Option<String> {
    let exists = |path: &Path| files::resolve(cwd, path).exists();
    if exists(Path::new(path)) {
        return None;
    }
    let mut found = PathBuf::new();
    for name in Path::new(path) {
        if exists(&found.join(name)) {
            found.push(name);
            continue;
        }
        let wanted = plain(name.to_str()?);
        let entries = files::resolve(cwd, &found).read_dir().ok()?.flatten();
        let mut alike = entries
            .map(|entry| entry.file_name())
            .filter(|name| name.to_str().is_some_and(|name| plain(name) == wanted));
        let (Some(only), None) = (alike.next(), alike.next()) else { return None };
        found.push(only);
    }
    found.into_os_string().into_string().ok()
}
