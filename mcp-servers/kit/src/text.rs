//! Cutting text without splitting a character.

use std::borrow::Cow;

/// The longest start of `text` that fits in `bytes`.
pub fn head(text: &str, bytes: usize) -> &str {
    text.split_at(text.floor_char_boundary(bytes)).0
}

/// The longest end of `text` that fits in `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    text.split_at(text.ceil_char_boundary(text.len().saturating_sub(bytes))).1
}

/// `text` cut to `chars` characters, with an ellipsis if any were dropped.
pub fn ellipsis(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", head(text, end)).into(),
        None => text.into(),
    }
}

/// The start of `text`, with single spaces for all white space.
pub fn one_line(text: &str, chars: usize) -> String {
    ellipsis(&text.split_whitespace().take(chars).collect::<Vec<_>>().join(" "), chars).into()
}

/// `text` as a Markdown code block, whatever fences it holds.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|char| char != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text.trim_end_matches('\n'))
}

/// Whether an `@` after `before` starts a mention, as that of an address does not.
pub fn starts_mention(before: &str) -> bool {
    let last = before.chars().next_back();
    last.is_none_or(|char| char.is_whitespace() || "([,".contains(char) || needs_no_space(char))
}

/// Chinese, Japanese, Korean and Thai, and the punctuation that goes with them.
pub fn needs_no_space(char: char) -> bool {
    matches!(char, '\u{E00}'..='\u{E7F}' | '\u{2010}'..)
}

/// "1 line", "2 lines".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `950`, `8.2k`, `131k`, `1.3M`.
pub fn amount(count: usize) -> String {
    match count {
        ..1000 => count.to_string(),
        1000..100_000 => format!("{:.1}k", count as f64 / 1e3),
        100_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cap_splits_a_character() {
        for cap in 1..20 {
            let run = "a".repeat(cap - 1);
            assert_eq!(head(&format!("{run}界"), cap), run);
            assert_eq!(tail(&format!("界{run}"), cap), run);
            assert_eq!(ellipsis(&format!("{run}界界"), cap), format!("{run}界…"));
        }
    }
}
