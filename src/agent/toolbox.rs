//! The tools that the model is offered. The list changes only with the catalogue, the plan and the window.

use std::sync::Arc;

use stratum_protocol::plan::Stage;

use super::guided::{Guide, Intent};
use super::{Agent, gauge};
use crate::provider::ToolSpec;
use stratum_hub::bus::{Catalogue, Condition, Entry, Kind};

#[derive(Default)]
pub struct Toolbox {
    pub specs: Vec<ToolSpec>,
    /// `None` for a model that calls tools natively.
    pub guide: Option<Guide>,
    /// Of the latest request to a guided model.
    pub intent: Intent,
    /// For the system prompt: where the tools are that must be searched for.
    pub unlisted: String,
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
    stage: Stage,
    is_read_only: bool,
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

impl Agent {
    /// Returns whether they may have changed.
    pub(super) async fn load_tools(&mut self, moment: Moment) -> bool {
        if moment == Moment::BetweenTurns {
            self.tell_of_servers();
        }
        let endpoint = self.router.active();
        let (catalogue, ()) = tokio::join!(self.bus.catalogue(), endpoint.settle_tool_mode());
        let (authority, window) = (self.authority(), self.window());
        self.fit_instructions(window);
        let circumstances = Circumstances {
            stage: self.planning.board.stage(),
            is_read_only: authority.is_read_only(),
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
            let known = self.bus.links().into_iter().filter(|link| link.offer().is_some());
            toolbox.servers = known.map(|link| link.name.clone()).collect();
        }
        let (offered, late): (Vec<_>, Vec<_>) = catalogue
            .offered(&authority)
            .partition(|entry| toolbox.servers.contains(&entry.link.name));
        let mut room = gauge::bytes(window / 10);
        let specs =
            offered.iter().filter_map(|entry| Some((entry, spec(entry)?))).map(|(entry, spec)| {
                room =
                    room.checked_sub(if entry.link.external.is_some() { spec.bytes() } else { 0 })?;
                Some(spec)
            });
        toolbox.guide = circumstances
            .is_guided
            .then(|| Guide::new(&catalogue, &authority, circumstances.is_small));
        let has_external = offered.iter().any(|entry| entry.link.external.is_some());
        (toolbox.specs, toolbox.unlisted) =
            match specs.collect::<Option<_>>().filter(|_| !circumstances.is_guided) {
                Some(all) => (all, String::new()),
                None => (
                    catalogue.with_search(&authority).flat_map(|entry| spec(entry)).collect(),
                    if has_external {
                        format!("\n{}", catalogue.unlisted(&authority))
                    } else {
                        String::new()
                    },
                ),
            };
        toolbox.is_partial = !late.is_empty();
        (toolbox.catalogue, toolbox.circumstances) = (catalogue, circumstances);
        self.tell_of_servers();
        true
    }

    fn fit_instructions(&mut self, window: usize) {
        if self.fitted.window != window {
            self.fitted = self.instructions.fit(window, &self.caller.cwd);
            std::mem::take(&mut self.fitted.warnings)
                .into_iter()
                .for_each(|warning| self.tell_once(warning));
        }
    }

    /// Once for each spell of trouble, however often the server is tried.
    fn tell_of_servers(&mut self) {
        if self.caller.subagent.is_some() {
            return;
        }
        for server in self.bus.servers().into_iter().filter(|server| server.kind != Kind::Builtin) {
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
                self.events.notice(news);
            }
        }
    }
}

pub fn spec(entry: &Entry) -> Option<ToolSpec> {
    ToolSpec::new(
        &entry.name,
        entry.tool.description.as_deref().unwrap_or_default(),
        entry.schema(),
    )
    .ok()
}
