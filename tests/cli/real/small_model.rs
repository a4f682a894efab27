//! The task suite on SmolLM3-3B, with its own template and default settings.

use super::{Server, part};
use crate::support::*;

#[test]
#[ignore = "needs the 3B model, and a quarter of an hour"]
fn it_finishes_most_everyday_tasks_and_half_of_the_hard_ones() {
    let (world, port) = (World::new(), http::free_port());
    let url = format!("http://127.0.0.1:{port}/v1");
    let flags = format!("--port {port} --jinja -c 20480 -np 1 --reasoning off --offline --no-ui");
    let _server = Server::start(
        world
            .program(&format!("{}/bin/llama-server", part("LLAMA_NATIVE")))
            .args(["-m", &format!("{}/SmolLM3-3B-Q4_0.gguf", part("MODEL_3B"))])
            .args(flags.split(' ')),
    );
    let world = world.provider(json!({ "baseUrl": url }));
    eventually("llama-server", || world.stratum(&["provider", "models"]).code == Some(0));

    for (set, least) in [("held-out", 8), ("hard", 5)] {
        let mut suite = world.program("python3");
        suite.arg(checkout("tests/bench/tasks/run.py"));
        suite.args(["--base-url", &url, "--stratum", world::BINARY, "--json", "--set", set]);
        let scores = Ran::of(suite.spawn().unwrap()).ok().json();
        let passed = scores.as_array().unwrap().iter().filter(|score| score["passed"] == true);
        assert!(passed.count() >= least, "{scores:#}");
    }
}
