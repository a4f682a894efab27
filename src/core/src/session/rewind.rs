//! Going back and forth in a session: `/diff`, `/undo`, `/rewind` and `/redo`.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use stratum_agent::{Agent, Output};
use stratum_kit::text::{count, one_line};
use stratum_protocol::{Choice, Event, Menu, Question, Reply, TurnId};
use stratum_sessions::{Record, Turn};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::Session;
use crate::commands::Parts;
use crate::undo::{Restoration, Restored, Store, Target};

const LABEL_CHARS: usize = 60;
const WHY_FORGOTTEN: &str =
    "They are too old, or belong to the session that this one is a copy of.";

impl Session {
    pub(super) async fn diff(&self) -> Result<()> {
        let target = Target::LatestOf { session: self.feed.session.to_string() };
        let patch = self.in_undo_store(move |store| store.diff(&store.plan(&target)?)).await?;
        self.feed.emit(Event::Patch { text: String::from_utf8_lossy(&patch).into() });
        Ok(())
    }

    pub(super) async fn diff_session(&self) -> Result<()> {
        let lost = self.count_forgotten(&self.feed.read().await?.turns).await?;
        if lost > 0 {
            self.feed.notice(format!(
                "the changes of {} are left out. {WHY_FORGOTTEN}",
                count(lost, "turn")
            ));
        }
        let session = Arc::clone(&self.feed.session);
        match self.in_undo_store(move |store| store.diff_of_session(&session)).await? {
            patch if patch.is_empty() => {
                self.feed.note("No file differs from what it was when this session began.")
            }
            patch => self.feed.emit(Event::Patch { text: String::from_utf8_lossy(&patch).into() }),
        }
        Ok(())
    }

    pub(super) async fn undo(&self, cancel: &CancellationToken) -> Result<()> {
        let target = Target::LatestOf { session: self.feed.session.to_string() };
        let plan = self.plan(&target).await?;
        let stored = self.stored_turns().await?;
        let turns = self.feed.read().await?.turns;
        let is_undone = |turn: &Turn| turn.is_undone || stored.contains(&(turn.id, true));
        let last = turns.iter().rfind(|turn| !is_undone(turn));
        let is_last = last.is_some_and(|last| {
            plan.turn().map_or(plan.began() >= last.at.try_into().ok(), |turn| turn == last.id)
        });
        if !is_last || plan.report.is_committed {
            let doubt = if is_last { "" } else { "That is not your last request. " };
            self.feed.note(plan.report.to_string());
            let menu = Menu::new(
                &format!("{doubt}Undo it?"),
                [Choice::new("yes", ""), Choice::new("no", "")],
            );
            if self.choose(menu, cancel).await.as_deref() != Some("yes") {
                self.feed.warn("Nothing was undone.");
                return Ok(());
            }
        }
        self.restore(target, plan, "Undone", true, cancel).await.map(drop)
    }

    pub(super) async fn list_turns(&self) -> Result<()> {
        let turns = self.feed.read().await?.turns;
        let zone = TimeZone::system();
        let choice = |turn: &Turn| {
            let time = turn.at.to_zoned_datetime(zone.clone()).strftime("%H:%M").to_string();
            let files = if turn.has_checkpoint { ", changed files" } else { "" };
            Choice {
                value: turn.id.to_string(),
                label: one_line(&turn.typed, LABEL_CHARS),
                detail: format!("{time}{files}"),
            }
        };
        if turns.is_empty() {
            self.feed.note("There is no message to go back to yet.");
        } else {
            self.feed.emit(Event::Pick {
                command: "/rewind".into(),
                menu: Menu::new("Go back to before", turns.iter().rev().map(choice)),
            });
        }
        Ok(())
    }

    /// Without `parts` it shows what would happen, and asks.
    pub(super) async fn rewind(
        &self,
        id: TurnId,
        parts: Option<Parts>,
        agent: &mut Agent,
        cancel: &CancellationToken,
    ) -> Result<()> {
        let turns = self.feed.read().await?.turns;
        let position = turns.iter().position(|turn| turn.id == id);
        let dropped = &turns[position.with_context(|| {
            format!("there is no message {id} to go back to. /rewind lists them.")
        })?..];
        let Turn { typed, at, .. } = &dropped[0];
        let target = Target::Since {
            session: self.feed.session.to_string(),
            turn: id,
            at: SystemTime::try_from(*at)?,
        };
        let plan = match parts {
            Some(Parts::Conversation) => None,
            _ => self.files_since(&target, dropped).await?,
        };
        let parts = match parts {
            Some(parts) => Some(parts),
            None => self.preview(dropped, plan.as_ref(), cancel).await,
        };
        let Some(parts) = parts else {
            self.feed.warn("Nothing was rewound.");
            return Ok(());
        };

        let undo = match plan.filter(|_| parts != Parts::Conversation) {
            Some(plan) => Some(
                self.restore(target, plan, "The files are back", parts == Parts::Files, cancel)
                    .await?,
            ),
            None if parts == Parts::Files => {
                bail!("no file can be put back as it was before that message.")
            }
            None => None,
        };
        if parts != Parts::Files {
            self.feed.record(Record::Rewind { turn: id, undo });
            self.reload_conversation(agent).await?;
            self.feed.note(format!(
                "The model has forgotten all from \"{}\" on. /redo takes that back.",
                one_line(typed, LABEL_CHARS)
            ));
        }
        self.feed.emit(Event::Returned { inputs: vec![typed.clone()] });
        Ok(())
    }

    /// Takes back the latest of the rewinds and the undos.
    pub(super) async fn redo(&self, agent: &mut Agent, cancel: &CancellationToken) -> Result<()> {
        let target = Target::LatestUndoOf { session: self.feed.session.to_string() };
        let undo = self.plan(&target).await?;
        let rewind = self
            .feed
            .read()
            .await?
            .rewind
            .filter(|rewind| undo.began() <= rewind.at.try_into().ok());
        let has_files = match &rewind {
            Some(rewind) => rewind.undo.as_ref().is_some_and(|name| undo.names().contains(name)),
            None if undo.names().is_empty() => bail!(
                "there is nothing to redo. /redo takes back a rewind or an undo, until you go on from it."
            ),
            None => true,
        };
        if has_files {
            self.restore(target, undo, "Redone", rewind.is_none(), cancel).await?;
        }
        if rewind.is_some() {
            self.feed.record(Record::Redo);
            self.reload_conversation(agent).await?;
            self.feed.note("The model has the conversation again as it was before the rewind.");
        }
        Ok(())
    }

    /// Each with whether it is undone.
    pub(super) async fn stored_turns(&self) -> Result<Vec<(TurnId, bool)>> {
        let session = Arc::clone(&self.feed.session);
        self.in_undo_store(move |store| store.turns_of(&session)).await
    }

    /// Those that changed files, and that the undo store no longer has.
    async fn count_forgotten(&self, turns: &[Turn]) -> Result<usize> {
        let stored = self.stored_turns().await?;
        Ok(turns
            .iter()
            .filter(|turn| turn.has_checkpoint && stored.iter().all(|(id, _)| *id != turn.id))
            .count())
    }

    /// `None` if there is nothing to put back.
    async fn files_since(&self, target: &Target, dropped: &[Turn]) -> Result<Option<Restoration>> {
        let lost = self.count_forgotten(dropped).await?;
        if lost > 0 {
            self.feed.notice(format!(
                "the changes of {} cannot be taken back. {WHY_FORGOTTEN}",
                count(lost, "turn")
            ));
        }
        Ok(Some(self.plan(target).await?).filter(|plan| !plan.report.is_empty()))
    }

    async fn preview(
        &self,
        dropped: &[Turn],
        plan: Option<&Restoration>,
        cancel: &CancellationToken,
    ) -> Option<Parts> {
        let forgotten = count(dropped.len(), "turn");
        let files =
            plan.map_or("There are no files to put back.".into(), |plan| plan.report.to_string());
        self.feed.note(format!(
            "The model would forget {forgotten}, from \"{}\" on.\n{files}",
            one_line(&dropped[0].typed, LABEL_CHARS)
        ));
        let choices = match plan {
            Some(_) => vec![
                Choice::new("both", "the conversation and the files"),
                Choice::new("conversation", "the files stay as they are"),
                Choice::new("files", "the conversation stays as it is"),
            ],
            None => vec![Choice::new("conversation", "")],
        };
        let menu = Menu::new("Restore", choices.into_iter().chain([Choice::new("nothing", "")]));
        Parts::parse(&self.choose(menu, cancel).await?)
    }

    async fn choose(&self, menu: Menu, cancel: &CancellationToken) -> Option<String> {
        match cancel.run_until_cancelled(self.feed.ask(Question::Choose(menu))).await?? {
            Reply::Choose(value) => value,
            _ => None,
        }
    }

    async fn plan(&self, target: &Target) -> Result<Restoration> {
        let target = target.clone();
        self.in_undo_store(move |store| store.plan(&target)).await
    }

    /// Returns the name of its record.
    async fn restore(
        &self,
        target: Target,
        shown: Restoration,
        done: &str,
        tells_model: bool,
        cancel: &CancellationToken,
    ) -> Result<String> {
        let workspace = self.workspace();
        let hosts = workspace.inventory.hosts();
        let as_root = shown.on_hosts.needing_sudo(&hosts);
        let unlocked = cancel
            .run_until_cancelled(self.authority.unlock_sudo(&as_root, &workspace.config.redactor));
        unlocked.await.context("nothing was undone.")?;
        let Restored { report, name } = self
            .in_undo_store(move |store| store.restore(&target, Some(&shown), &hosts, tells_model))
            .await?;
        if report.is_whole() {
            self.feed.note(format!("{done}.\n{report}"));
        } else {
            self.feed.warn(format!("Not all could be undone.\n{report}"));
        }
        Ok(name)
    }

    /// Brings all that is held in memory in line with the session's records.
    async fn reload_conversation(&self, agent: &mut Agent) -> Result<()> {
        self.feed.sync().await;
        let saved = self.feed.read().await?;
        agent.replace_history(saved.history);
        self.feed
            .emit(Event::Rewritten { transcript: saved.transcript, subagents: saved.subagents });
        self.planning.restore(saved.plan.unwrap_or_default());
        self.todos.restore(saved.todos);
        self.workspace().kept.stamps.restore(&self.feed.session, saved.stamps);
        Ok(())
    }

    pub(super) async fn in_undo_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.workspace().undo.clone();
        spawn_blocking(move || work(store)).await?
    }
}
