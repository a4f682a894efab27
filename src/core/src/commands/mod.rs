//! Turns what a user typed into something to do. Every front end gets the same commands from here.

mod action;
pub mod mentions;
pub mod prompts;
mod table;

use std::path::Path;
use std::sync::Arc;

use stratum_hub::config;
use stratum_kit::{program, text};
use stratum_protocol::CommandInfo;

use crate::workspace::{self, Workspace};
pub use action::{Action, Inquiry, Job, Parts, Task};
use table::COMMANDS;

const DESCRIPTION_CHARS: usize = 100;
/// The chat answers these itself.
const CHAT_COMMANDS: [&str; 3] = ["copy", "quit", "exit"];

/// Why a line was not run.
pub struct Mistake {
    pub why: String,
    /// It goes back to the draft, since it may be a long message.
    pub returns_line: bool,
}

/// The built-in commands, then skills and command files, then the prompts of servers.
pub fn list(workspace: &Workspace) -> Vec<CommandInfo> {
    let builtin = COMMANDS.iter().map(|command| CommandInfo {
        name: command.name.into(),
        hint: command.hint.into(),
        description: command.description.into(),
    });
    let recipes = workspace.library.for_user().filter(|recipe| !is_builtin(&recipe.name));
    let recipes = recipes.map(|recipe| CommandInfo {
        name: format!("/{}", recipe.name),
        hint: recipe.hint.clone(),
        description: text::ellipsis(&recipe.description, DESCRIPTION_CHARS).into(),
    });
    builtin
        .chain(recipes)
        .chain(prompts::all(&workspace.bus.snapshot()).map(|prompt| prompt.info()))
        .collect()
}

/// `None` for a blank line. One that starts with a space is a message, unless it names a command.
pub fn parse_line(line: &str, workspace: &Workspace) -> Result<Option<Action>, Mistake> {
    let text = line.trim();
    let word = first_word(text).0;
    let cwd = &workspace.config.places.cwd;
    let job = if let Some(action) = parse_command(text, workspace) {
        return action.map(Some);
    } else if looks_like_command(word) && !line.starts_with(' ') {
        let meant = config::nearest(word, list(workspace).into_iter().map(|command| command.name));
        let hint = meant.map_or("/help lists them.".into(), |name| format!("Did you mean {name}?"));
        return Err(Mistake {
            why: format!("{word} is not a command. {hint} To send it as text, start with a space."),
            returns_line: true,
        });
    } else if let Some(command) =
        line.strip_prefix('!').map(str::trim).filter(|command| !command.is_empty())
    {
        Job::Shell(workspace::shell_call(text, command))
    } else if text.is_empty() {
        return Ok(None);
    } else {
        message(if line.contains('\n') { line.trim_end() } else { text }, cwd, false)
    };
    Ok(Some(Action::InOrder(job)))
}

/// `None` if it starts with no command's name.
pub fn parse_command(text: &str, workspace: &Workspace) -> Option<Result<Action, Mistake>> {
    let (word, arguments) = first_word(text);
    let usage = |hint: &str, returns_line| Mistake {
        why: format!("Write it as: {word} {hint}").trim_end().into(),
        returns_line,
    };
    if let Some(command) = COMMANDS.iter().find(|command| command.name == word) {
        let action = (command.parse)(arguments, &workspace.config.places.cwd);
        return Some(action.ok_or_else(|| usage(command.usage.unwrap_or(command.hint), false)));
    }
    let name = word.strip_prefix('/')?;
    if let Some(recipe) = workspace.library.for_user().find(|recipe| recipe.name == name) {
        let job = Job::Recipe {
            recipe: Arc::clone(recipe),
            arguments: arguments.into(),
            input: String::new(),
        };
        return Some(Ok(Action::InOrder(job)));
    }
    let catalogue = workspace.bus.snapshot();
    let prompt = prompts::all(&catalogue).find(|prompt| prompt.command == word)?;
    let job = prompt
        .arguments(arguments)
        .map(|arguments| Job::Prompt { name: prompt.entry.name.clone(), arguments });
    Some(job.map(Action::InOrder).ok_or_else(|| usage(&prompt.info().hint, true)))
}

/// `name` has no slash. A file cannot take such a name.
pub fn is_builtin(name: &str) -> bool {
    CHAT_COMMANDS.contains(&name)
        || COMMANDS.iter().any(|command| command.name.strip_prefix('/') == Some(name))
}

/// Words, with quotes around spaces. An apostrophe in a sentence is no quote.
pub fn split_arguments(typed: &str) -> Vec<String> {
    let has_quotes = typed.contains('"') || typed.starts_with('\'') || typed.contains(" '");
    let words = program::words(typed).filter(|_| has_quotes);
    words.unwrap_or_else(|| typed.split_whitespace().map(String::from).collect())
}

fn message(text: &str, cwd: &Path, starts_plan: bool) -> Job {
    Job::Say {
        text: text.into(),
        attachments: mentions::Attachments::of_typed(text, cwd),
        starts_plan,
    }
}

/// And the rest.
pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

/// `/etc/hosts` and `/tmp` are paths.
fn looks_like_command(word: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty()
            && name.chars().all(|char| char.is_ascii_alphanumeric() || "-_:".contains(char))
    };
    word.strip_prefix('/').is_some_and(is_name) && !Path::new(word).exists()
}
