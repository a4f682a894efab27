//! Finding the real context window.

use crate::support::model::{exec, recorded, refuse, stream, usage};
use crate::support::*;

fn window(world: &World) -> (Value, Ran) {
    let ran = world.stratum(&["run", "--output-format", "stream-json", "go"]).ok();
    (ran.events("status").last().unwrap()["contextWindow"].clone(), ran)
}

#[test]
fn the_smallest_of_config_and_server_is_used() {
    let vllm = Reply::json(200, json!({ "data": [{ "id": "smol", "max_model_len": 4096 }] }));
    for (path, page) in [
        ("/v1/models", recorded("llamacpp-models.200.json")),
        ("/props", recorded("llamacpp-props.200.json")),
        ("/api/ps", recorded("ollama-api-ps.200.json")),
        ("/v1/models", vllm),
    ] {
        let model =
            Model::with(|_| say("ok")).page("/v1/models", recorded("ollama-models.200.json"));
        let model = model.page("/props", recorded("ollama-props.404.txt")).page(path, page);
        for (configured, used) in [(32768, 4096), (3000, 3000)] {
            let (found, ran) = window(
                &World::with(&model)
                    .provider(json!({ "model": "smol", "contextWindow": configured })),
            );
            assert_eq!(found, used, "{path}");
            assert_has(&ran.err, &format!("is 4096 tokens and contextWindow says {configured}"));
            assert_eq!(
                ran.err.contains("OLLAMA_CONTEXT_LENGTH"),
                path == "/api/ps" && used == 4096
            );
        }
    }
}

#[test]
fn a_server_that_never_tells_its_window_delays_nothing() {
    let model = Model::script([say("ok")]).page("/v1/models", stream([]).then(http::Step::Hang));
    assert_eq!(window(&World::with(&model)).0, 32768);
}

#[test]
fn each_wording_of_overflow_leads_to_compaction() {
    let vllm = "maximum context length is 8192 tokens. However, you requested 1024 output tokens and your prompt contains at least 7169 input tokens";
    let llama = "request (9000 tokens) exceeds the available context size (8192 tokens)";
    for (body, learnt) in [
        (
            json!({ "error": { "code": "context_length_exceeded", "param": "messages", "message": "too long" } }),
            None,
        ),
        (
            json!({ "error": { "type": "BadRequestError", "param": "input_tokens", "code": 400, "message": vllm } }),
            Some(8192),
        ),
        (json!({ "error": { "type": "exceed_context_size_error", "message": llama } }), Some(8192)),
        (
            serde_json::from_str(&data("captures/llamacpp-context-overflow-stream.400.json"))
                .unwrap(),
            Some(4096),
        ),
        (json!({ "error": { "message": "context shift is disabled" } }), None),
        (json!({ "error": "loaded with context length of only 4096 tokens" }), Some(4096)),
        (json!({ "error": "n_keep (9000) >= n_ctx (4096)" }), Some(4096)),
        (json!({ "error": "n_keep: 9000 >= n_ctx: 4096" }), Some(4096)),
        (
            json!({ "error": { "type": null, "code": "400", "message": "litellm.BadRequestError: maximum context length is 8192 tokens" } }),
            Some(8192),
        ),
        (json!({ "error": { "message": "no user query found in messages" } }), None),
    ] {
        for overflow in [Reply::json(400, body.clone()), stream([format!("data: {body}\n\n")])] {
            let model = Model::script([exec("seq 6000"), overflow, say("ok")]);
            let (found, ran) = window(&World::with(&model));
            let sizes: Vec<_> = model.bodies().iter().map(String::len).collect();
            assert!(
                sizes[2] < sizes[1] * 2 / 3 && ran.events("compacted").len() == 1,
                "{body}: {sizes:?}"
            );
            assert!(learnt.is_none_or(|tokens| found == tokens), "{body}: {found}");
        }
    }
}

#[test]
fn when_only_the_output_does_not_fit_less_is_asked_for() {
    let too_much = "maximum context length is 8192 tokens. However, you requested about 8692 tokens (500 of text input, 8192 in the output)";
    let model = Model::script([refuse(400, too_much), say("ok")]);
    World::with(&model).run("go").answers("ok");
    let requests = model.requests();
    assert_eq!(requests[0]["messages"], requests[1]["messages"]);
    assert!((4096..=8192 - 500).contains(&requests[1]["max_tokens"].as_u64().unwrap()));
}

#[test]
fn an_overflow_that_nothing_cures_ends_with_what_fills_the_window() {
    let model = Model::with(|_| recorded("llamacpp-context-overflow-stream.400.json"));
    World::with(&model)
        .run("go")
        .exits(1)
        .tells("does not fit the context window")
        .tells("system prompt");
    assert!(model.count() <= 4);
}

#[test]
fn silent_truncation_is_named_with_its_fix() {
    let short_count = stream([delta(json!({ "content": "ok" })), finish("stop"), usage(2050, 4)]);
    for reply in [
        short_count,
        recorded("ollama-context-overflow-multiturn.200.sse"),
        recorded("ollama-context-overflow-stream.200.sse"),
    ] {
        let model = Model::with(move |_| reply.clone());
        World::with(&model)
            .run(&"word ".repeat(7000))
            .tells("truncated the conversation")
            .tells("OLLAMA_CONTEXT_LENGTH");
    }
}

#[test]
fn lm_studio_mistral_and_the_router_of_llama_cpp_each_tell_it_in_their_way() {
    let studio = json!([{ "id": "tiny", "owned_by": "organization_owner" }]);
    let routed = json!([{ "id": "a", "owned_by": "llamacpp", "meta": { "n_ctx": 2048 } }, { "id": "b", "aliases": ["tiny"], "owned_by": "llamacpp" }]);
    for (listed, path, page) in [
        (
            &studio,
            "/api/v0/models",
            json!({ "data": [{ "id": "tiny", "max_context_length": 99_999, "loaded_context_length": 8192 }] }),
        ),
        (
            &studio,
            "/api/v1/models",
            json!({ "models": [{ "key": "tiny", "loaded_instances": [{ "config": { "context_length": 8192 } }] }] }),
        ),
        (&json!([{ "id": "tiny", "max_context_length": 8192 }]), "/none", json!({})),
        (&routed, "/props?model=tiny", json!({ "default_generation_settings": { "n_ctx": 8192 } })),
    ] {
        let model = Model::with(|_| say("ok"))
            .page("/v1/models", Reply::json(200, json!({ "data": listed })))
            .page("/props", Reply::json(200, json!({ "role": "router" })))
            .page(path, Reply::json(200, page));
        assert_eq!(window(&World::with(&model)).0, 8192, "{path}");
    }
}
