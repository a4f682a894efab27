//! Which calls an entry of `tools.permissions` covers.

use std::path::Path;

use super::bash::{self, Word};
use super::{Call, File, Survey, pattern};
use crate::config::settings::Permissions;
use crate::config::{PathPattern, Rule};

/// A path that is closed to one of these is closed to every tool that reads, or that writes.
const READERS: [&str; 1] = ["read_file"];
const WRITERS: [&str; 2] = ["write_file", "edit_file"];

impl Rule {
    pub fn names(&self, tool: &str) -> bool {
        self.tool.is_match(tool)
    }

    /// Whether any part of `call` falls under it, or may. With no host it holds on all.
    pub fn catches(&self, call: &Call, survey: Option<&Survey>, project: &Path) -> bool {
        if call.files.iter().any(|file| self.closes(call.tool, file, project)) {
            return true;
        }
        let is_on_host = self
            .host
            .as_ref()
            .is_none_or(|host| call.host.is_some_and(|alias| host.is_match(alias)));
        (self.names(call.tool) && is_on_host)
            && match (&self.pattern, survey) {
                (None, _) => true,
                (Some(pattern), Some(survey)) => {
                    survey.is_opaque
                        || survey.commands.iter().any(|words| {
                            is_caught(pattern, words) || is_caught(pattern, &as_run(words, call))
                        })
                }
                (Some(pattern), None) => {
                    call.files.is_empty()
                        && call.texts.iter().any(|text| is_text_caught(pattern, text))
                }
            }
    }

    pub fn closes(&self, tool: &str, file: &File, project: &Path) -> bool {
        let family = if file.is_written { &WRITERS[..] } else { &READERS };
        (self.names(tool) || family.iter().any(|tool| self.names(tool)))
            && self
                .host
                .as_ref()
                .is_none_or(|host| file.host.is_some_and(|alias| host.is_match(alias)))
            && self.path.as_ref().is_some_and(|pattern| {
                [&file.typed, &file.real].iter().any(|path| pattern.holds(path, project))
            })
    }

    /// A pattern with no host allows nothing on a host.
    fn reaches(&self, call: &Call) -> bool {
        self.names(call.tool)
            && match &self.host {
                Some(host) => call.host.is_some_and(|alias| host.is_match(alias)),
                None => self.pattern.is_none() || call.host.is_none(),
            }
    }
}

/// Those that name no token, and those that name this one.
pub fn of_token(all: &Permissions, token: Option<&str>) -> Permissions {
    let holds = |rule: &Rule| {
        rule.token.as_ref().is_none_or(|named| token.is_some_and(|token| named.is_match(token)))
    };
    let mut own = all.clone();
    [&mut own.allow, &mut own.ask, &mut own.deny].into_iter().for_each(|rules| rules.retain(holds));
    own
}

/// The rules that together allow all of `call`, if they do.
pub fn allowing<'a>(rules: &'a [Rule], call: &Call, project: &Path) -> Option<Vec<&'a Rule>> {
    let rules: Vec<_> = rules.iter().filter(|rule| rule.reaches(call)).collect();
    let with = |fits: &dyn Fn(&str) -> bool| {
        rules.iter().copied().find(|rule| rule.pattern.as_deref().is_some_and(fits))
    };
    if let Some(whole) = rules.iter().find(|rule| rule.pattern.is_none()) {
        return Some(vec![whole]);
    }
    let found: Option<Vec<_>> = match call.command.as_ref().filter(|_| !rules.is_empty()) {
        // A variable or a redirection changes what allowed words do.
        Some(command) => {
            let script = bash::parse(command.script).filter(|script| {
                command.is_in_project
                    && !script.constructs.iter().any(|kind| {
                        matches!(&**kind, "variable_assignment" | "function_definition")
                    })
                    && script.outputs.iter().all(|target| target.text == "/dev/null")
            })?;
            script
                .commands
                .iter()
                .map(|part| with(&|pattern| is_allowed(pattern, &as_run(&part.words, call))))
                .collect()
        }
        None => {
            // A bare name would allow that name all over the machine.
            let opens = |path: &PathPattern, file: &File| {
                path.holds(&file.real, project)
                    && (path.is_absolute || file.real.starts_with(project))
            };
            let with = |file| {
                rules
                    .iter()
                    .copied()
                    .find(|rule| rule.path.as_ref().is_some_and(|path| opens(path, file)))
            };
            call.files.iter().filter(|file| file.is_written).map(with).collect()
        }
    };
    found.filter(|found| !found.is_empty())
}

/// To a rule, the argument `sudo` is the same as the word.
fn as_run(words: &[Word], call: &Call) -> Vec<Word> {
    let sudo = call.is_root.then(|| Word { text: "sudo".into(), literal: true, is_pattern: false });
    sudo.into_iter().chain(words.iter().cloned()).collect()
}

/// The pattern's words, and whether more may follow them. `git diff:*` is how other agents write `git diff *`.
fn words_of(pattern: &str) -> (Vec<String>, bool) {
    let pattern = pattern.strip_suffix(":*").map_or(pattern.into(), |start| format!("{start} *"));
    let mut words = shlex::split(&pattern)
        .unwrap_or_else(|| pattern.split_whitespace().map(String::from).collect());
    let is_open = words.last().is_some_and(|last| last.ends_with('*') && !last.contains('/'));
    words.pop_if(|last| last == "*");
    (words, is_open)
}

fn is_allowed(pattern: &str, words: &[Word]) -> bool {
    let (wanted, is_open) = words_of(pattern);
    let fits = |(wanted, word): (&String, &Word)| {
        word.literal
            && (*wanted == word.text || !word.text.contains("..") && is_like(wanted, &word.text))
    };
    (words.len() == wanted.len() || is_open && words.len() > wanted.len())
        && wanted.iter().zip(words).all(fits)
}

/// More words may follow, and options may come between.
fn is_caught(pattern: &str, words: &[Word]) -> bool {
    let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
    let Some((path, arguments)) = texts.split_first() else { return false };
    let (program, wanted) =
        (path.rsplit('/').next().unwrap_or_default(), words_of(pattern).0.join(" "));
    let lines = [path, &program].map(|name| [&[*name], arguments].concat().join(" "));
    pattern::matches(&wanted, program, arguments)
        || lines.iter().any(|line| is_like(&wanted, line) || is_like(&format!("{wanted} *"), line))
}

fn is_text_caught(pattern: &str, text: &str) -> bool {
    let url = url::Url::parse(text).or_else(|_| url::Url::parse(&format!("https://{text}")));
    is_like(pattern, text)
        || url.is_ok_and(|url| {
            url.host_str().is_some_and(|host| is_like(pattern, host.trim_end_matches('.')))
        })
}

/// Only `*` is special.
fn is_like(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*');
    let (rest, last) = (text.strip_prefix(pieces.next().unwrap_or_default()), pieces.next_back());
    let rest =
        rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)));
    rest.is_some_and(|rest| last.map_or(rest.is_empty(), |last| rest.ends_with(last)))
}
