//! The mode and the model, as an editor offers them.

use anyhow::Result;
use serde_json::{Value, json};
use stratum_protocol::Mode;

use super::invalid;

#[derive(Clone, Default, PartialEq)]
pub struct Selectors {
    pub mode: Mode,
    pub provider: String,
    /// Empty until one is chosen.
    pub model: String,
    pub models: Vec<String>,
}

impl Selectors {
    pub fn config_options(&self) -> Value {
        let modes = Mode::ALL.map(|mode| json!({ "value": mode.name(), "name": label(mode), "description": mode.meaning() }));
        let unlisted = Some(&self.model).filter(|model| !self.models.contains(model));
        let models = unlisted.into_iter().chain(&self.models).map(|model| {
            json!({ "value": model, "name": if model.is_empty() { "Choose a model" } else { model } })
        });
        json!({ "configOptions": [
            { "id": "mode", "name": "Permissions", "category": "mode", "type": "select", "currentValue": self.mode.name(), "options": modes },
            { "id": "model", "name": "Model", "category": "model", "type": "select", "currentValue": self.model, "options": Vec::from_iter(models) },
        ] })
    }

    /// For editors that know no config options.
    pub fn modes(&self) -> Value {
        let modes = Mode::ALL.map(
            |mode| json!({ "id": mode.name(), "name": label(mode), "description": mode.meaning() }),
        );
        json!({ "currentModeId": self.mode.name(), "availableModes": modes })
    }
}

fn label(mode: Mode) -> &'static str {
    match mode {
        Mode::ReadOnly => "Read only",
        Mode::AskBeforeEdits => "Ask before edits",
        Mode::Ask => "Ask when risky",
        Mode::Allow => "Allow all",
        Mode::Deny => "Deny when risky",
    }
}

pub fn mode_named(name: &str) -> Result<Mode> {
    Mode::ALL.into_iter().find(|mode| mode.name() == name).ok_or_else(|| {
        invalid(format!(
            "there is no mode \"{name}\". Choose from: {}.",
            Mode::ALL.map(Mode::name).join(", ")
        ))
    })
}
