//! The one gate: resolves, validates and judges a call, and alone can make its [`Permit`].

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use rmcp::model::JsonObject;
use serde_json::Value;
use stratum_kit::host::{BATCH, CHECK, SUDO};
use stratum_kit::{Caller, Confinement, Guided, Role, Screen};
use stratum_protocol::Reach;

use super::catalogue::{Catalogue, Entry};
use super::{Authority, Bus, Permit, consent, search};
use crate::policy::{self, File, Policy, Verdict};

/// The tools of clouds and clusters keep tokens and logs there, and fail even to look if they cannot.
const LOGIN_CACHES: [&str; 5] =
    ["~/.config/gcloud", "~/.azure", "~/.aws/cli/cache", "~/.aws/sso/cache", "~/.kube/cache"];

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
            // Root's files must be read to judge the call and to show its diff.
            if permit.entry.declaration.command.is_none() && authority.could_approve(&verdict) {
                authority.unlock_sudo(&permit.hosts, &self.redactor).await;
            }
            if !permit.hosts[0].is_root() || authority.could_approve(&verdict) {
                permit.follow_remote_links().await;
            }
            verdict = self.judge(&permit, authority);
        }
        self.environments.follow(&permit, authority);
        permit.is_approved = verdict != Verdict::Allow(None);
        self.settle(&permit, verdict, authority).await?;
        if permit.entry.declaration.command.is_some() {
            authority.unlock_sudo(&permit.hosts, &self.redactor).await;
        }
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
        let policy = self.policy_of(&authority.grant);
        if entry.declaration.target.is_none() {
            return self.permit(entry, arguments, caller, policy);
        }
        let batch = arguments
            .shift_remove(BATCH)
            .map(|size| size.as_u64().and_then(|size| NonZeroUsize::new(size as usize)));
        let batch = batch
            .map(|size| size.ok_or_else(|| Refusal::Invalid("batch must be 1 or more.".into())))
            .transpose()?;
        let check = arguments
            .shift_remove(CHECK)
            .filter(|check| check.as_str().is_some_and(|check| !check.trim().is_empty()));
        let mut permit = Permit { batch, ..self.permit(entry, arguments, caller, policy)? };
        if permit.hosts.is_empty() && (batch.is_some() || check.is_some()) {
            return Err(Refusal::Invalid(
                "batch and check are only for hosts. Give a target, or leave them out.".into(),
            ));
        }
        permit.check =
            check.map(|command| self.check_of(&permit, command).map(Box::new)).transpose()?;
        Ok(permit)
    }

    fn permit(
        &self,
        entry: Arc<Entry>,
        arguments: JsonObject,
        caller: Caller,
        policy: Arc<Policy>,
    ) -> Result<Permit, Refusal> {
        let mut permit = Permit {
            entry,
            arguments,
            caller,
            policy,
            is_approved: false,
            hosts: Vec::new(),
            remote_paths: HashMap::new(),
            doubt: None,
            batch: None,
            check: None,
        };
        let declared = &permit.entry.declaration;
        if declared.target.is_some() || declared.source.is_some() {
            let target = permit.text(&declared.target).or(permit.text(&declared.source));
            let hosts =
                self.hosts.select(target, permit.arguments.get(SUDO) == Some(&Value::Bool(true)));
            permit.hosts = hosts.map_err(|error| Refusal::Invalid(error.to_string()))?;
        }
        permit.doubt = permit
            .text(&declared.command)
            .and_then(|command| self.policy.may_change(command, !permit.hosts.is_empty()));
        permit.find_lookalike();
        Ok(permit)
    }

    /// A call of the tool that runs commands, on the same hosts and as the same user.
    fn check_of(&self, call: &Permit, command: Value) -> Result<Permit, Refusal> {
        let catalogue = self.snapshot();
        let found = catalogue.entries().find_map(|entry| {
            Some((entry, entry.declaration.command.clone()?, entry.declaration.target.clone()?))
        });
        let (shell, command_name, target_name) = found.ok_or_else(|| {
            Refusal::Invalid("check needs a shell, and there is none here.".into())
        })?;
        let target = call.text(&call.entry.declaration.target).into();
        let sudo =
            call.arguments.get_key_value(SUDO).map(|(name, value)| (name.clone(), value.clone()));
        let arguments =
            [(command_name, command), (target_name, target)].into_iter().chain(sudo).collect();
        self.permit(Arc::clone(shell), arguments, call.caller.clone(), Arc::clone(&call.policy))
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
                .filter(|entry| entry.serves_search() || authority.grant.reaches(&entry.link))
                .cloned()
                .ok_or_else(|| Refusal::Unknown(catalogue.explain_missing(name, authority)))
        };
        let mut entry = find(self.catalogue_with(|catalogue| catalogue.get(name).is_some()).await)?;
        if entry.link.peer().is_none() {
            // The call is judged by what the server says now, and not by the cache.
            entry.link.ready().await.map_err(Refusal::Unavailable)?;
            entry = find(self.snapshot())?;
        }
        if entry.has_changed
            && entry.link.external.as_ref().is_some_and(|external| external.is_pinned(&entry.tool))
        {
            // The user has approved it since it was listed.
            entry.link.list_again();
            entry.link.listed().await;
            entry = find(self.snapshot())?;
        }
        // A tool that may not be used is denied, whatever its arguments.
        let arguments = match entry.validate(arguments) {
            Err(_) if !authority.allows(&entry) => JsonObject::new(),
            arguments => arguments.map_err(Refusal::Invalid)?,
        };
        Ok((entry, arguments))
    }

    /// Gives the call what it needs of the gate while it runs.
    async fn equip(&self, mut call: Permit, authority: &Authority) -> Permit {
        let (entry, is_local) = (Arc::clone(&call.entry), call.hosts.is_empty());
        let confinement = self.confinement(&call, authority);
        let handles = &mut call.caller.handles;
        if let Some(confinement) = confinement.filter(|_| is_local) {
            handles.insert(confinement);
        }
        if entry.role() == Some(Role::FindsTools) {
            let is_guided = handles.get::<Guided>().is_some();
            handles.insert(self.catalogue().await.findable(authority, is_guided));
        }
        call
    }

    fn confinement(&self, call: &Permit, authority: &Authority) -> Option<Confinement> {
        let mut confinement = self.policy.confinement(authority.is_read_only())?;
        if !confinement.is_required {
            // The command is known to only read, and sudo does not work in a sandbox.
            if call.text(&call.entry.declaration.command).is_some_and(policy::uses_sudo) {
                return None;
            }
            confinement.writable.extend(
                LOGIN_CACHES
                    .map(|folder| call.caller.resolve(folder))
                    .into_iter()
                    .filter(|folder| folder.is_dir()),
            );
        }
        Some(confinement)
    }

    /// For the files that a call on one machine comes across, and did not name.
    pub(super) fn screen_for(&self, call: &Permit) -> Screen {
        let declared = &call.entry.declaration;
        let alias = call.hosts.first().map(|host| host.alias().to_owned());
        let test = |host: Option<String>, is_written, lets: fn(&Policy, &str, &File) -> bool| {
            let (policy, tool) = (Arc::clone(&call.policy), Arc::clone(&call.entry));
            Arc::new(move |path: &Path| {
                lets(
                    &policy,
                    &tool.name,
                    &File { host: host.as_deref(), is_written, ..File::read(path) },
                )
            })
        };
        let source = alias.clone().filter(|_| declared.sends.is_none());
        Screen {
            may_open: test(source.clone(), false, Policy::lets_read),
            may_list: test(source, false, Policy::lets_list),
            may_write: test(alias.filter(|_| declared.target.is_some()), true, Policy::lets_write),
        }
    }
}
