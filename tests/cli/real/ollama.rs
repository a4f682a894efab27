use super::{Server, part, parts_file};
use crate::support::*;

#[test]
#[ignore = "needs Ollama"]
fn it_streams_a_reply_tells_its_window_and_gives_a_typed_answer() {
    let address = format!("127.0.0.1:{}", http::free_port());
    let world = World::new()
        .env("OLLAMA_HOST", &address)
        .env("OLLAMA_NO_CLOUD", "1")
        .env("OLLAMA_CONTEXT_LENGTH", "4096");
    let world = world.provider(json!({ "baseUrl": format!("http://{address}/v1"), "maxTokens": 12, "temperature": 0, "contextWindow": 32768 }));
    let ollama = || world.program(&format!("{}/bin/ollama", part("OLLAMA")));
    let _server = Server::start(ollama().arg("serve"));
    eventually("ollama", || world.stratum(&["provider", "models"]).code == Some(0));
    world.run("hi").exits(1).tells("ollama pull");

    std::fs::copy(parts_file("Modelfile"), world.path("Modelfile")).unwrap();
    std::fs::copy(format!("{}/smol.gguf", part("MODEL")), world.path("smol.gguf")).unwrap();
    Ran::from(ollama().args(["create", "smol", "-f", "Modelfile"]).output().unwrap()).ok();

    assert_has(world.stratum(&["doctor"]).out, "guided, because the model is small");

    let world = world.provider(json!({ "toolMode": "native" }));
    let ran =
        world.stratum(&["run", "--output-format", "stream-json", "What is the capital of France?"]);
    let pieces: Vec<_> =
        ran.events("text").iter().map(|event| event["text"].as_str().unwrap().to_owned()).collect();
    assert!(pieces.len() > 1, "{ran:?}");
    assert_eq!(ran.events("result")[0]["text"], pieces.concat());
    ran.tells("is 4096 tokens and contextWindow says 32768").tells("OLLAMA_CONTEXT_LENGTH");

    let world = world.provider(json!({ "maxTokens": 200 }));
    super::takes_a_schema_and_an_effort_and_tells_of_sight(&world);
    world
        .stratum(&["run", "--max-steps", "1", "--effort", "xhigh", "Say yes."])
        .tells("refuses the reasoning effort xhigh");
}
