//! A server's prompts, as the commands `/<server>:<prompt>`.

use rmcp::model::{Prompt, PromptArgument};
use serde_json::{Map, Value};

use stratum_hub::bus::ServerInfo;

pub struct PromptCommand<'a> {
    pub command: String,
    /// On the bus.
    pub name: &'a str,
    pub prompt: &'a Prompt,
}

pub fn all(servers: &[ServerInfo]) -> impl Iterator<Item = PromptCommand<'_>> {
    servers.iter().flat_map(|server| {
        server.prompts.iter().map(|(name, prompt)| {
            let command =
                format!("/{}:{}", server.name, prompt.name).replace(char::is_whitespace, "-");
            PromptCommand { command, name, prompt }
        })
    })
}

impl PromptCommand<'_> {
    pub fn declared(&self) -> &[PromptArgument] {
        self.prompt.arguments.as_deref().unwrap_or_default()
    }

    pub fn usage(&self) -> String {
        let shown = |argument: &PromptArgument| match argument.required {
            Some(true) => format!(" <{}>", argument.name),
            _ => format!(" [{}]", argument.name),
        };
        self.declared()
            .iter()
            .map(shown)
            .fold(self.command.clone(), |usage, argument| usage + &argument)
    }

    /// In order or as `name=value`, with quotes around spaces. The last one takes what is left.
    ///
    /// `None` if they do not fit.
    pub fn arguments(&self, typed: &str) -> Option<Map<String, Value>> {
        // An apostrophe in a sentence is no quote.
        let words = shlex::split(typed).filter(|_| typed.contains('"'));
        let words = words.unwrap_or_else(|| typed.split_whitespace().map(String::from).collect());
        let (mut arguments, mut unnamed) = (Map::new(), Vec::new());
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
