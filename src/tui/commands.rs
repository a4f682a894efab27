//! The slash commands. The palette and `/help` are made from this table.

use clap::Parser;
use stratum_kit::text::count;

use super::chat::{Chat, Effect};
use super::dialog::{Dialog, Picked};
use super::errands::Errand;
use super::menu::{Choice, Menu};
use super::text::amount;
use super::{mentions, prompts};
use crate::agent::{Fill, Job, Query};
use crate::app::Opening;
use crate::init::Init;
use crate::provider::Guidance;
use stratum_hub::bus::ServerInfo;

pub struct Command {
    pub name: &'static str,
    arguments: &'static str,
    help: &'static str,
    pub run: fn(&mut Chat, &str),
}

pub const COMMANDS: &[Command] = &[
    Command { name: "/help", arguments: "", help: "Show the commands and keys", run: help },
    Command {
        name: "/plan",
        arguments: "[task|off]",
        help: "Plan first, and work once you approve",
        run: plan,
    },
    Command {
        name: "/model",
        arguments: "[name]",
        help: "Choose one of the server's models",
        run: model,
    },
    Command {
        name: "/provider",
        arguments: "[name]",
        help: "Change to another provider",
        run: provider,
    },
    Command {
        name: "/tools",
        arguments: "",
        help: "List the tools, by server",
        run: |chat, _| chat.ask(Query::Tools),
    },
    Command {
        name: "/mcp",
        arguments: "[reload]",
        help: "Show the MCP servers, or restart them",
        run: mcp,
    },
    Command {
        name: "/agents",
        arguments: "",
        help: "List the profiles of subagents",
        run: |chat, _| chat.effects.push(Effect::ListProfiles),
    },
    Command {
        name: "/subagents",
        arguments: "[name]",
        help: "Read what a subagent did",
        run: subagents,
    },
    Command {
        name: "/jobs",
        arguments: "[stop <id>]",
        help: "List background commands, or stop one",
        run: jobs,
    },
    Command {
        name: "/init",
        arguments: "[--force]",
        help: "Study the project, and write STRATUM.md",
        run: init,
    },
    Command {
        name: "/memory",
        arguments: "[action]",
        help: "Decisions: list, search <words>, forget <id>",
        run: memory,
    },
    Command {
        name: "/diff",
        arguments: "",
        help: "Show what the latest turn changed",
        run: |chat, _| when_idle(chat, Errand::Diff),
    },
    Command {
        name: "/undo",
        arguments: "",
        help: "Take those changes back",
        run: |chat, _| when_idle(chat, Errand::Undo),
    },
    Command { name: "/context", arguments: "", help: "Show what fills the context", run: context },
    Command {
        name: "/compact",
        arguments: "",
        help: "Summarise the earlier steps now",
        run: |chat, _| chat.queue(Job::Compact),
    },
    Command {
        name: "/clear",
        arguments: "",
        help: "Start a new session",
        run: |chat, _| chat.effects.push(Effect::Open(Opening::New)),
    },
    Command {
        name: "/sessions",
        arguments: "[id]",
        help: "Go on with a saved session",
        run: sessions,
    },
    Command {
        name: "/quit",
        arguments: "",
        help: "Leave",
        run: |chat, _| chat.effects.push(Effect::Quit),
    },
];

const KEYS: [(&str, &str); 9] = [
    ("Enter", "Send. During a turn, it steers"),
    ("Ctrl-J, Alt-Enter", "New line, as is \\ then Enter"),
    ("Esc, Ctrl-C", "Stop the turn"),
    ("Ctrl-O", "Show folded output; again for earlier"),
    ("Up, Down, Ctrl-R", "Earlier messages"),
    ("@path", "Attach a file"),
    ("!command", "Run it, and show the model"),
    ("Ctrl-Z", "Suspend"),
    ("Ctrl-D", "Leave"),
];

pub fn choices(servers: &[ServerInfo]) -> Vec<Choice> {
    let prompts = prompts::all(servers).map(|prompt| {
        Choice::new(&prompt.command, prompt.prompt.description.as_deref().unwrap_or_default())
    });
    COMMANDS.iter().map(|command| Choice::new(command.name, command.help)).chain(prompts).collect()
}

fn plan(chat: &mut Chat, task: &str) {
    match task {
        "" | "off" if !chat.bar.plan.stage.is_open() => {
            chat.transcript.warn("No plan is open. Start one with: /plan <task>")
        }
        "" => chat.queue(Job::ResumePlan(None)),
        "off" => {
            chat.transcript.note("The plan is dropped.");
            chat.queue(Job::DropPlan);
        }
        _ => chat.queue(Job::Plan {
            task: task.into(),
            attachments: mentions::attachments(task, &chat.cwd),
        }),
    }
}

fn subagents(chat: &mut Chat, name: &str) {
    match chat.subagents.choices() {
        _ if !name.is_empty() => chat.picked(Picked::Subagent, name.into()),
        choices if choices.is_empty() => chat.transcript.note("This session has had no subagent."),
        choices => chat.dialog = Some(Dialog::pick(Picked::Subagent, Menu::new(choices))),
    }
}

fn init(chat: &mut Chat, flags: &str) {
    match Init::try_parse_from(["/init"].into_iter().chain(flags.split_whitespace())) {
        Ok(_) if chat.is_busy() => {
            chat.transcript.warn("/init needs a turn of its own. Wait, or press Esc.")
        }
        Ok(init) => chat.effects.push(Effect::Study(init, format!("/init {flags}"))),
        Err(_) => chat.transcript.warn("Write it as: /init [--force] [--dry-run]"),
    }
}

fn when_idle(chat: &mut Chat, errand: Errand) {
    match chat.is_busy() {
        true => chat.transcript.warn("A turn is running. Wait, or press Esc."),
        false => chat.effects.push(Effect::Run(errand)),
    }
}

fn memory(chat: &mut Chat, action: &str) {
    let errand =
        match action.split_once(' ').map_or((action, ""), |(verb, rest)| (verb, rest.trim())) {
            ("" | "list", "") => Errand::ListDecisions,
            ("search", query) if !query.is_empty() => {
                Errand::SearchDecisions(query.trim_matches('"').into())
            }
            ("forget", id) if !id.is_empty() => Errand::Forget(id.into()),
            _ => {
                return chat.transcript.warn(
                    "Write it as: /memory list, /memory search <words> or /memory forget <id>",
                );
            }
        };
    chat.effects.push(Effect::Run(errand));
}

fn jobs(chat: &mut Chat, action: &str) {
    match action.split_whitespace().collect::<Vec<_>>()[..] {
        [] => chat.effects.push(Effect::ListJobs),
        ["stop", id] => chat.effects.push(Effect::StopJob(id.into())),
        _ => chat.transcript.warn("Write it as: /jobs [stop <id>]"),
    }
}

fn mcp(chat: &mut Chat, action: &str) {
    let entry = |server: &ServerInfo| {
        let facts = [
            Some(server.state.to_string()),
            Some(server.kind.to_string()),
            server.protocol.clone(),
            Some(count(server.tools, "tool")),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        (server.name.clone(), format!("{facts}\n{}", server.error.as_deref().unwrap_or_default()))
    };
    match action {
        "" => chat
            .transcript
            .listing("MCP servers", &chat.bar.servers.iter().map(entry).collect::<Vec<_>>()),
        "reload" => chat.effects.push(Effect::ReloadServers),
        _ => chat.transcript.warn("Write it as: /mcp [reload]"),
    }
}

fn help(chat: &mut Chat, _: &str) {
    let entry = |command: &Command| {
        (format!("{} {}", command.name, command.arguments), command.help.into())
    };
    chat.transcript.listing("Commands", &COMMANDS.iter().map(entry).collect::<Vec<_>>());
    chat.transcript.listing("Keys", &KEYS.map(|(keys, meaning)| (keys.into(), meaning.into())));
}

fn model(chat: &mut Chat, name: &str) {
    if name.is_empty() { chat.ask(Query::Models) } else { chat.picked(Picked::Model, name.into()) }
}

fn provider(chat: &mut Chat, alias: &str) {
    if alias.is_empty() {
        let mut menu = Menu::new(chat.providers.clone());
        menu.select(&chat.bar.status.provider);
        chat.dialog = Some(Dialog::pick(Picked::Provider, menu));
    } else {
        chat.picked(Picked::Provider, alias.into());
    }
}

fn sessions(chat: &mut Chat, id: &str) {
    if id.is_empty() {
        chat.effects.push(Effect::ListSessions)
    } else {
        chat.picked(Picked::Session, id.into())
    }
}

fn context(chat: &mut Chat, _: &str) {
    let status = &chat.bar.status;
    let (Fill { system, tools, conversation }, window) = (status.fill, status.context_window);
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
        let bar = "█".repeat((tokens * 20).div_ceil(window.max(1)).min(20));
        (name.into(), format!("{:>6} {bar}", amount(tokens)))
    });
    let title = format!(
        "Context: about {} of {window} tokens ({}%)",
        status.context_tokens,
        chat.bar.percent()
    );
    let mode = ("Tool mode".into(), Guidance::describe(status.guidance));
    chat.transcript.listing(&title, &[&entries[..], &[mode]].concat());
}
