//! The language of `data/reading.txt` and of `tools.readOnlyCommands`. Unlike that of destructive patterns, it gives nothing the benefit of the doubt.
//!
//! A line has a program, then the operands that must come first. An indented line goes on from the line above. `a|b` is either,
//! a `*` matches any text, `**` stands for some nouns, and `=` takes the next character literally. Until the last of
//! those operands, an option must have its value after a `=`, or be named in one of these:
//!
//! - `[-n|--namespace]` options that take the next word, and `(-a|--all)` options that do not
//! - `+-l|--list` one of these must be there, and `!--force|-f` none of these may be
//! - `$` no further operand may follow, and so every option must be named

use crate::policy::pattern::has_short_flag;
use crate::policy::verbs;

#[derive(Clone, Default)]
pub struct Reader<'a> {
    programs: &'a str,
    operands: Vec<&'a str>,
    valued: Vec<&'a str>,
    flags: Vec<&'a str>,
    required: Vec<&'a str>,
    forbidden: Vec<&'a str>,
    is_closed: bool,
}

pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<Reader<'a>> {
    let (mut readers, mut head) = (Vec::<Reader>::new(), Reader::default());
    let mut has_branches = false;
    for line in lines {
        let mut words = line.split_whitespace();
        if line.starts_with(' ') {
            // A line that others go on from is no rule by itself.
            readers.pop_if(|_| !std::mem::replace(&mut has_branches, true));
            readers.push(head.clone().with(words));
        } else {
            head = Reader { programs: words.next().unwrap_or_default(), ..Reader::default() }
                .with(words);
            readers.push(head.clone());
            has_branches = false;
        }
    }
    readers
}

impl<'a> Reader<'a> {
    fn with(mut self, words: impl Iterator<Item = &'a str>) -> Self {
        for word in words {
            let rest = word.get(1..).unwrap_or_default();
            let listed = rest.trim_end_matches([']', ')']).split('|');
            match word.chars().next() {
                Some('[') => self.valued.extend(listed),
                Some('(') => self.flags.extend(listed),
                Some('+') => self.required.extend(listed),
                Some('!') => self.forbidden.extend(listed),
                Some('-') => {
                    self.flags.extend(word.split('|'));
                    self.required.extend(word.split('|'));
                }
                Some('$') => self.is_closed = true,
                Some('=') => self.operands.push(rest),
                _ => self.operands.push(word),
            }
        }
        self
    }

    pub fn programs(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.programs.split('|')
    }

    pub fn takes_anything(&self) -> bool {
        self.operands.is_empty()
            && self.required.is_empty()
            && self.forbidden.is_empty()
            && !self.is_closed
    }

    pub fn admits(&self, arguments: &[&str]) -> bool {
        let is_required = |word: &&str| {
            self.required.iter().any(|option| crate::policy::pattern::is(option, word))
        };
        (self.required.is_empty() || arguments.iter().any(is_required))
            && lacks(&self.forbidden, arguments)
            && self.leads(&self.operands, arguments)
    }

    fn leads(&self, operands: &[&str], arguments: &[&str]) -> bool {
        match (operands, arguments) {
            ([], _) if !self.is_closed => true,
            (_, []) => operands.is_empty(),
            (_, [option, _, rest @ ..]) if self.valued.contains(option) => {
                self.leads(operands, rest)
            }
            (_, [option, rest @ ..]) if option.starts_with('-') => {
                (self.flags.contains(option)
                    || option.starts_with("--")
                        && option.contains('=')
                        && self.takes_unnamed(option))
                    && self.leads(operands, rest)
            }
            (["**", later @ ..], [noun, rest @ ..]) => {
                self.leads(later, arguments) || !verbs::acts(noun) && self.leads(operands, rest)
            }
            ([wanted, later @ ..], [word, rest @ ..]) => {
                let fits = |name: &str| {
                    name.split_once('*').map_or(name == *word, |(start, end)| {
                        word.starts_with(start)
                            && word.ends_with(end)
                            && (name != "*" || !self.is_closed || !word.contains('='))
                    })
                };
                wanted.split('|').any(fits) && self.leads(later, rest)
            }
            ([], _) => false,
        }
    }

    /// Where only options decide what a program does, one that is not named could be any action.
    fn takes_unnamed(&self, option: &str) -> bool {
        let name = option.split('=').next().unwrap_or_default();
        let shapes_output = [
            "--type",
            "--state",
            "--format",
            "--output",
            "--sort",
            "--zone",
            "--date",
            "--query-gpu",
        ]
        .contains(&name);
        !self.is_closed || shapes_output || self.valued.contains(&name)
    }
}

/// A long option may be abbreviated, and a short one may be in a cluster with its value attached.
fn lacks(options: &[&str], arguments: &[&str]) -> bool {
    let is = |option: &str, word: &str| match option.as_bytes() {
        [b'-', b'-', ..] => {
            word.split('=').next().is_some_and(|name| name.len() > 2 && option.starts_with(name))
        }
        [b'-', letter] => {
            let end = word.bytes().skip(1).take_while(u8::is_ascii_alphanumeric).count();
            has_short_flag(stratum_kit::text::head(word, end + 1), *letter)
        }
        _ => word == option,
    };
    !options.iter().any(|option| arguments.iter().any(|word| is(option, word)))
}
