//! Each tool as it was first seen or last approved, so that a server cannot change one unnoticed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use rmcp::model::Tool;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stratum_kit::files::{self, Access};
use stratum_kit::versioned;

use super::External;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Pins {
    schema_version: u32,
    tools: BTreeMap<String, Value>,
}

/// The part of a tool that is pinned, with its keys in order.
pub fn pin_of(tool: &Tool) -> Value {
    let mut pin = json!({
        "title": tool.title,
        "description": tool.description,
        "inputSchema": tool.input_schema,
        "outputSchema": tool.output_schema,
        "annotations": tool.annotations,
    });
    pin.sort_all_objects();
    pin
}

impl External {
    /// By the tool's own name.
    pub fn pins(&self) -> Result<BTreeMap<String, Value>> {
        let remedy = "delete it to pin the tools as they are now";
        let pins: Option<Pins> = versioned::read(&self.pin_file(), VERSION, remedy)?;
        Ok(pins.map(|pins| pins.tools).unwrap_or_default())
    }

    pub fn approve(&self, tools: &[Tool]) -> Result<()> {
        self.change_pins(|pins| {
            pins.extend(tools.iter().map(|tool| (tool.name.to_string(), pin_of(tool))))
        })
    }

    pub fn forget_pins(&self) -> Result<()> {
        let file = self.pin_file();
        if file.exists() {
            fs_err::remove_file(file)?;
        }
        Ok(())
    }

    pub(in crate::bus) fn is_pinned(&self, tool: &Tool) -> bool {
        self.pins().is_ok_and(|pins| pins.get(&*tool.name) == Some(&pin_of(tool)))
    }

    /// Pins those that are new, and names those that have changed. Pins that cannot be read vouch for none.
    pub(super) fn check_pins(&self, tools: &[Tool]) -> BTreeSet<String> {
        if !self.server.pin_tools {
            return BTreeSet::new();
        }
        let Ok(pins) = self.pins() else {
            return tools.iter().map(|tool| tool.name.to_string()).collect();
        };
        if tools.iter().any(|tool| !pins.contains_key(&*tool.name)) {
            let pin_new = |pins: &mut BTreeMap<_, _>| {
                for tool in tools {
                    pins.entry(tool.name.to_string()).or_insert_with(|| pin_of(tool));
                }
            };
            if let Err(error) = self.change_pins(pin_new) {
                tracing::warn!(
                    server = self.server.name,
                    error = format!("{error:#}"),
                    "new tools were not pinned"
                );
            }
        }
        // Of two with one name, the first is the one that is offered.
        let mut seen = BTreeSet::new();
        let offered = tools.iter().filter(|tool| seen.insert(&tool.name));
        let changed =
            offered.filter(|tool| pins.get(&*tool.name).is_some_and(|pin| *pin != pin_of(tool)));
        changed.map(|tool| tool.name.to_string()).collect()
    }

    fn change_pins(&self, change: impl FnOnce(&mut BTreeMap<String, Value>)) -> Result<()> {
        let file = self.pin_file();
        let _turn = files::lock_beside(&file)?;
        let mut tools = self.pins()?;
        change(&mut tools);
        let pins = serde_json::to_vec_pretty(&Pins { schema_version: VERSION, tools })?;
        Ok(files::write(&file, &pins, Access::Private)?)
    }

    /// A new key, argument or version leaves it the same server.
    fn pin_file(&self) -> PathBuf {
        let server = &self.server;
        let address = server.url.as_ref().and_then(|url| url.split('?').next());
        let identity = json!([server.target, server.command, address]).to_string();
        let name =
            format!("{}-{:08x}.json", self.file_name(), crc32fast::hash(identity.as_bytes()));
        self.site.state.join("mcp-pins").join(name)
    }
}
