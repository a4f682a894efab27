//! Spots a destructive command by the rules in `data/`: by a pattern, or by what its verb means.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use heck::ToSnakeCase;

use super::pattern::Index;

/// A verb comes early, after a few nouns and options at most.
const LEADING_WORDS: usize = 16;
const DRY_RUNS: [&str; 11] = [
    "--dry-run",
    "--dryrun",
    "-dry-run",
    "--what-if",
    "--noop",
    "--no-act",
    "--simulate",
    "--assumeno",
    "--pretend",
    "--preview",
    "--help",
];
/// They name what is tidied on the way, or how the program itself should behave.
const MILD_OPTIONS: [&str; 4] =
    ["--remove-orphans", "--flush-cache", "--drop-cache", "--remove-existing-tags"];

static MEANINGS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let lists = lines(include_str!("data/verbs.txt")).filter_map(|line| line.split_once(": "));
    let of_verbs = lists.filter(|(list, _)| !["plain", "listed"].contains(list));
    of_verbs.flat_map(|(list, words)| words.split(' ').map(move |word| (word, list))).collect()
});

static ERASING: LazyLock<HashSet<&str>> = LazyLock::new(|| list("erasing"));
static PLAIN: LazyLock<HashSet<&str>> = LazyLock::new(|| list("plain"));
static LISTED: LazyLock<HashSet<&str>> = LazyLock::new(|| list("listed"));
static DESTRUCTIVE: LazyLock<Index> =
    LazyLock::new(|| Index::of(lines(include_str!("data/destructive.txt"))));
static HARMLESS: LazyLock<Index> =
    LazyLock::new(|| Index::of(lines(include_str!("data/harmless.txt"))));

pub fn lines(data: &str) -> impl Iterator<Item = &str> {
    data.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'))
}

/// With `reads_verbs` off, only the patterns count.
pub fn is_destructive(program: &str, arguments: &[&str], reads_verbs: bool) -> bool {
    let joined = with_zeros_joined(arguments);
    let arguments: Vec<_> = joined.iter().map(String::as_str).collect();
    let is_plain = PLAIN.contains(program);
    let has_verb = || {
        reads_verbs
            && !is_plain
            && !LISTED.contains(program)
            && has_harmful_verb(program, &arguments)
    };
    (DESTRUCTIVE.matches(program, &arguments) || has_verb())
        && !HARMLESS.matches(program, &arguments)
        && (is_plain || !is_dry_run(&arguments))
        && !is_harmless(program, &arguments)
}

/// Whether `word` is a verb that does more than look.
pub fn acts(word: &str) -> bool {
    meaning(word).is_some_and(|meaning| meaning != "looking")
}

fn list(name: &str) -> HashSet<&'static str> {
    let lists = lines(include_str!("data/verbs.txt"))
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    lists.flat_map(|words| words.split(' ')).collect()
}

/// `--replicas 0` becomes `--replicas=0`, so that one pattern covers both.
fn with_zeros_joined(arguments: &[&str]) -> Vec<String> {
    let groups = arguments.chunk_by(|option, value| {
        option.starts_with("--") && !option.contains('=') && *value == "0"
    });
    groups.map(|group| group.join("=")).collect()
}

fn has_harmful_verb(program: &str, arguments: &[&str]) -> bool {
    let own = arguments.split(|word| *word == "--").next().unwrap_or_default();
    let erases = |word: &str| MEANINGS.get(word) == Some(&"erasing");
    let name = program.split('.').next().unwrap_or(program).to_snake_case();
    let is_named_so = name.split('_').any(|part| {
        ERASING.iter().any(|verb| part.starts_with(verb) || part.ends_with(verb))
            && !["dropbox", "dropbear", "vacuumdb", "droplet"].contains(&part)
            || part.len() > 3 && part.ends_with("del") && !part.ends_with("model")
    });
    let options = own
        .iter()
        .filter(|word| !MILD_OPTIONS.contains(word))
        .filter_map(|word| word.strip_prefix("--"));
    let has_option = options
        .filter_map(|option| option.split(['-', '=']).next())
        .any(|verb| erases(verb) || verb == "reset" || verb == "stop");
    let mut after_option = false;
    for word in own.iter().take(LEADING_WORDS) {
        match meaning(word) {
            Some("erasing" | "harmful") => return true,
            // After an option it may be a value, as in `-n test`.
            Some("looking") if !after_option => return is_named_so,
            Some(_) if !after_option => break,
            _ => after_option = word.starts_with('-') && !word.contains('='),
        }
    }
    is_named_so || has_option
}

/// Of `delete`, `delete-bucket`, `db:drop` or `snapshot-delete`. A path, an option or a sentence has none.
fn meaning(word: &str) -> Option<&'static str> {
    if word.starts_with('-')
        || !word.chars().all(|char| char.is_ascii_alphabetic() || "-_:".contains(char))
    {
        return None;
    }
    let snake = word.to_snake_case();
    let parts: Vec<_> = snake.split('_').collect();
    let of = |part: Option<&&str>| MEANINGS.get(*part?).copied();
    match (of(parts.first()), of(parts.last())) {
        (first @ Some("erasing" | "harmful" | "looking"), _) => first,
        (Some(_), _) if !word.contains(':') => Some("mild"),
        (first, last) => last.filter(|last| ["erasing", "harmful"].contains(last)).or(first),
    }
}

fn is_dry_run(arguments: &[&str]) -> bool {
    arguments.iter().take_while(|word| **word != "--").any(|word| {
        let (name, value) = word.split_once('=').unwrap_or((word, "true"));
        DRY_RUNS.contains(&name) && ["true", "client", "server"].contains(&value)
    })
}

/// What the language of patterns cannot say.
fn is_harmless(program: &str, arguments: &[&str]) -> bool {
    match (program, arguments) {
        (_, ["--help" | "--version"]) => true,
        // The script's own jobs.
        ("kill", [.., job]) if arguments.len() <= 2 => {
            job.starts_with('%') || matches!(*job, "$!" | "$$")
        }
        ("git", ["restore", "--staged", rest @ ..]) => {
            !rest.iter().any(|word| word.starts_with('-'))
        }
        // Of the project's own packages.
        (
            "npm" | "pnpm" | "yarn" | "bun",
            ["uninstall" | "remove" | "rm" | "prune" | "unlink", rest @ ..],
        ) => !rest.iter().any(|word| matches!(*word, "-g" | "--global")),
        _ => false,
    }
}
