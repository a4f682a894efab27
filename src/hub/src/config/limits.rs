//! The settings that restrict the agent further: `environments`, `tools.guardedCommands` and `session`.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::profile;
use super::settings::section;

section!(Environment {
    /// Globs over `local` and `ssh:<alias>`, in any case, or `tag:<name>`.
    r#match: Vec<String> = Vec::new(),
    tier: Tier = Tier::Development,
    /// `confirm-always` in production, and otherwise `ask`.
    policy: Option<Strictness> = None,
    /// `typed` with `confirm-always`, and otherwise `simple`.
    confirmation: Option<Wording> = None,
    require_plan: bool = false,
    read_only: bool = false,
});

#[derive(
    Clone, Copy, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Development,
    Staging,
    Production,
}

#[derive(
    Clone, Copy, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Strictness {
    Allow,
    Ask,
    ConfirmAlways,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Wording {
    Typed,
    Simple,
}

impl Environment {
    pub fn strictness(&self) -> Strictness {
        self.policy.unwrap_or(if self.tier == Tier::Production {
            Strictness::ConfirmAlways
        } else {
            Strictness::Ask
        })
    }

    pub fn is_typed(&self) -> bool {
        self.confirmation.map_or(self.strictness() == Strictness::ConfirmAlways, |wording| {
            wording == Wording::Typed
        })
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let policy = match self.strictness() {
            _ if self.read_only => "read-only",
            Strictness::Allow => "nothing asks",
            Strictness::Ask => "risky changes ask",
            Strictness::ConfirmAlways => "every change asks",
        };
        let more = [
            (self.is_typed() && !self.read_only, ", and the name is typed"),
            (self.require_plan, ", in an approved plan"),
        ];
        self.tier.serialize(&mut *out)?;
        write!(out, " · {} · {policy}", self.r#match.join(", "))?;
        more.iter().filter(|(holds, _)| *holds).try_for_each(|(_, words)| out.write_str(words))
    }
}

section!(GuardedCommands {
    git_push: Guard = Guard::Confirm,
    git_push_force: Guard = Guard::ConfirmAlways,
    git_reset_hard: Guard = Guard::Confirm,
    git_rebase: Guard = Guard::Confirm,
    git_branch_delete_force: Guard = Guard::Confirm,
    git_clean_force: Guard = Guard::Confirm,
    npm_publish: Guard = Guard::Block,
    docker_prune: Guard = Guard::Confirm,
    curl_pipe_shell: Guard = Guard::Confirm,
    shell_detach: Guard = Guard::Block,
});

#[derive(
    Clone, Copy, Debug, Deserialize, Eq, JsonSchema, Ord, PartialEq, PartialOrd, Serialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum Guard {
    Allow,
    Confirm,
    ConfirmAlways,
    Block,
}

section!(Session {
    /// `auto` is `full` where there are hosts, and otherwise `code`.
    profile: String = "auto".into(),
    profiles: IndexMap<String, ToolSet> = IndexMap::new(),
});

section!(ToolSet {
    description: String = String::new(),
    /// Globs. Without it, every tool.
    allowed_tools: Option<Vec<String>> = None,
    hidden_tools: Vec<String> = Vec::new(),
});

impl Session {
    /// The built-in ones, and then the user's, which may replace them.
    pub fn tool_sets(&self) -> IndexMap<String, ToolSet> {
        let hiding = |description: &str, hidden: &[&str]| ToolSet {
            description: description.into(),
            allowed_tools: None,
            hidden_tools: hidden.iter().map(|name| name.to_string()).collect(),
        };
        let builtin = [
            ("code", hiding("No transfers to or from hosts", &["ssh_upload", "ssh_download"])),
            ("infra", hiding("No tools that edit files", &["write_file", "edit_file"])),
            ("full", hiding("Every tool", &[])),
        ];
        builtin
            .into_iter()
            .map(|(name, tools)| (name.into(), tools))
            .chain(self.profiles.clone())
            .collect()
    }

    /// `chosen` is the user's word, which outweighs the config's.
    pub fn tool_set(
        &self,
        chosen: Option<&str>,
        has_hosts: bool,
    ) -> anyhow::Result<(String, ToolSet)> {
        let name = match chosen.unwrap_or(&self.profile) {
            "auto" if has_hosts => "full",
            "auto" => "code",
            name => name,
        };
        let mut all = self.tool_sets();
        let names = Vec::from_iter(all.keys().cloned()).join(", ");
        all.shift_remove_entry(name).ok_or_else(|| {
            anyhow::anyhow!("there is no session profile \"{name}\". Choose from: auto, {names}.")
        })
    }
}

impl ToolSet {
    /// What is allowed, if that is limited, and what is hidden.
    pub fn globs(&self) -> Result<(Option<globset::GlobSet>, globset::GlobSet), globset::Error> {
        let compile = |names: &Vec<String>| profile::globs(names.iter().map(String::as_str));
        Ok((self.allowed_tools.as_ref().map(compile).transpose()?, compile(&self.hidden_tools)?))
    }
}
