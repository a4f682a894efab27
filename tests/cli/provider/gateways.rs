//! What hosted providers and gateways refuse, in the words of their documents and their users' reports.

use crate::external::{offered, with_servers};
use crate::support::model::{exec, messages, refuse, stream};
use crate::support::upstream::tool;
use crate::support::*;

fn has_result(request: &Value) -> bool {
    messages(request, "tool").next().is_some()
}

#[test]
fn a_model_that_takes_tools_only_with_no_effort_gets_none_and_the_user_is_told() {
    let model = Model::with(|request| match request["reasoning_effort"] == "none" {
        true => say("ok"),
        false => refuse(
            400,
            "Function tools with reasoning_effort are not supported. Set reasoning_effort to 'none'.",
        ),
    });
    let world = World::with(&model);
    world.run("go").answers("ok");
    world
        .stratum(&["run", "--effort", "high", "go"])
        .answers("ok")
        .tells("the effort none whenever");
    assert_eq!(model.count(), 3);
}

#[test]
fn more_than_128_tools_are_searched_for_however_large_the_window() {
    let upstream = Upstream::echoing((0..125).map(|number| tool(&format!("t{number}"))).collect());
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model).provider(json!({ "contextWindow": 1_000_000 }));
    with_servers(world, &[upstream.entry("big")]).run("go").answers("ok");
    assert!(offered(&model.last()).is_empty());
    assert!(model::tool_names(&model.last()).contains(&"search_tools"));
}

#[test]
fn pieces_of_reasoning_go_back_as_whole_blocks() {
    let block = |text: &str, signature: &str| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let pieces = [block("Let", ""), block(" me.", ""), block("", "A"), block("Next", "B")];
    let frames = pieces.map(|piece| delta(json!({ "reasoning_details": [piece] })));
    let call = fragment(
        json!({ "index": 0, "id": "c", "function": { "name": "list_directory", "arguments": "{}" } }),
    );
    let model =
        Model::script([stream(frames.into_iter().chain([call, finish("tool_calls")])), say("ok")]);
    World::with(&model).run("go").answers("ok");
    assert_eq!(
        model.last()["messages"][2]["reasoning_details"],
        json!([block("Let me.", "A"), block("Next", "B")])
    );
}

#[test]
fn the_reason_of_the_provider_behind_a_gateway_is_shown() {
    for raw in [
        json!(r#"{"error":{"message":"the cause"}}"#),
        json!("the cause"),
        json!({ "message": "the cause" }),
    ] {
        let error = json!({ "error": { "message": "Provider returned error", "metadata": { "raw": raw } } });
        let model = Model::with(move |_| Reply::json(400, error.clone()));
        World::with(&model).run("go").exits(1).tells("Provider returned error: the cause");
    }
}

#[test]
fn a_fallback_that_wants_signatures_gets_a_stand_in_for_another_models_calls() {
    let first =
        Model::with(|request| if has_result(request) { refuse(503, "busy") } else { exec("true") });
    let gemini = Model::with(|request| {
        match request.to_string().contains("skip_thought_signature_validator") {
            true => say("ok"),
            false => {
                refuse(400, "Function call is missing a thought_signature in functionCall parts.")
            }
        }
    });
    let world = World::with(&first)
        .config(json!({ "provider": { "providers": { "other": gemini.settings() } } }));
    world.run("go").answers("ok");
}

#[test]
fn a_wait_in_the_body_of_a_429_counts() {
    for error in [
        json!([{ "error": { "message": "quota", "details": [{ "retryDelay": "90s" }] } }]),
        json!({ "error": { "message": "Rate limit reached. Please try again in 90.5s." } }),
    ] {
        let model = Model::with(move |_| Reply::json(429, error.clone()));
        World::with(&model).run("go").exits(1).tells("it asks to wait 90 s");
    }
}

#[test]
fn a_filtered_reply_is_no_answer_and_none_of_its_calls_runs() {
    let call = json!({ "index": 0, "id": "c", "function": { "name": "exec", "arguments": r#"{"command":"touch made"}"# } });
    let model = Model::with(move |_| {
        stream([
            delta(json!({ "content": "Half" })),
            fragment(call.clone()),
            finish("content_filter"),
        ])
    });
    let world = World::with(&model);
    assert_eq!(world.run("go").exits(3).tells("content filter").out, "Half\n");
    let result = world.stratum(&["run", "--output-format", "json", "go"]).json();
    assert_eq!(result["stopReason"], "content_filter");
    assert!(!world.has("made"));
}

/// Reads 12 kB a step for six steps, and refuses every request over `limit` bytes.
fn growing(refusal: Reply, limit: usize) -> (Model, World) {
    let mut steps = 0..6;
    let model = Model::with(move |request| match request["tools"].is_array() {
        _ if request.to_string().len() > limit => refusal.clone(),
        false => say("A summary."),
        true => steps.next().map_or(say("ok"), |step| exec(&format!("seq {step} 2500"))),
    });
    // An unknown refusal is first met with other forms of the messages.
    let model = model.allowing_new_prefix();
    let world = World::with(&model);
    (model, world)
}

#[test]
fn a_grown_request_is_compacted_whatever_the_words_of_its_refusal() {
    for refusal in [
        refuse(429, "Request too large for m: Limit 10000"),
        refuse(400, "Eingabe zu lang"),
        refuse(500, "E42"),
    ] {
        let (_model, world) = growing(refusal, 40_000);
        world.run("go").answers("ok").tells("Compacted the context");
    }
}

#[test]
fn a_compaction_that_does_not_get_through_is_not_kept() {
    let model = Model::with(|request| match request.to_string().contains("poison") {
        true => refuse(400, "no"),
        false if has_result(request) => say("ok"),
        false => exec("seq 2500"),
    })
    .allowing_new_prefix();
    let world = World::with(&model);
    world.run("go").answers("ok");
    world.stratum(&["run", "--continue", "poison"]).exits(1).tells("HTTP 400: no");
    assert_lacks(model.last().to_string(), "1234");
    assert_lacks(std::fs::read_to_string(world.session_file()).unwrap(), "\"compaction\"");
}
