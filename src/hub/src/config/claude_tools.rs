//! What Claude Code calls our tools. Its profiles and hooks use those names.

/// Ours, and theirs with today's first.
const NAMES: [(&str, &[&str]); 14] = [
    ("exec", &["Bash"]),
    ("job", &["BashOutput", "KillShell", "KillBash", "TaskOutput", "TaskStop"]),
    ("read_file", &["Read", "NotebookRead"]),
    ("write_file", &["Write"]),
    ("edit_file", &["Edit", "MultiEdit"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    ("list_directory", &["LS"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    ("delegate_task", &["Agent", "Task"]),
    ("read_skill", &["Skill"]),
    ("todo", &["TodoWrite"]),
    ("question", &["AskUserQuestion"]),
];

pub fn ours(theirs: &str) -> Option<&'static str> {
    NAMES.iter().find(|(_, names)| names.contains(&theirs)).map(|(ours, _)| *ours)
}

pub fn theirs(ours: &str) -> &'static [&'static str] {
    NAMES.iter().find(|(name, _)| *name == ours).map_or(&[], |(_, theirs)| theirs)
}
