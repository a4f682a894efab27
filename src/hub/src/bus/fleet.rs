//! One call on several hosts: on all at once, or as a rollout that stops at the first failure.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use indexmap::IndexMap;
use rmcp::model::{
    CallToolResult, ContentBlock, NumberOrString, ProgressNotification, ProgressNotificationParam,
    ProgressToken,
};
use stratum_kit::host::{Host, PREFIX};
use stratum_kit::{Clip, text};

use super::{Bus, Nobody, Permit, Requester, outcome};

const HOSTS_AT_ONCE: usize = 64;
/// Each host's result is cut only once equal ones are folded, since a cut names a file of its own.
const HOST_OUTPUT_BYTES: usize = 1 << 20;
const LEAST_SHARE_BYTES: usize = 500;
/// Kept free for the lines that sum up.
const FOOTER_BYTES: usize = 250;
/// What a host's line of progress says after a success, and after a failure.
const CALL_WORDS: [&str; 2] = ["done", "failed"];
const CHECK_WORDS: [&str; 2] = ["passed the check", "failed the check"];

type Hosts = [Arc<dyn Host>];

#[derive(Default)]
struct Tally {
    /// Each distinct result, with the aliases of the hosts that gave it.
    results: IndexMap<String, Vec<String>>,
    done: Vec<String>,
    failed: Vec<String>,
    /// Of those that are done.
    failed_check: Vec<String>,
    reports: usize,
}

impl Permit {
    /// A write always goes to one host first. A command does when it is asked to.
    fn is_rollout(&self) -> bool {
        !self.caller.preview
            && (self.entry.declaration.writes.is_some()
                || self.batch.is_some()
                || self.check.is_some())
    }

    fn batches(&self) -> Vec<&Hosts> {
        let (first, rest) = self.hosts.split_at(self.hosts.len().min(self.is_rollout().into()));
        let size = self
            .batch
            .map_or(if self.is_rollout() { HOSTS_AT_ONCE } else { usize::MAX }, usize::from);
        [first].into_iter().chain(rest.chunks(size)).filter(|batch| !batch.is_empty()).collect()
    }

    /// For a person who is asked: where it goes, and in which order.
    pub(super) fn describe_rollout(&self) -> Option<String> {
        let order = self
            .batches()
            .into_iter()
            .map(|batch| Vec::from_iter(batch.iter().map(|host| host.alias())).join(", "));
        let check =
            self.check.as_ref().and_then(|check| check.text(&check.entry.declaration.command));
        let check =
            check.map(|command| format!("; each must then pass `{command}`")).unwrap_or_default();
        self.is_for_fleet()
            .then(|| format!("hosts: {}{check}", Vec::from_iter(order).join(", then ")))
    }
}

impl Bus {
    pub(super) async fn call_everywhere(
        &self,
        call: &Permit,
        requester: Requester<'_>,
    ) -> CallToolResult {
        let mut tally = Tally::default();
        for batch in call.batches() {
            if requester.cancel.is_cancelled()
                || !tally.failed.is_empty()
                || !tally.failed_check.is_empty()
            {
                break;
            }
            let results =
                self.call_on_each(call, batch, CALL_WORDS, requester, &mut tally.reports).await;
            let mut changed = Vec::new();
            for (host, result, failed) in results {
                tally.add(&host, result);
                if failed { &mut tally.failed } else { &mut tally.done }.push(host.alias().into());
                changed.extend((!failed).then_some(host));
            }
            let Some(check) = &call.check else { continue };
            for (host, result, _) in self
                .call_on_each(check, &changed, CHECK_WORDS, requester, &mut tally.reports)
                .await
                .into_iter()
                .filter(|(.., failed)| *failed)
            {
                tally.add(&host, format!("The check failed:\n{result}"));
                tally.failed_check.push(host.alias().into());
            }
        }
        let mut result = tally.report(call);
        if !call.hosts[0].is_root() {
            outcome::hint_at_sudo(&mut result);
        }
        result
    }

    /// Each host that was tried, with its result and whether that is a failure.
    async fn call_on_each(
        &self,
        call: &Permit,
        hosts: &Hosts,
        [good, bad]: [&str; 2],
        requester: Requester<'_>,
        reports: &mut usize,
    ) -> Vec<(Arc<dyn Host>, String, bool)> {
        let calls = hosts.iter().map(|host| {
            let mut part = call.on(host);
            part.caller.output_limit = HOST_OUTPUT_BYTES;
            async move {
                if requester.cancel.is_cancelled() {
                    return None;
                }
                let result = self.call_one(part, Requester::new(&Nobody, requester.cancel)).await;
                let result = result.unwrap_or_else(|failure| outcome::error(failure.to_string()));
                Some((Arc::clone(host), outcome::text(&result), outcome::failed(&result)))
            }
            .boxed()
        });
        let mut finished = stream::iter(Vec::from_iter(calls)).buffered(HOSTS_AT_ONCE);
        let mut results = Vec::new();
        while let Some(result) = finished.next().await {
            let Some((host, _, failed)) = &result else { continue };
            *reports += 1;
            let line = format!("{PREFIX}{} {}\n", host.alias(), if *failed { bad } else { good });
            // The audience puts in the token of its own request.
            let report = ProgressNotificationParam::new(
                ProgressToken(NumberOrString::Number(0)),
                *reports as f64,
            )
            .with_message(line);
            requester.audience.hear(ProgressNotification::new(report).into()).await;
            results.extend(result);
        }
        results
    }
}

impl Tally {
    fn add(&mut self, host: &Arc<dyn Host>, result: String) {
        // Results are equal if they differ only in whose file they name.
        let result = result.replace(&format!("{PREFIX}{}:", host.alias()), "");
        self.results.entry(result).or_default().push(format!("{PREFIX}{}", host.alias()));
    }

    fn report(self, call: &Permit) -> CallToolResult {
        let caller = &call.caller;
        // One host's long output must not push out another's. A person who is asked must see all of it.
        let share = (caller.output_limit.saturating_sub(FOOTER_BYTES) / self.results.len().max(1))
            .max(LEAST_SHARE_BYTES);
        let mut lines =
            Vec::from_iter(self.results.iter().map(|(result, hosts)| match caller.preview {
                true if self.results.len() == 1 => result.clone(),
                true => format!("== {}\n{}", hosts.join(", "), result.trim_end()),
                false => format!(
                    "== {}\n{}",
                    hosts.join(", "),
                    Clip::new(share, &caller.spill_dir).fit(result.clone()).trim_end()
                ),
            }));
        let aliases = call.hosts.iter().map(|host| host.alias().to_owned());
        let untried: Vec<_> = aliases
            .filter(|alias| !self.done.contains(alias) && !self.failed.contains(alias))
            .collect();
        let named = |what: &str, aliases: &[String]| {
            (!aliases.is_empty()).then(|| format!("[{what}: {}]", aliases.join(", ")))
        };
        // A failure comes last, since the chat shows the last line as the headline.
        if call.is_rollout() {
            lines.extend(named("changed", &self.done));
        }
        lines.extend(named("not tried", &untried));
        if call.is_rollout() {
            lines.extend(named("changed, and the check failed", &self.failed_check));
            lines.extend(named("failed", &self.failed));
        } else if !self.failed.is_empty() {
            let verb = if caller.preview {
                "nothing was changed, since it would fail on"
            } else {
                "failed on"
            };
            lines.push(format!(
                "[{verb} {} of {}]",
                self.failed.len(),
                text::count(call.hosts.len(), "host")
            ));
        }
        let content = vec![ContentBlock::text(lines.join("\n"))];
        let is_whole = self.failed.is_empty() && self.failed_check.is_empty() && untried.is_empty();
        if is_whole { CallToolResult::success(content) } else { CallToolResult::error(content) }
    }
}
