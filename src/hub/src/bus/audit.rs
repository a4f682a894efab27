//! `policy-audit.jsonl`: a line for each call that was denied, or that needed and got approval.

use serde_json::json;
use stratum_kit::text;

use super::{Bus, Permit};

const SUBJECT_CHARS: usize = 4000;

impl Bus {
    pub(super) fn audit(&self, call: &Permit, reason: &str, by: &str, is_approved: bool) {
        let subject = call
            .entry()
            .subject(&json!(call.arguments()))
            .map(|subject| self.redactor.mask(&subject));
        let fields = json!({
            "subagent": call.caller().subagent,
            "tool": call.entry().name,
            "subject": subject.as_deref().map(|subject| text::ellipsis(subject, SUBJECT_CHARS)),
            "decision": if is_approved { "approved" } else { "denied" },
            "by": by,
            "reason": self.redactor.mask(reason),
        });
        if let Err(error) = self.audit_log.append(&call.caller().session, fields) {
            tracing::error!(%error, "a decision was not audited");
        }
    }
}
