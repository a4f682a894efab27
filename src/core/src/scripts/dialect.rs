//! Puts a call into Claude Code's names and back, so that a script written for it runs as it is.

use regex::Regex;
use serde_json::{Map, Value, json};
use stratum_hub::bus::Entry;
use stratum_hub::config::claude_tools;
use stratum_kit::Caller;

/// A tool, our argument, and theirs.
const ARGUMENTS: [(&str, &str, &str); 10] = [
    ("read_file", "path", "file_path"),
    ("write_file", "path", "file_path"),
    ("edit_file", "path", "file_path"),
    ("glob", "cwd", "path"),
    ("grep", "cwd", "path"),
    ("grep", "include", "glob"),
    ("exec", "background", "run_in_background"),
    ("delegate_task", "task", "prompt"),
    ("delegate_task", "profile", "subagent_type"),
    ("read_skill", "name", "skill"),
];

pub struct ToolUse<'a> {
    pub id: &'a str,
    pub entry: &'a Entry,
    pub arguments: &'a Value,
    pub caller: &'a Caller,
}

impl ToolUse<'_> {
    /// Theirs, and ours last. A matcher may have any.
    pub fn names(&self) -> Vec<&str> {
        [claude_tools::theirs(&self.entry.name), &[&self.entry.name]].concat()
    }

    pub fn input(&self) -> Value {
        let path = self.entry.local_path(self.arguments, self.caller);
        let translate = |(name, value): (&String, &Value)| {
            let theirs = self
                .pairs()
                .find(|(ours, _)| ours == name)
                .map_or(name.as_str(), |(_, theirs)| theirs);
            let whole = path.as_ref().filter(|_| matches!(theirs, "file_path" | "path"));
            (theirs.into(), whole.map_or(value.clone(), |path| json!(path.to_string_lossy())))
        };
        let arguments: Map<_, _> =
            self.arguments.as_object().into_iter().flatten().map(translate).collect();
        json!({ "tool_name": self.names()[0], "tool_input": arguments, "tool_use_id": self.id })
    }

    pub fn response(&self, output: &str) -> Value {
        match self.entry.local_path(self.arguments, self.caller) {
            _ if self.entry.streams() => {
                json!({ "stdout": output, "stderr": "", "interrupted": false })
            }
            Some(path) => {
                json!({ "filePath": path.to_string_lossy(), "success": true, "output": output })
            }
            None => json!({ "success": true, "output": output }),
        }
    }

    /// What `changes` leave out stays, since a script knows nothing of `target`, and would move a remote call here.
    pub fn changed_by(&self, changes: Map<String, Value>) -> Value {
        let mut arguments = self.arguments.clone();
        for (name, value) in changes {
            let ours = self
                .pairs()
                .find(|(_, theirs)| *theirs == name)
                .map_or(name.as_str(), |(ours, _)| ours);
            // Their `Bash` has a label, which ours lacks.
            if !(self.entry.streams() && ours == "description") {
                arguments[ours] = value;
            }
        }
        arguments
    }

    fn pairs(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let own = ARGUMENTS.into_iter().filter(|(tool, ..)| *tool == self.entry.name);
        own.map(|(_, ours, theirs)| (ours, theirs))
    }
}

/// Whether a call falls under a rule such as `Bash(git *)` or `Edit(*.ts)`. One command of a script is enough.
pub fn matches_rule(rule: &str, names: &[&str], input: &Value) -> bool {
    let (tool, pattern) =
        rule.strip_suffix(')').and_then(|rule| rule.split_once('(')).unwrap_or((rule, "*"));
    let pattern = pattern.trim_start_matches("./").replace("**/", "*").replace(":*", " *");
    let pattern = regex::escape(&pattern).replace(r" \*", r"(\s.*)?").replace(r"\*", ".*");
    let subject = ["command", "file_path", "path", "url"]
        .iter()
        .find_map(|name| input["tool_input"][name].as_str());
    let matcher = Regex::new(&format!(r"(?s)(^|[\s;&|(/`]){pattern}($|[\s;&|)`])"));
    names.contains(&tool)
        && matcher.ok().is_none_or(|matcher| matcher.is_match(subject.unwrap_or_default()))
}
