//! Holds resources and prompts to the rules of tools. Nobody is asked: what would ask is refused.

use rmcp::ErrorData;
use stratum_kit::Role;

use super::{Bus, Grant, Link, describe, naming};
use crate::policy::{Call, Demand, Verdict};

impl Bus {
    /// A resource counts as a call of the tool that gives a model the same data.
    pub(super) fn screen_resource(
        &self,
        link: &Link,
        uri: &str,
        grant: &Grant,
    ) -> Result<(), ErrorData> {
        let catalogue = self.snapshot();
        let mut own = catalogue.entries().filter(|entry| {
            entry.link.name == link.name && entry.link.external.is_some() == link.external.is_some()
        });
        let reader =
            own.find(|entry| entry.reads_resources || entry.role() == Some(Role::ReadsResources));
        let tool = reader.map_or_else(
            || naming::external(&link.name, "read_resource", |_| false),
            |entry| entry.name.clone(),
        );
        self.screen(
            grant,
            &Call {
                tool: &tool,
                texts: vec![uri],
                files: Vec::from_iter(describe::file_of_uri(uri)),
                ..Call::default()
            },
        )
    }

    /// A prompt counts as a tool of its name.
    pub(super) fn screen_prompt(&self, name: &str, grant: &Grant) -> Result<(), ErrorData> {
        self.screen(grant, &Call { tool: name, ..Call::default() })
    }

    fn screen(&self, grant: &Grant, call: &Call) -> Result<(), ErrorData> {
        let why = match self.policy_of(grant).judge(call, false) {
            Verdict::Allow(_) => return Ok(()),
            Verdict::Deny(why) => why,
            Verdict::Ask(why, _) | Verdict::Demand(Demand { reason: why, .. }) => {
                format!("{why}, and only a tool can ask for consent")
            }
        };
        Err(ErrorData::invalid_request(format!("{}: {why}.", super::DENIED), None))
    }
}
