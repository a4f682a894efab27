//! The commands that need nothing of the agent, and so are answered at once.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use jiff::tz::TimeZone;
use stratum_agent::Output;
use stratum_agent::provider::Guidance;
use stratum_hub::config::profile::Profiles;
use stratum_index::Patience;
use stratum_kit::lock;
use stratum_kit::text::{amount, count, ellipsis};
use stratum_memory::Found;
use stratum_protocol::subagent::Subagent;
use stratum_protocol::{Choice, Effort, Event, Fill, Menu, Mode, ServerInfo};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{Session, queries};
use crate::commands::{self, Inquiry};
use crate::conventions::Finding;
use crate::feed::Feed;

const LISTED_SESSIONS: usize = 100;
const LISTED_DECISIONS: usize = 50;
const DESCRIPTION_CHARS: usize = 100;
const EXCERPT_CHARS: usize = 200;
const BAR_CELLS: usize = 20;

impl Inquiry {
    pub async fn answer(self, session: &Session) -> Result<()> {
        let feed = &session.feed;
        let workspace = session.workspace();
        match self {
            Self::Help => {
                let entries = commands::list(&workspace).into_iter();
                feed.list(
                    "Commands",
                    entries.map(|command| {
                        (format!("{} {}", command.name, command.hint), command.description)
                    }),
                );
            }
            Self::Models => models(session).await?,
            Self::Providers => {
                let router = session.model.router();
                let choices = router.endpoints().into_iter().map(|endpoint| {
                    Choice::new(
                        &endpoint.alias,
                        &format!(
                            "{} {}",
                            endpoint.client.address,
                            endpoint.model().unwrap_or_default()
                        ),
                    )
                });
                pick(
                    feed,
                    "/provider",
                    Menu {
                        selected: Some(router.active().alias.clone()),
                        ..Menu::new("Provider", choices)
                    },
                );
            }
            Self::Efforts => {
                let chosen = session.model.choice().effort.map_or("default", Effort::name);
                let default = Choice::new("default", "that of the config, or else the server's");
                let levels = Effort::NAMES.map(|name| Choice::new(name, ""));
                let menu = Menu::new("Reasoning effort", [default].into_iter().chain(levels));
                pick(feed, "/effort", Menu { selected: Some(chosen.into()), ..menu });
            }
            Self::Permissions(None) => {
                let menu = Menu::new("Permissions", Mode::ALL.map(|mode| Choice::new(mode.name(), mode.meaning())));
                pick(feed, "/permissions", Menu { selected: Some(session.mode().name().into()), ..menu });
            }
            Self::Permissions(Some(_)) if !session.is_interactive => {
                feed.warn("A mode is not saved, so give a run --read-only, --allow-destructive or --deny-destructive.")
            }
            Self::Permissions(Some(mode)) => {
                session.switch_mode(mode);
                feed.note(format!("From now on, {}.", session.mode().meaning()));
            }
            Self::Tools => {
                let catalogue = workspace.bus.catalogue().await;
                let offered: Vec<_> = catalogue.offered(&session.authority).collect();
                for tools in offered.chunk_by(|a, b| a.link.name == b.link.name) {
                    let entries = tools.iter().map(|entry| {
                        let summary = entry
                            .tool
                            .description
                            .as_deref()
                            .unwrap_or_default()
                            .trim()
                            .lines()
                            .next();
                        (
                            entry.name.clone(),
                            ellipsis(summary.unwrap_or_default(), DESCRIPTION_CHARS).into(),
                        )
                    });
                    feed.list(&tools[0].link.name, entries);
                }
            }
            Self::ToolSets => {
                let all = workspace.config.settings.session.tool_sets();
                let menu = Menu::new("Profile", all.iter().map(|(name, tools)| Choice::new(name, &tools.description)));
                pick(feed, "/profile", Menu { selected: Some(session.tool_set(&workspace)?.0), ..menu });
            }
            Self::Environments => match &workspace.config.settings.environments {
                all if all.is_empty() => feed.note("There are no environments. Add them under \"environments\" in the config."),
                all => feed.list("Environments", all.iter().map(|(name, environment)| (name.clone(), environment.to_string()))),
            },
            Self::Servers => {
                feed.list("MCP servers", workspace.bus.servers().into_iter().map(server_entry))
            }
            Self::Profiles => {
                let profiles = Profiles::load(&workspace.config.places);
                feed.list(
                    "Profiles",
                    profiles
                        .by_name
                        .iter()
                        .map(|(name, found)| (name.clone(), found.description().into())),
                );
                let warnings = crate::workspace::profile_warnings(&profiles, &workspace.config);
warnings.into_iter().for_each(|warning| feed.notice(warning));
            }
            Self::Skills if workspace.library.skills().next().is_none() => {
                feed.note("There are no skills. Each is a folder with a SKILL.md, in .stratum/skills, .agents/skills or .claude/skills.")
            }
            Self::Skills => {
                let skills = workspace.library.skills();
                feed.list("Skills", skills.map(|skill| (skill.name.clone(), ellipsis(&skill.description, EXCERPT_CHARS).into())));
            }
            Self::Subagents(name) => subagents(feed, &name).await?,
            Self::Todos => match session.todos.steps() {
                steps if steps.is_empty() => feed.note("The model has made no list."),
                steps => feed.list("To do", steps.into_iter().map(|step| (step.status.to_string(), step.title))),
            },
            Self::Jobs => match &workspace.kept.jobs.all()[..] {
                [] => feed.note("There are no background commands."),
                jobs => feed.list(
                    "Background commands",
                    jobs.iter()
                        .map(|job| (job.id.clone(), format!("{}\n{}", job.state(), job.what()))),
                ),
            },
            Self::StopJob(id) => {
                let job = workspace.kept.jobs.find(&id, None)?;
                job.stop().await;
                feed.note(format!("{} is {}.", job.id, job.state()));
            }
            Self::Decisions(None) => list_decisions(
                feed,
                spawn_blocking(move || workspace.memory.list()).await?,
                "There are no decisions yet.",
            ),
            Self::Decisions(Some(query)) => {
                let progress = SearchProgress {
                    feed: Arc::clone(feed),
                    closing: session.closing.clone(),
                    latest: Mutex::default(),
                };
                let found =
                    spawn_blocking(move || workspace.memory.search(&query, None, &progress))
                        .await??;
                list_decisions(feed, found, "No decision matches.");
            }
            Self::Forget(id) => {
                let decision = spawn_blocking(move || workspace.memory.forget(&id)).await??;
                feed.note(format!("Forgot {}: {}", decision.id(), decision.title()));
            }
            Self::Context => context(session),
            Self::Sessions => sessions(session).await?,
            Self::Switch(opening) => {
                feed.emit(Event::Switch { opening, model: session.model.choice(), is_copy: false })
            }
            Self::Rename(_) if !session.is_saved => feed.warn("This session is not saved, so it cannot have a name."),
            Self::Rename(name) => feed.note(format!("This session is now \"{}\".", session.store.rename(&feed.session, &name)?)),
            Self::Query(query) => {
                // It may watch for ever, and must not keep a workspace that a reload has replaced.
                drop(workspace);
                queries::answer(query, session).await?;
            }
        }
        Ok(())
    }
}

fn pick(feed: &Feed, command: &str, menu: Menu) {
    feed.emit(Event::Pick { command: command.into(), menu });
}

async fn models(session: &Session) -> Result<()> {
    let endpoint = session.model.router().active();
    let models = endpoint.client.models().await.map_err(|failure| {
        anyhow!("{}\nTo name a model yourself: /model <name>", failure.message)
    })?;
    if models.is_empty() {
        session.feed.warn("The server has no models. Load one first (with Ollama: `ollama pull <model>`), then use /model.");
        return Ok(());
    }
    let selected = endpoint.model();
    let choices = models.iter().map(|model| {
        Choice::new(model, if Some(model) == selected.as_ref() { "in use" } else { "" })
    });
    let menu = Menu::new("Model", choices);
    // A server may have models that it does not list.
    pick(&session.feed, "/model", Menu { selected, takes_any: true, ..menu });
    Ok(())
}

fn server_entry(server: ServerInfo) -> (String, String) {
    let facts = [
        Some(server.state.to_string()),
        Some(server.kind.to_string()),
        server.protocol,
        Some(count(server.tools, "tool")),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    (server.name, format!("{facts}\n{}", server.error.unwrap_or_default()))
}

async fn subagents(feed: &Feed, name: &str) -> Result<()> {
    let transcripts = feed.read().await?.subagents.0;
    if !name.is_empty() {
        let found = transcripts.into_iter().find(|known| known.subagent.name == name);
        feed.emit(Event::Transcript(
            found
                .with_context(|| format!("There is no subagent {name}. /subagents lists them."))?,
        ));
    } else if transcripts.is_empty() {
        feed.note("This session has had no subagent.");
    } else {
        let choice = |Subagent { name, state, task, .. }: &Subagent| {
            Choice::new(name, &format!("{state} · {}", ellipsis(task, EXCERPT_CHARS)))
        };
        pick(
            feed,
            "/subagents",
            Menu::new(
                "Subagent",
                transcripts.iter().rev().map(|transcript| choice(&transcript.subagent)),
            ),
        );
    }
    Ok(())
}

fn list_decisions(feed: &Feed, Found { decisions, caveat, faults }: Found, if_none: &str) {
    let entries = decisions.iter().take(LISTED_DECISIONS).map(|decision| {
        (
            decision.id().into(),
            format!("{}\n{}", decision.title(), ellipsis(decision.content(), EXCERPT_CHARS)),
        )
    });
    match decisions.len() {
        0 => feed.note(if_none),
        1..=LISTED_DECISIONS => feed.list("Decisions", entries),
        all => feed.list(&format!("The newest {LISTED_DECISIONS} of {all} decisions"), entries),
    }
    faults.into_iter().chain(caveat).for_each(|warning| feed.notice(warning));
}

/// Tells once of each kind of work that a search waits for, such as a download.
struct SearchProgress {
    feed: Arc<Feed>,
    closing: CancellationToken,
    latest: Mutex<String>,
}

impl Patience for SearchProgress {
    fn report(&self, doing: &str) {
        let kind = format!("{}…", doing.split(':').next().unwrap_or_default());
        if std::mem::replace(&mut *lock(&self.latest), kind.clone()) != kind {
            self.feed.note(kind);
        }
    }

    fn is_spent(&self) -> bool {
        self.closing.is_cancelled()
    }
}

fn context(session: &Session) {
    let status = session.feed.status();
    let Fill { system, tools, conversation } = status.fill;
    let window = status.context_window;
    // The server's count of the whole is better than our estimates of the parts.
    let scaled =
        |part: usize| part * status.context_tokens / (system + tools + conversation).max(1);
    let parts = [
        ("System prompt", scaled(system)),
        ("Tools", scaled(tools)),
        ("Conversation", scaled(conversation)),
        ("Free", window.saturating_sub(status.context_tokens)),
    ];
    let entries = parts.map(|(name, tokens)| {
        let bar = "█".repeat((tokens * BAR_CELLS).div_ceil(window.max(1)).min(BAR_CELLS));
        (name.into(), format!("{:>6} {bar}", amount(tokens)))
    });
    let title = format!(
        "Context: about {} of {window} tokens ({}%)",
        status.context_tokens,
        status.percent()
    );
    let mode = ("Tool mode".into(), Guidance::describe(session.model.router().active().guidance()));
    session.feed.list(&title, entries.into_iter().chain([mode]));

    let workspace = session.workspace();
    let broken = workspace
        .config
        .hooks
        .skipped
        .iter()
        .cloned()
        .chain(workspace.warnings())
        .map(Finding::Skipped);
    let entry = |finding| match finding {
        Finding::Loaded(kind, names) => (kind.into(), names),
        Finding::Skipped(why) => ("skipped".into(), why),
    };
    let found: Vec<_> = workspace.inventory().into_iter().chain(broken).map(entry).collect();
    if !found.is_empty() {
        session.feed.list("Your set-up", found);
    }
}

async fn sessions(session: &Session) -> Result<()> {
    let store = session.store.clone();
    let project = session.workspace().config.places.project.clone();
    let own = Arc::clone(&session.feed.session);
    let list = move || {
        let zone = TimeZone::system();
        let others = store
            .in_project(&project)
            .filter(|summary| *summary.header.id != *own)
            .take(LISTED_SESSIONS);
        let choices = others.map(|summary| {
            let time = summary
                .updated_at
                .to_zoned_datetime(zone.clone())
                .strftime("%Y-%m-%d %H:%M")
                .to_string();
            Choice {
                value: summary.header.id,
                label: format!("{time}  {}", summary.title),
                detail: String::new(),
            }
        });
        Menu::new("Session", choices)
    };
    match spawn_blocking(list).await? {
        menu if menu.choices.is_empty() => session.feed.note("This project has no other session."),
        menu => pick(&session.feed, "/sessions", menu),
    }
    Ok(())
}
