//! Flags that several commands share.

use clap::Args;
use stratum_hub::bus::{self, Authority, Scope};
use stratum_protocol::{Effort, ModelChoice, Opening};

#[derive(Args, Clone, Default, PartialEq)]
pub struct Model {
    /// The provider to use, by its alias in the config
    #[arg(long, value_name = "ALIAS")]
    provider: Option<String>,
    /// The model to use, in place of the provider's own
    #[arg(long)]
    model: Option<String>,
    /// How hard the model is to think
    #[arg(long, value_name = "LEVEL", value_parser = Effort::NAMES)]
    effort: Option<String>,
}

impl Model {
    pub fn choice(&self) -> ModelChoice {
        ModelChoice {
            provider: self.provider.clone(),
            model: self.model.clone(),
            effort: self.effort.as_deref().and_then(Effort::parse),
        }
    }
}

#[derive(Args, Default, PartialEq)]
pub struct Consent {
    /// Approve every call that would ask
    #[arg(long, conflicts_with = "deny_destructive")]
    allow_destructive: bool,
    /// Deny every call that would ask
    #[arg(long)]
    deny_destructive: bool,
    /// Allow only what changes nothing
    #[arg(long)]
    read_only: bool,
    /// Let local commands write only in the project and the temporary folder
    #[arg(long)]
    sandbox: bool,
}

#[derive(Args, Default, PartialEq)]
pub struct Tools {
    /// Which tools the agent has: auto, code, infra, full, or one of session.profiles
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
}

impl Consent {
    /// For callers that are no agent: read-only leaves `exec` out, since they go by a tool's hint.
    pub fn scope(&self) -> Scope {
        Scope { read_only: self.read_only, ..self.agent_scope() }
    }

    pub fn agent_scope(&self) -> Scope {
        Scope { sandbox: self.sandbox, ..Scope::default() }
    }

    pub fn authority(&self) -> Authority {
        let consent = match (self.allow_destructive, self.deny_destructive) {
            (true, _) => bus::Consent::Allow,
            (_, true) => bus::Consent::Deny,
            _ => bus::Consent::Ask,
        };
        Authority::new(consent, self.read_only)
    }
}

#[derive(Args, Default, PartialEq)]
pub struct Session {
    /// Go on with a saved session, by its name or the start of its id. With neither, the chat lists them
    #[arg(long, short, value_name = "ID", group = "source")]
    pub resume: Option<Option<String>>,
    /// Go on with this project's latest session
    #[arg(long, short, group = "source")]
    r#continue: bool,
    /// Go on in a copy, and leave that session as it is
    #[arg(long, requires = "source")]
    pub fork: bool,
    /// Save nothing of this conversation
    #[arg(long)]
    pub no_session: bool,
}

impl Session {
    pub fn opening(&self) -> Opening {
        match &self.resume {
            Some(Some(id)) => Opening::Resume(id.clone()),
            _ if self.r#continue => Opening::Latest,
            _ => Opening::New,
        }
    }

    /// The user is to pick the session from a list.
    pub fn is_unnamed(&self) -> bool {
        self.resume == Some(None)
    }
}

#[derive(Args)]
pub struct Listing {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub fn age(text: &str) -> Result<jiff::SignedDuration, &'static str> {
    let units = [('d', 86_400), ('h', 3600), ('m', 60), ('s', 1)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        Some(i64::from(text.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds)
    });
    seconds
        .map(jiff::SignedDuration::from_secs)
        .ok_or("write a number and one of d, h, m or s, such as 30d")
}
