//! Puts arguments into a skill or a command file. Nothing that is put in is read again.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Recipe;
use crate::commands::split_arguments;

static INSERTION: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?m)(?:^|[ \t])(?<whole>!`(?<line>[^`\n]+)`)|^```!\n(?<block>(?s:.*?))\n```$").ok()
});
static PLACEHOLDER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\$(?:ARGUMENTS\[(?<index>[0-9]+)\]|(?<number>[0-9]+)|\{(?<braced>\w+)\}|(?<name>[A-Za-z_][A-Za-z0-9_]*))").ok()
});

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// Its output goes in its place.
    Command(String),
}

pub struct Expansion {
    pub pieces: Vec<Piece>,
    pub warning: Option<String>,
}

struct Arguments<'a> {
    recipe: &'a Recipe,
    typed: &'a str,
    words: Vec<String>,
    used: HashSet<usize>,
    /// Those of the file's `$1` and the like.
    numbers: Vec<usize>,
    project: &'a Path,
    session: &'a str,
}

pub fn expand(recipe: &Recipe, typed: &str, project: &Path, session: &str) -> Expansion {
    let body = &recipe.body;
    let placeholders = PLACEHOLDER.iter().flat_map(|pattern| pattern.captures_iter(body));
    let numbers =
        placeholders.filter_map(|found| found.name("number")?.as_str().parse().ok()).collect();
    let mut arguments = Arguments {
        recipe,
        typed,
        words: split_arguments(typed),
        used: HashSet::new(),
        numbers,
        project,
        session,
    };
    let (mut pieces, mut done) = (Vec::new(), 0);
    for found in INSERTION.iter().flat_map(|pattern| pattern.captures_iter(body)) {
        let whole = found.name("whole").unwrap_or(found.get_match());
        let command =
            found.name("line").or(found.name("block")).map_or("", |command| command.as_str());
        pieces.push(Piece::Text(
            arguments.fill(body.get(done..whole.start()).unwrap_or_default(), false),
        ));
        pieces.push(Piece::Command(arguments.fill(command, true)));
        done = whole.end();
    }
    pieces.push(Piece::Text(arguments.fill(body.split_at(done).1, false)));
    if (0..arguments.words.len()).any(|index| !arguments.used.contains(&index)) {
        pieces.push(Piece::Text(format!("\n\nARGUMENTS: {typed}")));
    }
    let skips_first = recipe.first_argument == 0 && arguments.numbers.iter().min() == Some(&1);
    let warning = (skips_first && !typed.is_empty()).then(|| {
        format!(
            "{} has $1 and no $0. In this folder $0 is the first argument, and $1 the second.",
            recipe.path.display()
        )
    });
    Expansion { pieces, warning }
}

impl Arguments<'_> {
    fn fill(&mut self, template: &str, is_command: bool) -> String {
        let Some(pattern) = &*PLACEHOLDER else { return template.into() };
        let filled = pattern.replace_all(template, |found: &Captures| match self.value(found) {
            Some(words) if is_command => {
                let quote = if cfg!(windows) { quoted_for_powershell } else { quoted };
                quote(&words, template.split_at(found.get_match().start()).0)
            }
            Some(_) if &found[0] == "$ARGUMENTS" => self.typed.into(),
            Some(words) => words.join(" "),
            None if !is_command
                && self.recipe.first_argument == 1
                && found.name("number").is_some() =>
            {
                String::new()
            }
            // It may be a price, or part of an awk script.
            None => found[0].into(),
        });
        filled.into()
    }

    fn value(&mut self, found: &Captures) -> Option<Vec<String>> {
        let number = |group: &str| found.name(group)?.as_str().parse::<usize>().ok();
        let name = found.name("name").or(found.name("braced")).map(|name| name.as_str());
        let path = |path: &Path| Some(vec![path.to_string_lossy().into()]);
        let (first, takes_rest) = match (name, number("number")) {
            (Some("CLAUDE_SKILL_DIR"), _) => return path(self.recipe.folder()),
            (Some("CLAUDE_PROJECT_DIR"), _) => return path(self.project),
            (Some("CLAUDE_SESSION_ID"), _) => return Some(vec![self.session.into()]),
            (Some("ARGUMENTS"), _) if self.words.is_empty() => return Some(Vec::new()),
            (Some("ARGUMENTS"), _) => (0, true),
            (Some(name), _) => {
                (self.recipe.argument_names.iter().position(|known| known == name)?, false)
            }
            (None, Some(number)) => {
                let takes_rest =
                    self.recipe.first_argument == 1 && self.numbers.iter().max() == Some(&number);
                (number.checked_sub(self.recipe.first_argument)?, takes_rest)
            }
            (None, None) => (number("index")?, false),
        };
        self.words.get(first)?;
        let range = first..if takes_rest { self.words.len() } else { first + 1 };
        self.used.extend(range.clone());
        Some(self.words[range].into())
    }
}

/// `words` as a shell takes them for text, whichever quote is open after `before`.
fn quoted(words: &[String], before: &str) -> String {
    // A substitution starts afresh, also inside double quotes.
    let (mut open, mut chars) = (Vec::new(), before.chars().peekable());
    while let Some(char) = chars.next() {
        match (open.last(), char) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '$') => open.extend(chars.next_if_eq(&'(')),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '(') => open.push(char),
            _ => {}
        }
    }
    let inside = |text: &str| text.replace('\'', r"'\''");
    match open.last() {
        Some('\'') => inside(&words.join(" ")),
        Some('"') => format!("\"'{}'\"", inside(&words.join(" "))),
        _ => {
            let quote = |word: &String| shlex::try_quote(word).unwrap_or_default().into_owned();
            Vec::from_iter(words.iter().map(quote)).join(" ")
        }
    }
}

/// The same for PowerShell, whose escape is the backtick, and which takes curly quotes for quotes.
fn quoted_for_powershell(words: &[String], before: &str) -> String {
    const SINGLE: [char; 5] = ['\'', '‘', '’', '‚', '‛'];
    const DOUBLE: [char; 4] = ['"', '“', '”', '„'];
    let plain = |char| match char {
        _ if SINGLE.contains(&char) => '\'',
        _ if DOUBLE.contains(&char) => '"',
        _ => char,
    };
    let (mut open, mut chars) = (Vec::new(), before.chars().map(plain).peekable());
    while let Some(char) = chars.next() {
        match (open.last(), char) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(open.pop()),
            (Some('\''), _) => {}
            (_, '`') => drop(chars.next()),
            (_, '$') => open.extend(chars.next_if_eq(&'(')),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '(') => open.push(char),
            _ => {}
        }
    }
    let escaped = |text: &str, special: &[char], escape: char| -> String {
        let escape = |char| special.contains(&plain(char)).then_some(escape);
        text.chars().flat_map(|char| escape(char).into_iter().chain([char])).collect()
    };
    let inside = |text: &str| escaped(text, &['\''], '\'');
    match open.last() {
        Some('\'') => inside(&words.join(" ")),
        Some('"') => escaped(&words.join(" "), &['"', '$', '`'], '`'),
        _ => Vec::from_iter(words.iter().map(|word| format!("'{}'", inside(word)))).join(" "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_stays_text_in_powershell() {
        for (before, expected) in [
            ("echo ", r#"'a''b'’; $c"'"#),
            ("echo '", r#"a''b'’; $c""#),
            (r#"echo C:\ "`""#, r#"a'b’; `$c`""#),
            (r#"echo "$(echo "#, r#"'a''b'’; $c"'"#),
        ] {
            assert_eq!(quoted_for_powershell(&[r#"a'b’; $c""#.into()], before), expected);
        }
    }
}
