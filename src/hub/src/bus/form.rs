//! Turns a server's requests for input into forms.

use futures::future::OptionFuture;
use rmcp::model::InputResponses;
use serde_json::json;
use stratum_protocol::{Field, Filled, Form};

use super::audience::{Ask, Asks, ELICITATION};

/// A longer form is nothing that a person would fill in.
const MAX_FIELDS: usize = 100;

/// `None` if it is not a form that can be shown.
fn form(server: &str, ask: &Ask) -> Option<Form> {
    let schema = &ask.params["requestedSchema"];
    let required = schema["required"].as_array().cloned().unwrap_or_default();
    let fields =
        schema["properties"].as_object().into_iter().flatten().map(|(name, schema)| Field {
            name: name.clone(),
            schema: schema.clone(),
            is_required: required.contains(&json!(name)),
        });
    let form = Form {
        server: server.into(),
        message: ask.params["message"].as_str().unwrap_or_default().into(),
        url: ask.params["url"].as_str().map(String::from),
        fields: fields.collect(),
    };
    (ask.method == ELICITATION && form.fields.len() <= MAX_FIELDS).then_some(form)
}

/// Has each form among `asks` filled in, and refuses the rest.
pub async fn answer_forms<Fill: Future<Output = Filled>>(
    server: &str,
    asks: Asks,
    fill: impl Fn(Form) -> Fill,
) -> Result<InputResponses, String> {
    let mut answers = InputResponses::new();
    for (key, ask) in asks {
        let filled = OptionFuture::from(form(server, &ask).map(&fill)).await.flatten();
        let accepted = filled.map(|content| match ask.params["url"].is_string() {
            true => json!({ "action": "accept" }),
            false => json!({ "action": "accept", "content": content }),
        });
        answers.insert(key, accepted.map_or_else(|| ask.refusal(), Ok)?);
    }
    Ok(answers)
}
