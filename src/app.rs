//! The wiring: the only file that knows every server.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use stratum_delegate::Delegate;
use stratum_finder::Finder;
use stratum_fs::Fs;
use stratum_index::{Embedder, Meaning};
use stratum_kit::host::Hosts;
use stratum_kit::{AuditLog, Builtin, Caller, CommandTimes, files};
use stratum_memory::Memory;
use stratum_plan::Plans;
use stratum_sessions::{Header, Session, Sessions, Store, Writer};
use stratum_shell::{Jobs, Secrets, Shell, sandbox};
use stratum_ssh::{Inventory, Transfers};
use stratum_web::Web;

use crate::agent::{self, Change, FileCalls, Recorder, Setup, UserCall, Workshop};
use crate::provider::Router;
use stratum_hub::bus::external::Site;
use stratum_hub::bus::{Authority, Bus, Scope};
use stratum_hub::config::Config;
use stratum_hub::config::profile::Profiles;
use stratum_hub::config::settings::Startup;

/// A served host has a window of its own to mind, so it gets results nearly whole.
const HOST_OUTPUT_BYTES: usize = 4 << 20;

/// Embeddings of tools that are kept for other projects and for servers that are turned off.
const SPARE_TOOL_VECTORS: usize = 10_000;

pub struct App {
    pub config: Arc<Config>,
    pub bus: Arc<Bus>,
    pub workshop: Arc<Workshop>,
    /// As they were at the start.
    pub profiles: Profiles,
    pub store: Store,
    pub jobs: Jobs,
    pub memory: Memory,
    inventory: Inventory,
}

/// Which conversation to have.
#[derive(Clone, Default, PartialEq)]
pub enum Opening {
    #[default]
    New,
    /// The project's latest.
    Latest,
    /// By the start of its id.
    Resume(String),
}

/// A session that this process has to itself.
pub struct Opened {
    pub session: Session,
    writer: Option<Writer>,
}

pub fn store(config: &Config) -> Store {
    Store::new(&config.places.state, config.redactor.clone())
}

pub fn memory(config: &Config) -> Memory {
    Memory::new(config.memory(Embedder::new(config.embedding_source())))
}

pub fn inventory(config: &Config) -> Inventory {
    Inventory::new(&config.settings.ssh.hosts, &config.places.state)
}

impl App {
    /// Starts every server, and waits for none.
    pub fn start(mut config: Config, scope: Scope) -> Result<Self> {
        config.settings.tools.sandbox.enabled |= scope.sandbox;
        let (tools, places, store) = (&config.settings.tools, &config.places, store(&config));
        let (inventory, jobs) = (inventory(&config), Jobs::default());
        let hosts = if scope.no_ssh { Hosts::default() } else { inventory.hosts() };
        let ssh = (!hosts.0.is_empty()).then(|| Transfers(inventory.clone()));
        let names = [
            Fs::NAME,
            Shell::NAME,
            Web::NAME,
            Memory::NAME,
            Sessions::NAME,
            Plans::NAME,
            Delegate::NAME,
        ];
        let names: Vec<_> =
            names.into_iter().chain(ssh.as_ref().map(|_| Transfers::NAME)).collect();
        let scope = scope.resolve(&names, &config.settings.mcp.servers)?;
        let bus = Bus::new(&config, hosts.clone(), scope);
        if let Some(confinement) = bus.policy().confinement(false) {
            sandbox::check(&confinement)
                .context("nothing was run. To do without, drop --sandbox and tools.sandbox")?;
        }
        let times = CommandTimes::default();
        bus.add_builtin(Fs::new(hosts.clone(), config.redactor.clone(), times.clone()));
        bus.add_builtin(Shell {
            timeout: Duration::from_millis(tools.bash_timeout.get()),
            max_bytes: tools.exec_max_bytes,
            audit: AuditLog { path: config.audit_log(), redactor: config.redactor.clone() },
            hosts,
            jobs: jobs.clone(),
            times,
            secrets: Secrets {
                variables: config.secret_variables(),
                redactor: config.redactor.clone(),
            },
        });
        ssh.into_iter().for_each(|transfers| bus.add_builtin(transfers));
        bus.add_builtin(Web::new(tools.web_fetch.clone(), tools.web_search.clone()));
        let memory = memory(&config);
        bus.add_builtin(memory.clone());
        // With no prefix, its tools could hide a server's own.
        if !bus.scope().no_prefix || bus.scope().tool_search {
            let (embedder, file) =
                (memory.settings().embedder.clone(), places.state.join("cache").join("tools.db"));
            bus.add_builtin(Finder::new(Meaning::new(embedder, file, SPARE_TOOL_VECTORS)));
        }
        bus.add_builtin(Sessions { store: store.clone(), project: places.project.clone() });
        bus.add_builtin(Plans);
        let profiles = Profiles::load(places);
        let offered = profiles.usable().filter(|(_, profile)| profile.is_for_subagents());
        bus.add_builtin(Delegate {
            profiles: offered
                .map(|(name, profile)| (name.clone(), profile.description.clone()))
                .collect(),
        });
        bus.add_external(Site::new(&config, inventory.hosts()));

        let setting = agent::prompt::setting(&places.cwd, stratum_shell::LANGUAGE);
        let (bus, config) = (Arc::new(bus), Arc::new(config));
        let workshop = Workshop::new(
            Arc::clone(&bus),
            Arc::clone(&config),
            memory.clone(),
            setting,
            file_calls(),
        );
        Ok(Self { config, bus, workshop, profiles, store, jobs, memory, inventory })
    }

    /// Of the profiles, and of rules that would protect nothing.
    pub fn warnings(&self) -> Vec<String> {
        let idle = self.bus.policy().idle_rules(builtin_tools);
        let idle = idle.map(|rule| {
            format!(
                "the rule {} names no tool, so it does nothing. `stratum mcp tools` lists them.",
                rule.text
            )
        });
        self.profiles.warnings().chain(idle).collect()
    }

    /// Ends all that it started.
    pub async fn close(&self) {
        self.bus.close().await;
        self.jobs.stop_all().await;
    }

    /// Reads the config again, and starts its external servers afresh. Returns its warnings.
    pub async fn reload_servers(&self) -> Result<Vec<String>> {
        let mut config = Config::load(self.config.places.clone())?;
        config.settings.mcp.startup = Startup::Eager;
        self.bus.remove_external().await;
        self.bus.add_external(Site::new(&config, self.inventory.hosts()));
        Ok(config.warnings)
    }

    pub fn caller(&self, session: &str) -> Caller {
        let places = &self.config.places;
        Caller {
            session: session.into(),
            cwd: places.cwd.clone(),
            output_limit: HOST_OUTPUT_BYTES,
            spill_dir: places.state.join("output"),
            preview: false,
            subagent: None,
            handles: Default::default(),
        }
    }

    pub fn open(&self, opening: &Opening, router: &Router, save: bool) -> Result<Opened> {
        let project = &self.config.places.project;
        let id = match opening {
            Opening::New => {
                let endpoint = router.active();
                let mut session = Session::default();
                session.summary.header = Header::new(
                    project.clone(),
                    endpoint.alias.clone(),
                    endpoint.model().unwrap_or_default(),
                );
                let writer =
                    save.then(|| self.store.create(session.summary.header.clone())).transpose()?;
                return Ok(Opened { session, writer });
            }
            Opening::Resume(prefix) => self.store.find(prefix)?,
            Opening::Latest => {
                let latest = self.store.in_project(project).next();
                latest.with_context(|| format!("{} has no session to continue. See the others with `stratum sessions list`.", project.display()))?.header.id
            }
        };
        if !save {
            return Ok(Opened { session: self.store.load(&id)?, writer: None });
        }
        let (session, writer) = self.store.resume(&id)?;
        Ok(Opened { session, writer: Some(writer) })
    }

    pub fn setup(
        &self,
        Opened { session, writer }: Opened,
        router: Arc<Router>,
        authority: Authority,
    ) -> Setup {
        let caller = self.caller(&session.summary.header.id);
        let mut setup = Setup::new(&self.workshop, router, caller, authority);
        (setup.history, setup.plan) = (session.history, session.plan.unwrap_or_default());
        (setup.subagents, setup.recorder) = (session.subagents.0.len(), writer.map(recorder));
        setup
    }
}

fn builtin_tools() -> Vec<String> {
    fn of<B: Builtin>() -> Vec<String> {
        B::tools().list_all().into_iter().map(|tool| tool.name.into()).collect()
    }
    [
        of::<Fs>,
        of::<Shell>,
        of::<Transfers>,
        of::<Web>,
        of::<Memory>,
        of::<Finder>,
        of::<Sessions>,
        of::<Plans>,
        of::<Delegate>,
    ]
    .iter()
    .flat_map(|of| of())
    .collect()
}

fn file_calls() -> FileCalls {
    fn unasked(tool: &'static str, arguments: serde_json::Value) -> UserCall {
        UserCall { typed: String::new(), tool, arguments }
    }
    FileCalls {
        attach: attachment,
        list_all: unasked("glob", json!({ "pattern": "**" })),
        find: |pattern| unasked("grep", json!({ "pattern": pattern, "files_only": true })),
    }
}

/// The call that shows a model a file or a folder.
pub fn attachment(path: &str, cwd: &Path) -> UserCall {
    let is_folder = files::resolve(cwd, Path::new(path)).is_dir();
    let tool = if is_folder { "list_directory" } else { "read_file" };
    UserCall { typed: format!("@{path}"), tool, arguments: json!({ "path": path }) }
}

fn recorder(mut writer: Writer) -> Recorder {
    Box::new(move |change| match change {
        Change::Said(message) => writer.message(message),
        Change::Compacted(history) => writer.compaction(history),
        Change::Planned(plan) => writer.plan(plan),
        Change::Delegated(subagent) => writer.subagent(subagent),
        Change::SubagentSaid { name, message } => writer.subagent_message(name, message),
        Change::TurnEnded => writer.end_turn(),
    })
}
