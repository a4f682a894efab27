//! One conversation: its agent, its file, and the inputs that wait for it.

mod handle;
mod inbox;
mod inquiries;
mod model;
mod occasions;
mod overview;
mod queries;
mod recipes;
mod rewind;
mod study;
mod task;
mod turns;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use futures::FutureExt;
use stratum_agent::{Agent, Hook, Output, OutputSchema, Setup};
use stratum_hub::bus::{Approver, Authority};
use stratum_hub::config::limits::ToolSet;
use stratum_hub::config::profile::Profile;
use stratum_kit::lock;
use stratum_protocol::{Answer, Event, Mode, ModelChoice, Opening, Question, Reply, Snapshot};
use stratum_sessions::{Header, Session as Saved, Store};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::commands::Inquiry;
use crate::feed::Feed;
use crate::hooks::{
    AnnounceMode, Decisions, Planning, RestateJobs, SaveStamps, Todos, TrackChanges,
};
use crate::supervisor::Delegation;
use crate::team::Team;
use crate::undo::Tracker;
use crate::workspace::{Workspace, WorkspaceSlot};
pub use handle::{Handle, Subscription};
use inbox::Inbox;
use model::Model;

#[derive(Clone, Default)]
pub struct Options {
    /// A resumed session of another project works in that one instead.
    pub cwd: PathBuf,
    pub opening: Opening,
    /// Go on in a copy.
    pub fork: bool,
    pub save: bool,
    pub model: ModelChoice,
    pub profile: Option<String>,
    /// One of `session.profiles`, in place of the config's choice.
    pub tool_set: Option<String>,
    pub authority: Authority,
    /// Confirmations become questions to the front end. Otherwise the authority's approver decides.
    pub can_confirm: bool,
    /// A person stays with the session, and can pick a model if the server has several.
    pub is_interactive: bool,
    pub terms: Terms,
}

/// What a script asks of every turn. The session's file does not keep it.
#[derive(Clone, Default)]
pub struct Terms {
    /// In place of the config's limit, and of the profile's.
    pub max_steps: Option<NonZeroUsize>,
    /// For the end of the system prompt.
    pub instructions: Vec<String>,
    pub schema: Option<OutputSchema>,
}

/// All of a session but its agent. That belongs to the task which runs its jobs, and this is shared.
pub struct Session {
    feed: Arc<Feed>,
    slot: WorkspaceSlot,
    store: Store,
    model: Model,
    authority: Authority,
    /// Cancelled when the session closes.
    closing: CancellationToken,
    /// A front end has asked to hear of the servers.
    is_watched: AtomicBool,
    is_saved: bool,
    is_interactive: bool,
    profile: Option<Profile>,
    tool_set: Mutex<Option<String>>,
    terms: Terms,
    planning: Arc<Planning>,
    todos: Todos,
    tracker: Tracker,
    team: Arc<Team>,
    inbox: Mutex<Inbox>,
    /// How it was opened, until the user's hooks have been told.
    unannounced_start: Mutex<Option<&'static str>>,
}

/// `id` is that of the session to resume.
pub async fn open(
    slot: WorkspaceSlot,
    store: Store,
    id: Option<String>,
    options: Options,
    mut notes: Vec<String>,
) -> Result<Handle> {
    let workspace = slot.borrow().clone();
    let profile =
        options.profile.as_deref().map(|name| workspace.profiles.get(name).cloned()).transpose()?;
    let model = Model::new(&workspace.config, options.model, profile.as_ref(), &mut notes).await?;
    let endpoint = model.router().active();
    // Where there is a person, the list of models says why there is no single one.
    let has_model = match endpoint.settle_model().await {
        Err(error) if !options.is_interactive => return Err(error),
        settled => settled.is_ok(),
    };
    let start = match &id {
        Some(_) if options.fork => "fork",
        Some(_) => "resume",
        None => "startup",
    };
    let (mut saved, writer) = match id {
        Some(source) if options.fork && options.save => {
            let (copy, warnings) = store.fork(&source)?;
            notes.extend(
                warnings.into_iter().chain([format!("Going on in {copy}, a copy of {source}.")]),
            );
            store.resume(&copy, true)?
        }
        Some(id) => store.resume(&id, options.save)?,
        None => {
            let project = workspace.config.places.project.clone();
            store.create(
                Header::new(project, endpoint.alias.clone(), endpoint.model().unwrap_or_default()),
                options.save,
            )?
        }
    };

    let feed = Arc::new(Feed::new(
        &saved.summary.header.id,
        saved.last_turn,
        writer,
        workspace.config.redactor.clone(),
    ));
    let mut authority = options.authority.of_session(options.is_interactive);
    if options.can_confirm {
        authority.approver = approver(&feed);
    }
    workspace.kept.stamps.restore(&feed.session, std::mem::take(&mut saved.stamps));
    let session = Arc::new(Session {
        planning: Arc::new(Planning::new(saved.plan.clone().unwrap_or_default(), &feed)),
        todos: Todos::new(&feed),
        tracker: Tracker::new(&workspace.undo, &workspace.config.redactor),
        team: Team::new(&workspace.config, saved.subagents.0.len()),
        closing: CancellationToken::new(),
        is_watched: AtomicBool::new(false),
        is_saved: options.save,
        is_interactive: options.is_interactive,
        inbox: Mutex::default(),
        unannounced_start: Mutex::new(Some(start)),
        terms: options.terms,
        tool_set: options.tool_set.into(),
        feed,
        slot,
        store,
        model,
        authority,
        profile,
    });
    let agent = Agent::new(session.setup(&workspace)?, std::mem::take(&mut saved.history));
    session.todos.restore(std::mem::take(&mut saved.todos));
    let first = Subscription {
        snapshot: Snapshot { notes, ..session.snapshot(saved) },
        updates: session.feed.subscribe(),
    };
    session.report_mode();
    if session.is_interactive {
        tokio::task::spawn_blocking(move || workspace.memory.warm());
    }
    if !has_model {
        session.spawn(Inquiry::Models);
    }
    tokio::spawn(Arc::clone(&session).notify_of_questions());
    let (ops, receiver) = mpsc::unbounded_channel();
    tokio::spawn(Arc::clone(&session).serve(agent, receiver));
    Ok(Handle { session, ops, first: Arc::new(Mutex::new(Some(first))) })
}

fn approver(feed: &Arc<Feed>) -> Approver {
    let (feed, for_passwords) = (Arc::clone(feed), Arc::clone(feed));
    let ask_password = move |what| {
        let feed = Arc::clone(&for_passwords);
        async move {
            let Reply::Password(password) = feed.ask(Question::Password(what)).await? else {
                return None;
            };
            password
        }
        .boxed()
    };
    let confirm = move |confirmation| {
        let feed = Arc::clone(&feed);
        let answer = async move {
            let Some(Reply::Confirm(answer)) = feed.ask(Question::Confirm(confirmation)).await
            else {
                return Answer::No { comment: None };
            };
            if answer == Answer::YesToAll {
                feed.emit(Event::Mode { mode: Mode::Allow });
            }
            answer
        };
        answer.boxed()
    };
    Approver::person_with_passwords(confirm, ask_password)
}

impl Session {
    pub fn workspace(&self) -> Arc<Workspace> {
        self.slot.borrow().clone()
    }

    fn setup(&self, workspace: &Arc<Workspace>) -> Result<Setup> {
        let Self { feed, tracker, .. } = self;
        let mut setup = workspace.setup(
            self.model.router(),
            workspace.caller(&feed.session),
            self.authority.clone(),
            feed.clone(),
        );
        setup.audience = feed.clone();
        let hooks: [Arc<dyn Hook>; 8] = [
            Arc::new(AnnounceMode),
            self.planning.clone(),
            Arc::new(self.todos.clone()),
            Arc::new(TrackChanges(tracker.clone())),
            Arc::new(SaveStamps { stamps: workspace.kept.stamps.clone(), feed: feed.clone() }),
            Arc::new(RestateJobs {
                jobs: workspace.kept.jobs.clone(),
                session: feed.session.to_string(),
            }),
            Arc::new(Decisions(workspace.clone())),
            Arc::new(Delegation {
                workspace: workspace.clone(),
                team: self.team.clone(),
                tracker: tracker.clone(),
                feed: feed.clone(),
            }),
        ];
        // The plan objects to an answer before the user's hooks hear of it.
        setup.hooks.splice(..0, hooks);
        if let Some(profile) = &self.profile {
            setup.adopt(profile)?;
        }
        setup.authority.limit_tools(&self.tool_set(workspace)?.1)?;
        let Terms { max_steps, instructions, schema } = self.terms.clone();
        setup.budget.max_iterations = max_steps.or(setup.budget.max_iterations);
        setup.role.extend(
            instructions.into_iter().map(|text| format!("\n\n{}", self.without_secrets(text))),
        );
        setup.hooks.extend(schema.map(|schema| Arc::new(schema) as Arc<dyn Hook>));
        Ok(setup)
    }

    fn tool_set(&self, workspace: &Workspace) -> Result<(String, ToolSet)> {
        let settings = &workspace.config.settings;
        settings.session.tool_set(lock(&self.tool_set).as_deref(), !settings.ssh.hosts.is_empty())
    }

    /// Moves the agent to the current workspace, if any session has reloaded it.
    async fn follow_reload(&self, agent: &mut Agent) -> Result<()> {
        let workspace = self.workspace();
        if Arc::ptr_eq(&workspace.bus, &agent.setup().bus) {
            return Ok(());
        }
        if let Err(error) = self.model.reload(&workspace.config).await {
            self.feed.notice(format!("the providers stay as they were: {error:#}"));
        }
        agent.replace_setup(self.setup(&workspace)?);
        self.report_mode();
        Ok(())
    }

    fn switch_mode(&self, mode: Mode) {
        self.authority.switch_to(mode);
        self.report_mode();
    }

    /// What holds in fact, since the config can turn the questions off.
    fn mode(&self) -> Mode {
        match self.authority.mode() {
            Mode::Ask | Mode::Deny
                if !self.workspace().config.settings.tools.confirm_destructive =>
            {
                Mode::Allow
            }
            mode => mode,
        }
    }

    fn report_mode(&self) {
        self.feed.emit(Event::Mode { mode: self.mode() });
    }

    fn snapshot(&self, saved: Saved) -> Snapshot {
        Snapshot {
            id: self.feed.session.to_string(),
            is_saved: self.is_saved,
            cwd: self.workspace().config.places.cwd.clone(),
            transcript: saved.transcript,
            plan: saved.plan.unwrap_or_default(),
            subagents: saved.subagents,
            notes: Vec::new(),
            warnings: saved.warnings,
        }
    }

    /// Answers it beside whatever the agent is doing.
    fn spawn(self: &Arc<Self>, inquiry: Inquiry) {
        let session = Arc::clone(self);
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(async move {
            session.report_failure(inquiry.answer(&session).await);
        }));
    }

    fn report_failure(&self, result: Result<()>) {
        if let Err(error) = result {
            self.feed.emit(Event::Error { text: format!("{error:#}") });
        }
    }

    fn inbox(&self) -> std::sync::MutexGuard<'_, Inbox> {
        lock(&self.inbox)
    }
}
