//! Puts tool calls together from fragments whose index, id and name may each be missing or reused.

use std::collections::HashSet;

use serde_json::Value;
use stratum_kit::text;
use stratum_protocol::message::{Message, ToolCall};

use super::printed::Printed;
use super::{nonempty, number};
use crate::provider::{Failure, Proposal};

const MAX_CALLS: usize = 256;

/// Nine letters and digits, the only form that Mistral takes.
pub fn mint_id() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(9).collect()
}

#[derive(Default)]
pub struct Calls(Vec<Slot>);

#[derive(Default)]
struct Slot {
    index: Option<usize>,
    call: ToolCall,
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Slot::is_blank)
    }

    pub fn latest_name(&self) -> &str {
        self.0.last().map_or("", |slot| &slot.call.name)
    }

    pub fn latest_arguments(&self) -> &str {
        self.0.last().map_or("", |slot| &slot.call.arguments)
    }

    pub fn add(&mut self, fragment: &Value) -> Result<(), Failure> {
        let function =
            if fragment["function"].is_object() { &fragment["function"] } else { fragment };
        let (index, id, name) =
            (number(&fragment["index"]), nonempty(&fragment["id"]), nonempty(&function["name"]));
        let arguments = match &function["arguments"] {
            Value::Null => String::new(),
            Value::String(text) => text.clone(),
            whole => whole.to_string(),
        };
        let position = self.find(index, id, name, &arguments).unwrap_or_else(|| {
            self.0.push(Slot { index, ..Slot::default() });
            self.0.len() - 1
        });
        let call = &mut self.0[position].call;
        if call.id.is_empty() {
            call.id = id.unwrap_or_default().into();
        }
        // A name comes whole, again and again, or in pieces.
        match name {
            Some(name) if name.starts_with(&call.name) => call.name = name.into(),
            Some(piece) => call.name += piece,
            None => {}
        }
        // So do arguments: some servers send them whole once more, or `{}` before the real ones.
        if arguments.starts_with('{')
            && (call.arguments == "{}" || call.arguments == arguments && is_whole(&arguments))
        {
            call.arguments.clear();
        }
        call.arguments += &arguments;
        if let Some(extra) = fragment.get("extra_content").filter(|extra| !extra.is_null()) {
            call.extra = Some(extra.clone());
        }
        match self.0.len() {
            ..=MAX_CALLS => Ok(()),
            _ => Err(Failure::rejected(format!("the reply has more than {MAX_CALLS} tool calls"))),
        }
    }

    /// The call that a fragment continues, or `None` if it opens one.
    fn find(
        &self,
        index: Option<usize>,
        id: Option<&str>,
        name: Option<&str>,
        arguments: &str,
    ) -> Option<usize> {
        let at_index = |slot: &Slot| index.is_none() || slot.index.is_none() || slot.index == index;
        let by_id = self.0.iter().rposition(|slot| at_index(slot) && Some(&*slot.call.id) == id);
        let Some(position) = by_id.or_else(|| self.0.iter().rposition(at_index)) else {
            // Some servers count up the index with every fragment.
            let latest = self.0.len().checked_sub(1)?;
            return (name.is_none() && id.is_none() && !is_whole(&self.0[latest].call.arguments))
                .then_some(latest);
        };
        let open = &self.0[position].call;
        let Some(name) = name.filter(|_| !open.name.is_empty()) else { return Some(position) };
        let is_other_id = id.is_some() && !open.id.is_empty() && by_id.is_none();
        let adds_nothing_new =
            arguments.is_empty() || arguments == open.arguments || open.arguments == "{}";
        let is_echo = by_id.is_some() && name == open.name && adds_nothing_new;
        let is_next = is_whole(&open.arguments) && !is_echo;
        (!is_other_id && !is_next).then_some(position)
    }

    pub fn add_printed(&mut self, Printed { name, arguments }: Printed) {
        if self.0.len() < MAX_CALLS {
            self.0.push(Slot {
                index: None,
                call: ToolCall { name, arguments, ..ToolCall::default() },
            });
        }
    }

    pub fn finish(self, history: &[Message], cut: bool) -> Vec<Proposal> {
        let mut taken: HashSet<String> =
            history.iter().flat_map(Message::calls).map(|call| call.id.clone()).collect();
        let last = self.0.len().saturating_sub(1);
        let slots = self.0.into_iter().enumerate().filter(|(_, slot)| !slot.is_blank());
        slots
            .map(|(position, Slot { mut call, .. })| {
                while call.id.is_empty() || !taken.insert(call.id.clone()) {
                    call.id = mint_id();
                }
                call.name = clean_name(&call.name);
                let arguments = valid_arguments(&call.arguments, cut && position == last);
                call.arguments = arguments.clone().unwrap_or_else(|_| "{}".into());
                Proposal { call, fault: arguments.err() }
            })
            .collect()
    }
}

impl Slot {
    fn is_blank(&self) -> bool {
        self.call.name.is_empty() && self.call.arguments.is_empty()
    }
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with(['}', '"'])
        && serde_json::from_str::<serde::de::IgnoredAny>(arguments).is_ok()
}

/// Cuts off leaked markers. Whatever is left is stored, so every provider must accept it.
pub fn clean_name(name: &str) -> String {
    let name = name.split("<|").next().unwrap_or_default().trim();
    let name = text::head(name.strip_prefix("functions.").unwrap_or(name), 64);
    let name = name.replace(|char: char| !char.is_ascii_alphanumeric() && char != '-', "_");
    if name.is_empty() { "unnamed".into() } else { name }
}

/// Broken JSON is never patched up: closing its quotes would write half a file.
fn valid_arguments(written: &str, cut: bool) -> Result<String, String> {
    let cut_off = || {
        Err("Not run: the call was cut off before its arguments ended. Send a smaller call, e.g. write a long file in parts.".into())
    };
    match serde_json::from_str(written) {
        Ok(Value::Object(_)) => Ok(written.into()),
        Ok(Value::String(encoded_twice)) => valid_arguments(&encoded_twice, cut),
        Err(_) if cut => cut_off(),
        Ok(Value::Null) => Ok("{}".into()),
        Err(_) if written.trim().is_empty() => Ok("{}".into()),
        Err(error) if error.is_eof() => cut_off(),
        Err(error) => Err(format!(
            "Not run: the arguments are not valid JSON ({error}). Send the call again, smaller if it was long."
        )),
        Ok(_) => Err("Not run: the arguments must be a JSON object. Send the call again.".into()),
    }
}
