//! Reads a guided reply, `{"thought": ..., "name": ..., "arguments": ...}`, and streams its answer.

use super::content::Parts;
use super::printed::{CUT_OFF, Printed, first_value};
use crate::provider::Progress;
use crate::provider::guided::{ANSWER, ANSWER_TEXT, THOUGHT};

/// Follows JSON text just far enough to know which string it is in.
#[derive(Default)]
pub struct Scanner {
    depth: usize,
    /// The latest key, once its colon has come.
    key: Option<String>,
    is_in_string: bool,
    /// The latest string, decoded.
    string: String,
    /// An escape that is not whole yet.
    escape: String,
    thought: String,
    name: String,
    answer: String,
}

impl Scanner {
    pub fn push(&mut self, text: &str, on: &mut impl FnMut(Progress)) {
        let (thought, answer) = (self.thought.len(), self.answer.len());
        text.chars().for_each(|char| self.take(char));
        if self.thought.len() > thought {
            on(Progress::Reasoning(self.thought.split_at(thought).1.into()));
        }
        if self.answer.len() > answer {
            on(Progress::Text(self.answer.split_at(answer).1.into()));
        }
    }

    /// The tool that is being called, once its arguments have begun.
    pub fn tool(&self) -> Option<&str> {
        (self.depth > 1 && self.name != ANSWER).then_some(&self.name)
    }

    fn take(&mut self, char: char) {
        match char {
            _ if !self.escape.is_empty() || self.is_in_string && char == '\\' => {
                self.unescape(char)
            }
            '"' if self.is_in_string => self.is_in_string = false,
            _ if self.is_in_string => self.field().push(char),
            '"' => (self.is_in_string, self.string) = (true, String::new()),
            ':' => self.key = Some(std::mem::take(&mut self.string)),
            '{' | '[' => (self.depth, self.key) = (self.depth + 1, None),
            '}' | ']' => (self.depth, self.key) = (self.depth.saturating_sub(1), None),
            ',' => self.key = None,
            _ => {}
        }
    }

    fn unescape(&mut self, char: char) {
        self.escape.push(char);
        let decoded = match serde_json::from_str::<String>(&format!("\"{}\"", self.escape)) {
            Ok(decoded) => decoded,
            // The longest is a pair such as \ud83d\ude00.
            Err(_)
                if self.escape.len() == 1
                    || self.escape.starts_with("\\u") && self.escape.len() < 12 =>
            {
                return;
            }
            Err(_) => self.escape.clone(),
        };
        self.escape.clear();
        *self.field() += &decoded;
    }

    fn field(&mut self) -> &mut String {
        match (self.depth, self.key.as_deref()) {
            (1, Some(THOUGHT)) => &mut self.thought,
            (1, Some("name")) => &mut self.name,
            (2, Some(ANSWER_TEXT)) if self.name == ANSWER => &mut self.answer,
            _ => &mut self.string,
        }
    }
}

/// `None` for a reply in another form, which a server that ignores the schema lets through.
pub fn split(content: &str) -> Option<Parts> {
    let (before, json) = content.split_at(content.find('{')?);
    let mut scanner = Scanner::default();
    let whole = first_value(json);
    let length = json.len() - whole.as_ref().map_or(0, |(_, rest)| rest.len());
    scanner.push(json.split_at(length).0, &mut |_| {});
    let Scanner { thought, name, mut answer, .. } = scanner;
    let arguments = whole.as_ref().and_then(|(reply, _)| reply.get("arguments"));
    let is_alone = matches!(before.trim(), "" | "```" | "```json");
    if thought.is_empty() && !(is_alone && (arguments.is_some() || name == ANSWER)) {
        return None;
    }
    let mut calls = Vec::new();
    if name == ANSWER {
        // The keys may have come in another order.
        answer = arguments
            .and_then(|all| all[ANSWER_TEXT].as_str().or(all.as_str()))
            .map_or(answer, String::from);
    } else if !name.is_empty() {
        let written = arguments.map(ToString::to_string).unwrap_or_default();
        calls.push(Printed {
            name,
            arguments: if whole.is_some() { written } else { CUT_OFF.into() },
        });
    }
    if answer.trim().is_empty() {
        answer.clear();
    }
    Some(Parts { reasoning: thought.replace('\n', " "), answer, calls, is_in_form: true })
}
