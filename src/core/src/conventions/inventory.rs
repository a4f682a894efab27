//! What was loaded of a user's set-up, and what was found and skipped.

use indexmap::IndexMap;
use stratum_hub::config::Layer;
use stratum_hub::config::hooks::{self, OtherAgent};
use stratum_kit::{program, text};

use super::{Instructions, Recipe};
use crate::{Workspace, commands};

const MAX_NAMES: usize = 30;
const IMPORT_IT: &str = "import it from your instructions with @";
/// Files of a project that other agents read, and what to do in their place.
const UNREAD: [(&str, &str); 10] = [
    (".claude/rules", IMPORT_IT),
    ("GEMINI.md", IMPORT_IT),
    (".cursorrules", IMPORT_IT),
    (".cursor/rules", IMPORT_IT),
    (".github/copilot-instructions.md", IMPORT_IT),
    (".mcp.json", "`stratum mcp import .mcp.json` brings its servers"),
    ("opencode.json", "its commands work as files in .opencode/commands"),
    (".opencode/agent", "move its profiles to .stratum/agents"),
    (".opencode/agents", "move its profiles to .stratum/agents"),
    (".gemini/commands", "its prompts work as markdown files in .stratum/commands"),
];

pub enum Finding {
    /// A kind of thing, and those that are in use.
    Loaded(&'static str, String),
    /// What is left out, and why.
    Skipped(String),
}

impl Workspace {
    /// What is broken is in [`Self::warnings`] instead.
    pub fn inventory(&self) -> Vec<Finding> {
        let places = &self.config.places;
        let instructions = Instructions::read(&self.config).gathered;
        let read = instructions.files.iter().filter(|(_, text)| text.is_ok());
        let commands = self.library.all().filter(|recipe| !recipe.is_skill);
        let profiles = self
            .profiles
            .by_name
            .iter()
            .filter(|(_, found)| found.path.is_some() && found.profile.is_ok());
        let hooks = self.config.hooks.all.iter();
        let (servers, absent): (Vec<_>, Vec<_>) =
            self.diagnostics.servers.servers.iter().map(|server| &server.spec).partition(|spec| {
                program::is_installed(&spec.words[0])
                    || places.project.join(&spec.words[0]).is_file()
            });
        let loaded: [(_, Vec<String>); 6] = [
            ("instructions", read.map(|(path, _)| places.shown(path)).collect()),
            ("skills", self.library.skills().map(|skill| skill.name.clone()).collect()),
            ("commands", commands.map(|command| format!("/{}", command.name)).collect()),
            ("profiles", profiles.map(|(name, _)| name.clone()).collect()),
            (
                "hooks",
                hooks
                    .map(|hook| {
                        format!(
                            "{} `{}`",
                            hook.event.name(),
                            text::one_line(&hook.handler.command, 60)
                        )
                    })
                    .collect(),
            ),
            ("lsp", servers.iter().map(|spec| spec.name.clone()).collect()),
        ];
        let loaded = loaded.into_iter().filter(|(_, names)| !names.is_empty());

        let hidden = self.library.hidden.iter().map(|(recipe, first)| (&recipe.path, first));
        let hidden = instructions.hidden.iter().map(|(path, first)| (path, first)).chain(hidden);
        let mut skipped: Vec<_> = hidden
            .map(|(path, first)| {
                format!("{}: {} counts in its place", places.shown(path), places.shown(first))
            })
            .collect();
        skipped.extend(instructions.files.iter().filter_map(|(_, text)| text.clone().err()));
        skipped.extend(instructions.refused_imports.into_iter().map(|(_, why)| why));
        skipped.extend(
            absent.iter().map(|spec| {
                format!("lsp.servers.{}: {} is not installed", spec.name, spec.words[0])
            }),
        );
        skipped.extend(self.unused_of_recipes());
        skipped.extend(self.unused_of_settings());
        let unread = UNREAD.iter().filter(|(name, _)| places.project.join(name).exists());
        skipped.extend(unread.map(|(name, advice)| format!("{name} is not read; {advice}")));
        let loaded = loaded.map(|(kind, names)| Finding::Loaded(kind, abridge(names)));
        loaded.chain(skipped.into_iter().map(Finding::Skipped)).collect()
    }

    fn unused_of_recipes(&self) -> Vec<String> {
        let is_taken = |recipe: &Recipe| commands::is_builtin(&recipe.name);
        let taken = self.library.for_user().filter(|recipe| is_taken(recipe));
        let taken = taken.map(|recipe| {
            format!(
                "{}: /{} is a command of Stratum's own",
                self.config.places.shown(&recipe.path),
                recipe.name
            )
        });
        let mut by_key: IndexMap<&str, Vec<String>> = IndexMap::new();
        for recipe in self.library.all() {
            recipe
                .ignored_keys
                .iter()
                .for_each(|key| by_key.entry(key).or_default().push(recipe.name.clone()));
        }
        taken
            .chain(
                by_key.into_iter().map(|(key, names)| {
                    format!("the key {key} has no effect, in {}", abridge(names))
                }),
            )
            .collect()
    }

    fn unused_of_settings(&self) -> Vec<String> {
        let mut unused = Vec::new();
        for agent in OtherAgent::ALL {
            for layer in agent.files(&self.config.places).iter().flat_map(|file| Layer::read(file))
            {
                let file = self.config.places.shown(&layer.path);
                if hooks::written_in(&layer).is_some()
                    && !self.config.settings.hooks_from.contains(&agent)
                {
                    unused.push(format!(
                        "the hooks of {file} do not run; to opt in, add \"{}\" to hooksFrom",
                        agent.name()
                    ));
                }
                if layer.value.get("permissions").is_some() {
                    unused.push(format!("the permissions of {file} are NOT in force; write them as tools.permissions"));
                }
            }
        }
        unused
    }
}

fn abridge(mut names: Vec<String>) -> String {
    if names.len() > MAX_NAMES {
        let more = names.split_off(MAX_NAMES).len();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}
