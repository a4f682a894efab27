//! Audits the calls that a subagent makes for a client of the hub.

use std::collections::HashMap;
use std::sync::Mutex;

use async_trait::async_trait;
use stratum_agent::{Agent, Finished, Halt, Hook, Phase, Review};
use stratum_kit::lock;
use tokio_util::sync::CancellationToken;

use super::record::{Origin, Record};

pub struct AuditCalls {
    origin: Origin,
    /// By the call's id.
    open: Mutex<HashMap<String, Record>>,
}

impl AuditCalls {
    pub fn new(origin: Origin) -> Self {
        Self { origin, open: Mutex::default() }
    }
}

#[async_trait]
impl Hook for AuditCalls {
    async fn review_call(&self, agent: &Agent, call: &mut Review) -> Result<(), String> {
        let mut record =
            Record::new(self.origin.clone(), "tools/call", &call.name, &call.arguments);
        record.line.subagent = agent.setup().caller.subagent.clone();
        lock(&self.open).insert(call.id.clone(), record);
        Ok(())
    }

    async fn amend_result(&self, _: &Agent, call: &mut Finished) {
        if let Some(mut record) = lock(&self.open).remove(&call.id) {
            record.line.tool = Some(call.entry.name.clone());
            record.line.server = Some(call.entry.link.name.clone());
            record.begin("allowed");
            record.end(call.failed);
        }
    }

    /// A call of the last step that is still open was never run.
    async fn before_step(
        &self,
        _: &mut Agent,
        _: &mut String,
        _: &CancellationToken,
    ) -> Result<Phase, Halt> {
        for (_, mut record) in lock(&self.open).drain() {
            record.refuse("denied", "the subagent's call was denied or invalid");
        }
        Ok(Phase::Same)
    }
}
