//! A session's questions, as permission requests and forms. Any answer but a clear yes is a no.

use serde_json::{Map, Value, json};
use stratum_protocol::plan::Plan;
use stratum_protocol::{Answer, Confirmation, Filled, Form, Menu, Question, Reach, Reply, Review};

use super::Peer;
use super::calls::{Calls, plain};
use super::client::Client;

const YES: &str = "allow_once";
const YES_FROM_NOW: &str = "allow_always";
const NO: &str = "reject_once";

pub fn ask(
    question: Question,
    client: Client,
    calls: &Calls,
) -> impl Future<Output = Reply> + use<> {
    let card = match &question {
        Question::Confirm(confirmation) => calls.card_for(confirmation),
        _ => Value::Null,
    };
    async move {
        match question {
            Question::Confirm(Confirmation { reach, word, .. }) => {
                Reply::Confirm(match (confirm(&client, card, reach).await, word) {
                    (Answer::Yes, Some(word)) => {
                        let typed = ask_line(
                            &client,
                            format!("Type {word} to allow it"),
                            json!({ "type": "string", "title": "Name" }),
                        )
                        .await;
                        typed.map_or(Answer::No { comment: None }, Answer::Typed)
                    }
                    (answer, _) => answer,
                })
            }
            // The protocol forbids a form to ask an editor's user for a secret.
            Question::Password(what) if client.peer == Peer::Editor => {
                client.notice("warning", &format!("{what}: it cannot be asked for here. Set the host's sudoPassword, or use `stratum chat`."));
                Reply::Password(None)
            }
            Question::Password(what) => {
                let field = json!({ "type": "string", "title": "Password", "_meta": { "stratum": { "isSecret": true } } });
                Reply::Password(ask_line(&client, what, field).await)
            }
            Question::Review(plan) => Reply::Review(review(&client, plan).await),
            Question::Choose(menu) => Reply::Choose(choose(&client, menu).await),
            Question::Form(form) => Reply::Form(fill(&client, form).await),
            Question::Open { text, options } if client.abilities.fills_forms => {
                let field = json!({ "type": "string", "title": "Answer", "description": options.join(" / ") });
                Reply::to_open(&ask_line(&client, text, field).await.unwrap_or_default(), &options)
            }
            Question::Open { text, options } => {
                let offered =
                    options.iter().map(|option| (option.clone(), YES, Some(option.clone())));
                let offered = offered.chain([("Let the model decide".into(), NO, None)]);
                Reply::Open(select(&client, json!({ "title": text }), offered).await.0.flatten())
            }
        }
    }
}

async fn confirm(client: &Client, card: Value, reach: Reach) -> Answer {
    let offered = [
        Some(("Yes", YES, Answer::Yes)),
        (reach == Reach::Always).then_some((
            "Always, for this call in this project",
            YES_FROM_NOW,
            Answer::Always,
        )),
        (reach != Reach::Once).then_some((
            "Yes to all, for this session",
            YES_FROM_NOW,
            Answer::YesToAll,
        )),
        Some(("No", NO, Answer::No { comment: None })),
    ];
    let offered =
        offered.into_iter().flatten().map(|(name, kind, answer)| (name.into(), kind, answer));
    match select(client, card, offered).await {
        (Some(Answer::No { .. }) | None, comment) => Answer::No { comment },
        (Some(yes), _) => yes,
    }
}

async fn review(client: &Client, plan: Plan) -> Review {
    let card = json!({ "title": "Carry out this plan?", "kind": "switch_mode", "content": [plain("", &plan.to_string())] });
    let offered = [
        ("Approve".into(), YES, Review::Approve),
        ("Not yet: I will comment on it".into(), NO, Review::Defer),
        ("Drop the plan".into(), NO, Review::Reject),
    ];
    match select(client, card, offered).await {
        (Some(Review::Defer) | None, comment) => comment.map_or(Review::Defer, Review::Revise),
        (Some(review), _) => review,
    }
}

async fn choose(client: &Client, menu: Menu) -> Option<String> {
    let offered = menu.choices.into_iter().map(|choice| {
        (format!("{}  {}", choice.label, choice.detail).trim().into(), YES, Some(choice.value))
    });
    select(client, json!({ "title": menu.title }), offered.chain([("Cancel".into(), NO, None)]))
        .await
        .0
        .flatten()
}

/// Each option has a name, a kind and a meaning. Returns the chosen meaning, and a comment if the editor sent one.
async fn select<T>(
    client: &Client,
    card: Value,
    offered: impl IntoIterator<Item = (String, &'static str, T)>,
) -> (Option<T>, Option<String>) {
    let (options, meanings): (Vec<_>, Vec<_>) = (offered.into_iter().enumerate())
        .map(|(index, (name, kind, meaning))| {
            (json!({ "optionId": index.to_string(), "name": name, "kind": kind }), meaning)
        })
        .unzip();
    let mut card = Card::show(client, card);
    let reply = client
        .ask("session/request_permission", json!({ "toolCall": card.fields, "options": options }))
        .await;
    let outcome = &reply["outcome"];
    let index = options.iter().position(|option| {
        outcome["outcome"] == "selected" && option["optionId"] == outcome["optionId"]
    });
    card.is_granted = index.is_some_and(|index| options[index]["kind"] != NO);
    let comment = reply["_meta"]["stratum"]["comment"].as_str().map(String::from);
    (index.and_then(|index| meanings.into_iter().nth(index)), comment)
}

/// What a permission request is about. One that is no call's is made for the question, and ends with it.
struct Card<'a> {
    client: &'a Client,
    fields: Value,
    is_own: bool,
    is_granted: bool,
}

impl<'a> Card<'a> {
    fn show(client: &'a Client, mut fields: Value) -> Self {
        let is_own = fields["toolCallId"].is_null();
        if is_own {
            fields["toolCallId"] = uuid::Uuid::new_v4().to_string().into();
            client.update("tool_call", fields.clone());
        }
        Self { client, fields, is_own, is_granted: false }
    }
}

impl Drop for Card<'_> {
    fn drop(&mut self) {
        if self.is_own {
            let status = if self.is_granted { "completed" } else { "failed" };
            self.client.update(
                "tool_call_update",
                json!({ "toolCallId": self.fields["toolCallId"], "status": status }),
            );
        }
    }
}

async fn ask_line(client: &Client, message: String, field: Value) -> Option<String> {
    if !client.abilities.fills_forms {
        client.notice(
            "warning",
            &format!("{message}: this editor cannot show the question. Use `stratum chat`."),
        );
        return None;
    }
    let schema =
        json!({ "type": "object", "properties": { "answer": field }, "required": ["answer"] });
    let filled =
        elicit(client, json!({ "mode": "form", "message": message, "requestedSchema": schema }))
            .await?;
    filled.get("answer")?.as_str().map(String::from)
}

async fn fill(client: &Client, form: Form) -> Filled {
    let message = form.heading();
    let request = match form.url {
        Some(url) if client.abilities.opens_urls => {
            json!({ "mode": "url", "message": message, "url": url, "elicitationId": uuid::Uuid::new_v4().to_string() })
        }
        None if client.abilities.fills_forms => {
            let required: Vec<_> = form
                .fields
                .iter()
                .filter(|field| field.is_required)
                .map(|field| &field.name)
                .collect();
            let properties: Map<_, _> = form
                .fields
                .iter()
                .map(|field| (field.name.clone(), field.schema.clone()))
                .collect();
            json!({ "mode": "form", "message": message, "requestedSchema": { "type": "object", "properties": properties, "required": required } })
        }
        _ => {
            client.notice("warning", &format!("{message}\nThis editor cannot show the question, so it is declined. Answer it in `stratum chat`."));
            return None;
        }
    };
    elicit(client, request).await
}

async fn elicit(client: &Client, request: Value) -> Filled {
    let reply = client.ask("elicitation/create", request).await;
    (reply["action"] == "accept").then(|| reply["content"].as_object().cloned().unwrap_or_default())
}
