//! Does the jobs, and begins and ends the turns that they start.

use anyhow::{Result, anyhow, bail, ensure};
use async_trait::async_trait;
use stratum_agent::{Agent, Moment, Output, Steering};
use stratum_hub::bus::{Requester, prompt_text};
use stratum_kit::lock;
use stratum_protocol::message::Message;
use stratum_protocol::{Changes, Event, Opening, Outcome};
use stratum_sessions::Record;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::Session;
use super::inbox::Pending;
use crate::commands::{Action, Job};
use crate::undo::{Coverage, Ending, Owner};

const NO_PLAN: &str = "No plan is open. Start one with: /plan <task>";

/// What is left to do after a job.
#[derive(PartialEq)]
enum Next {
    Nothing,
    ModelAnswers,
}

#[async_trait]
impl Steering for Session {
    async fn steer(&self, agent: &mut Agent, cancel: &CancellationToken) -> bool {
        let mut has_said = false;
        while let Some(pending) = self.next_job(Job::fits_between_steps) {
            has_said |= self.attempt(pending, agent, cancel).await == Next::ModelAnswers;
        }
        self.report_failure(self.follow_reload(agent).await);
        self.report_surroundings();
        has_said
    }
}

impl Session {
    pub(super) async fn run(
        &self,
        pending: Pending,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) {
        let outcome = match self.attempt(pending, agent, cancel).await {
            Next::ModelAnswers => Some(agent.turn(self, cancel).await),
            Next::Nothing => None,
        };
        let was_turn = std::mem::take(&mut self.inbox().is_in_turn);
        let files_changed = if was_turn { self.end_turn(agent).await } else { Changes::default() };
        if let Some(outcome) = outcome {
            let session_id = self.is_saved.then(|| self.feed.session.to_string());
            self.feed.emit(Event::Result(Outcome { session_id, files_changed, ..outcome }));
        } else if !files_changed.files.is_empty() {
            self.feed.note(files_changed.summary());
        }
    }

    async fn attempt(
        &self,
        pending: Pending,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) -> Next {
        self.take_up(pending, agent, cancel).await.unwrap_or_else(|error| {
            self.report_failure(Err(error));
            Next::Nothing
        })
    }

    async fn take_up(
        &self,
        Pending { typed, job }: Pending,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) -> Result<Next> {
        self.follow_reload(agent).await?;
        let workspace = self.workspace();
        match job {
            Job::Task(task) => {
                let resolved = cancel
                    .run_until_cancelled(task.resolve(self, agent, self.planning.is_open()))
                    .await;
                match resolved.transpose()? {
                    Some((typed, Action::InOrder(job))) => {
                        return Box::pin(self.take_up(Pending { typed, job }, agent, cancel)).await;
                    }
                    Some((_, Action::Now(inquiry))) => {
                        cancel.run_until_cancelled(agent.load_tools(Moment::BetweenTurns)).await;
                        agent.report_status();
                        cancel.run_until_cancelled(inquiry.answer(self)).await.transpose()?;
                    }
                    None => {}
                }
            }
            Job::Say { text, attachments, starts_plan } => {
                self.begin_request(&typed, &text, agent, cancel).await?;
                if starts_plan {
                    self.planning.begin();
                }
                attachments.warnings.into_iter().for_each(|warning| self.feed.notice(warning));
                agent.run_for_user(&attachments.calls, cancel).await;
                agent.hear(&self.without_secrets(text), cancel).await;
                return Ok(Next::ModelAnswers);
            }
            Job::Prompt { name, arguments } => {
                let prompt = workspace
                    .bus
                    .get_prompt(
                        &name,
                        Some(arguments),
                        &Default::default(),
                        Requester::new(&*self.feed, cancel),
                    )
                    .await;
                let text = prompt_text(&prompt.map_err(|error| anyhow!(error.message))?);
                ensure!(!text.trim().is_empty(), "the prompt is empty.");
                self.begin_request(&typed, &typed, agent, cancel).await?;
                agent.hear(&agent.caller_of(1).clip().fit(text), cancel).await;
                return Ok(Next::ModelAnswers);
            }
            Job::Recipe { recipe, arguments, input } => {
                self.begin_request(&typed, &format!("{typed}{input}"), agent, cancel).await?;
                let text = self.prepare_recipe(&recipe, &arguments, agent, cancel).await?;
                agent.hear(&self.without_secrets(text + &input), cancel).await;
                return Ok(Next::ModelAnswers);
            }
            Job::ResumePlan(_) | Job::DropPlan if !self.planning.is_open() => {
                self.feed.warn(NO_PLAN)
            }
            Job::ResumePlan(words) => {
                self.begin_request(&typed, words.as_ref().unwrap_or(&typed), agent, cancel).await?;
                self.planning.resume(agent, words.map(|words| self.without_secrets(words)));
                return Ok(Next::ModelAnswers);
            }
            Job::DropPlan => {
                self.planning.drop_plan(agent);
                self.feed.note("The plan is dropped.");
            }
            Job::Shell(call) => {
                self.begin_turn(&typed, agent).await;
                agent.run_for_user(&[call], cancel).await;
            }
            Job::Compact(focus) => {
                self.tell_of_undo(agent).await;
                let compact = async {
                    agent.load_tools(Moment::BetweenTurns).await;
                    agent.compact(&self.without_secrets(focus)).await
                };
                if cancel.run_until_cancelled(compact).await == Some(false) {
                    self.feed.notice("there is nothing to compact yet.".into());
                }
            }
            Job::UseProvider(alias) => {
                self.model.use_provider(&alias, &workspace.config)?;
                agent.note_new_model();
            }
            Job::UseModel(model) => {
                let endpoint = self.model.router().active();
                self.model.use_model(&model, &workspace.config)?;
                let saved =
                    workspace.config.save_first_model(&endpoint.alias, &endpoint.settings, &model);
                if let Ok(Some(file)) = &saved {
                    self.feed.note(format!("Saved the model in {}.", file.display()));
                }
                agent.note_new_model();
                saved?;
            }
            Job::UseEffort(effort) => {
                self.model.use_effort(effort);
                self.feed.note(match self.model.router().effort() {
                    Some(effort) => format!("The reasoning effort is {}.", effort.name()),
                    None => "The reasoning effort is left to the server.".into(),
                });
            }
            Job::UseToolSet(name) => {
                let before = lock(&self.tool_set).replace(name);
                agent.replace_setup(
                    self.setup(&workspace).inspect_err(|_| *lock(&self.tool_set) = before)?,
                );
                self.feed.note(format!("The profile is {}.", self.tool_set(&workspace)?.0));
            }
            Job::Reload => {
                let next = workspace.reload().await?;
                next.config
                    .warnings
                    .iter()
                    .cloned()
                    .chain(next.warnings())
                    .for_each(|warning| self.feed.notice(warning));
                self.slot.send_replace(next);
                self.follow_reload(agent).await?;
                self.feed.note("The config is read again, and the MCP servers are starting afresh. /mcp shows how they fare.");
            }
            Job::Init(init) => self.init(init, agent, cancel).await?,
            Job::Diff => self.diff().await?,
            Job::DiffSession => self.diff_session().await?,
            Job::Undo => self.undo(cancel).await?,
            Job::Redo => self.redo(agent, cancel).await?,
            Job::ListTurns => self.list_turns().await?,
            Job::Rewind { turn, parts } => self.rewind(turn, parts, agent, cancel).await?,
            Job::Fork => self.fork().await?,
        }
        Ok(Next::Nothing)
    }

    pub(super) fn without_secrets(&self, said: String) -> String {
        let hidden = self.workspace().config.redactor.hide_known(&said);
        if hidden != said {
            self.feed.notice("your message holds a secret from the config, so the model gets a mask in its place.".into());
        }
        hidden
    }

    /// `prompt` is what the user's hooks are shown.
    async fn begin_request(
        &self,
        typed: &str,
        prompt: &str,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let notes = self.submit_to_hooks(prompt, cancel).await?;
        self.begin_turn(typed, agent).await;
        notes.into_iter().for_each(|note| agent.say(note));
        Ok(())
    }

    /// What the user says during a turn belongs to that turn.
    async fn begin_turn(&self, typed: &str, agent: &mut Agent) {
        // Before the turn's record, so that a rewind of this turn keeps the news.
        self.tell_of_undo(agent).await;
        if !std::mem::replace(&mut self.inbox().is_in_turn, true) {
            let owner = Owner {
                session: self.feed.session.to_string(),
                turn: Some(self.feed.begin_turn(typed)),
                request: typed.into(),
            };
            self.tracker.start(owner, self.workspace().coverage(Coverage::All));
        }
    }

    async fn end_turn(&self, agent: &mut Agent) -> Changes {
        let Ending { changes, has_record, warning } = self.tracker.end().await;
        if let Some(warning) = warning {
            agent.warn_once(warning);
        }
        if has_record {
            self.feed.record(Record::Checkpoint);
        }
        self.feed.sync().await;
        changes
    }

    /// The undo may have been another process's, so the news of it waits in the undo store.
    async fn tell_of_undo(&self, agent: &mut Agent) {
        let Some(news) = self.workspace().undo.take_news(&self.feed.session) else { return };
        agent.say(Message::note(news));
        let withdraw = async {
            for (turn, _) in
                self.stored_turns().await?.into_iter().filter(|(_, is_undone)| *is_undone)
            {
                self.feed.record(Record::Undone { turn });
            }
            agent.replace_history(self.feed.read().await?.history);
            anyhow::Ok(())
        };
        if let Err(error) = withdraw.await {
            self.feed.notice(format!(
                "a request that was undone may be restated after a compaction: {error:#}"
            ));
        }
    }

    async fn fork(&self) -> Result<()> {
        let source = self.feed.session.to_string();
        if !self.is_saved {
            bail!(
                "this session is not saved, so there is nothing to copy. Start without --no-session."
            );
        }
        ensure!(
            self.store.summary(&source).is_ok(),
            "nothing has been said yet, so there is nothing to copy."
        );
        let store = self.store.clone();
        let (copy, _) = spawn_blocking(move || store.fork(&source)).await??;
        self.feed.note(format!("Made the copy {copy}. {} stays as it is.", self.feed.session));
        self.feed.emit(Event::Switch {
            opening: Opening::Resume(copy),
            model: self.model.choice(),
            is_copy: true,
        });
        Ok(())
    }
}
