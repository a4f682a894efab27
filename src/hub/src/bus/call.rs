//! Makes a permitted call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest};
use stratum_kit::UnsentReport;
use stratum_kit::host::Journal;

use super::request::{Failure, Requester};
use super::{Bus, Permit, outcome};

/// A tool with a timeout of its own stops itself within a day. This is the backstop.
const SELF_TIMED_LIMIT: Duration = Duration::from_secs(25 * 3600);

impl Bus {
    /// Every failure is a result that the caller can read.
    pub async fn call(&self, permit: Permit, requester: Requester<'_>) -> CallToolResult {
        let (entry, started) = (Arc::clone(&permit.entry), Instant::now());
        let result = self.try_call(permit, requester).await;
        let result = result.unwrap_or_else(|failure| outcome::error(failure.to_string()));
        let ms = started.elapsed().as_millis() as u64;
        tracing::info!(tool = entry.name, ms, failed = outcome::failed(&result), "tool call");
        result
    }

    /// It writes no line to the log, since the hub has an audit log for that.
    pub async fn try_call(
        &self,
        permit: Permit,
        requester: Requester<'_>,
    ) -> Result<CallToolResult, Failure> {
        if permit.is_for_fleet() {
            return Ok(self.call_everywhere(&permit, requester).await);
        }
        let could_use_sudo = permit.hosts.iter().any(|host| !host.is_root());
        let mut result = self.call_one(permit, requester).await?;
        if could_use_sudo {
            outcome::hint_at_sudo(&mut result);
        }
        Ok(result)
    }

    pub(super) async fn call_one(
        &self,
        permit: Permit,
        requester: Requester<'_>,
    ) -> Result<CallToolResult, Failure> {
        if let Some(journal) = permit.caller.handles.get::<Arc<dyn Journal>>()
            && let Some(command) =
                permit.text(&permit.entry.declaration.command).filter(|_| permit.doubt.is_some())
            && let [host] = &permit.hosts[..]
        {
            journal.note_command(host.alias(), command).await;
        }
        let declared = &permit.entry.declaration;
        let screen = (declared.reads.is_some() || declared.sends.is_some())
            .then(|| self.screen_for(&permit));
        let (entry, arguments, mut caller) = permit.into_parts();
        if let Some(screen) = screen {
            caller.handles.insert(screen);
        }
        let _running = self.lineage.calls.token();
        if entry.reads_resources {
            entry
                .link
                .read_as_tool(arguments.get("uri").and_then(|uri| uri.as_str()), requester)
                .await
        } else {
            let mut request = CallToolRequest::new(
                CallToolRequestParams::new(entry.tool.name.clone()).with_arguments(arguments),
            );
            let unsent = UnsentReport::default();
            if entry.link.external.is_none() {
                request.extensions.insert(caller.with_handle(unsent.clone()));
            }
            let limit = if entry.declaration.times_itself {
                SELF_TIMED_LIMIT
            } else {
                entry.link.time_limit()
            };
            entry
                .link
                .request(ClientRequest::CallToolRequest(request), requester, limit)
                .await
                .map(outcome::mend)
                .map_err(|failure| {
                    unsent
                        .0
                        .get()
                        .map_or(failure, |report| Failure::Lost(self.redactor.hide(report)))
                })
        }
    }
}
