//! The small language of destructive patterns, such as `git push --force*|-f`.
//!
//! The first word names the program. A word that starts with `-`, `+` or `:` may be anywhere
//! among the arguments. Other words are the leading operands, in order. `a|b` is either, a
//! final `*` matches any ending, and `*=` any name before a value.

use std::collections::HashMap;

/// Of a program that a pattern of an index names.
const MAX_NAME_BYTES: usize = 32;

/// Patterns by the start of their program's name, since a script may have thousands of commands.
pub struct Index(HashMap<&'static str, Vec<&'static str>>);

impl Index {
    pub fn of(patterns: impl Iterator<Item = &'static str>) -> Self {
        let mut index = HashMap::<_, Vec<_>>::new();
        for pattern in patterns {
            for name in pattern.split(' ').next().unwrap_or_default().split('|') {
                index.entry(name.trim_end_matches('*')).or_default().push(pattern);
            }
        }
        Self(index)
    }

    pub fn matches(&self, program: &str, arguments: &[&str]) -> bool {
        let starts = (1..=program.len().min(MAX_NAME_BYTES)).filter_map(|end| program.get(..end));
        starts
            .filter_map(|start| self.0.get(start))
            .flatten()
            .any(|pattern| matches(pattern, program, arguments))
    }
}

pub fn matches(pattern: &str, program: &str, arguments: &[&str]) -> bool {
    let mut words = pattern.split_whitespace();
    // `mkfs` covers `mkfs.ext4`, and `deploy` covers `deploy.sh`.
    let stem = program.split('.').next().unwrap_or(program);
    if !words.next().is_some_and(|name| is(name, program) || is(name, stem)) {
        return false;
    }
    let (flags, operands): (Vec<_>, Vec<_>) =
        words.partition(|word| word.starts_with(['-', '+', ':']));
    flags.iter().all(|flag| arguments.iter().any(|argument| is(flag, argument)))
        && lead(&operands, arguments)
}

/// A word straight after an option may be its value, so it is allowed not to match.
fn lead(operands: &[&str], arguments: &[&str]) -> bool {
    let mut operands = operands.iter().peekable();
    let mut after_option = false;
    for argument in arguments {
        let is_option = argument.starts_with('-');
        if !is_option
            && operands.next_if(|operand| is(operand, argument)).is_none()
            && !after_option
        {
            break;
        }
        after_option = is_option && !argument.contains('=');
    }
    operands.peek().is_none()
}

pub fn is(alternatives: &str, word: &str) -> bool {
    alternatives.split('|').any(|wanted| match (wanted.strip_suffix('*'), wanted.as_bytes()) {
        (Some(start), _) => word.starts_with(start),
        (None, [b'*', b'=', value @ ..]) => {
            word.split_once('=').is_some_and(|(_, own)| own.as_bytes() == value)
        }
        (None, [b'-', letter]) if letter.is_ascii_alphabetic() => has_short_flag(word, *letter),
        (None, _) => word == wanted,
    })
}

/// Whether `word` is a cluster such as `-xdf` that holds `letter`.
pub fn has_short_flag(word: &str, letter: u8) -> bool {
    matches!(word.as_bytes(), [b'-', letters @ ..] if letters.iter().all(u8::is_ascii_alphanumeric) && letters.contains(&letter))
}
