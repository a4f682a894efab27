//! The command line.

mod acp;
mod agents;
mod asking;
mod audit;
mod chat;
mod config;
mod doctor;
mod init;
mod loader;
mod logs;
mod mcp;
mod memory;
mod options;
mod policy;
mod provider;
mod run;
mod sessions;
mod skills;
mod ssh;
mod undo;
mod web;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use crate::term;
use loader::Loader;
use stratum_hub::config::{Places, nearest};
use stratum_kit::files;

/// As much as the main thread has, since the same work runs on the others.
const STACK_BYTES: usize = 8 << 20;

/// A terminal agent and MCP hub for any OpenAI-compatible model server.
#[derive(Parser)]
#[command(
    name = "stratum",
    version,
    after_help = "Examples:\n  stratum\n  stratum \"fix the failing test\"\n  stratum run \"why does the build fail?\"\n  stratum doctor"
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "Chat options")]
    chat: chat::Args,
    #[command(flatten, next_help_heading = None)]
    loader: Loader,
    /// Work as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Open the chat. `stratum` alone does too
    #[command(
        after_help = "Examples:\n  stratum chat --continue\n  stratum chat --provider desk --sandbox"
    )]
    Chat(chat::Args),
    /// Do one task and print the answer
    Run(run::Args),
    /// Serve an editor, with the Agent Client Protocol on stdio
    Acp(acp::Args),
    /// Use Stratum in your browser
    #[command(after_help = "Examples:\n  stratum web\n  stratum web --port 7070 --no-open")]
    Web(web::Args),
    /// Study this project, and write or update its STRATUM.md
    #[command(after_help = "Examples:\n  stratum init --dry-run\n  stratum init")]
    Init(init::Args),
    /// List, search, add and forget saved decisions
    #[command(
        subcommand,
        after_help = "Examples:\n  stratum memory add \"Use pnpm\" \"It halves the install\"\n  stratum memory search \"package manager\""
    )]
    Memory(memory::Command),
    /// List, search, resume, export and delete saved conversations
    #[command(
        subcommand,
        after_help = "Examples:\n  stratum sessions list --last 5\n  stratum sessions prune --older 14d"
    )]
    Sessions(sessions::Command),
    /// List the profiles of subagents
    #[command(subcommand)]
    Agents(agents::Command),
    /// List the skills
    #[command(subcommand)]
    Skills(skills::Command),
    /// Add, choose and inspect model servers
    #[command(
        subcommand,
        after_help = "Examples:\n  stratum provider add desk --base-url http://localhost:11434/v1 --global\n  stratum provider models"
    )]
    Provider(provider::Command),
    /// List the providers and check that they answer
    Providers(options::Listing),
    /// Manage MCP servers, and offer them all to other agents
    #[command(
        subcommand,
        after_help = "Examples:\n  stratum mcp import ~/.claude.json\n  stratum mcp serve --http 7777"
    )]
    Mcp(mcp::Command),
    /// See who has called what through the hub
    #[command(
        after_help = "Examples:\n  stratum audit --token ci --since 2h\n  stratum audit --tool 'mcp__db__*' --json"
    )]
    Audit(audit::Args),
    /// List, trust and import SSH hosts
    #[command(subcommand, after_help = "Examples:\n  stratum ssh import\n  stratum ssh trust web")]
    Ssh(ssh::Command),
    /// Take back what the latest turn changed in this project
    #[command(after_help = "Examples:\n  stratum undo --diff\n  stratum undo --yes")]
    Undo(undo::Args),
    /// Accept the settings of this project that need your trust
    Trust(policy::TrustArgs),
    /// See why a call is allowed, asks or is denied
    #[command(subcommand)]
    Policy(policy::Command),
    /// Read and change settings
    #[command(
        subcommand,
        after_help = "Examples:\n  stratum config get provider\n  stratum config set agent.maxIterations 80 --global"
    )]
    Config(config::Command),
    /// Find and read the log
    #[command(subcommand)]
    Logs(logs::Command),
    /// Check the config, the model, the servers and the hosts, and say how to fix them
    Doctor(options::Listing),
    /// Print the completions for a shell
    #[command(
        after_help = "Examples:\n  source <(stratum completions bash)\n  stratum completions fish > ~/.config/fish/completions/stratum.fish"
    )]
    Completions { shell: clap_complete::Shell },
}

/// Scripts rely on these numbers. clap gives 2 for wrong usage.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Unfinished = 3,
    Interrupted = 130,
}

/// Runs the `stratum` command.
pub fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut builder = match &cli.command {
        // With one thread, a host's large result would hold up every other host.
        Some(Command::Mcp(command)) if command.serves_many() => Builder::new_multi_thread(),
        // One thread starts sooner and answers quicker.
        _ => Builder::new_current_thread(),
    };
    let runtime = builder.thread_stack_size(STACK_BYTES).enable_all().build();
    let exit = runtime.map_err(Into::into).and_then(|runtime| {
        let exit = runtime.block_on(dispatch(cli));
        // A thread may still be waiting for input that will never come.
        runtime.shutdown_background();
        exit
    });
    ExitCode::from(exit.unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        term::error(format!("{error:#}"));
        Exit::Failed
    }) as u8)
}

async fn dispatch(Cli { command, chat, loader, dir }: Cli) -> Result<Exit> {
    if let Some(dir) = dir {
        let dir = files::expand_tilde(&dir);
        std::env::set_current_dir(&dir)
            .with_context(|| format!("-C: cannot enter {}", dir.display()))?;
    }
    if let Some(word) = chat.stray_word() {
        let commands = Cli::command();
        let meant = nearest(word, commands.get_subcommands().map(clap::Command::get_name));
        let hint = meant
            .map_or("`stratum --help` lists them.".into(), |name| format!("Did you mean {name}?"));
        term::error(format!(
            "{word} is not a command. {hint} To send it as a message: stratum chat {word}"
        ));
        return Ok(Exit::Usage);
    }
    if command.is_some() && chat != chat::Args::default() {
        term::error("options go after the command, as in `stratum run --model <name> \"<task>\"`");
        return Ok(Exit::Usage);
    }
    match command.unwrap_or(Command::Chat(chat)) {
        Command::Chat(args) => return chat::start(args, loader).await,
        Command::Run(args) => return run::run(args, loader).await,
        Command::Acp(args) => acp::run(args, loader).await?,
        Command::Web(args) => web::run(args, loader).await?,
        Command::Init(args) => return init::run(args, loader).await,
        Command::Memory(command) => {
            return tokio::task::spawn_blocking(move || memory::run(command, &loader.load()?))
                .await?;
        }
        Command::Mcp(command) => return mcp::run(command, loader).await,
        Command::Sessions(command) => return sessions::run(command, loader).await,
        Command::Ssh(command) => return ssh::run(command, &loader.load()?).await,
        Command::Undo(args) => return undo::run(args, loader).await,
        Command::Policy(command) => return policy::run(command, loader).await,
        Command::Doctor(listing) => return doctor::run(listing, loader).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "stratum", &mut script);
            term::out(&String::from_utf8(script)?)?
        }
        Command::Trust(args) => policy::trust(args)?,
        Command::Provider(
            command @ provider::Command::Add(provider::add::Args { global: true, .. }),
        ) => provider::run(command, &loader.load_trusted_part(Places::find()?)?).await?,
        Command::Provider(command) => provider::run(command, &loader.load()?).await?,
        Command::Providers(listing) => {
            provider::run(provider::Command::List(listing), &loader.load()?).await?
        }
        Command::Agents(command) => agents::run(command, &loader.inspect()?)?,
        Command::Skills(command) => skills::run(command, &loader.inspect()?)?,
        Command::Config(command) => config::run(command, loader)?,
        Command::Audit(args) => audit::run(&args, &loader.load_trusted_part(Places::find()?)?)?,
        Command::Logs(command) => logs::run(command, &loader.load_trusted_part(Places::find()?)?)?,
    }
    Ok(Exit::Done)
}
