//! `/init`: has the project studied, and saves the notes.

use std::sync::Arc;

use anyhow::Result;
use stratum_agent::{Agent, Output};
use stratum_kit::Caller;
use stratum_protocol::{Event, Stop};
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::feed::Feed;
use crate::init::Init;

impl Session {
    /// Another agent studies the project, so the conversation gets none of its prompt or its reading.
    pub(super) async fn init(
        &self,
        init: Init,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let workspace = self.workspace();
        let task = init.task(&workspace.config)?;
        let router = self.model.router();
        let caller =
            Caller { subagent: Some("init".into()), ..workspace.caller(&self.feed.session) };
        let authority = agent.authority().of_subagent().read_only();
        let mut setup = workspace.setup(
            Arc::clone(&router),
            caller,
            authority,
            Arc::new(Unrecorded(Arc::clone(&self.feed))),
        );
        setup.audience = self.feed.clone();
        let mut student = Agent::new(setup, Vec::new());
        student.spent = Arc::clone(&agent.spent);
        student.hear(&task, cancel).await;
        let outcome = student.turn(&(), cancel).await;
        if outcome.stop_reason == Stop::Cancelled {
            self.feed.emit(Event::Result(outcome));
            return Ok(());
        }
        // Its reply is over, and the saving begins.
        self.feed.emit(Event::Began { typed: None });
        let answer = outcome.error.is_none().then_some(outcome.text.as_str());
        if let Some(why) = &outcome.error {
            self.feed.notice(why.clone());
        }
        let done = init.finish(&workspace.config, answer, Some(&router))?;
        if let Some(warning) = done.warning {
            self.feed.notice(warning.into());
        }
        if init.dry_run {
            self.feed.emit(Event::Preview { text: done.text });
        } else {
            self.feed.note(done.notes.join("\n"));
            agent.replace_setup(self.setup(&workspace)?);
        }
        Ok(())
    }
}

/// Shows an agent's work in a session, and saves none of it there.
struct Unrecorded(Arc<Feed>);

impl Output for Unrecorded {
    fn emit(&self, event: Event) {
        if !matches!(event, Event::Status(_)) {
            self.0.emit(event);
        }
    }
}
