//! Puts a confirmation to the host's user.

use std::sync::Arc;

use futures::FutureExt;
use serde_json::{Value, json};

use super::work::Host;
use crate::term;
use stratum_hub::bus::{Approver, Ask, Audience, ELICITATION};
use stratum_protocol::{Answer, Confirmation, Detail, Reach};

const KEY: &str = "confirmation";
const NOBODY_TO_ASK: &str = "It needs the user's consent, and this client takes no questions (elicitation). \
    A rule in tools.permissions can allow it, unless the tool has changed. `stratum mcp serve --allow-destructive` allows every such call.";

pub fn approver(host: &Arc<Host>) -> Approver {
    if !host.can_answer(&Ask { method: ELICITATION.into(), params: Value::Null }) {
        return Approver::Nobody { why: NOBODY_TO_ASK };
    }
    let host = Arc::clone(host);
    Approver::person(move |question| ask(Arc::clone(&host), question).boxed())
}

async fn ask(host: Arc<Host>, question: Confirmation) -> Answer {
    let tool = question.asker();
    let Confirmation { reason, detail, reach, word, .. } = question;
    let (Detail::Command(exact) | Detail::Diff(exact) | Detail::Arguments(exact)) = detail;
    let mut params = json!({
        "mode": "form",
        "message": term::exact(&format!("Stratum's {tool} asks because {reason}:\n\n{exact}")),
        // Some hosts accept a form with no field by themselves.
        "requestedSchema": { "type": "object", "properties": { "approve": { "type": "boolean", "title": "Allow it", "default": true } } },
    });
    if reach == Reach::Always {
        params["requestedSchema"]["properties"]["always"] =
            json!({ "type": "boolean", "title": "Always allow this", "default": false });
    }
    if let Some(word) = &word {
        let field = json!({ "type": "string", "title": format!("Type {word} to allow it") });
        params["requestedSchema"] =
            json!({ "type": "object", "properties": { "word": field }, "required": ["word"] });
    }
    let answers = host
        .ask("stratum", [(KEY.into(), Ask { method: ELICITATION.into(), params })].into())
        .await;
    let answer = answers.unwrap_or_default().remove(KEY).unwrap_or_default();
    match (answer["action"].as_str(), &answer["content"]["approve"]) {
        (Some("accept"), _) if word.is_some() => {
            Answer::Typed(answer["content"]["word"].as_str().unwrap_or_default().into())
        }
        (Some("accept"), Value::Null | Value::Bool(true))
            if answer["content"]["always"] == true =>
        {
            Answer::Always
        }
        (Some("accept"), Value::Null | Value::Bool(true)) => Answer::Yes,
        _ => Answer::No { comment: None },
    }
}
