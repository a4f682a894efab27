//! What a new subscriber must hear, since the session's file does not have it.

use indexmap::IndexMap;
use stratum_protocol::Event;
use stratum_protocol::message::Message;
use stratum_protocol::subagent::Subagent;

const OUTPUT_BYTES: usize = 4096;

#[derive(Default)]
pub struct Ongoing {
    /// The latest event of each kind that stays true until the next.
    pub states: IndexMap<&'static str, Event>,
    pub subagents: IndexMap<String, Subagent>,
    /// The calls whose results are not recorded yet, by id.
    calls: IndexMap<String, OpenCall>,
    /// Of the reply that is being written.
    text: String,
    reasoning: String,
}

struct OpenCall {
    announced: Event,
    /// The end of what it has printed. `None` until it starts.
    output: Option<String>,
    result: Option<Event>,
}

impl Ongoing {
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Status(_) => self.keep("status", event),
            Event::Mode { .. } => self.keep("mode", event),
            Event::Surroundings { .. } => self.keep("surroundings", event),
            Event::Todos { .. } => self.keep("todos", event),
            Event::Servers { .. } => self.keep("servers", event),
            Event::Commands { .. } => self.keep("commands", event),
            Event::Queued { .. } => self.keep("queued", event),
            Event::Question { .. } => self.keep("question", event),
            Event::Settled { .. } => {
                self.states.shift_remove("question");
            }
            // The transcript has what was typed.
            Event::Began { .. } => self.keep("began", &Event::Began { typed: None }),
            Event::Idle => {
                self.states.shift_remove("began");
                self.calls.clear();
                self.end_reply();
            }
            Event::Text { text } => self.text += text,
            Event::Reasoning { text } => self.reasoning += text,
            Event::Discard => self.text.clear(),
            Event::Request { .. } => self.end_reply(),
            Event::ToolCall { id, .. } => {
                self.calls.insert(
                    id.clone(),
                    OpenCall { announced: event.clone(), output: None, result: None },
                );
            }
            Event::ToolStart { id } => self.add_output(id, ""),
            Event::ToolOutput { id, text } => self.add_output(id, text),
            Event::ToolResult { id, .. } => {
                self.calls.entry(id.clone()).and_modify(|call| call.result = Some(event.clone()));
            }
            Event::Subagent(subagent) if subagent.state.is_over() => {
                self.subagents.shift_remove(&subagent.name);
            }
            Event::Subagent(subagent) => {
                self.subagents.insert(subagent.name.clone(), subagent.clone());
            }
            _ => {}
        }
    }

    /// The session's file has it from now on.
    pub fn forget(&mut self, message: &Message) {
        self.end_reply();
        match message {
            Message::Tool { id, .. } => drop(self.calls.shift_remove(id)),
            _ => self.calls.retain(|_, call| call.result.is_none()),
        }
    }

    fn end_reply(&mut self) {
        self.text.clear();
        self.reasoning.clear();
    }

    fn add_output(&mut self, id: &str, text: &str) {
        if let Some(call) = self.calls.get_mut(id) {
            let output = call.output.get_or_insert_default();
            *output += text;
            output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
        }
    }

    fn keep(&mut self, kind: &'static str, event: &Event) {
        self.states.insert(kind, event.clone());
    }

    pub fn events(&self) -> Vec<Event> {
        let subagents = self.subagents.values().cloned().map(Event::Subagent);
        let text = (!self.text.is_empty()).then(|| Event::Text { text: self.text.clone() });
        let reasoning =
            (!self.reasoning.is_empty()).then(|| Event::Reasoning { text: self.reasoning.clone() });
        let calls = self.calls.iter().flat_map(|(id, OpenCall { announced, output, result })| {
            let running = output.clone().map(|text| {
                [Event::ToolStart { id: id.clone() }, Event::ToolOutput { id: id.clone(), text }]
            });
            [announced.clone()]
                .into_iter()
                .chain(running.into_iter().flatten())
                .chain(result.clone())
        });
        calls
            .chain(subagents)
            .chain(reasoning)
            .chain(text)
            .chain(self.states.values().cloned())
            .collect()
    }
}
