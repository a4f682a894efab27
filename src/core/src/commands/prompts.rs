//! A server's prompts, as the commands `/<server>:<prompt>`.

use rmcp::model::PromptArgument;
use serde_json::{Map, Value};
use stratum_hub::bus::{Catalogue, PromptEntry};
use stratum_protocol::CommandInfo;

pub struct PromptCommand<'a> {
    pub command: String,
    pub entry: &'a PromptEntry,
}

pub fn all(catalogue: &Catalogue) -> impl Iterator<Item = PromptCommand<'_>> {
    catalogue.prompts.values().map(|entry| {
        let command =
            format!("/{}:{}", entry.link.name, entry.prompt.name).replace(char::is_whitespace, "-");
        PromptCommand { command, entry }
    })
}

impl PromptCommand<'_> {
    pub fn declared(&self) -> &[PromptArgument] {
        self.entry.prompt.arguments.as_deref().unwrap_or_default()
    }

    pub fn info(&self) -> CommandInfo {
        let shown = |argument: &PromptArgument| match argument.required {
            Some(true) => format!("<{}>", argument.name),
            _ => format!("[{}]", argument.name),
        };
        CommandInfo {
            name: self.command.clone(),
            hint: self.declared().iter().map(shown).collect::<Vec<_>>().join(" "),
            description: self.entry.prompt.description.clone().unwrap_or_default(),
        }
    }

    /// In order or as `name=value`, with quotes around spaces. The last one takes what is left.
    ///
    /// `None` if they do not fit.
    pub fn arguments(&self, typed: &str) -> Option<Map<String, Value>> {
        let words = super::split_arguments(typed);
        let mut arguments = Map::new();
        let mut unnamed = Vec::new();
        for word in &words {
            match word
                .split_once('=')
                .filter(|(name, _)| self.declared().iter().any(|known| known.name == *name))
            {
                Some((name, value)) => drop(arguments.insert(name.into(), value.into())),
                None => unnamed.push(word.as_str()),
            }
        }
        let open: Vec<_> =
            self.declared().iter().filter(|known| !arguments.contains_key(&known.name)).collect();
        for (index, known) in open.iter().enumerate() {
            let taken = if index + 1 == open.len() { unnamed.len() } else { unnamed.len().min(1) };
            if taken > 0 {
                arguments.insert(
                    known.name.clone(),
                    unnamed.drain(..taken).collect::<Vec<_>>().join(" ").into(),
                );
            } else if known.required == Some(true) {
                return None;
            }
        }
        unnamed.is_empty().then_some(arguments)
    }
}
