//! What the chat costs in processor time.

use std::time::Duration;

use crate::Ratio;
use crate::support::http::Step;
use crate::support::*;

pub const TOKENS: usize = 3000;
const IDLE: Duration = Duration::from_secs(5);

/// Of every thread, in milliseconds.
fn processor_time(pid: u32) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads
        .flat_map(|thread| std::fs::read_to_string(thread.unwrap().path().join("schedstat")));
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap() / 1e6).sum()
}

/// A token each millisecond, and then "Over."
pub fn streamed_reply() -> Reply {
    let pause = Step::Run(std::sync::Arc::new(|| std::thread::sleep(Duration::from_millis(1))));
    let tokens = (1..=TOKENS).flat_map(|token| {
        let content = if token % 60 == 0 { "end.\n\n" } else { "word " };
        [Step::Send(delta(json!({ "content": content }))), pause.clone()]
    });
    let reply = tokens.fold(model::stream([]), Reply::then);
    reply.then(Step::Send(delta(json!({ "content": "Over." })) + &finish("stop")))
}

/// Microseconds for each streamed token after `lines` of transcript, and then milliseconds while idle.
fn after(lines: usize) -> (f64, f64) {
    let model = Model::script([
        say(&format!("{}Filled.", "An earlier line.\n\n".repeat(lines / 2))),
        streamed_reply(),
    ]);
    let world = World::with(&model).provider(json!({ "contextWindow": 1_000_000 }));
    let mut pty = Pty::start(&world, &[]);
    pty.expect("● main").keys("fill\r").expect("Filled.").expect("Ask anything");
    let before = processor_time(pty.pid());
    pty.keys("go\r").expect("Over.").expect("Ask anything");
    let streamed = processor_time(pty.pid());
    std::thread::sleep(IDLE);
    ((streamed - before) * 1000.0 / TOKENS as f64, processor_time(pty.pid()) - streamed)
}

pub fn cost() -> Vec<Ratio> {
    let ((base, _), (measured, idle)) = (after(50), after(5000));
    vec![
        Ratio {
            what: "a streamed token, after 5,000 lines / after 50",
            unit: "µs",
            base,
            measured,
            limit: 1.3,
        },
        Ratio {
            what: "processor time of an idle chat / time passed",
            unit: "ms",
            base: IDLE.as_millis() as f64,
            measured: idle,
            limit: 0.001,
        },
    ]
}
