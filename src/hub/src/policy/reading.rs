//! Knows the shell commands that change nothing. Whatever it does not know may.

use super::bash::{self, MAX_SCRIPT_BYTES, Word};
use super::pattern::has_short_flag;

/// No assignment, loop, function or arithmetic: each can change what a later word runs.
const PLAIN_CONSTRUCTS: &str = "program command command_name word number raw_string string string_content \
    concatenation pipeline list subshell redirected_statement file_redirect file_descriptor comment \
    simple_expansion variable_name special_variable_name command_substitution";

/// Whatever their arguments.
const READERS: &str = "basename cat cd cksum cmp column comm cut df diff dirname du echo egrep false fgrep fold \
    free getent grep groups head id jq ls lsblk lscpu md5sum nl nproc od paste pgrep ps pwd readlink realpath \
    rev seq sha1sum sha256sum sha512sum sleep stat strings tac tail tr true type uname uptime wc which who whoami";

/// Each with the options that make it write, or run something else.
const READERS_UNLESS: &[(&str, &str)] = &[
    ("file", "-C --compile"),
    ("find", "-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf"),
    (
        "journalctl",
        "--cursor-file --flush --relinquish-var --rotate --setup-keys --smart-relinquish-var --sync --update-catalog --vacuum-files --vacuum-size --vacuum-time",
    ),
    ("rg", "--hostname-bin --pre"),
    ("sort", "-o --compress-program --output"),
    ("ss", "-D -K --diag --kill"),
    ("tree", "-o -R"),
];

const GIT_READERS: &str = "blame cat-file describe diff grep log ls-files ls-tree merge-base rev-list rev-parse shortlog show status";
const GIT_WRITING_OPTIONS: &str = "-O --ext-diff --open-files-in-pager --output";

/// Why `source` is not known to be read-only, unless it is.
pub fn doubt(source: &str) -> Option<String> {
    let is_checkable =
        source.len() <= MAX_SCRIPT_BYTES && !source.contains("\\\n") && !source.contains('`');
    let script = is_checkable.then(|| bash::parse(source)).flatten();
    let Some(script) =
        script.filter(|script| script.constructs.iter().all(|kind| is_in(PLAIN_CONSTRUCTS, kind)))
    else {
        return Some("the command is too intricate to check".into());
    };
    if let Some(target) = script.outputs.iter().find(|target| target.text != "/dev/null") {
        return Some(format!("it writes to {}", target.text));
    }
    let unknown = script.commands.iter().find(|command| !only_reads(&command.words))?;
    let words: Vec<_> = unknown.words.iter().map(|word| word.text.as_str()).collect();
    Some(format!(
        "`{}` is not known to be read-only",
        stratum_kit::text::ellipsis(&words.join(" "), 60)
    ))
}

pub fn only_reads(words: &[Word]) -> bool {
    let Some((Word { text: program, literal: true, .. }, rest)) = words.split_first() else {
        return false;
    };
    if is_in(READERS, program) {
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
    rest.iter().all(is_certain)
        && match (program.as_str(), &arguments[..]) {
            ("git", _) => git_only_reads(&arguments),
            ("sed", ["-n", script, files @ ..]) => {
                let lines =
                    script.trim_matches(|char: char| char.is_ascii_digit() || ",$".contains(char));
                lines == "p" && !files.iter().any(|file| file.starts_with('-'))
            }
            ("uniq", _) => arguments.iter().all(|word| is_in("-c -d -i -u", word)),
            ("date" | "hostname" | "mount", []) | ("command", ["-v", _]) => true,
            ("date", [format]) => format.starts_with('+'),
            ("ip", [object] | [object, "show"]) => is_in("a addr address link r route", object),
            ("docker" | "podman", [action, ..]) => {
                is_in("images info inspect logs ps version", action)
            }
            ("systemctl", [action, ..]) => {
                is_in(
                    "cat is-active is-enabled is-failed list-timers list-unit-files list-units show status",
                    action,
                ) && lacks("-H --host", &arguments)
            }
            _ => READERS_UNLESS
                .iter()
                .any(|(name, options)| name == program && lacks(options, &arguments)),
        }
}

fn git_only_reads(mut arguments: &[&str]) -> bool {
    while let ["-C", _, rest @ ..] | ["--no-pager", rest @ ..] = arguments {
        arguments = rest;
    }
    match arguments {
        ["branch" | "remote" | "tag", rest @ ..] => {
            rest.iter().all(|word| is_in("-a -l -r -v -vv --all --list --show-current", word))
        }
        ["stash" | "worktree", "list"] | ["config", "--list"] | ["config", "--get", _] => true,
        [action, rest @ ..] => is_in(GIT_READERS, action) && lacks(GIT_WRITING_OPTIONS, rest),
        [] => false,
    }
}

/// A long option may be abbreviated, and a short one may be in a cluster with its value attached.
fn lacks(options: &str, arguments: &[&str]) -> bool {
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
    !options.split(' ').any(|option| arguments.iter().any(|word| is(option, word)))
}

fn is_in(words: &str, wanted: &str) -> bool {
    words.split_whitespace().any(|word| word == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_commands_that_change_nothing_pass() {
        let cases =
            include_str!("cases/reading.txt").lines().filter_map(|line| line.split_once(' '));
        let wrong: Vec<_> = cases
            .filter(|(verdict, script)| {
                doubt(&script.replace('⏎', "\n")).is_none() != (*verdict == "yes")
            })
            .collect();
        assert_eq!(wrong, []);
    }
}
