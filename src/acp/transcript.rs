//! What an editor shows of a session: its past, and then its events.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};
use stratum_protocol::message::{Message, ToolCall};
use stratum_protocol::plan::{Stage, Status as Progress, Step};
use stratum_protocol::subagent::{Transcript as SubagentTranscript, Transcripts};
use stratum_protocol::{CommandInfo, Event, Opening, Outcome, Stop};
use tokio::task::spawn_blocking;

use super::calls::Calls;
use super::client::Client;
use super::{Peer, sessions};

/// The editor has its own ways to change sessions.
const EDITORS_COMMANDS: [&str; 4] = ["/new", "/clear", "/resume", "/sessions"];

pub struct Transcript {
    client: Client,
    pub calls: Calls,
    /// Some of the reply that is being written has been sent.
    has_text: bool,
}

impl Transcript {
    pub fn new(client: Client, cwd: PathBuf) -> Self {
        Self { calls: Calls::new(client.clone(), cwd), client, has_text: false }
    }

    pub fn replay(&mut self, messages: Vec<Message>, subagents: Transcripts) {
        self.client.clone().at_once(|| self.send_history(messages, subagents));
    }

    fn send_history(&mut self, messages: Vec<Message>, subagents: Transcripts) {
        for message in messages {
            if let Some((typed, output)) = message.as_user_call() {
                self.replay_user_call(typed, output);
            }
            let images = "\n[image]".repeat(message.images().count());
            match message {
                Message::User { content } => {
                    self.client.chunk("user_message_chunk", &format!("{}{images}", content.text()))
                }
                Message::Assistant { content, calls, reasoning } => {
                    self.client.chunk("agent_thought_chunk", &reasoning.unwrap_or_default().text);
                    self.client.chunk("agent_message_chunk", &content);
                    for call in calls {
                        let (subject, arguments) = parts_of(&call);
                        self.calls.announce(call.id, call.name, subject, arguments);
                    }
                }
                Message::Tool { id, content, failed, .. } => {
                    self.calls.end(&id, failed, &content.text(), &[])
                }
                Message::Note { .. } | Message::Recalled { .. } | Message::Summary { .. } => {}
            }
        }
        for SubagentTranscript { subagent, messages } in subagents.0 {
            let name = subagent.name.clone();
            self.calls.follow_subagent(subagent);
            for call in messages.iter().flat_map(Message::calls) {
                self.calls.add_subagents_line(
                    &name,
                    &format!("{} {}", call.name, parts_of(call).0.unwrap_or_default()),
                );
            }
        }
    }

    /// An attachment is named by the message that follows it, so only a command needs showing.
    fn replay_user_call(&mut self, typed: &str, output: &str) {
        if let Some(command) = typed.strip_prefix('!') {
            let id = uuid::Uuid::new_v4().to_string();
            self.client.chunk("user_message_chunk", typed);
            self.calls.announce(
                id.clone(),
                "exec".into(),
                Some(command.into()),
                json!({ "command": command }),
            );
            self.calls.end(&id, false, output, &[]);
        }
    }

    pub fn show(&mut self, event: Event) {
        let client = &self.client;
        match event {
            Event::Began { typed } => {
                client.tell_page(json!({ "isBusy": true, "typed": typed }));
            }
            Event::Idle => {
                self.calls.abandon();
                self.client.tell_page(json!({ "isBusy": false }));
            }
            Event::Queued { inputs } => client.tell_page(json!({ "queued": inputs })),
            event
                if client.peer == Peer::Page
                    && let Some(news) = news_for_page(&event) =>
            {
                client.tell_page(news)
            }
            Event::Rewritten { transcript, subagents } if client.peer == Peer::Page => {
                client.tell_page(json!({ "restarts": true }));
                self.replay(transcript, subagents);
            }
            Event::Result(outcome) => self.end_turn(outcome),
            Event::Request { .. } => self.has_text = false,
            Event::Text { text } => {
                self.has_text = true;
                client.chunk("agent_message_chunk", &text);
            }
            Event::Reasoning { text } => client.chunk("agent_thought_chunk", &text),
            // The protocol cannot take text back.
            Event::Discard if std::mem::take(&mut self.has_text) => {
                client.say("Disregard the reply above. It is being replaced.")
            }
            Event::ToolCall { id, name, subject, arguments } => {
                self.calls.announce(id, name, subject, arguments)
            }
            Event::ToolStart { id } => self.calls.start(&id),
            Event::ToolOutput { id, text } => self.calls.add_output(&id, &text),
            Event::ToolResult { id, failed, output, notes, .. } => {
                self.calls.end(&id, failed, &output, &notes)
            }
            Event::Subagent(subagent) => self.calls.follow_subagent(subagent),
            Event::FromSubagent { name, event } => match *event {
                Event::ToolCall { name: tool, subject, .. } => self
                    .calls
                    .add_subagents_line(&name, &format!("{tool} {}", subject.unwrap_or_default())),
                Event::Notice { text } | Event::Retry { reason: text, .. } => {
                    self.calls.add_subagents_line(&name, &text)
                }
                _ => {}
            },
            Event::Plan(plan) if plan.stage == Stage::None => client.update("plan", entries(&[])),
            Event::Plan(plan) => client.update("plan", entries(&plan.steps)),
            Event::Todos { steps } => client.update("plan", entries(&steps)),
            Event::Commands { commands } => {
                client.update("available_commands_update", available(commands))
            }
            Event::Status(status) => {
                let cost = status
                    .usage
                    .cost_usd
                    .map(|amount| json!({ "amount": amount, "currency": "USD" }));
                client.update("usage_update", json!({ "used": status.context_tokens, "size": status.context_window, "cost": cost }));
            }
            Event::Retry { reason, wait_ms } => client.notice(
                "warning",
                &format!("{reason} Trying again in {} s.", wait_ms.div_ceil(1000)),
            ),
            Event::Notice { text } => client.notice("info", &text),
            Event::Compacting => client.notice("info", "Compacting the conversation."),
            Event::Compacted { tokens_before, tokens_after } => client.notice(
                "info",
                &format!("Compacted from {tokens_before} to {tokens_after} tokens."),
            ),
            Event::Warning { text } | Event::Error { text } => client.say(&text),
            Event::Returned { inputs } => {
                client.say(&format!("Taken back:\n{}", inputs.join("\n")))
            }
            Event::Switch { opening: Opening::Resume(id), .. } => {
                client.say(&format!("To go on in {id}, open it from the list of sessions."))
            }
            Event::Switch { .. } => client.say("Use the list of sessions to start a new one."),
            event => crate::command_text::of(&event).iter().for_each(|text| client.say(text)),
        }
    }

    fn end_turn(&self, Outcome { stop_reason, error, files_changed, .. }: Outcome) {
        match (stop_reason, error) {
            // An editor shows the error that its prompt is answered with.
            (Stop::Error, _) if self.client.peer == Peer::Editor => {}
            (Stop::Error, Some(why)) => self.client.notice("error", &why),
            (Stop::Cancelled, _) | (_, None) => {}
            (_, Some(why)) => self.client.say(&format!("Stopped: {why}")),
        }
        match self.client.peer {
            Peer::Editor => self.client.say(&files_changed.summary()),
            Peer::Page => self.client.tell_page(json!({ "ended": { "summary": files_changed.summary(), "files": files_changed.files.len() } })),
        }
    }
}

/// A saved session that could not be opened.
pub async fn replay_saved(client: Client) -> Result<()> {
    let (store, id) = (sessions::store()?, client.session.clone());
    let saved = spawn_blocking(move || store.load(&store.find(&id)?)).await??;
    Transcript::new(client, saved.summary.header.project).replay(saved.transcript, saved.subagents);
    Ok(())
}

/// What the page has a better way to show than as text.
fn news_for_page(event: &Event) -> Option<Value> {
    Some(match event {
        Event::Returned { inputs } => json!({ "returned": inputs }),
        Event::Discard => json!({ "discards": true }),
        Event::Patch { text } => json!({ "patch": text }),
        Event::Pick { command, menu } => json!({ "pick": { "command": command, "menu": menu } }),
        Event::Switch { opening: Opening::Resume(id), .. } => {
            json!({ "opens": { "sessionId": id } })
        }
        Event::Switch { .. } => json!({ "opens": {} }),
        _ => return None,
    })
}

/// Its subject, which is taken to be its first text, and its arguments.
fn parts_of(call: &ToolCall) -> (Option<String>, Value) {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let subject = arguments.as_object().and_then(|all| all.values().find_map(Value::as_str));
    (subject.map(String::from), arguments)
}

/// The protocol has no status for a skipped step.
fn entries(steps: &[Step]) -> Value {
    let entry = |step: &Step| {
        let (status, remark) = match step.status {
            Progress::Pending => ("pending", ""),
            Progress::InProgress => ("in_progress", ""),
            Progress::Done => ("completed", ""),
            Progress::Skipped => ("completed", " (skipped)"),
        };
        json!({ "content": format!("{}{remark}", step.title), "priority": "medium", "status": status })
    };
    json!({ "entries": Vec::from_iter(steps.iter().map(entry)) })
}

fn available(commands: Vec<CommandInfo>) -> Value {
    let ours =
        commands.into_iter().filter(|command| !EDITORS_COMMANDS.contains(&command.name.as_str()));
    let listed = ours.map(|CommandInfo { name, hint, description }| {
        let input = (!hint.is_empty()).then(|| json!({ "hint": hint }));
        json!({ "name": name.trim_start_matches('/'), "description": description, "input": input })
    });
    json!({ "availableCommands": Vec::from_iter(listed) })
}
