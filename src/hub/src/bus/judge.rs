//! The verdict on a call: that of its caller's authority, of the policy on each of its machines, and of their environments.

use serde_json::Value;
use stratum_kit::HIDDEN;
use stratum_protocol::Reach;

use super::{Authority, Bus, Consent, Entry, Permit};
use crate::policy::{Call, Verdict};

impl Bus {
    pub(super) fn judge(&self, call: &Permit, authority: &Authority) -> Verdict {
        let verdict = if call.is_for_fleet() {
            let parts = [call]
                .into_iter()
                .chain(call.check.as_deref())
                .flat_map(|call| call.hosts.iter().map(|host| call.on(host)));
            parts
                .map(|part| self.judge_on_one(&part, call.hosts.len() > 1, authority))
                .reduce(stricter)
                .unwrap_or(Verdict::Allow(None))
        } else {
            self.judge_on_one(call, false, authority)
        };
        match (self.environments.tighten(verdict, call, authority), &authority.reason_to_ask) {
            (Verdict::Allow(_), Some(reason)) => Verdict::Ask(reason.clone(), Reach::Once),
            (Verdict::Ask(own, _), Some(reason)) => {
                Verdict::Ask(format!("{own}, and {reason}"), Reach::Once)
            }
            (Verdict::Allow(None), _)
                if authority.asks_before_edits() && call.effect().is_some() =>
            {
                // A test command is worth an "always". One file is not.
                let is_command = call.entry.declaration.command.is_some();
                Verdict::Ask(
                    "this mode asks before each change".into(),
                    if is_command { Reach::Always } else { Reach::Session },
                )
            }
            (verdict, _) => verdict,
        }
    }

    fn judge_on_one(&self, call: &Permit, has_other_hosts: bool, authority: &Authority) -> Verdict {
        let Entry { declaration, link, read_only, .. } = &*call.entry;
        if let Some(why) = authority.objection(&call.entry) {
            return Verdict::Deny(why.into());
        }
        if let Some(doubt) = call.doubt.as_ref().filter(|_| authority.is_read_only()) {
            return Verdict::Deny(format!("{doubt}, and {}", authority.why_read_only()));
        }
        // A file tool sees for itself whether the mask is in the file.
        let may_store = call.doubt.is_some() || link.external.is_some() && !read_only;
        if may_store && call.arguments.values().any(has_mask) {
            return Verdict::Deny(format!(
                "{HIDDEN} is a mask for a secret that you cannot see, and might be stored in its place"
            ));
        }
        let relaxed_by =
            self.environments.relaxing(call).filter(|_| authority.consent() != Consent::Deny);
        let described = Call { has_other_hosts, relaxed_by, ..call.described(&self.project) };
        let changed = || {
            format!(
                "the tool has changed since it was first seen (`stratum mcp approve {}` shows how)",
                link.name
            )
        };
        match call.policy.judge(&described, authority.insists) {
            Verdict::Allow(_) if call.entry.has_changed => Verdict::Ask(changed(), Reach::Once),
            Verdict::Ask(reason, _) if call.entry.has_changed => {
                Verdict::Ask(format!("{reason}, and {}", changed()), Reach::Once)
            }
            // The user's own "always" is neither a token's to use nor to give.
            Verdict::Ask(reason, Reach::Always) if !authority.grant.is_owners() => {
                Verdict::Ask(reason, Reach::Session)
            }
            // An "always" would have to name the real path, which only root can find.
            Verdict::Ask(reason, Reach::Always)
                if described.is_root && declaration.command.is_none() =>
            {
                Verdict::Ask(reason, Reach::Session)
            }
            verdict => verdict,
        }
    }
}

/// The first, of two that are equally strict.
fn stricter(first: Verdict, second: Verdict) -> Verdict {
    let rank = |verdict: &Verdict| match verdict {
        Verdict::Allow(rules) => usize::from(rules.is_some()),
        Verdict::Ask(_, Reach::Always) => 2,
        Verdict::Ask(_, Reach::Session) => 3,
        Verdict::Ask(_, Reach::Once) => 4,
        Verdict::Demand(_) => 5,
        Verdict::Deny(_) => 6,
    };
    if rank(&second) > rank(&first) { second } else { first }
}

fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(HIDDEN),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(entries) => entries.values().any(has_mask),
        _ => false,
    }
}
