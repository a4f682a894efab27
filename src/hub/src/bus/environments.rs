//! `environments`: stricter or milder rules for the changes on some machines.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use globset::GlobBuilder;
use indexmap::IndexMap;
use stratum_kit::host::{Host, PREFIX};
use stratum_kit::lock;
use stratum_protocol::EnvironmentInfo;

use super::{Authority, Bus, Effect, Permit};
use crate::config::limits::{Environment, Strictness, Tier};
use crate::policy::{Demand, Verdict};

const LOCAL: &str = "local";

/// A handle from a session that can plan. The gate sets it when it refuses a change for want of a plan.
#[derive(Clone, Default)]
pub struct PlanRequest(Arc<AtomicBool>);

impl PlanRequest {
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

pub struct Environments {
    all: IndexMap<String, Environment>,
    /// That of the latest call on a machine.
    latest: Mutex<Option<EnvironmentInfo>>,
}

/// `None` is this machine.
type Machine<'a> = Option<&'a dyn Host>;

impl Bus {
    pub fn latest_environment(&self) -> Option<EnvironmentInfo> {
        lock(&self.environments.latest).clone()
    }
}

impl Environments {
    pub fn new(all: &IndexMap<String, Environment>) -> Self {
        let environments = Self { all: all.clone(), latest: Mutex::default() };
        environments.note_latest(&[None]);
        environments
    }

    /// The name of the one that spares a call on one machine the usual confirmation.
    pub fn relaxing(&self, call: &Permit) -> Option<&str> {
        let (name, environment) = self.ruling(*changed_by(call).first()?)?;
        (environment.strictness() == Strictness::Allow).then_some(name)
    }

    pub fn tighten(&self, verdict: Verdict, call: &Permit, authority: &Authority) -> Verdict {
        if self.all.is_empty() || matches!(verdict, Verdict::Deny(_)) {
            return verdict;
        }
        let machines = changed_by(call);
        if let Some((machine, name)) = self.find(&machines, |environment| environment.read_only) {
            return Verdict::Deny(format!(
                "{machine} is in the environment {name}, which is read-only"
            ));
        }
        if let Some((machine, name)) = self.wanting_plan(&machines, authority) {
            return Verdict::Deny(format!(
                "{machine} is in the environment {name}, where a change needs a plan that the user has approved"
            ));
        }
        let rulings = machines.iter().filter_map(|machine| Some((machine, self.ruling(*machine)?)));
        let strictest = rulings
            .rev()
            .max_by_key(|(_, (_, environment))| (environment.strictness(), environment.is_typed()));
        let Some((machine, (name, environment))) = strictest else { return verdict };
        let always = environment.strictness() == Strictness::ConfirmAlways;
        let (why, is_firm) = match verdict {
            Verdict::Demand(Demand { reason, is_firm, .. }) if always || environment.is_typed() => {
                (format!("{reason}, and "), is_firm || always)
            }
            Verdict::Ask(reason, _) if always || environment.is_typed() => {
                (format!("{reason}, and "), always)
            }
            Verdict::Allow(_) if always => (String::new(), true),
            verdict => return verdict,
        };
        let word = if machines.len() > 1 { name } else { alias(*machine) };
        let reason = format!("{why}{} is in the environment {name}", alias(*machine));
        Verdict::Demand(Demand {
            reason,
            word: environment.is_typed().then(|| word.into()),
            is_firm,
        })
    }

    /// For a call that is really asked for, and not only explained.
    pub fn follow(&self, call: &Permit, authority: &Authority) {
        if self.all.is_empty() {
            return;
        }
        if call.entry.declaration.target.is_some() {
            let hosts = Vec::from_iter(call.hosts.iter().map(|host| Some(&**host)));
            self.note_latest(if hosts.is_empty() { &[None] } else { &hosts });
        }
        let machines = changed_by(call);
        let could_be_planned = !authority.is_read_only()
            && self.find(&machines, |environment| environment.read_only).is_none();
        if let Some(PlanRequest(is_wanted)) = call.caller.handles.get().filter(|_| could_be_planned)
        {
            is_wanted
                .fetch_or(self.wanting_plan(&machines, authority).is_some(), Ordering::Relaxed);
        }
    }

    fn note_latest(&self, machines: &[Machine]) {
        let highest = machines
            .iter()
            .filter_map(|machine| self.ruling(*machine))
            .max_by_key(|(_, environment)| environment.tier);
        *lock(&self.latest) = highest.map(|(name, environment)| EnvironmentInfo {
            name: name.into(),
            is_production: environment.tier == Tier::Production,
        });
    }

    fn wanting_plan<'a>(
        &'a self,
        machines: &[Machine<'a>],
        authority: &Authority,
    ) -> Option<(&'a str, &'a str)> {
        self.find(machines, |environment| environment.require_plan)
            .filter(|_| !authority.has_approved_plan() && !authority.is_users)
    }

    /// A machine, and an environment of its that is so. It need not be the ruling one.
    fn find<'a>(
        &'a self,
        machines: &[Machine<'a>],
        is_so: fn(&Environment) -> bool,
    ) -> Option<(&'a str, &'a str)> {
        machines.iter().find_map(|machine| {
            Some((
                alias(*machine),
                self.of(*machine).find(|(_, environment)| is_so(environment))?.0,
            ))
        })
    }

    fn ruling(&self, machine: Machine) -> Option<(&str, &Environment)> {
        self.of(machine).max_by_key(|(_, environment)| {
            (environment.tier, environment.strictness(), environment.is_typed())
        })
    }

    fn of(&self, machine: Machine) -> impl Iterator<Item = (&str, &Environment)> + use<'_> {
        let names: Vec<_> = match machine {
            None => vec![LOCAL.into()],
            // A pattern that lacks its `ssh:` was still meant to protect that host.
            Some(host) => [format!("{PREFIX}{}", host.alias()), host.alias().into()]
                .into_iter()
                .chain(host.tags().iter().map(|tag| format!("tag:{tag}")))
                .collect(),
        };
        let is_match = move |pattern: &String| {
            let glob = GlobBuilder::new(pattern)
                .case_insensitive(true)
                .build()
                .map(|glob| glob.compile_matcher());
            names
                .iter()
                .any(|name| name == pattern || glob.as_ref().is_ok_and(|glob| glob.is_match(name)))
        };
        let covering = self
            .all
            .iter()
            .filter(move |(_, environment)| environment.r#match.iter().any(&is_match));
        covering.map(|(name, environment)| (name.as_str(), environment))
    }
}

fn alias(machine: Machine<'_>) -> &str {
    machine.map_or(LOCAL, Host::alias)
}

fn changed_by(call: &Permit) -> Vec<Machine<'_>> {
    match call.effect() {
        Some(Effect::Writes(_) | Effect::Command) => vec![None],
        Some(Effect::WritesOnHost | Effect::CommandOnHost) => {
            call.hosts.iter().map(|host| Some(&**host)).collect()
        }
        Some(Effect::ExternalTool) | None => Vec::new(),
    }
}
