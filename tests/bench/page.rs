//! The page in Chromium, with a long session and a short one.

use crate::Ratio;
use crate::chat::{TOKENS, streamed_reply};
use crate::support::*;

/// Milliseconds to open it, and microseconds of the page's main thread for each streamed token.
fn with(messages: usize) -> (f64, f64) {
    let model = Model::script([streamed_reply()]);
    let world = World::with(&model).provider(json!({ "contextWindow": 1_000_000 }));
    world.long_session(messages);
    let web = Web::start(&world, &["--no-open"]);
    let mut browser = web::browser(&world, "tests/bench/page.mjs", "measure", &web.link);
    let figures = Ran::of(browser.spawn().unwrap()).ok().json();
    let figure = |name: &str| figures[name].as_f64().unwrap();
    (figure("openingMs"), figure("streamingMs") * 1000.0 / TOKENS as f64)
}

pub fn cost() -> Vec<Ratio> {
    let (short, long) = (with(50), with(2000));
    let script = std::process::Command::new("gzip")
        .args(["-c", &checkout("src/web/page/dist/page.js")])
        .output()
        .unwrap();
    vec![
        Ratio {
            what: "opening 2,000 messages / 50",
            unit: "ms",
            base: short.0,
            measured: long.0,
            limit: 5.0,
        },
        Ratio {
            what: "a streamed token, after 2,000 messages / after 50",
            unit: "µs",
            base: short.1,
            measured: long.1,
            limit: 1.3,
        },
        Ratio {
            what: "the gzipped script / its budget",
            unit: "kB",
            base: 350.0,
            measured: script.stdout.len() as f64 / 1000.0,
            limit: 1.0,
        },
    ]
}
