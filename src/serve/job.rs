//! Runs one request of a host on the bus, and notes how it went.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, InputResponses, ServerResult};
use serde_json::Value;
use stratum_core::undo::Tracker;
use stratum_core::{Parent, Workspace};
use stratum_hub::bus::{DENIED, Failure, Permit, Refusal, Requester, outcome};
use stratum_kit::Caller;
use tokio_util::sync::CancellationToken;

use super::record::Record;
use super::tenant::Tenant;
use super::work::Host;
use super::{consent, delegated};

type Answer<T> = Result<T, ErrorData>;

pub struct Job {
    pub tenant: Arc<Tenant>,
    pub workspace: Arc<Workspace>,
    pub caller: Caller,
    pub host: Arc<Host>,
    pub cancel: CancellationToken,
    pub answers: Option<InputResponses>,
    pub record: Record,
}

impl Job {
    pub async fn call_tool(
        mut self,
        name: Cow<'static, str>,
        arguments: Value,
        is_external: bool,
    ) -> Answer<ServerResult> {
        let (tenant, workspace) = (Arc::clone(&self.tenant), Arc::clone(&self.workspace));
        let authority = tenant.authority.clone().asking(consent::approver(&self.host));
        // Undo keeps nothing of an external call, so it must not hold a turn open.
        let tracker = (!is_external).then(|| tenant.join_turn(&workspace, &self.caller));
        let mut caller = self.caller.clone();
        if let Some(tracker) = &tracker {
            caller = Parent::new(&workspace, &authority, self.host.clone())
                .tracked_by(tracker)
                .watched_by(delegated::auditor(
                    self.record.origin.clone(),
                    Arc::clone(&workspace.bus),
                ))
                .attend(tracker.equip(caller));
        }
        // Boxed, since each future that holds these large ones is copied several times.
        let vet = Box::pin(workspace.bus.vet(&name, arguments, caller, &authority));
        let result = match self.cancel.run_until_cancelled(vet).await {
            Some(Ok(permit)) => {
                self.record.line.server = Some(permit.entry().link.name.clone());
                self.record.begin(if permit.is_approved() { "approved" } else { "allowed" });
                let result = Box::pin(self.make(permit, tracker.as_deref())).await;
                self.note_end(result.as_ref().map_or(true, outcome::failed));
                match result {
                    Err(Failure::Refused(error)) => Err(error),
                    result => Ok(result.unwrap_or_else(|lost| outcome::error(lost.to_string()))),
                }
            }
            Some(Err(refusal)) => {
                let (decision, why) = match &refusal {
                    Refusal::Denied(why) => ("denied", why),
                    Refusal::Unknown(why) | Refusal::Invalid(why) if self.is_out_of_reach() => {
                        ("denied", why)
                    }
                    Refusal::Unknown(why) | Refusal::Invalid(why) => ("invalid", why),
                    Refusal::Unavailable(why) => ("unavailable", why),
                };
                self.record.refuse(decision, why);
                match refusal {
                    Refusal::Unknown(why) => Err(ErrorData::invalid_params(why, None)),
                    refusal => Ok(outcome::error(refusal.to_string())),
                }
            }
            None => Ok(outcome::error("Cancelled, and not run.")),
        };
        if let Some(tracker) = tracker.and_then(Arc::into_inner) {
            tracker.end().await;
        }
        result.map(ServerResult::CallToolResult)
    }

    /// The host is told that there is no such tool. The audit log says more.
    fn is_out_of_reach(&self) -> bool {
        let catalogue = self.workspace.bus.snapshot();
        let entry = self.record.line.tool.as_ref().and_then(|tool| catalogue.get(tool));
        entry.is_some_and(|entry| !self.tenant.grant.covers(entry))
    }

    async fn make(
        &self,
        permit: Permit,
        tracker: Option<&Tracker>,
    ) -> Result<CallToolResult, Failure> {
        let bus = &self.workspace.bus;
        let tracked = tracker.and_then(|tracker| Some((tracker, permit.effect()?)));
        if let Some((tracker, effect)) = &tracked {
            let begun = self.cancel.run_until_cancelled(tracker.before_change(effect)).await;
            begun.ok_or(Failure::Lost("Interrupted, and not run.".into()))?;
        }
        let result = bus.try_call(permit, self.requester()).await;
        if let Some((tracker, effect)) = &tracked {
            tracker.after_change(effect, result.as_ref().map_or(true, outcome::failed));
        }
        result
    }

    /// For a prompt or a resource, which is judged and fetched in one.
    pub fn finish(mut self, answer: Answer<ServerResult>) -> Answer<ServerResult> {
        match &answer {
            Err(error) if error.message.starts_with(DENIED) => {
                self.record.refuse("denied", &error.message)
            }
            answer => {
                self.record.begin("allowed");
                self.note_end(answer.is_err());
            }
        }
        answer
    }

    fn note_end(&mut self, has_failed: bool) {
        if !(has_failed && self.cancel.is_cancelled()) {
            self.record.end(has_failed);
        }
    }

    pub fn requester(&self) -> Requester<'_> {
        Requester { audience: &*self.host, cancel: &self.cancel, answers: self.answers.as_ref() }
    }
}
