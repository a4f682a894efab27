//! A script's input. Only the name of a command and `@path` are special in it: `!` and any other `/word` are text.

use anyhow::{Result, anyhow, ensure};
use stratum_agent::{Agent, Output};
use stratum_kit::Clip;

use super::Session;
use crate::commands::mentions::Attachments;
use crate::commands::{Action, Job, Task, first_word, parse_command};
use crate::conventions::mention::Mention;

impl Task {
    /// Returns what stands for it in the list of turns, and what to do.
    pub async fn resolve(
        self,
        session: &Session,
        agent: &Agent,
        has_plan: bool,
    ) -> Result<(String, Action)> {
        let (typed, mut action) = self.action(session, agent, has_plan).await?;
        let files = self.files.into_iter().map(Mention::of);
        let files = Attachments::new(files, &session.workspace().config.places.cwd);
        match &mut action {
            Action::InOrder(Job::Say { attachments, .. }) => {
                attachments.calls.splice(..0, files.calls);
                attachments.warnings.extend(files.warnings);
            }
            _ => ensure!(
                files.calls.is_empty(),
                "an image goes with a task, and not with a command or an approval."
            ),
        }
        Ok((typed, action))
    }

    async fn action(
        &self,
        session: &Session,
        agent: &Agent,
        has_plan: bool,
    ) -> Result<(String, Action)> {
        let workspace = session.workspace();
        let text = self.text(session, agent);
        let typed = if self.words.trim().is_empty() { text.clone() } else { self.words.clone() };
        let name = first_word(&self.words).0;
        if name.starts_with('/') && !self.starts_plan {
            // It may be the prompt of a server that is still starting.
            if name.contains(':') {
                workspace.bus.catalogue().await;
            }
            if let Some(Ok(Action::InOrder(Job::Recipe { recipe, arguments, .. }))) =
                parse_command(self.words.trim(), &workspace)
            {
                let input =
                    text.trim_start().strip_prefix(self.words.trim()).unwrap_or_default().into();
                return Ok((typed, Action::InOrder(Job::Recipe { recipe, arguments, input })));
            }
            if let Some(action) = parse_command(&text, &workspace) {
                return Ok((typed, action.map_err(|mistake| anyhow!(mistake.why))?));
            }
        }
        let cwd = &workspace.config.places.cwd;
        let attachments = Attachments::of_text(&self.words, cwd);
        let job = match text {
            text if text.is_empty() => {
                return Ok(("/plan".into(), Action::InOrder(Job::ResumePlan(None))));
            }
            text if has_plan && self.resumes_plan && !self.starts_plan => {
                Job::ResumePlan(Some(text))
            }
            text => Job::Say { text, attachments, starts_plan: self.starts_plan },
        };
        Ok((typed, Action::InOrder(job)))
    }

    /// Input that would take over about half of the window keeps its ends, and the rest goes to a file.
    fn text(&self, session: &Session, agent: &Agent) -> String {
        let limit = agent.window() * 7 / 4;
        if self.piped.len() > limit {
            session.feed.notice("the attached text is too long for the context window: the model gets its start and end, and a file with all of it.".into());
        }
        match (
            self.words.trim(),
            Clip::new(limit, &agent.setup().caller.spill_dir).fit(self.piped.clone()),
        ) {
            ("", piped) => piped,
            (_, piped) if piped.is_empty() => self.words.clone(),
            (words, piped) => format!("{words}\n\n<stdin>\n{piped}\n</stdin>"),
        }
    }
}
