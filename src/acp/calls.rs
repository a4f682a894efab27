//! Tool calls as an editor's cards, with their files and diffs.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Value, json};
use stratum_kit::{files, text};
use stratum_protocol::subagent::Subagent;
use stratum_protocol::{Confirmation, Detail};

use super::client::{Client, fenced};
use super::{Peer, prompt};

const TITLE_CHARS: usize = 200;
/// Each update replaces the one before, so only the end of a running call's output is sent.
const LIVE_BYTES: usize = 4096;

pub struct Calls {
    client: Client,
    cwd: PathBuf,
    open: IndexMap<String, Call>,
    /// The call that started each subagent.
    subagents: IndexMap<String, String>,
}

struct Call {
    name: String,
    subject: String,
    arguments: Value,
    has_started: bool,
    live: String,
}

impl Calls {
    pub fn new(client: Client, cwd: PathBuf) -> Self {
        Self { client, cwd, open: IndexMap::new(), subagents: IndexMap::new() }
    }

    pub fn announce(
        &mut self,
        id: String,
        name: String,
        subject: Option<String>,
        arguments: Value,
    ) {
        // One that runs while its session is loaded is in the history too.
        if self.open.contains_key(&id) {
            return;
        }
        let call = Call {
            name,
            subject: subject.unwrap_or_default(),
            arguments,
            has_started: false,
            live: String::new(),
        };
        let location = call.file(&self.cwd).map(|path| json!({ "path": path }));
        self.client.update(
            "tool_call",
            json!({
                "toolCallId": id,
                "title": call.title(),
                "name": call.name,
                "kind": kind(&call.name),
                "status": "pending",
                "locations": Vec::from_iter(location),
                "rawInput": call.arguments,
            }),
        );
        self.open.insert(id, call);
    }

    pub fn start(&mut self, id: &str) {
        if let Some(call) = self.open.get_mut(id) {
            call.has_started = true;
            self.update(id, json!({ "status": "in_progress" }));
        }
    }

    pub fn add_output(&mut self, id: &str, output: &str) {
        let Some(Call { live, .. }) = self.open.get_mut(id).filter(|_| !output.is_empty()) else {
            return;
        };
        *live += output;
        live.drain(..live.ceil_char_boundary(live.len().saturating_sub(LIVE_BYTES)));
        let content = [plain("", live)];
        self.update(id, json!({ "content": content }));
    }

    pub fn end(&mut self, id: &str, failed: bool, output: &str, notes: &[String]) {
        let Some(call) = self.open.shift_remove(id) else { return };
        let mut content = match (call.file(&self.cwd).filter(|_| !failed), call.name.as_str()) {
            (Some(path), "write_file") if output.starts_with("Created ") => {
                let text = call.arguments["content"].as_str().unwrap_or_default();
                vec![json!({ "type": "diff", "path": path, "newText": text })]
            }
            (Some(path), "edit_file") => diffs(&path, output),
            _ => vec![plain("", output)],
        };
        content.extend(notes.iter().map(|note| plain("", note)));
        self.update(
            id,
            json!({ "status": if failed { "failed" } else { "completed" }, "content": content }),
        );
    }

    /// No card may spin for ever.
    pub fn abandon(&mut self) {
        for id in std::mem::take(&mut self.open).into_keys() {
            self.update(&id, json!({ "status": "failed" }));
        }
    }

    pub fn follow_subagent(&mut self, subagent: Subagent) {
        self.update(&subagent.call, json!({ "_meta": { "stratum": { "subagent": subagent } } }));
        self.subagents.insert(subagent.name, subagent.call);
    }

    pub fn add_subagents_line(&mut self, name: &str, line: &str) {
        let Some(id) = self.subagents.get(name).cloned() else { return };
        let line = text::one_line(line, TITLE_CHARS);
        match self.client.peer {
            Peer::Editor => self.add_output(&id, &format!("[{name}] {line}\n")),
            Peer::Page => self.update(&id, json!({ "_meta": { "stratum": { "step": line } } })),
        }
    }

    /// A confirmation names no call. Unless only one fits, it has no id here, and needs a card of its own.
    pub fn card_for(&self, confirmation: &Confirmation) -> Value {
        let Confirmation { tool, reason, detail, subagent, .. } = confirmation;
        let (Detail::Command(exact) | Detail::Diff(exact) | Detail::Arguments(exact)) = detail;
        let fits = |call: &Call| {
            subagent.is_none()
                && !call.has_started
                && call.name == *tool
                && exact.contains(&call.subject)
        };
        let fitting: Vec<_> = self.open.iter().filter(|(_, call)| fits(call)).collect();
        let own = fitting.first().filter(|_| fitting.len() == 1);
        let mut content = match (detail, own.and_then(|(_, call)| call.file(&self.cwd))) {
            (Detail::Diff(diff), Some(path)) => diffs(&path, diff),
            (Detail::Diff(diff), None) => vec![plain("diff", diff)],
            _ => vec![plain("", &crate::term::exact(exact))],
        };
        content.push(plain("", &format!("It asks because {reason}")));
        let subject = own.map_or("", |(_, call)| &call.subject);
        let title = text::one_line(&format!("{} {subject}", confirmation.asker()), TITLE_CHARS);
        json!({ "toolCallId": own.map(|(id, _)| id), "title": title, "kind": kind(tool), "content": content })
    }

    fn update(&self, id: &str, mut fields: Value) {
        fields["toolCallId"] = id.into();
        self.client.update("tool_call_update", fields);
    }
}

impl Call {
    fn title(&self) -> String {
        if prompt::is_pasted_image(Path::new(&self.subject)) {
            return format!("{} the attached image", self.name);
        }
        text::one_line(&format!("{} {}", self.name, self.subject), TITLE_CHARS)
    }

    /// Only on this machine, since the editor would take a host's path for its own.
    fn file(&self, cwd: &Path) -> Option<String> {
        let is_here =
            self.arguments["target"].as_str().is_none_or(|target| ["", "local"].contains(&target));
        let path = self.arguments["path"]
            .as_str()
            .filter(|_| is_here && matches!(kind(&self.name), "read" | "edit"))?;
        Some(files::resolve(cwd, Path::new(path)).to_string_lossy().into())
    }
}

fn kind(tool: &str) -> &'static str {
    match tool {
        "read_file" | "list_directory" | "read_skill" => "read",
        "edit_file" | "write_file" => "edit",
        "grep" | "glob" | "search_tools" => "search",
        "exec" | "job" => "execute",
        "web_fetch" | "web_search" => "fetch",
        "delegate_task" | "present_plan" | "todo" => "think",
        _ => "other",
    }
}

pub fn plain(language: &str, text: &str) -> Value {
    json!({ "type": "content", "content": { "type": "text", "text": fenced(language, text) } })
}

/// The protocol takes texts and no patch, so each hunk is a diff. What follows the hunks is kept as text.
fn diffs(path: &str, unified: &str) -> Vec<Value> {
    let mut lines = unified.split_inclusive('\n').peekable();
    for header in ["--- ", "+++ "] {
        lines.next_if(|line| line.starts_with(header));
    }
    let mut content = Vec::new();
    while lines.next_if(|line| line.starts_with("@@ ")).is_some() {
        let (mut old, mut new) = (String::new(), String::new());
        while let Some(line) = lines.next_if(|line| line.starts_with([' ', '-', '+'])) {
            let (sign, text) = line.split_at(1);
            let is_unended = lines.next_if(|line| line.starts_with("\\ ")).is_some();
            let text = if is_unended { text.trim_end_matches('\n') } else { text };
            old += if sign == "+" { "" } else { text };
            new += if sign == "-" { "" } else { text };
        }
        content.push(json!({ "type": "diff", "path": path, "oldText": old, "newText": new }));
    }
    let rest: String = lines.collect();
    content.extend((!rest.is_empty()).then(|| plain("diff", &rest)));
    content
}
