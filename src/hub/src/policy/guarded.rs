//! Files that hold secrets, and files that decide what runs later.

use std::path::{Path, PathBuf};

use super::bash::Word;
use super::{File, Survey, pattern, reading};
use crate::config::{CONFIG_FILE, PathPattern, Places};

/// How a path ends, or a folder on it.
const STORES: &str = ".aws/credentials .aws/sso .azure/accesstokens.json .azure/msal_token_cache.json .cargo/credentials .cargo/credentials.toml .config/gcloud \
.config/gh/hosts.yml .docker/config.json .git-credentials .gnupg .kube/config .local/share/keyrings .my.cnf .netrc \
.password-store .pgpass .pypirc .vault-token etc/gshadow etc/shadow id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk id_rsa";
const STORE_EXTENSIONS: [&str; 6] = ["jks", "kdbx", "keystore", "p12", "pfx", "ppk"];
const PUBLIC_IN_SSH: [&str; 3] = ["config", "known_hosts", "authorized_keys"];
const TEMPLATES: [&str; 5] = [".example", ".sample", ".template", ".dist", ".defaults"];
const CONTROLS: [&str; 5] = [CONFIG_FILE, ".stratum/agents", ".git", ".githooks", ".husky"];
/// In the language of [`pattern`].
const OWN_COMMANDS: [&str; 8] = [
    "stratum trust|init|undo",
    "stratum config set",
    "stratum provider add|use|remove",
    "stratum mcp add|approve|import|remove|install|login|token",
    "stratum ssh trust|import",
    "stratum --trust-project",
    "stratum --allow-destructive",
    "git config core.hooks*|core.fsmonitor",
];

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Secrecy {
    None,
    /// It asks.
    Environment,
    /// It is refused.
    Store,
}

#[derive(Clone)]
pub struct Guarded {
    project: PathBuf,
    state: PathBuf,
    /// Where the project's controls really are, if they are links.
    controls: Vec<PathBuf>,
    allowlist: Vec<PathPattern>,
}

impl Guarded {
    pub fn new(places: &Places, allowlist: &[String]) -> Self {
        let controls = [
            places.project_config(),
            places.global_config(),
            places.project_profiles(),
            places.project.join(".git/hooks"),
        ];
        Self {
            project: places.project.clone(),
            state: places.state.clone(),
            controls: controls.iter().map(|path| places.resolve(path)).collect(),
            allowlist: allowlist.iter().map(|pattern| PathPattern::new(pattern)).collect(),
        }
    }

    pub fn add_controls(&mut self, files: Vec<PathBuf>) {
        self.controls.extend(files);
    }

    pub fn secrecy(&self, file: &File) -> Secrecy {
        let of = |path: &Path, holds_key: bool| match self.by_name(path) {
            Secrecy::None if !holds_key => Secrecy::None,
            _ if self.allowlist.iter().any(|pattern| pattern.holds(path, &self.project)) => {
                Secrecy::None
            }
            _ if holds_key => Secrecy::Store,
            secrecy => secrecy,
        };
        of(&file.typed, false).max(of(&file.real, file.holds_key))
    }

    fn by_name(&self, path: &Path) -> Secrecy {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_in_ssh = path.parent().is_some_and(|dir| dir.ends_with(".ssh"))
            && !name.ends_with(".pub")
            && !PUBLIC_IN_SSH.iter().any(|public| name.starts_with(public));
        let is_store = is_in_ssh
            || has_part(path, STORES.split(' '))
            || name
                .rsplit_once('.')
                .is_some_and(|(_, extension)| STORE_EXTENSIONS.contains(&extension))
            || name.starts_with("ssh_host_") && name.ends_with("_key")
            // It holds the arguments of every token's calls.
            || name.starts_with("hub-audit.jsonl")
            || name == "environ" && path.starts_with("/proc")
            || path.strip_prefix(&self.state).is_ok_and(|own| {
                ["oauth", "mcp-token", "undo"].iter().any(|store| own.starts_with(store))
            });
        let is_environment = name.starts_with(".env.")
            || name.ends_with(".env")
            || name.ends_with(".tfstate")
            || name.ends_with(".tfstate.backup")
            || matches!(&*name, ".envrc" | ".npmrc");
        match () {
            () if is_store => Secrecy::Store,
            () if is_environment && !TEMPLATES.iter().any(|ending| name.ends_with(ending)) => {
                Secrecy::Environment
            }
            () => Secrecy::None,
        }
    }

    pub fn is_control(&self, path: &Path) -> bool {
        has_part(path.strip_prefix(&self.project).unwrap_or(path), CONTROLS.into_iter())
            || self
                .controls
                .iter()
                .chain([&self.state])
                .any(|control| path.starts_with(control) && !self.project.starts_with(control))
    }

    /// Why a command may change Stratum's own settings or git's hooks, if it may.
    pub fn control_in(&self, script: &str, survey: &Survey) -> Option<String> {
        let state = self.state.to_string_lossy();
        let marks = [
            CONFIG_FILE,
            ".stratum/agents",
            "/.stratum",
            "STRATUM_HOME",
            ".git/hooks",
            ".git/config",
            ".githooks",
            ".husky",
            &state,
        ];
        let is_marked =
            |word: &&str| marks.iter().any(|mark| word.contains(mark)) && !is_saved_output(word);
        let texts =
            |words: &'_ [Word]| words.iter().map(|word| word.text.clone()).collect::<Vec<_>>();
        let writers: Vec<_> = survey
            .commands
            .iter()
            .filter(|words| !reading::only_reads(words))
            .map(|words| texts(words))
            .collect();
        let outputs = survey
            .outputs
            .iter()
            .map(|word| word.text.as_str())
            .filter(|target| *target != "/dev/null");

        let grants_trust = script.contains("STRATUM_TRUST_PROJECT=");
        for words in &writers {
            let (program, arguments) = (
                words[0].rsplit('/').next()?,
                Vec::from_iter(words[1..].iter().map(String::as_str)),
            );
            let only_shows =
                arguments.iter().any(|word| matches!(*word, "--diff" | "--dry-run" | "--help"));
            if !only_shows
                && OWN_COMMANDS.iter().any(|own| pattern::matches(own, program, &arguments))
                || grants_trust
            {
                return Some(format!(
                    "`{}` changes what may run",
                    words[..words.len().min(3)].join(" ")
                ));
            }
        }
        let is_staging = |words: &&Vec<String>| {
            words[0] == "git" && words.get(1).is_some_and(|verb| verb == "add" || verb == "commit")
        };
        let named = writers
            .iter()
            .filter(|words| !is_staging(words))
            .flat_map(|words| &words[1..])
            .map(String::as_str);
        let entered = survey
            .commands
            .iter()
            .filter(|words| words[0].text == "cd")
            .flat_map(|words| &words[1..])
            .map(|word| word.text.as_str());
        let mut entered = entered.filter(|dir| {
            is_marked(dir) || has_part(Path::new(dir), [".git", ".stratum"].into_iter())
        });
        let may_write = !writers.is_empty() || outputs.clone().next().is_some();
        let touched =
            named.chain(outputs).find(is_marked).or(entered.next().filter(|_| may_write))?;
        Some(format!("it may change {touched}, which decides what may run"))
    }
}

/// The model is told to look into these.
pub fn is_saved_output(word: &str) -> bool {
    Path::new(word).parent().is_some_and(|dir| dir.ends_with("output"))
}

fn has_part<'a>(path: &Path, mut parts: impl Iterator<Item = &'a str>) -> bool {
    let path = format!("/{}/", path.to_string_lossy().replace('\\', "/").to_lowercase());
    let tails = Vec::from_iter(path.match_indices('/').filter_map(|(at, _)| path.get(at + 1..)));
    parts.any(|part| {
        tails.iter().any(|tail| tail.strip_prefix(part).is_some_and(|rest| rest.starts_with('/')))
    })
}
