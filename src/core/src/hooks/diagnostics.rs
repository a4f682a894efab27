//! Adds the errors that an edit has made to its result.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures::future::join_all;
use stratum_agent::{Agent, Finished, Hook};
use stratum_hub::bus::Effect;
use stratum_hub::config::{Config, Ledger, Places, Trust};
use stratum_kit::{Redactor, lock};
use stratum_protocol::{Answer, Confirmation, Detail, Reach};
use tokio::sync::OnceCell;

use crate::lsp::{self, Edit, LanguageServers, Server};

/// One serves a whole workspace, so the user is asked once.
pub struct Diagnostics {
    pub servers: LanguageServers,
    places: Places,
    redactor: Redactor,
    is_trusted: OnceCell<bool>,
    /// Of the files that are being edited.
    old_texts: Mutex<HashMap<PathBuf, String>>,
}

impl Diagnostics {
    pub fn new(servers: LanguageServers, config: &Config) -> Arc<Self> {
        Arc::new(Self {
            servers,
            places: config.places.clone(),
            redactor: config.redactor.clone(),
            is_trusted: OnceCell::new(),
            old_texts: Mutex::default(),
        })
    }

    async fn seek_trust(&self, agent: &Agent) -> bool {
        let (ledger, output) = (Ledger::of(&self.places), &agent.setup().output);
        if self.places.trust == Trust::Granted || ledger.lets_code_run() {
            return true;
        }
        let commands: Vec<_> =
            self.servers.servers.iter().map(|server| server.spec.words.join(" ")).collect();
        let confirmation = Confirmation {
            tool: "lsp".into(),
            reason: "language servers check each edit, and can run this project's code".into(),
            detail: Detail::Arguments(commands.join("\n")),
            subagent: agent.setup().caller.subagent.clone(),
            reach: Reach::Always,
            word: None,
        };
        match agent.wait_for_person(agent.authority().confirm(confirmation)).await {
            Answer::No { .. } | Answer::Typed(_) => {
                output.notice("edits are not checked, since language servers need your trust in this project. `stratum trust` gives it.".into());
                return false;
            }
            Answer::Always => ledger.let_code_run().unwrap_or_else(|error| {
                output.notice(format!("the answer is not saved: {error:#}"))
            }),
            Answer::Yes | Answer::YesToAll => {}
        }
        true
    }
}

#[async_trait]
impl Hook for Diagnostics {
    async fn before_change(&self, effect: &Effect) {
        if let Effect::Writes(path) = effect
            && !self.servers.of(path).is_empty()
            && let Some(text) = lsp::read_source(path)
        {
            lock(&self.old_texts).insert(path.clone(), text);
        }
    }

    async fn amend_result(&self, agent: &Agent, call: &mut Finished) {
        let caller = &agent.setup().caller;
        let is_edit = call.entry.declaration.writes.is_some() && !self.servers.servers.is_empty();
        let Some(path) = is_edit.then(|| call.entry.local_path(&call.arguments, caller)).flatten()
        else {
            return;
        };
        let old = lock(&self.old_texts).remove(&path);
        let servers = self.servers.of(&path);
        if call.failed
            || servers.is_empty()
            || !*self.is_trusted.get_or_init(|| self.seek_trust(agent)).await
        {
            return;
        }
        let file = caller.shorten(&path).display();
        let Some(new) = lsp::read_source(&path) else {
            return call.notes.push(format!("{file} is NOT checked, since it is over 2 MiB."));
        };
        let edit = Edit { path: &path, old: old.as_deref(), new: &new };
        let found =
            join_all(servers.iter().map(|server| self.servers.new_problems(server, &edit))).await;
        for (Server { spec, .. }, problems) in servers.into_iter().zip(found) {
            let note = match problems {
                Ok(problems) if problems.is_empty() => continue,
                Ok(problems) => {
                    format!("New in {file}, says {}:\n{}", spec.name, problems.join("\n"))
                }
                Err(why) => format!("{file} is NOT checked by {}: {why:#}.", spec.name),
            };
            call.notes.push(self.redactor.hide(&note));
        }
    }
}
