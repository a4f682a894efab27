//! The one gate: resolves, validates and judges a call, and alone can make its [`Permit`].

use std::path::Path;
use std::sync::Arc;

use rmcp::model::JsonObject;
use serde_json::Value;
use stratum_kit::host::Host;
use stratum_kit::{Caller, Guided, HIDDEN, Role, Screen, lookalike};
use stratum_protocol::Reach;

use super::catalogue::{Catalogue, Entry};
use super::{Authority, Bus, consent, search};
use crate::policy::{self, File, Verdict};

/// Permission for one call, with these exact arguments. Only the gate creates one.
pub struct Permit {
    entry: Arc<Entry>,
    arguments: JsonObject,
    caller: Caller,
    /// Those that it works on or reads from.
    hosts: Vec<Arc<dyn Host>>,
    /// Its path on its host, with links followed.
    pub(super) remote_path: Option<String>,
}

/// Why a call was not made, in words for the model.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Denied(String),
    #[error("{0}")]
    Unavailable(String),
}

impl Bus {
    pub async fn vet(
        &self,
        name: &str,
        arguments: Value,
        caller: Caller,
        authority: &Authority,
    ) -> Result<Permit, Refusal> {
        let mut permit = self.examine(name, arguments, caller, authority).await?;
        let mut verdict = self.judge(&permit, authority);
        // A host that is denied is not even connected to.
        if !permit.hosts.is_empty() && !matches!(verdict, Verdict::Deny(_)) {
            self.meet_hosts(&permit, authority).await?;
            permit.follow_remote_links().await;
            verdict = self.judge(&permit, authority);
        }
        self.settle(&permit, verdict, authority).await?;
        Ok(self.equip(permit, authority).await)
    }

    /// What `vet` would decide, with nobody asked and no host reached.
    pub async fn explain(
        &self,
        name: &str,
        arguments: Value,
        caller: Caller,
        authority: &Authority,
    ) -> Result<Verdict, Refusal> {
        let permit = self.examine(name, arguments, caller, authority).await?;
        Ok(match self.judge(&permit, authority) {
            Verdict::Ask(_, Reach::Always) if self.is_granted(&permit) => {
                Verdict::Allow(Some(consent::GRANTED.into()))
            }
            verdict => verdict,
        })
    }

    /// The tool and the arguments that the gate would judge: unwrapped, renamed and coerced.
    pub async fn normalise(
        &self,
        name: &str,
        arguments: Value,
        caller: Caller,
        authority: &Authority,
    ) -> Result<(Arc<Entry>, Value), Refusal> {
        Ok(self.examine(name, arguments, caller, authority).await?.tool_and_arguments())
    }

    async fn examine(
        &self,
        name: &str,
        arguments: Value,
        caller: Caller,
        authority: &Authority,
    ) -> Result<Permit, Refusal> {
        let (mut entry, mut arguments) = self.resolve(name, arguments, authority).await?;
        if entry.role() == Some(Role::Forwards) {
            let (name, inner) = search::forwarded(arguments);
            // The tool that was called exists, so this is a fault of its arguments.
            (entry, arguments) =
                self.resolve(&name, inner, authority).await.map_err(|refusal| match refusal {
                    Refusal::Unknown(why) => Refusal::Invalid(why),
                    other => other,
                })?;
        }
        let mut permit = Permit { entry, arguments, caller, hosts: Vec::new(), remote_path: None };
        let declaration = &permit.entry.declaration;
        let hosts = self
            .hosts
            .select(permit.text(&declaration.target).or(permit.text(&declaration.source)));
        permit.hosts = hosts.map_err(|error| Refusal::Invalid(error.to_string()))?;
        permit.find_lookalike();
        Ok(permit)
    }

    async fn resolve(
        &self,
        name: &str,
        arguments: Value,
        authority: &Authority,
    ) -> Result<(Arc<Entry>, JsonObject), Refusal> {
        let find = |catalogue: Arc<Catalogue>| {
            catalogue
                .get(name)
                .cloned()
                .ok_or_else(|| Refusal::Unknown(catalogue.explain_missing(name, authority)))
        };
        let mut entry = find(self.catalogue_with(|catalogue| catalogue.get(name).is_some()).await)?;
        if entry.link.peer().is_none() {
            // The call is judged by what the server says now, and not by the cache.
            entry.link.ready().await.map_err(Refusal::Unavailable)?;
            entry = find(self.snapshot())?;
        }
        // A tool that may not be used is denied, whatever its arguments.
        let arguments = match entry.validate(arguments) {
            Err(_) if !authority.allows(&entry) => JsonObject::new(),
            arguments => arguments.map_err(Refusal::Invalid)?,
        };
        Ok((entry, arguments))
    }

    fn judge(&self, call: &Permit, authority: &Authority) -> Verdict {
        let Entry { declaration, link, read_only, .. } = &*call.entry;
        if let Some(why) = authority.objection(&call.entry) {
            return Verdict::Deny(why.into());
        }
        let command = call.text(&declaration.command);
        let change =
            || command.and_then(|command| policy::may_change(command, !call.hosts.is_empty()));
        if let Some(doubt) = authority.is_read_only().then(change).flatten() {
            return Verdict::Deny(format!("{doubt}, and {}", authority.why_read_only()));
        }
        // A file tool sees for itself whether the mask is in the file.
        let may_store = command.is_some() || link.external.is_some() && !read_only;
        if may_store
            && call.arguments.values().any(has_mask)
            && (command.is_none() || change().is_some())
        {
            return Verdict::Deny(format!(
                "{HIDDEN} is a mask for a secret that you cannot see, and might be stored in its place"
            ));
        }
        let verdict = self.policy.judge(&call.described(&self.project), authority.insists);
        match (verdict, &authority.reason_to_ask) {
            (Verdict::Allow(_), Some(reason)) => Verdict::Ask(reason.clone(), Reach::Once),
            (Verdict::Ask(own, _), Some(reason)) => {
                Verdict::Ask(format!("{own}, and {reason}"), Reach::Once)
            }
            (Verdict::Allow(None), _)
                if authority.asks_before_edits() && call.effect().is_some() =>
            {
                // A test command is worth an "always". One file is not.
                Verdict::Ask(
                    "this mode asks before each change".into(),
                    if command.is_some() { Reach::Always } else { Reach::Session },
                )
            }
            (verdict, _) => verdict,
        }
    }

    /// Gives the call what it needs of the gate while it runs.
    async fn equip(&self, mut call: Permit, authority: &Authority) -> Permit {
        let (entry, is_local) = (Arc::clone(&call.entry), call.hosts.is_empty());
        let handles = &mut call.caller.handles;
        if let Some(confinement) =
            self.policy.confinement(authority.is_read_only()).filter(|_| is_local)
        {
            handles.insert(confinement);
        }
        if entry.role() == Some(Role::FindsTools) {
            let is_guided = handles.get::<Guided>().is_some();
            handles.insert(self.catalogue().await.findable(authority, is_guided));
        }
        if entry.declaration.reads.is_some() {
            let policy = Arc::clone(&self.policy);
            let tool = Arc::clone(&entry);
            let may_open =
                Arc::new(move |path: &Path| policy.lets_read(&tool.name, &File::read(path)));
            let policy = Arc::clone(&self.policy);
            let host = call.hosts.first().map(|host| host.alias().to_owned());
            let may_list = Arc::new(move |path: &Path| {
                policy.lets_list(&entry.name, &File { host: host.as_deref(), ..File::read(path) })
            });
            handles.insert(Screen { may_open, may_list });
        }
        call
    }
}

fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(HIDDEN),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(entries) => entries.values().any(has_mask),
        _ => false,
    }
}

impl Permit {
    pub fn entry(&self) -> &Entry {
        &self.entry
    }

    pub fn tool_and_arguments(&self) -> (Arc<Entry>, Value) {
        (Arc::clone(&self.entry), Value::Object(self.arguments.clone()))
    }

    /// Puts the real name in place of one that only looks like it, before the call is judged.
    fn find_lookalike(&mut self) {
        let declared = &self.entry.declaration;
        let argument = if declared.replaces.is_some() { &declared.writes } else { &declared.reads };
        let path = self.text(argument).filter(|_| self.hosts.is_empty());
        let found = path.and_then(|path| lookalike::existing(&self.caller.cwd, path));
        self.arguments.extend(argument.clone().zip(found.map(Value::from)));
    }

    pub(super) fn into_parts(self) -> (Arc<Entry>, JsonObject, Caller) {
        (self.entry, self.arguments, self.caller)
    }

    pub(super) fn arguments(&self) -> &JsonObject {
        &self.arguments
    }

    pub(super) fn caller(&self) -> &Caller {
        &self.caller
    }

    pub(super) fn hosts(&self) -> &[Arc<dyn Host>] {
        &self.hosts
    }

    pub(super) fn text(&self, argument: &Option<String>) -> Option<&str> {
        self.arguments.get(argument.as_ref()?)?.as_str()
    }

    /// Permission to describe this call, and not to make it.
    pub(super) fn preview(&self) -> Self {
        let caller = Caller { preview: true, ..self.caller.clone() };
        Self {
            entry: Arc::clone(&self.entry),
            arguments: self.arguments.clone(),
            caller,
            hosts: self.hosts.clone(),
            remote_path: None,
        }
    }
}
