//! Audits the calls that a subagent makes for a client of the hub.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use stratum_hub::bus::Bus;
use stratum_kit::lock;
use stratum_protocol::Event;

use super::record::{Origin, Record};

/// Takes a subagent's name, and each of its events.
pub fn auditor(origin: Origin, bus: Arc<Bus>) -> impl Fn(&str, &Event) + Send + Sync {
    let open = Mutex::new(HashMap::<String, Record>::new());
    move |subagent, event| match event {
        Event::ToolCall { id, name, arguments, .. } => {
            let mut record = Record::new(origin.clone(), "tools/call", name, arguments);
            record.line.subagent = Some(subagent.into());
            record.line.server = bus.snapshot().get(name).map(|entry| entry.link.name.clone());
            lock(&open).insert(id.clone(), record);
        }
        Event::ToolStart { id } => {
            if let Some(record) = lock(&open).get_mut(id) {
                record.begin("allowed");
            }
        }
        Event::ToolResult { id, failed, output, .. } => match lock(&open).remove(id) {
            Some(mut record) if record.has_begun() => record.end(*failed),
            Some(mut record) => record.refuse("denied", output),
            None => {}
        },
        _ => {}
    }
}
