//! The settings that shape a request, and the fields that they become on each server.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use stratum_hub::config::settings::{Model, Provider};
use stratum_protocol::Effort;

use super::quirks::{Quirk, Quirks};
use super::served::Server;

/// With others in their place, nothing would work.
const OWN_FIELDS: [&str; 4] = ["model", "messages", "tools", "stream"];

#[derive(Clone)]
pub struct Tuning {
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub effort: Option<Effort>,
    extra_body: Map<String, Value>,
}

impl Tuning {
    /// The model's own, over the provider's.
    pub(super) fn of(settings: &Provider, model: Option<&str>) -> Self {
        let unset = Model::default();
        let own = model.and_then(|model| settings.models.get(model)).unwrap_or(&unset);
        let mut extra_body = settings.extra_body.clone();
        merge(&mut extra_body, &own.extra_body);
        Self {
            temperature: own.temperature.or(settings.temperature),
            top_p: own.top_p.or(settings.top_p),
            effort: own.reasoning_effort.or(settings.reasoning_effort),
            extra_body,
        }
    }

    pub(super) fn write(&self, body: &mut Map<String, Value>, server: Server, quirks: &Quirks) {
        let nested =
            self.effort.filter(|_| server == Server::OpenRouter).map(|effort| match effort {
                Effort::None => json!({ "enabled": false }),
                level => json!({ "effort": level }),
            });
        // Granite and DeepSeek call it `thinking`.
        let for_template =
            self.effort.filter(|_| server == Server::Templated).map(|effort| match effort {
                Effort::None => json!({ "enable_thinking": false, "thinking": false }),
                level => {
                    json!({ "enable_thinking": true, "thinking": true, "reasoning_effort": level })
                }
            });
        let plain = self.effort.filter(|_| nested.is_none()).map(|effort| json!(effort));
        let fields = [
            ("temperature", self.temperature.map(Value::from), Quirk::OmitTemperature),
            ("top_p", self.top_p.map(Value::from), Quirk::OmitTopP),
            ("reasoning_effort", plain, Quirk::OmitEffort),
            ("reasoning", nested, Quirk::OmitEffort),
            ("chat_template_kwargs", for_template, Quirk::OmitTemplateArguments),
        ];
        for (name, value, refusal) in fields {
            body.extend(value.filter(|_| !quirks.has(refusal)).map(|value| (name.into(), value)));
        }
        merge(body, &self.extra_body);
        body.retain(|_, value| !value.is_null());
    }
}

pub(super) fn check(settings: &Provider) -> Result<()> {
    let bodies = settings.models.values().map(|model| &model.extra_body);
    for name in bodies.chain([&settings.extra_body]).flat_map(Map::keys) {
        ensure!(
            !OWN_FIELDS.contains(&name.as_str()),
            "its extraBody sets {name}, which Stratum writes itself; remove that"
        );
    }
    Ok(())
}

fn merge(base: &mut Map<String, Value>, over: &Map<String, Value>) {
    for (name, value) in over {
        match (base.entry(name).or_insert(Value::Null), value) {
            (Value::Object(base), Value::Object(over)) => merge(base, over),
            (known, _) => *known = value.clone(),
        }
    }
}
