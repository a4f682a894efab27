//! There is no parser for PowerShell here, so only what is plainly read-only goes unasked.

const READ_ONLY_VERBS: [&str; 3] = ["get-", "measure-", "convertfrom-"];
const READ_ONLY: [&str; 22] = [
    "ls",
    "dir",
    "cat",
    "type",
    "pwd",
    "echo",
    "gc",
    "gci",
    "sls",
    "whoami",
    "hostname",
    "test-path",
    "resolve-path",
    "select-string",
    "select-object",
    "sort-object",
    "where-object",
    "format-table",
    "format-list",
    "out-string",
    "write-output",
    "convertto-json",
];
const READ_ONLY_GIT: [&str; 4] = ["status", "log", "diff", "show"];

pub fn concern(script: &str) -> Option<String> {
    // Each of these can run other code or redirect.
    let is_plain =
        !script.contains(['$', '(', '{', '>', '&', '`', '@']) && !script.contains("--output");
    let mut commands =
        script.split(['|', ';', '\n', '\r']).filter(|command| !command.trim().is_empty());
    (!(is_plain && commands.all(is_read_only)))
        .then(|| "this PowerShell is not known to be read-only".into())
}

fn is_read_only(command: &str) -> bool {
    match command.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["git", subcommand, ..] => READ_ONLY_GIT.contains(&subcommand),
        [name, ..] => {
            let is_cmdlet = !name.contains(['.', '/', '\\']);
            READ_ONLY.contains(&name)
                || is_cmdlet && READ_ONLY_VERBS.iter().any(|verb| name.starts_with(verb))
        }
        [] => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_read_only_commands_go_unasked() {
        for script in ["Get-ChildItem -Recurse | Select-String rm", "git status; dir"] {
            assert_eq!(concern(script), None, "{script}");
        }
        for script in
            ["Remove-Item x", "dir; del x", "echo $(ri x)", "dir > x", "cargo test", "get-it.ps1"]
        {
            assert!(concern(script).is_some(), "{script}");
        }
    }
}
