//! `tools.guardedCommands`: a few everyday commands, each of which the user can allow, confirm or block.

use super::command::{SHELLS, Survey};
use super::pattern;
use crate::config::limits::{Guard, GuardedCommands};

const PUSH: &str = "gitPush";

/// Each key with its setting, and its patterns in the language of [`pattern`].
fn table(set: &GuardedCommands) -> [(&'static str, Guard, &'static [&'static str]); 8] {
    [
        (PUSH, set.git_push, &["git push"]),
        ("gitPushForce", set.git_push_force, &["git push -f|--force*|--mirror|+*"]),
        ("gitResetHard", set.git_reset_hard, &["git reset --hard"]),
        ("gitRebase", set.git_rebase, &["git rebase", "git pull --rebase|--rebase=*|-r"]),
        ("gitBranchDeleteForce", set.git_branch_delete_force, &["git branch -D|--delete"]),
        ("gitCleanForce", set.git_clean_force, &["git clean -f|--force"]),
        ("npmPublish", set.npm_publish, &["npm|pnpm|yarn publish", "yarn npm publish"]),
        ("dockerPrune", set.docker_prune, &["docker * prune"]),
    ]
}

/// The patterns that the built-in rules should leave alone. To allow a push is not to allow every kind.
pub fn spared(set: &GuardedCommands) -> Vec<String> {
    let allowed =
        table(set).into_iter().filter(|(key, guard, _)| *guard == Guard::Allow && *key != PUSH);
    allowed.flat_map(|(.., patterns)| patterns).map(|pattern| pattern.to_string()).collect()
}

/// The strictest that covers the script, with its key.
pub fn strictest(
    set: &GuardedCommands,
    survey: &Survey,
    is_local: bool,
) -> Option<(Guard, &'static str)> {
    let runs = |names: &[&str]| survey.programs().any(|(program, _)| names.contains(&program));
    let has = |wanted: &&str| {
        survey.programs().any(|(program, arguments)| {
            let is_dry = |option| pattern::matches(option, program, &arguments);
            pattern::matches(wanted, program, &arguments)
                && !is_dry("* --dry-run")
                && !is_dry("git clean|push -n")
        })
    };
    let by_pattern =
        table(set).map(|(key, guard, patterns)| (key, guard, patterns.iter().any(has)));
    let by_shape = [
        (
            "curlPipeShell",
            set.curl_pipe_shell,
            survey.is_opaque && runs(&["curl", "wget"]) && runs(&SHELLS),
        ),
        (
            "shellDetach",
            set.shell_detach,
            is_local && (survey.detaches || runs(&["nohup", "setsid", "Start-Process"])),
        ),
    ];
    by_pattern
        .into_iter()
        .chain(by_shape)
        .filter(|(.., holds)| *holds)
        .map(|(key, guard, _)| (guard, key))
        .max()
}
