//! Knows the shell commands that change nothing. Whatever it does not know may.

mod scripts;
mod table;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::bash::{self, MAX_SCRIPT_BYTES, Word};
use super::verbs;
use table::Reader;

/// No assignment, loop, function or arithmetic: each can change what a later word runs.
const PLAIN_CONSTRUCTS: &str = "program command command_name word number raw_string string string_content \
    concatenation pipeline list subshell redirected_statement file_redirect file_descriptor comment \
    simple_expansion variable_name special_variable_name command_substitution";
const SYSTEM_FOLDERS: [&str; 4] = ["/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/"];
/// Of a command whose arguments matter, and of the wrappers around one.
const MAX_ARGUMENTS: usize = 500;

static READERS: LazyLock<Vec<Reader>> =
    LazyLock::new(|| table::parse(verbs::lines(include_str!("../data/reading.txt"))));
static BY_PROGRAM: LazyLock<HashMap<&str, Vec<&Reader>>> = LazyLock::new(|| {
    let mut index = HashMap::<_, Vec<_>>::new();
    for reader in READERS.iter() {
        reader.programs().for_each(|program| index.entry(program).or_default().push(reader));
    }
    index
});

/// Why `source` is not known to be read-only, unless it is. `own` are the user's lines.
pub fn doubt(source: &str, own: &[String]) -> Option<String> {
    let is_checkable =
        source.len() <= MAX_SCRIPT_BYTES && !source.contains("\\\n") && !source.contains('`');
    let script = is_checkable.then(|| bash::parse(source)).flatten();
    let is_plain = |kind: &String| PLAIN_CONSTRUCTS.split_whitespace().any(|plain| plain == kind);
    let Some(script) = script.filter(|script| script.constructs.iter().all(is_plain)) else {
        return Some("the command is too intricate to check".into());
    };
    if let Some(target) = script.outputs.iter().find(|target| target.text != "/dev/null") {
        return Some(format!("it writes to {}", target.text));
    }
    let own = table::parse(own.iter().map(|line| line.trim()));
    let unknown = script.commands.iter().find(|command| !is_reading(&command.words, &own))?;
    let words: Vec<_> = unknown.words.iter().map(|word| word.text.as_str()).collect();
    Some(format!(
        "`{}` is not known to be read-only",
        stratum_kit::text::ellipsis(&words.join(" "), 60)
    ))
}

pub fn only_reads(words: &[Word]) -> bool {
    is_reading(words, &[])
}

fn is_reading(words: &[Word], own: &[Reader]) -> bool {
    let Some((Word { text, literal: true, .. }, rest)) = words.split_first() else { return false };
    let program =
        SYSTEM_FOLDERS.iter().find_map(|folder| text.strip_prefix(folder)).unwrap_or(text);
    let users = own.iter().filter(|reader| reader.programs().any(|name| name == program));
    let mut readers =
        BY_PROGRAM.get(program).into_iter().flatten().map(|reader| &**reader).chain(users);
    if readers.clone().any(Reader::takes_anything) {
        return true;
    }
    // A variable, or a wildcard that matches an oddly named file, could be any option.
    let is_certain = |word: &Word| {
        word.literal
            && (!word.is_pattern
                || word
                    .text
                    .starts_with(|char: char| char.is_alphanumeric() || "./".contains(char)))
    };
    let arguments: Vec<&str> = rest.iter().map(|word| word.text.as_str()).collect();
    if arguments.len() > MAX_ARGUMENTS {
        return false;
    }
    if let Some(count) = wrapping(program, &arguments) {
        let (own_words, inner) = rest.split_at(count);
        // xargs adds words that cannot be seen.
        let unseen = (program == "xargs").then(|| Word {
            text: String::new(),
            literal: false,
            is_pattern: false,
        });
        return own_words.iter().all(is_certain)
            && is_reading(&Vec::from_iter(inner.iter().cloned().chain(unseen)), own);
    }
    rest.iter().all(is_certain)
        && (readers.any(|reader| reader.admits(&arguments))
            || scripts::only_reads(program, &arguments) == Some(true))
}

/// How many of the arguments are its own, if the rest is a command that it only runs.
fn wrapping(program: &str, arguments: &[&str]) -> Option<usize> {
    let (mut rest, flags, valued, operands) = match (program, arguments) {
        ("sudo" | "doas", _) => (arguments, "-n -H", "-u", 0),
        ("nice" | "time", _) => (arguments, "", "-n", 0),
        ("timeout", _) => (arguments, "", "", 1),
        ("xargs", _) => (arguments, "-0 -r -n1", "-n", 0),
        ("docker" | "podman", ["exec", rest @ ..] | ["compose", "exec", rest @ ..]) => {
            (rest, "-i -t -it -T", "-u", 1)
        }
        ("kubectl" | "oc", ["exec", ..] | ["-n", _, "exec", ..]) => {
            let own = arguments.iter().position(|word| *word == "--")?;
            let is_known = |word: &&str| {
                !word.starts_with('-') || ["-n", "-c", "-i", "-t", "-it"].contains(word)
            };
            return arguments[..own].iter().all(is_known).then_some(own + 1);
        }
        _ => return None,
    };
    loop {
        rest = match rest {
            [flag, more @ ..]
                if flags.split(' ').any(|known| known == *flag) && !flag.is_empty() =>
            {
                more
            }
            [option, _, more @ ..] if !valued.is_empty() && valued == *option => more,
            [option, ..] if option.starts_with('-') => return None,
            _ => return (rest.len() > operands).then(|| arguments.len() - rest.len() + operands),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_change_nothing_pass() {
        let cases =
            include_str!("../cases/reading.txt").lines().filter_map(|line| line.split_once(' '));
        let wrong: Vec<_> = cases
            .filter(|(verdict, script)| {
                doubt(&script.replace('⏎', "\n"), &[]).is_none() != (*verdict == "yes")
            })
            .collect();
        assert_eq!(wrong, []);
    }
}
