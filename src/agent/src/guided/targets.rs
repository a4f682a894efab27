//! Which machines a small model may name. Left free, it writes `root` for a target, and the host into the path.

use indexmap::IndexSet;
use serde_json::{Value, json};
use stratum_hub::bus::Entry;
use stratum_kit::host::PREFIX;

use super::Coach;

const NO_HOST_IN_PATH: &str = r#"^[^:"\\]*$"#;

impl Coach<'_> {
    /// Where the request names hosts, a call must say which machine it is for.
    pub(super) fn with_known_targets(&self, entry: &Entry, mut parameters: Value) -> Value {
        let (declared, hosts) = (&entry.declaration, self.agent.setup.bus.hosts());
        let is_small = self.agent.tools.guide.as_ref().is_some_and(|guide| guide.is_small);
        let Some(target) = declared
            .target
            .as_ref()
            .filter(|name| is_small && parameters["properties"].get(name).is_some())
        else {
            return parameters;
        };
        let request = self.request_of_turn();
        let words = request.split([' ', '\n', ',']).map(|word| {
            word.trim_start_matches(['"', '\'', '`', '('])
                .trim_end_matches(['"', '\'', '`', ')', '.', '?', '!', ':', ';'])
        });
        let files = words
            .clone()
            .filter(|word| word.contains(['/', '.']) && hosts.select(Some(word), false).is_err());
        let files = IndexSet::<_>::from_iter(files);
        let named = words
            .filter(|word| word.contains(char::is_alphanumeric))
            .flat_map(|word| hosts.select(Some(word), false))
            .flatten();
        let named = IndexSet::<_>::from_iter(named.map(|host| format!("{PREFIX}{}", host.alias())));
        let mut choices = Vec::from_iter(named.iter().cloned());
        if named.is_empty() {
            choices.extend(hosts.targets().split(", ").map(String::from));
        } else if let Some(required) = parameters["required"].as_array_mut() {
            required.push(json!(target));
        }
        // A draft is of one file.
        if named.len() > 1 && declared.text.is_none() {
            choices.push(choices.join(","));
        }
        choices.push("local".into());
        parameters["properties"][target] = json!({ "type": "string", "enum": choices });
        if let Some(path) =
            declared.writes.as_ref().or(declared.reads.as_ref()).filter(|_| !named.is_empty())
            && let Some(path) = parameters["properties"].get_mut(path)
        {
            // Once a call has worked, its result may name other files.
            match files.is_empty() || self.steps_of_turn().iter().any(|step| !step.failed) {
                true => path["pattern"] = NO_HOST_IN_PATH.into(),
                false => path["enum"] = json!(files),
            }
        }
        parameters
    }
}
