//! The built-in slash commands.

use std::path::Path;

use stratum_protocol::{Effort, Mode, Opening};

use super::{Action, Inquiry, Job, Parts, first_word, message};
use crate::init::Init;

pub struct Command {
    pub name: &'static str,
    pub hint: &'static str,
    pub description: &'static str,
    /// What is shown after a mistake, where that is more than the hint.
    pub usage: Option<&'static str>,
    /// Takes the arguments and the working directory. `None` if the arguments are wrong.
    pub parse: fn(&str, &Path) -> Option<Action>,
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "/help",
        hint: "",
        description: "Show the commands and keys",
        usage: None,
        parse: |_, _| now(Inquiry::Help),
    },
    Command {
        name: "/plan",
        hint: "[task|off]",
        description: "Plan first, and work once you approve",
        usage: None,
        parse: plan,
    },
    Command {
        name: "/todo",
        hint: "",
        description: "Show the list that the model keeps",
        usage: None,
        parse: |_, _| now(Inquiry::Todos),
    },
    Command {
        name: "/model",
        hint: "[name]",
        description: "Choose one of the server's models",
        usage: None,
        parse: |name, _| {
            if name.is_empty() {
                now(Inquiry::Models)
            } else {
                in_order(Job::UseModel(name.into()))
            }
        },
    },
    Command {
        name: "/provider",
        hint: "[name]",
        description: "Change to another provider",
        usage: None,
        parse: |name, _| {
            if name.is_empty() {
                now(Inquiry::Providers)
            } else {
                in_order(Job::UseProvider(name.into()))
            }
        },
    },
    Command {
        name: "/effort",
        hint: "[level]",
        description: "Set how hard the model thinks",
        usage: Some("[default|none|minimal|low|medium|high|xhigh|max]"),
        parse: effort,
    },
    Command {
        name: "/permissions",
        hint: "[mode]",
        description: "Choose what the agent may do unasked",
        usage: Some("[read-only|ask-edits|default|allow-all|deny]"),
        parse: |name, _| {
            let mode = Mode::ALL.into_iter().find(|mode| mode.name() == name);
            now(Inquiry::Permissions(mode)).filter(|_| mode.is_some() || name.is_empty())
        },
    },
    Command {
        name: "/tools",
        hint: "",
        description: "List the tools, by server",
        usage: None,
        parse: |_, _| now(Inquiry::Tools),
    },
    Command {
        name: "/profile",
        hint: "[name]",
        description: "Choose which tools the agent has",
        usage: None,
        parse: |name, _| {
            if name.is_empty() {
                now(Inquiry::ToolSets)
            } else {
                in_order(Job::UseToolSet(name.into()))
            }
        },
    },
    Command {
        name: "/env",
        hint: "",
        description: "List the environments and their rules",
        usage: None,
        parse: |_, _| now(Inquiry::Environments),
    },
    Command {
        name: "/mcp",
        hint: "[reload]",
        description: "Show MCP servers, or reload the config",
        usage: None,
        parse: mcp,
    },
    Command {
        name: "/agents",
        hint: "",
        description: "List the profiles of subagents",
        usage: None,
        parse: |_, _| now(Inquiry::Profiles),
    },
    Command {
        name: "/skills",
        hint: "",
        description: "List the skills",
        usage: None,
        parse: |_, _| now(Inquiry::Skills),
    },
    Command {
        name: "/subagents",
        hint: "[name]",
        description: "Read what a subagent did",
        usage: None,
        parse: |name, _| now(Inquiry::Subagents(name.into())),
    },
    Command {
        name: "/jobs",
        hint: "[stop <id>]",
        description: "List background commands, or stop one",
        usage: None,
        parse: jobs,
    },
    Command {
        name: "/init",
        hint: "[--force]",
        description: "Study the project, and write STRATUM.md",
        usage: Some("[--force] [--dry-run]"),
        parse: init,
    },
    Command {
        name: "/memory",
        hint: "[action]",
        description: "Decisions: list, search <words>, forget <id>",
        usage: Some("list, /memory search <words> or /memory forget <id>"),
        parse: memory,
    },
    Command {
        name: "/diff",
        hint: "[session]",
        description: "Show what the latest turn changed, or all turns",
        usage: None,
        parse: |words, _| match words {
            "session" | "all" => in_order(Job::DiffSession),
            _ => alone(words, Job::Diff),
        },
    },
    Command {
        name: "/undo",
        hint: "",
        description: "Take the latest turn's changes back",
        usage: None,
        parse: |words, _| alone(words, Job::Undo),
    },
    Command {
        name: "/rewind",
        hint: "[number]",
        description: "Go back to an earlier message",
        usage: Some("[<number> [both|conversation|files]]"),
        parse: rewind,
    },
    Command {
        name: "/redo",
        hint: "",
        description: "Take a rewind or an undo back",
        usage: None,
        parse: |words, _| alone(words, Job::Redo),
    },
    Command {
        name: "/fork",
        hint: "",
        description: "Go on in a copy of this session",
        usage: None,
        parse: |words, _| alone(words, Job::Fork),
    },
    Command {
        name: "/context",
        hint: "",
        description: "Show what fills the context, and what was loaded",
        usage: None,
        parse: |_, _| now(Inquiry::Context),
    },
    Command {
        name: "/compact",
        hint: "[focus]",
        description: "Summarise the earlier steps now",
        usage: None,
        parse: |focus, _| in_order(Job::Compact(focus.into())),
    },
    Command {
        name: "/new",
        hint: "",
        description: "Start a new session",
        usage: None,
        parse: |words, _| now(Inquiry::Switch(Opening::New)).filter(|_| words.is_empty()),
    },
    Command {
        name: "/clear",
        hint: "",
        description: "The same as /new",
        usage: None,
        parse: |_, _| now(Inquiry::Switch(Opening::New)),
    },
    Command {
        name: "/resume",
        hint: "[id|name]",
        description: "Go on with a saved session",
        usage: None,
        parse: resume,
    },
    Command {
        name: "/sessions",
        hint: "[id|name]",
        description: "The same as /resume",
        usage: None,
        parse: resume,
    },
    Command {
        name: "/rename",
        hint: "<name>",
        description: "Give this session a name",
        usage: None,
        parse: |name, _| now(Inquiry::Rename(name.into())).filter(|_| !name.is_empty()),
    },
    Command {
        name: "/reload",
        hint: "",
        description: "Read the config, skills and commands again",
        usage: None,
        parse: |words, _| alone(words, Job::Reload),
    },
];

fn resume(id: &str, _: &Path) -> Option<Action> {
    now(if id.is_empty() { Inquiry::Sessions } else { Inquiry::Switch(Opening::Resume(id.into())) })
}

fn now(inquiry: Inquiry) -> Option<Action> {
    Some(Action::Now(inquiry))
}

fn in_order(job: Job) -> Option<Action> {
    Some(Action::InOrder(job))
}

/// `/undo 3` must not undo one turn.
fn alone(arguments: &str, job: Job) -> Option<Action> {
    in_order(job).filter(|_| arguments.is_empty())
}

fn plan(task: &str, cwd: &Path) -> Option<Action> {
    in_order(match task {
        "" => Job::ResumePlan(None),
        "off" => Job::DropPlan,
        _ => message(task, cwd, true),
    })
}

fn effort(level: &str, _: &Path) -> Option<Action> {
    match level {
        "" => now(Inquiry::Efforts),
        "default" => in_order(Job::UseEffort(None)),
        _ => in_order(Job::UseEffort(Some(Effort::parse(level)?))),
    }
}

fn mcp(action: &str, _: &Path) -> Option<Action> {
    match action {
        "" => now(Inquiry::Servers),
        "reload" => in_order(Job::Reload),
        _ => None,
    }
}

fn jobs(action: &str, _: &Path) -> Option<Action> {
    match action.split_whitespace().collect::<Vec<_>>()[..] {
        [] => now(Inquiry::Jobs),
        ["stop", id] => now(Inquiry::StopJob(id.into())),
        _ => None,
    }
}

fn init(flags: &str, _: &Path) -> Option<Action> {
    let mut init = Init::default();
    for flag in flags.split_whitespace() {
        match flag {
            "--force" => init.force = true,
            "--dry-run" => init.dry_run = true,
            _ => return None,
        }
    }
    in_order(Job::Init(init))
}

fn memory(action: &str, _: &Path) -> Option<Action> {
    match first_word(action) {
        ("" | "list", "") => now(Inquiry::Decisions(None)),
        (_, "") => None,
        ("search", query) => now(Inquiry::Decisions(Some(query.trim_matches('"').into()))),
        ("forget", id) => now(Inquiry::Forget(id.into())),
        _ => None,
    }
}

fn rewind(arguments: &str, _: &Path) -> Option<Action> {
    in_order(match first_word(arguments) {
        ("", _) => Job::ListTurns,
        (turn, "") => Job::Rewind { turn: turn.parse().ok()?, parts: None },
        (turn, parts) => {
            Job::Rewind { turn: turn.parse().ok()?, parts: Some(Parts::parse(parts)?) }
        }
    })
}
