//! The keys of `.stratumrc.json` and their defaults. Times are in milliseconds.

use std::num::{NonZeroU16, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stratum_protocol::Effort;
use stratum_web::{FetchSettings, SearchSettings};

use super::Rule;
use super::hooks::{Hooks, OtherAgent};
use super::limits::{Environment, GuardedCommands, Session};

/// Gives a section its defaults next to its keys. Any key may be missing from any one file.
macro_rules! section {
    ($name:ident { $($(#[$doc:meta])* $key:ident: $type:ty = $default:expr),* $(,)? }) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
        #[serde(default, rename_all = "camelCase", expecting = "an object")]
        pub struct $name { $($(#[$doc])* pub $key: $type,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

pub(super) use section;

pub const SCHEMA_VERSION: u64 = 1;

section!(Settings {
    schema_version: u64 = SCHEMA_VERSION,
    provider: Providers = Providers::default(),
    agent: Agent = Agent::default(),
    agents: Agents = Agents::default(),
    memory: Memory = Memory::default(),
    skills: Skills = Skills::default(),
    tools: Tools = Tools::default(),
    mcp: Mcp = Mcp::default(),
    ssh: Ssh = Ssh::default(),
    environments: IndexMap<String, Environment> = IndexMap::new(),
    session: Session = Session::default(),
    lsp: Lsp = Lsp::default(),
    /// Commands to run at events, in Claude Code's format.
    hooks: Hooks = Hooks::new(),
    /// Also run the hooks in the settings of these agents.
    hooks_from: Vec<OtherAgent> = Vec::new(),
    tui: Tui = Tui::default(),
    logging: Logging = Logging::default(),
});

section!(Providers {
    default: Option<String> = None,
    providers: IndexMap<String, Provider> = IndexMap::new(),
    fallback: Fallback = Fallback::Automatic(true),
    retry: Retry = Retry::default(),
    /// How soon a provider that failed is looked at again.
    health_check_ms: u64 = 30_000,
});

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(untagged, expecting = "expected true, false or a list of provider aliases")]
pub enum Fallback {
    Automatic(bool),
    To(Vec<String>),
}

section!(Retry {
    /// Tries after the first, for each provider.
    attempts: u32 = 3,
    /// Doubles with each try.
    delay_ms: u64 = 500,
    /// A longer `Retry-After` is not waited for.
    max_wait_ms: u64 = 60_000,
});

section!(Provider {
    r#type: ProviderType = ProviderType::OpenaiCompatible,
    base_url: Option<String> = None,
    model: Option<String> = None,
    api_key: Option<String> = None,
    context_window: Option<NonZeroUsize> = None,
    max_tokens: Option<NonZeroUsize> = None,
    temperature: Option<f64> = None,
    top_p: Option<f64> = None,
    reasoning_effort: Option<Effort> = None,
    headers: IndexMap<String, String> = IndexMap::new(),
    /// More fields for each request. `null` takes one of Stratum's out.
    extra_body: Map<String, Value> = Map::new(),
    /// Send `null`, not `""`, as the content of a message that only calls tools.
    null_content: bool = false,
    tool_mode: ToolMode = ToolMode::Auto,
    timeouts: Timeouts = Timeouts::default(),
    models: IndexMap<String, Model> = IndexMap::new(),
    pricing: Option<Pricing> = None,
});

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProviderType {
    OpenaiCompatible,
}

// 0 turns a limit off. The defaults depend on whether the server is local.
section!(Timeouts {
    connect_ms: Option<u64> = None,
    headers_ms: Option<u64> = None,
    idle_ms: Option<u64> = None,
});

section!(Model {
    context_window: Option<NonZeroUsize> = None,
    tool_mode: Option<ToolMode> = None,
    temperature: Option<f64> = None,
    top_p: Option<f64> = None,
    reasoning_effort: Option<Effort> = None,
    /// Whether it takes images. If it is not set, the server is asked.
    vision: Option<Vision> = None,
    /// These two add to the provider's.
    headers: IndexMap<String, String> = IndexMap::new(),
    extra_body: Map<String, Value> = Map::new(),
});

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(untagged, expecting = "expected true or false")]
pub enum Vision {
    Flag(bool),
    /// How the TypeScript Stratum says `true`.
    Object(Map<String, Value>),
}

/// How the model calls tools. `guided` holds each reply to a JSON schema, and `auto` chooses it for small models.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolMode {
    Auto,
    Native,
    Guided,
}

// USD for a million tokens.
section!(Pricing {
    input: f64 = 0.0,
    output: f64 = 0.0,
    cached_input: Option<f64> = None,
});

section!(Agent {
    max_iterations: NonZeroUsize = const { NonZeroUsize::new(50).unwrap() },
    /// How often a call may be repeated with the same result.
    max_tool_retries: usize = 3,
    compression_threshold: Share = Share(0.8),
    compression_keep_rounds: usize = 6,
    compressor_model: Option<String> = None,
});

section!(Agents {
    default_profile: String = "general".into(),
    max_concurrency: NonZeroU16 = NonZeroU16::MIN,
    subagent_max_iterations: NonZeroUsize = const { NonZeroUsize::new(50).unwrap() },
    subagent_timeout_ms: NonZeroU64 = const { NonZeroU64::new(1_800_000).unwrap() },
});

section!(Memory {
    project_file: Option<PathBuf> = None,
    global_file: Option<PathBuf> = None,
    decisions_file: Option<PathBuf> = None,
    vector_db: Option<PathBuf> = None,
    /// A model of huggingface.co, a folder, or `none`.
    embedding_model: String = "sentence-transformers/all-MiniLM-L6-v2".into(),
    /// Accepted, and not needed: the model tells.
    embedding_dimension: Option<usize> = None,
    embedding_endpoint: stratum_index::Endpoint = Default::default(),
    retrieval_top_k: NonZeroUsize = const { NonZeroUsize::new(5).unwrap() },
    similarity_threshold: Share = Share(0.9),
    auto_extract: bool = false,
    extraction_model: Option<String> = None,
});

section!(Skills { enabled: bool = true });

/// A share of a whole: above 0, and at most 1.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(try_from = "f64")]
pub struct Share(f64);

impl Share {
    pub fn get(self) -> f32 {
        self.0 as f32
    }

    pub fn of(self, whole: usize) -> usize {
        (whole as f64 * self.0) as usize
    }
}

impl TryFrom<f64> for Share {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        let valid = share > 0.0 && share <= 1.0;
        valid
            .then_some(Self(share))
            .ok_or(format!("{share} is not between 0 and 1 (0.8 means 80%)"))
    }
}

section!(Tools {
    confirm_destructive: bool = true,
    bash_timeout: NonZeroU64 = const { NonZeroU64::new(120_000).unwrap() },
    exec_max_bytes: usize = 1 << 20,
    audit_log: AuditLog = AuditLog::Enabled(true),
    /// Added to the built-in rules.
    destructive_patterns: Vec<String> = Vec::new(),
    /// More commands that change nothing, such as `mytool status`.
    read_only_commands: Vec<String> = Vec::new(),
    /// Its defaults hold only once it is set.
    guarded_commands: Option<GuardedCommands> = None,
    /// Globs of files that need no protection.
    sensitive_path_allowlist: Vec<String> = Vec::new(),
    permissions: Permissions = Permissions::default(),
    /// `true` stands for `{"enabled": true}`.
    #[schemars(with = "SandboxOrFlag")]
    sandbox: Sandbox = Sandbox::default(),
    undo: bool = true,
    redaction: Redaction = Redaction::default(),
    web_fetch: FetchSettings = FetchSettings::default(),
    web_search: SearchSettings = SearchSettings::default(),
});

section!(Redaction {
    /// More text to mask.
    extra_patterns: Vec<Literal> = Vec::new(),
});

section!(Literal {
    /// Of at least four characters.
    value: String = String::new(),
    reason: String = String::new(),
});

section!(Permissions {
    allow: Vec<Rule> = Vec::new(),
    ask: Vec<Rule> = Vec::new(),
    deny: Vec<Rule> = Vec::new(),
});

section!(Sandbox {
    /// An object with no `enabled` means `true`.
    enabled: bool = false,
    network: bool = true,
    /// Besides the project and the temporary folder.
    writable_paths: Vec<PathBuf> = Vec::new(),
});

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it is only described")]
enum SandboxOrFlag {
    Flag(bool),
    Sandbox(Sandbox),
}

section!(Ssh {
    hosts: IndexMap<String, stratum_ssh::Settings> = IndexMap::new(),
});

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(untagged, expecting = "expected true, false or a path")]
pub enum AuditLog {
    Enabled(bool),
    At(PathBuf),
}

section!(Mcp {
    startup: Startup = Startup::Lazy,
    install_dir: Option<PathBuf> = None,
    auto_install: bool = true,
    /// 0 turns it off.
    heartbeat_interval: u64 = 30_000,
    read_only_tools: IndexMap<String, Vec<String>> = IndexMap::new(),
    servers: Vec<McpServer> = Vec::new(),
    serve: Serve = Serve::default(),
});

section!(Serve {
    /// The calls that one token may have running on one server.
    calls_per_server: NonZeroUsize = const { NonZeroUsize::new(256).unwrap() },
    calls_per_token: NonZeroUsize = const { NonZeroUsize::new(2048).unwrap() },
    /// How long running calls may take after SIGTERM.
    drain_timeout: u64 = 30_000,
    /// Of one file of the hub's audit log.
    audit_max_bytes: NonZeroU64 = const { NonZeroU64::new(32 << 20).unwrap() },
    audit_max_files: NonZeroUsize = const { NonZeroUsize::new(10).unwrap() },
});

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Startup {
    Lazy,
    Eager,
}

section!(McpServer {
    name: String = String::new(),
    enabled: bool = true,
    command: Option<String> = None,
    /// An npm spec, or `pypi:<spec>`.
    package: Option<String> = None,
    args: Vec<String> = Vec::new(),
    env: IndexMap<String, String> = IndexMap::new(),
    cwd: Option<PathBuf> = None,
    /// The host that its command runs on, as `ssh:<alias>`.
    target: Option<String> = None,
    url: Option<String> = None,
    headers: IndexMap<String, String> = IndexMap::new(),
    oauth: OAuth = OAuth::default(),
    /// Negotiated if it is not set.
    protocol_version: Option<String> = None,
    include_tools: Option<Vec<String>> = None,
    exclude_tools: Vec<String> = Vec::new(),
    approval: Approval = Approval::Destructive,
    /// A tool that changes asks until `stratum mcp approve`.
    pin_tools: bool = true,
    startup_timeout: u64 = 15_000,
    tool_timeout: u64 = 120_000,
});

section!(OAuth {
    client_id: Option<String> = None,
    client_secret: Option<String> = None,
    client_metadata_url: Option<String> = None,
    scopes: Vec<String> = Vec::new(),
    /// 0 takes any that is free.
    callback_port: u16 = 0,
});

/// Which of a server's tools ask first.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    Destructive,
    Always,
    Never,
}

section!(Lsp {
    enabled: bool = false,
    /// For one check.
    timeout_ms: NonZeroU64 = const { NonZeroU64::new(3000).unwrap() },
    /// For a server's start, and its first check.
    startup_timeout_ms: NonZeroU64 = const { NonZeroU64::new(15_000).unwrap() },
    max_diagnostics: NonZeroUsize = const { NonZeroUsize::new(20).unwrap() },
    severity: Severity = Severity::Error,
    /// With none, each preset that is installed.
    servers: IndexMap<String, LspServer> = IndexMap::new(),
});

/// The least that is reported. The numbers are the protocol's.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error = 1,
    Warning = 2,
}

// What is left out comes from the preset of the same name.
section!(LspServer {
    command: Option<String> = None,
    args: Option<Vec<String>> = None,
    /// Each with its dot.
    extensions: Option<Vec<String>> = None,
    env: IndexMap<String, String> = IndexMap::new(),
    initialization_options: Value = Value::Null,
});

section!(Tui {
    notify: Notify = Notify::Auto,
    /// A shorter turn ends in silence.
    notify_after_ms: u64 = 10_000,
    /// Whether the terminal's title shows what the agent is doing.
    title: bool = true,
    theme: Option<Theme> = None,
});

/// `auto` is the bell, and a desktop notification where the terminal makes one.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Notify {
    Auto,
    Bell,
    Off,
}

/// That of the terminal, which is asked if this is not set.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    Dark,
    Light,
}

section!(Logging {
    level: Level = Level::Info,
    stderr: bool = false,
    redact: bool = true,
    file: LogFile = LogFile::default(),
});

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warn,
    Error,
    #[serde(alias = "off")]
    Silent,
}

section!(LogFile {
    enabled: bool = true,
    dir: Option<PathBuf> = None,
    max_bytes: NonZeroUsize = const { NonZeroUsize::new(5 << 20).unwrap() },
    max_files: NonZeroUsize = const { NonZeroUsize::new(5).unwrap() },
});
