//! One project's config, policy, bus and undo store. This is the only file that knows every server.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use stratum_agent::provider::Router;
use stratum_agent::{FileCalls, Output, Setup, UserCall, prompt};
use stratum_delegate::Delegate;
use stratum_finder::Finder;
use stratum_fs::Fs;
use stratum_hub::bus::external::Site;
use stratum_hub::bus::{Authority, Bus, Lineage, Nobody, Scope};
use stratum_hub::config::Config;
use stratum_hub::config::profile::{self, Budget, Profiles, Tools};
use stratum_hub::config::settings::Startup;
use stratum_index::{Embedder, Meaning};
use stratum_kit::host::Hosts;
use stratum_kit::{AuditLog, Builtin, Caller, CommandTimes, ReadStamps, files, lock};
use stratum_memory::Memory;
use stratum_plan::Plans;
use stratum_sessions::{Sessions, Store};
use stratum_shell::{Jobs, Secrets, Shell, sandbox};
use stratum_skills::{Skill, Skills};
use stratum_ssh::{Inventory, Transfers};
use stratum_web::Web;
use tokio::sync::watch;

use crate::conventions::{Instructions, Library, Recipe};
use crate::hooks;
use crate::lsp::LanguageServers;
use crate::scripts::Scripts;
use crate::team::Team;
use crate::undo::{self, Coverage, Owner, Tracker};

/// The last two exist only where there are hosts, and skills.
pub const BUILTINS: [&str; 9] = [
    Fs::NAME,
    Shell::NAME,
    Web::NAME,
    Memory::NAME,
    Sessions::NAME,
    Plans::NAME,
    Delegate::NAME,
    Transfers::NAME,
    Skills::NAME,
];

/// A served host has a window of its own to mind, so it gets results nearly whole.
const HOST_OUTPUT_BYTES: usize = 4 << 20;

/// Embeddings of tools and skills that are kept for other projects and for servers that are turned off.
const SPARE_VECTORS: usize = 10_000;

/// Holds the current workspace of one folder. A reload puts another in its place.
pub(crate) type WorkspaceSlot = watch::Sender<Arc<Workspace>>;

pub struct Workspace {
    pub config: Config,
    pub bus: Arc<Bus>,
    pub memory: Memory,
    /// As they were at the start.
    pub(crate) profiles: Profiles,
    pub(crate) library: Arc<Library>,
    pub(crate) scripts: Arc<Scripts>,
    pub(crate) diagnostics: Arc<hooks::Diagnostics>,
    pub(crate) undo: undo::Store,
    pub(crate) inventory: Inventory,
    pub(crate) kept: Kept,
    /// The subagents of callers that have no session.
    /// By token, so that no token takes the subagents of another.
    teams: Mutex<HashMap<Option<String>, Arc<Team>>>,
}

/// What a reload hands on to the next workspace.
#[derive(Clone)]
pub(crate) struct Kept {
    pub jobs: Jobs,
    pub stamps: ReadStamps,
    command_times: CommandTimes,
    /// As the user asked for it.
    scope: Scope,
    /// The line of the system prompt that says where and when.
    setting: String,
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

impl Workspace {
    /// Starts every server, and waits for none.
    pub fn start(config: Config, scope: Scope) -> Result<Arc<Self>> {
        let shell =
            if config.places.is_conversation() { "no shell" } else { stratum_shell::LANGUAGE };
        let kept = Kept {
            jobs: Jobs::default(),
            stamps: ReadStamps::default(),
            command_times: CommandTimes::default(),
            scope,
            setting: prompt::setting(&config.places.cwd, shell),
        };
        let lineage = Lineage::new(&config.redactor);
        let (workspace, external) = Self::with_builtins(config, kept, lineage)?;
        workspace.bus.add_external(external);
        Ok(workspace)
    }

    /// Reads the config again, and makes a new workspace of it. If that fails, this one goes on as it was.
    pub(crate) async fn reload(&self) -> Result<Arc<Self>> {
        let mut config = Config::load(self.config.places.clone())?;
        config.add_guests(self.config.guests.clone());
        config.settings.mcp.startup = Startup::Eager;
        config.share_redactor(&self.config.redactor);
        let lineage = Lineage::new(&config.redactor);
        let (next, external) = Self::with_builtins(config, self.kept.clone(), lineage)?;
        // An old server may hold a port or a lock that the new one needs.
        self.bus.remove_external().await;
        next.bus.add_external(external);
        Ok(next)
    }

    /// The same for a hub, whose calls go on. It restarts only the servers that have changed.
    pub fn succeed(&self, config: Config) -> Result<Arc<Self>> {
        let (next, external) = Self::with_builtins(config, self.kept.clone(), self.bus.lineage())?;
        next.bus.take_over(&self.bus, external);
        Ok(next)
    }

    pub fn jobs(&self) -> &Jobs {
        &self.kept.jobs
    }

    fn with_builtins(
        mut config: Config,
        kept: Kept,
        lineage: Arc<Lineage>,
    ) -> Result<(Arc<Self>, Site)> {
        let scope = kept.scope.clone();
        config.settings.tools.sandbox.enabled |= scope.sandbox;
        let tools = &config.settings.tools;
        let places = &config.places;
        let inventory = inventory(&config);
        let has_shell = !places.is_conversation();
        let hosts = if scope.no_ssh || !has_shell { Hosts::default() } else { inventory.hosts() };
        let ssh = (!hosts.0.is_empty()).then(|| Transfers(inventory.clone()));
        let library = Arc::new(Library::load(&config));
        let has_skills = library.for_model().next().is_some();
        let mut names = BUILTINS.to_vec();
        names.retain(|name| {
            (*name != Transfers::NAME || ssh.is_some()) && (*name != Skills::NAME || has_skills)
        });
        let scope = scope.resolve(&names, &config.settings.mcp.servers)?;
        let bus = Bus::new(&config, hosts.clone(), scope, lineage);
        if let Some(confinement) = bus.policy().confinement(false) {
            sandbox::check(&confinement)
                .context("nothing was run. To do without, drop --sandbox and tools.sandbox")?;
        }
        bus.add_builtin(Fs::new(
            hosts.clone(),
            config.redactor.clone(),
            kept.command_times.clone(),
            kept.stamps.clone(),
            places.locks(),
        ));
        if has_shell {
            bus.add_builtin(Shell {
                timeout: Duration::from_millis(tools.bash_timeout.get()),
                max_bytes: tools.exec_max_bytes,
                audit: AuditLog { path: config.audit_log(), redactor: config.redactor.clone() },
                hosts,
                jobs: kept.jobs.clone(),
                times: kept.command_times.clone(),
                secrets: Secrets {
                    variables: config.secret_variables(),
                    redactor: config.redactor.clone(),
                },
            });
        }
        if let Some(transfers) = ssh {
            bus.add_builtin(transfers);
        }
        bus.add_builtin(Web::new(tools.web_fetch.clone(), tools.web_search.clone()));
        let memory = memory(&config);
        bus.add_builtin(memory.clone());
        let meaning = |file: &str| {
            Meaning::new(
                memory.settings().embedder.clone(),
                places.state.join("cache").join(file),
                SPARE_VECTORS,
            )
        };
        if has_skills {
            let skill = |recipe: &Arc<Recipe>| Skill {
                name: recipe.name.clone(),
                description: recipe.description.clone(),
                text: recipe.text(places),
            };
            bus.add_builtin(Skills::new(
                library.for_model().map(skill).collect(),
                &meaning("skills.db"),
            ));
        }
        // With no prefix, its tools could hide a server's own.
        if !bus.scope().no_prefix || bus.scope().tool_search {
            bus.add_builtin(Finder::new(meaning("tools.db")));
        }
        bus.add_builtin(Sessions { store: store(&config), project: places.project.clone() });
        bus.add_builtin(Plans);
        let profiles = Profiles::load(places);
        let offered = profiles.usable().filter(|(_, profile)| profile.is_for_subagents());
        bus.add_builtin(Delegate {
            profiles: offered
                .map(|(name, profile)| (name.clone(), profile.description.clone()))
                .collect(),
        });
        let external = Site::new(&config, inventory.hosts());
        let undo = undo::Store::new(places);
        let diagnostics = hooks::Diagnostics::new(
            LanguageServers::new(&config, bus.policy().confinement(false)),
            &config,
        );
        let scripts = Scripts::new(&config, kept.command_times.clone());
        Ok((
            Arc::new(Self {
                config,
                bus: Arc::new(bus),
                memory,
                profiles,
                library,
                scripts,
                diagnostics,
                undo,
                inventory,
                kept,
                teams: Mutex::default(),
            }),
            external,
        ))
    }

    /// Of the profiles, skills and commands, and of rules that would protect nothing.
    pub fn warnings(&self) -> Vec<String> {
        let idle = self.bus.policy().idle_rules(builtin_tools);
        let idle = idle.map(|rule| {
            format!(
                "the rule {} names no tool, so it does nothing. `stratum mcp tools` lists them.",
                rule.text
            )
        });
        let of_files = [
            profile_warnings(&self.profiles, &self.config),
            self.library.warnings.clone(),
            self.diagnostics.servers.warnings.clone(),
        ];
        of_files.into_iter().flatten().chain(idle).collect()
    }

    /// Ends all that it started.
    pub async fn close(&self) {
        self.bus.close().await;
        self.kept.jobs.stop_all().await;
        self.diagnostics.servers.stop().await;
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

    /// For one call of an MCP client, which has no turns.
    pub fn track_call(&self, caller: &Caller) -> Tracker {
        let tracker = Tracker::new(&self.undo, &self.config.redactor);
        tracker.start(
            Owner { session: caller.session.clone(), ..Owner::default() },
            self.coverage(Coverage::Builtins),
        );
        tracker
    }

    pub(crate) fn team_of(&self, token: Option<&str>) -> Arc<Team> {
        let mut teams = lock(&self.teams);
        Arc::clone(
            teams.entry(token.map(String::from)).or_insert_with(|| Team::new(&self.config, 0)),
        )
    }

    pub(crate) fn coverage(&self, wanted: Coverage) -> Coverage {
        if self.config.settings.tools.undo { wanted } else { Coverage::None }
    }

    /// What every agent here starts from.
    pub(crate) fn setup(
        &self,
        router: Arc<Router>,
        caller: Caller,
        authority: Authority,
        output: Arc<dyn Output>,
    ) -> Setup {
        Setup {
            bus: Arc::clone(&self.bus),
            router,
            settings: self.config.settings.agent.clone(),
            setting: self.kept.setting.clone(),
            role: String::new(),
            caller,
            authority,
            budget: Budget::default(),
            audience: Arc::new(Nobody),
            output,
            hooks: vec![
                Arc::new(hooks::RunScripts::new(&self.scripts)),
                self.diagnostics.clone(),
                Arc::new(Instructions::read(&self.config)),
                Arc::new(hooks::Skills {
                    library: Arc::clone(&self.library),
                    places: self.config.places.clone(),
                }),
            ],
            file_calls: file_calls(),
        }
    }
}

/// Of broken profiles, and of the names in them that match no tool.
pub fn profile_warnings(profiles: &Profiles, config: &Config) -> Vec<String> {
    let tools = LazyCell::new(builtin_tools);
    let matches_a_tool = |name: &str| match name.strip_prefix("mcp__") {
        Some(rest) => {
            let server = rest.split("__").next().unwrap_or(rest);
            let plain = |name: &str| name.replace(|char: char| !char.is_ascii_alphanumeric(), "_");
            server.contains('*')
                || config
                    .settings
                    .mcp
                    .servers
                    .iter()
                    .any(|known| plain(&known.name) == plain(server))
        }
        None => {
            name.starts_with("mcp")
                || profile::globs([name])
                    .is_ok_and(|glob| tools.iter().any(|tool| glob.is_match(tool)))
        }
    };
    let idle = profiles.by_name.values().filter_map(|found| {
        let (path, profile) = (found.path.as_ref()?, found.profile.as_ref().ok()?);
        let allowed = profile.allowed_tools.iter().flat_map(Tools::written);
        let forbidden = profile
            .disallowed_tools
            .iter()
            .flat_map(Tools::written)
            .filter_map(|name| name.split('(').next());
        let idle: Vec<_> = allowed.chain(forbidden).filter(|name| !matches_a_tool(name)).collect();
        (!idle.is_empty()).then(|| {
            format!(
                "{}: no tool matches {}. `stratum mcp tools` lists them.",
                config.places.shown(path),
                idle.join(", ")
            )
        })
    });
    profiles.warnings().chain(idle).collect()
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
        of::<Skills>,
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
pub(crate) fn attachment(path: &str, cwd: &Path) -> UserCall {
    let is_folder = files::resolve(cwd, Path::new(path)).is_dir();
    let tool = if is_folder { "list_directory" } else { "read_file" };
    UserCall { typed: format!("@{path}"), tool, arguments: json!({ "path": path }) }
}

/// The call that shows a model these lines of a file.
pub(crate) fn excerpt(path: &str, lines: RangeInclusive<usize>) -> UserCall {
    let (first, last) = lines.into_inner();
    let arguments = json!({ "path": path, "offset": first, "limit": last - first + 1 });
    UserCall { typed: format!("@{path}:{first}-{last}"), tool: "read_file", arguments }
}

/// The call that runs a `!command`.
pub(crate) fn shell_call(typed: &str, command: &str) -> UserCall {
    UserCall { typed: typed.into(), tool: "exec", arguments: json!({ "command": command }) }
}
