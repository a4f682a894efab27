//! The tools that the model is offered. The list changes only with the catalogue and the window.

use std::borrow::Cow;
use std::sync::Arc;

use stratum_protocol::{Condition, ServerKind};

use super::guided::{Guide, Intent};
use super::{Agent, gauge};
use crate::provider::ToolSpec;
use stratum_hub::bus::{Catalogue, Entry};

/// OpenAI refuses a request with more tools.
const MAX_LISTED: usize = 128;
/// The least window that is offered the extra tools. With nobody to watch, they are worth less.
const ROOMY_WATCHED: usize = 16_384;
const ROOMY_UNWATCHED: usize = 65_536;

#[derive(Default)]
pub struct Toolbox {
    pub specs: Vec<ToolSpec>,
    /// `None` for a model that calls tools natively.
    pub guide: Option<Guide>,
    /// Of the latest request to a guided model.
    pub intent: Intent,
    /// For the system prompt: where the tools are that must be searched for.
    pub unlisted: String,
    /// The end of the system prompt, from the hooks.
    pub sections: String,
    /// What they were made from.
    catalogue: Arc<Catalogue>,
    circumstances: Circumstances,
    /// Whether a server that came in the middle of a turn was left out.
    is_partial: bool,
    /// The servers that the turn began with.
    servers: Vec<String>,
    /// The failures and installs that the user has been told of.
    told: Vec<(String, Condition)>,
}

#[derive(Default, PartialEq)]
struct Circumstances {
    window: usize,
    is_guided: bool,
    is_small: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    BetweenTurns,
    /// A server's own change counts at once, and a late server waits for the next turn.
    BetweenSteps,
}

impl Toolbox {
    pub fn invalidate(&mut self) {
        self.circumstances = Circumstances::default();
    }
}

impl Agent {
    /// Returns whether they may have changed.
    pub async fn load_tools(&mut self, moment: Moment) -> bool {
        if moment == Moment::BetweenTurns {
            self.tell_of_servers();
        }
        let endpoint = self.setup.router.active();
        let (catalogue, ()) = tokio::join!(self.setup.bus.catalogue(), endpoint.settle_tool_mode());
        // Not the authority of this moment: a change of mode must keep the start of the request.
        let authority = self.setup.authority.clone();
        let window = self.window();
        let circumstances = Circumstances {
            window,
            is_guided: endpoint.guidance().is_some(),
            is_small: endpoint.is_small(),
        };
        let toolbox = &mut self.tools;
        if Arc::ptr_eq(&catalogue, &toolbox.catalogue)
            && circumstances == toolbox.circumstances
            && !(toolbox.is_partial && moment == Moment::BetweenTurns)
        {
            return false;
        }
        if moment == Moment::BetweenTurns {
            let known = self.setup.bus.links().into_iter().filter(|link| link.offer().is_some());
            toolbox.servers = known.map(|link| link.name.clone()).collect();
        }
        let is_roomy =
            window >= if authority.has_person() { ROOMY_WATCHED } else { ROOMY_UNWATCHED };
        let fits = |entry: &&Arc<Entry>| is_roomy || !entry.is_extra();
        let (offered, late): (Vec<_>, Vec<_>) = catalogue
            .offered(&authority)
            .filter(fits)
            .partition(|entry| toolbox.servers.contains(&entry.link.name));
        let mut room = gauge::bytes(window / 10);
        let specs = offered.iter().filter_map(|entry| Some((entry, tool_spec(entry)?))).map(
            |(entry, spec)| {
                room =
                    room.checked_sub(if entry.link.external.is_some() { spec.bytes() } else { 0 })?;
                Some(spec)
            },
        );
        toolbox.guide = circumstances
            .is_guided
            .then(|| Guide::new(&catalogue, &authority, circumstances.is_small));
        let has_external = offered.iter().any(|entry| entry.link.external.is_some());
        (toolbox.specs, toolbox.unlisted) = match specs
            .collect::<Option<_>>()
            .filter(|_| !circumstances.is_guided && offered.len() <= MAX_LISTED)
        {
            Some(all) => (all, String::new()),
            None => (
                catalogue
                    .with_search(&authority)
                    .filter(fits)
                    .flat_map(|entry| tool_spec(entry))
                    .collect(),
                if has_external {
                    format!("\n{}", catalogue.unlisted(&authority))
                } else {
                    String::new()
                },
            ),
        };
        toolbox.is_partial = !late.is_empty();
        (toolbox.catalogue, toolbox.circumstances) = (catalogue, circumstances);
        self.tools.sections = self.hooks().iter().map(|hook| hook.prompt_section(self)).collect();
        self.tell_of_servers();
        true
    }

    /// Once for each spell of trouble, however often the server is tried.
    fn tell_of_servers(&mut self) {
        if self.is_subagent() {
            return;
        }
        for server in
            self.setup.bus.servers().into_iter().filter(|server| server.kind != ServerKind::Builtin)
        {
            let (name, told) = (&server.name, &mut self.tools.told);
            let news = match server.state {
                Condition::Installing => format!("the MCP server {name} is being installed."),
                Condition::Down => format!(
                    "the MCP server {name} is not available: {}",
                    server.error.unwrap_or_default()
                ),
                Condition::Ready => {
                    told.retain(|(known, _)| known != name);
                    continue;
                }
                _ => continue,
            };
            let key = (server.name, server.state);
            if !told.contains(&key) {
                told.push(key);
                self.setup.output.notice(news);
            }
        }
    }
}

pub fn tool_spec(entry: &Entry) -> Option<ToolSpec> {
    let mut schema = Cow::Borrowed(entry.schema());
    for name in &entry.declaration.unlisted {
        schema.to_mut()["properties"].as_object_mut()?.shift_remove(name);
    }
    ToolSpec::new(&entry.name, entry.tool.description.as_deref().unwrap_or_default(), &schema).ok()
}
