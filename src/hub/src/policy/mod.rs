//! Decides whether a call goes ahead, needs a person's consent, or is denied. Judging does no I/O.

mod bash;
mod command;
mod guarded;
mod guards;
mod mentions;
mod pattern;
mod powershell;
mod reading;
mod rules;
mod verbs;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use rmcp::model::ToolAnnotations;

use stratum_kit::Confinement;

use stratum_protocol::Reach;

use crate::config::limits::{Guard, GuardedCommands};
use crate::config::settings::{Approval, Permissions, Tools};
use crate::config::{Places, Rule};
use command::{Patterns, Survey};
use guarded::{Guarded, Secrecy};
pub use mentions::{Mentions, mentions};

/// On macOS the first two are links to the others.
const SCRATCH_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/private/tmp", "/private/var/tmp"];

/// Verbs in the name of an external tool that has no annotations.
const DESTRUCTIVE_VERBS: [&str; 17] = [
    "delete",
    "del",
    "remove",
    "rm",
    "drop",
    "kill",
    "destroy",
    "terminate",
    "truncate",
    "purge",
    "wipe",
    "erase",
    "prune",
    "reset",
    "revoke",
    "shutdown",
    "reboot",
];

/// What a call would do, as far as the gate can tell.
#[derive(Default)]
pub struct Call<'a> {
    pub tool: &'a str,
    /// Its alias. A call on several is judged for each.
    pub host: Option<&'a str>,
    pub host_confirms_all: bool,
    pub has_other_hosts: bool,
    /// By its argument `sudo`.
    pub is_root: bool,
    /// The environment that spares it the usual confirmation.
    pub relaxed_by: Option<&'a str>,
    pub command: Option<Command<'a>>,
    pub files: Vec<File<'a>>,
    /// Its arguments that are text.
    pub texts: Vec<&'a str>,
    pub external: Option<External<'a>>,
}

pub struct Command<'a> {
    pub script: &'a str,
    pub stdin: &'a str,
    /// It starts there, or in a host's home folder.
    pub is_in_project: bool,
    /// The folder that it starts in, if the call names one.
    pub cwd: Option<File<'a>>,
    /// The files that its words name.
    pub named: Vec<File<'a>>,
    /// Those of them that lose what they hold.
    pub rewritten: Vec<File<'a>>,
}

#[derive(Clone)]
pub struct File<'a> {
    /// Before and after its links are followed.
    pub typed: PathBuf,
    pub real: PathBuf,
    pub host: Option<&'a str>,
    pub is_written: bool,
    pub holds_key: bool,
}

pub struct External<'a> {
    /// As its server calls it.
    pub name: &'a str,
    pub annotations: Option<&'a ToolAnnotations>,
    pub read_only: bool,
    pub approval: Approval,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// With the rules that spared it a question.
    Allow(Option<String>),
    Ask(String, Reach),
    /// It asks each time, and no earlier answer counts.
    Demand(Demand),
    Deny(String),
}

#[derive(Debug, PartialEq)]
pub struct Demand {
    pub reason: String,
    /// What the user must type, where a yes is not enough.
    pub word: Option<String>,
    /// Not even `--allow-destructive` answers it.
    pub is_firm: bool,
}

#[derive(Clone)]
pub struct Policy {
    confirm: bool,
    patterns: Patterns,
    own_readers: Vec<String>,
    guards: Option<GuardedCommands>,
    /// Those of `written_rules` that hold for this caller.
    rules: Permissions,
    written_rules: Permissions,
    guarded: Guarded,
    project: PathBuf,
    home: Option<PathBuf>,
    writable: Vec<PathBuf>,
    sandbox: Option<Confinement>,
}

impl Policy {
    pub fn new(settings: &Tools, places: &Places) -> Self {
        let (mut writable, sandbox) = (places.writable(), &settings.sandbox);
        writable.extend(sandbox.writable_paths.iter().map(|path| {
            places.resolve(&places.project.join(stratum_kit::files::expand_tilde(path)))
        }));
        Self {
            confirm: settings.confirm_destructive,
            patterns: Patterns {
                destructive: settings.destructive_patterns.clone(),
                spared: settings.guarded_commands.iter().flat_map(guards::spared).collect(),
            },
            own_readers: settings.read_only_commands.clone(),
            guards: settings.guarded_commands.clone(),
            rules: rules::of_token(&settings.permissions, None),
            written_rules: settings.permissions.clone(),
            guarded: Guarded::new(places, &settings.sensitive_path_allowlist),
            project: places.project.clone(),
            home: std::env::home_dir().map(|home| places.resolve(&home)),
            sandbox: sandbox.enabled.then(|| Confinement {
                writable: writable.clone(),
                has_network: sandbox.network,
                is_required: true,
            }),
            writable,
        }
    }

    pub fn for_token(&self, name: &str) -> Self {
        Self { rules: rules::of_token(&self.written_rules, Some(name)), ..self.clone() }
    }

    /// A change of one of these files asks, as one of the config does.
    pub fn guarding(mut self, files: Vec<PathBuf>) -> Self {
        self.guarded.add_controls(files);
        self
    }

    /// For local commands.
    pub fn confinement(&self, is_read_only: bool) -> Option<Confinement> {
        let usual = || {
            self.sandbox.clone().unwrap_or(Confinement {
                writable: Vec::new(),
                has_network: true,
                is_required: false,
            })
        };
        if is_read_only {
            Some(Confinement { writable: Vec::new(), ..usual() })
        } else {
            self.sandbox.clone()
        }
    }

    /// A caller that `insists` is asked even where the config has turned confirmation off, or allows the call.
    pub fn judge(&self, call: &Call, insists: bool) -> Verdict {
        let survey = call
            .command
            .as_ref()
            .map(|command| command::survey(command.script, command.stdin, &self.patterns));
        let guard = self
            .guards
            .as_ref()
            .zip(survey.as_ref())
            .and_then(|(set, survey)| guards::strictest(set, survey, call.host.is_none()));
        let guarded = |key, how| format!("tools.guardedCommands.{key} is set to {how}");
        match (self.judge_by_rules(call, survey.as_ref(), insists), guard) {
            (Verdict::Deny(reason), _) => Verdict::Deny(reason),
            (_, Some((Guard::Block, key))) => Verdict::Deny(guarded(key, "block")),
            (_, Some((Guard::ConfirmAlways, key))) => Verdict::Demand(Demand {
                reason: guarded(key, "confirm-always"),
                word: None,
                is_firm: true,
            }),
            (Verdict::Allow(_), Some((Guard::Confirm, key))) => {
                Verdict::Ask(guarded(key, "confirm"), Reach::Session)
            }
            (Verdict::Ask(reason, Reach::Always), Some((Guard::Confirm, _))) => {
                Verdict::Ask(reason, Reach::Session)
            }
            (verdict, _) => verdict,
        }
    }

    /// Why `command` is not known to change nothing, unless it is.
    pub fn may_change(&self, command: &str, is_remote: bool) -> Option<String> {
        if cfg!(windows) && !is_remote {
            powershell::concern(command)
        } else {
            reading::doubt(command, &self.own_readers)
        }
    }

    fn judge_by_rules(&self, call: &Call, survey: Option<&Survey>, insists: bool) -> Verdict {
        let caught = |rules: &[Rule]| {
            let rule = rules.iter().find(|rule| rule.catches(call, survey, &self.project))?;
            let doubt = if survey.is_some_and(|survey| survey.is_opaque) {
                "it cannot be checked against"
            } else {
                "it falls under"
            };
            Some(format!("{doubt} the rule {}", rule.text))
        };
        let with_secrecy = |secrecy| {
            call.files
                .iter()
                .find(|file| self.guarded.secrecy(file) == secrecy)
                .map(|file| self.shown(file))
        };
        let written = call.files.iter().find(|file| file.is_written);
        let outside = written.filter(|file| {
            file.host.is_none() && !self.writable.iter().any(|dir| file.real.starts_with(dir))
        });

        let named = call.command.as_ref().map_or(&[][..], |command| &command.named);
        let caught = |rules: &[Rule]| {
            caught(rules).or_else(|| {
                let closed = |file| {
                    Some((file, rules.iter().find(|rule| rule.closes("", file, &self.project))?))
                };
                let (file, rule) = named.iter().find_map(closed)?;
                Some(format!(
                    "it names {}, which falls under the rule {}",
                    self.shown(file),
                    rule.text
                ))
            })
        };

        let denial = (caught(&self.rules.deny).map(|why| format!("{why} of tools.permissions.deny")))
            .or(with_secrecy(Secrecy::Store).map(|file| format!("{file} is a private key or a store of credentials, and is not in tools.sensitivePathAllowlist")))
            .or(outside.filter(|_| self.sandbox.is_some()).map(|file| format!("{} is outside what the sandbox may write", self.shown(file))));
        if let Some(reason) = denial {
            return Verdict::Deny(reason);
        }

        let control = written.filter(|file| {
            self.guarded.is_control(&file.typed) || self.guarded.is_control(&file.real)
        });
        let control = (control.map(|file| format!("{} decides what may run", self.shown(file))))
            .or_else(|| self.guarded.control_in(call.command.as_ref()?.script, survey?))
            .or_else(|| self.control_reached_by(call.command.as_ref()?));
        let concern = self.concern(call, survey, outside).filter(|_| self.confirm || insists);
        if let Some(alias) = call.host.filter(|_| call.host_confirms_all) {
            let also = control.or(concern).map(|reason| format!(", and {reason}"));
            return Verdict::Ask(
                format!("{alias} is set to confirmAll{}", also.unwrap_or_default()),
                Reach::Once,
            );
        }
        let always =
            call.external.as_ref().filter(|external| matches!(external.approval, Approval::Always));
        let firm = (control.map(|reason| (reason, Reach::Once)))
            .or(caught(&self.rules.ask)
                .map(|why| (format!("{why} of tools.permissions.ask"), Reach::Session)))
            .or(always.map(|_| ("its server's approval is set to always".into(), Reach::Session)));
        let reach = if insists { Reach::Session } else { Reach::Always };
        let named_secret = named.iter().find(|file| match self.guarded.secrecy(file) {
            Secrecy::None => false,
            Secrecy::Environment => !file.is_written,
            Secrecy::Store => true,
        });
        let environment = with_secrecy(Secrecy::Environment)
            .or(named_secret.map(|file| self.shown(file)))
            .map(|file| (format!("{file} may hold secrets"), reach));
        match (firm.or(environment), concern) {
            (Some((reason, reach)), _) => Verdict::Ask(reason, reach),
            (None, None) => Verdict::Allow(None),
            (None, Some(_)) if let Some(name) = call.relaxed_by.filter(|_| !insists) => {
                Verdict::Allow(Some(format!("the environment {name}")))
            }
            (None, Some(reason)) => {
                match rules::allowing(&self.rules.allow, call, &self.project).filter(|_| !insists) {
                    Some(rules) => Verdict::Allow(Some(
                        rules.iter().map(|rule| rule.text.as_str()).collect::<Vec<_>>().join(", "),
                    )),
                    None => Verdict::Ask(reason, reach),
                }
            }
        }
    }

    pub fn lets_use(&self, tool: &str) -> bool {
        matches!(self.judge(&Call { tool, ..Call::default() }, false), Verdict::Allow(_))
    }

    /// Whether the name of a file may be listed. Only a rule hides one.
    pub fn lets_list(&self, tool: &str, file: &File) -> bool {
        !self.rules.deny.iter().any(|rule| rule.closes(tool, file, &self.project))
    }

    /// By way of its folder, or of a link, which its words alone do not show.
    fn control_reached_by(&self, command: &Command) -> Option<String> {
        let is_control = |file: &&File| {
            self.guarded.is_control(&file.real)
                && !guarded::is_saved_output(&file.real.to_string_lossy())
        };
        let folder = command
            .cwd
            .as_ref()
            .filter(is_control)
            .filter(|_| self.may_change(command.script, false).is_some());
        // A lock that a crash of git left is no hook.
        let mut written = command.named.iter().filter(|file| {
            file.is_written && file.real.extension().is_none_or(|extension| extension != "lock")
        });
        let file = folder.or_else(|| written.find(is_control))?;
        Some(format!("it may change {}, which decides what may run", self.shown(file)))
    }

    fn is_system_file(&self, path: &Path) -> bool {
        let below_home = self.home.as_ref().and_then(|home| path.strip_prefix(home).ok());
        command::is_system_path(
            &below_home.map_or(path.into(), |rest| Path::new("~").join(rest)).to_string_lossy(),
        )
    }

    /// Whether `tool` may read a file with no question.
    pub fn lets_read(&self, tool: &str, file: &File) -> bool {
        self.guarded.secrecy(file) == Secrecy::None
            && !self
                .rules
                .deny
                .iter()
                .chain(&self.rules.ask)
                .any(|rule| rule.closes(tool, file, &self.project))
    }

    /// Whether a copy of a folder may write this file, which the gate has not seen.
    pub fn lets_write(&self, tool: &str, file: &File) -> bool {
        self.lets_read(tool, file) && !self.guarded.is_control(&file.real)
    }

    /// A rule that names no tool protects nothing.
    pub fn idle_rules(&self, builtin_tools: fn() -> Vec<String>) -> impl Iterator<Item = &Rule> {
        let (all, tools) = (
            self.written_rules
                .deny
                .iter()
                .chain(&self.written_rules.ask)
                .chain(&self.written_rules.allow),
            LazyCell::new(builtin_tools),
        );
        all.filter(move |rule| {
            !["mcp_", "*"].iter().any(|start| rule.tool.glob().glob().starts_with(start))
                && !tools.iter().any(|tool| rule.names(tool))
        })
    }

    fn concern(
        &self,
        call: &Call,
        survey: Option<&Survey>,
        outside: Option<&File>,
    ) -> Option<String> {
        match (&call.command, &call.external) {
            (Some(command), _) if cfg!(windows) && call.host.is_none() => {
                powershell::concern(command.script)
            }
            (Some(command), _) => survey?
                .concern
                .clone()
                .or_else(|| {
                    let is_outside =
                        |file: &&File| !self.writable.iter().any(|dir| file.real.starts_with(dir));
                    let mut written =
                        command.named.iter().filter(|file| file.is_written).filter(is_outside);
                    let file = written.find(|file| self.is_system_file(&file.real))?;
                    Some(format!("it writes to {}", file.real.display()))
                })
                .or_else(|| self.concern_of_reach(call, command, survey?)),
            (
                _,
                Some(External { approval: Approval::Never, .. } | External { read_only: true, .. }),
            ) => None,
            (_, Some(External { name, annotations, .. })) => {
                match annotations.and_then(|hints| hints.destructive_hint) {
                    Some(destructive) => {
                        destructive.then(|| "its server marks it as destructive".into())
                    }
                    None => destructive_verb(name).map(|verb| format!("its name says \"{verb}\"")),
                }
            }
            _ if call.files.iter().any(|file| file.is_written && file.host.is_some()) => {
                Some(format!("it writes on a host{}", if call.is_root { ", as root" } else { "" }))
            }
            _ => outside.map(|file| format!("{} is outside the project", file.real.display())),
        }
    }

    /// Of a command that is not destructive by itself.
    fn concern_of_reach(&self, call: &Call, command: &Command, survey: &Survey) -> Option<String> {
        let is_kept = |file: &&File| {
            let is_scratch = |folder: &&str| {
                if file.host.is_some() {
                    file.real.starts_with(folder)
                } else {
                    file.real.parent() == Some(Path::new(folder))
                }
            };
            !SCRATCH_FOLDERS.iter().any(is_scratch)
                && (file.host.is_some()
                    || !self.writable.iter().any(|dir| file.real.starts_with(dir)))
        };
        // The sandbox stops a local one.
        if let Some(file) = command
            .rewritten
            .iter()
            .filter(|file| file.host.is_some() || self.sandbox.is_none())
            .find(is_kept)
        {
            return Some(format!(
                "it overwrites or moves {}, which undo cannot bring back",
                file.real.display()
            ));
        }
        let reach = match (call.has_other_hosts, call.is_root || survey.uses_sudo()) {
            _ if call.host.is_none() => return None,
            (true, true) => "as root on several hosts",
            (true, false) => "on several hosts",
            (false, true) => "as root",
            (false, false) => return None,
        };
        self.may_change(command.script, true).map(|doubt| format!("it runs {reach}, and {doubt}"))
    }

    fn shown(&self, file: &File) -> String {
        let [typed, real] = [&file.typed, &file.real]
            .map(|path| path.strip_prefix(&self.project).unwrap_or(path).display().to_string());
        if typed == real || file.host.is_some() { typed } else { format!("{typed} ({real})") }
    }
}

impl File<'_> {
    pub fn read(path: &Path) -> Self {
        Self {
            typed: path.into(),
            real: path.into(),
            host: None,
            is_written: false,
            holds_key: false,
        }
    }
}

pub fn uses_sudo(command: &str) -> bool {
    command::survey(command, "", &Patterns::default()).uses_sudo()
}

/// Whether `command` pauses on purpose, as one that polls does.
pub fn sleeps(command: &str) -> bool {
    commands(command)
        .iter()
        .filter_map(|words| words.first())
        .any(|program| matches!(program.text.as_str(), "sleep" | "Start-Sleep"))
}

/// Whether `command` has sed change a file.
pub fn edits_in_place(command: &str) -> bool {
    commands(command).iter().any(|words| {
        let mut from_sed =
            words.iter().map(|word| word.text.as_str()).skip_while(|word| *word != "sed");
        from_sed.any(|word| word.starts_with("-i") || word.starts_with("--in-place"))
    })
}

fn commands(source: &str) -> Vec<Vec<bash::Word>> {
    let script = (source.len() <= bash::MAX_SCRIPT_BYTES).then(|| bash::parse(source)).flatten();
    script.unwrap_or_default().commands.into_iter().map(|command| command.words).collect()
}

fn destructive_verb(name: &str) -> Option<&'static str> {
    let name = heck::AsSnakeCase(name).to_string();
    DESTRUCTIVE_VERBS.into_iter().find(|verb| name.split('_').any(|word| word == *verb))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_external_tool_asks_by_its_hint_or_else_by_its_name() {
        let policy = Policy::new(&Tools::default(), &Places::find().unwrap());
        for (name, hint, asks) in [
            ("deleteIssue", None, true),
            ("db.drop-table", None, true),
            ("list_dropdowns", None, false),
            ("skill_list", None, false),
            ("tidy", Some(true), true),
            ("remove_label", Some(false), false),
        ] {
            let annotations = hint.map(|hint| ToolAnnotations::new().destructive(hint));
            let external = External {
                name,
                annotations: annotations.as_ref(),
                read_only: false,
                approval: Approval::Destructive,
            };
            let verdict =
                policy.judge(&Call { external: Some(external), ..Call::default() }, false);
            assert_eq!(verdict != Verdict::Allow(None), asks, "{name}");
        }
    }
}
