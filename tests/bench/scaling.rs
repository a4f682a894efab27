//! Each parser and tool on an awkward input, and on ten times as much. Each process gets 1 GiB of data.

use std::time::Instant;

use crate::support::*;
use crate::{Ratio, median_ms};

/// Takes a size, prepares the world, and returns the model's replies.
type Case = fn(&World, usize) -> Vec<Reply>;

fn streamed(pieces: impl Iterator<Item = Value>) -> Vec<Reply> {
    vec![model::stream([pieces.map(delta).collect(), finish("stop")])]
}

fn text(start: &str, piece: &str, count: usize) -> Vec<Reply> {
    // Numbered, since a reply that repeats itself is stopped.
    let pieces = (0..count).map(|number| piece.replace('N', &number.to_string()));
    streamed(
        [start.into()].into_iter().chain(pieces).map(|piece: String| json!({ "content": piece })),
    )
}

fn command(piece: &str, count: usize, end: &str) -> Vec<Reply> {
    vec![model::exec(&format!("exit; {}{end}", piece.repeat(count)))]
}

fn lines(count: usize) -> String {
    (0..count).map(|number| format!("line {number} of some ordinary length\n")).collect()
}

const CASES: &[(&str, usize, Case)] = &[
    ("streamed words", 20_000, |_, size| text("Hi", "wordN ", size)),
    ("streamed white space", 20_000, |_, size| {
        streamed((0..size).map(|_| json!({ "content": fastrand::choice([" ", "\n", "\t"]) })))
    }),
    ("streamed reasoning", 20_000, |_, size| text("<think>", "a < [N ", size)),
    ("streamed call openers", 5000, |_, size| text("Hi", "<tool_call>{\"N\": ", size)),
    ("streamed brackets", 5000, |_, size| text("{", "\"N\": [{", size)),
    ("streamed arguments", 20_000, |_, size| {
        let piece = |arguments: String| json!({ "tool_calls": [{ "index": 0, "function": { "name": "read_file", "arguments": arguments } }] });
        streamed(
            [r#"{"path": ""#.into()]
                .into_iter()
                .chain((0..size).map(|number| number.to_string()))
                .map(piece),
        )
    }),
    ("a command of many parts", 5000, |_, size| command("a && ", size, "a")),
    ("a long pipeline", 5000, |_, size| command("psql x | ", size, "a")),
    ("a command of many words", 5000, |_, size| command("a.* ", size, "")),
    ("a command that does not parse", 500, |_, size| command("a $( \"", size, "")),
    ("a command's output", 200_000, |_, size| vec![model::exec(&format!("seq {size}"))]),
    ("read_file", 20_000, |world, size| {
        world.write("f", lines(size));
        vec![call("read_file", json!({ "path": "f", "offset": size }))]
    }),
    ("write_file", 20_000, |world, size| {
        world.write("f", lines(size).to_uppercase());
        vec![call("write_file", json!({ "path": "f", "content": lines(size) }))]
    }),
    ("edit_file, everywhere", 5000, |world, size| {
        world.write("f", lines(size));
        vec![call(
            "edit_file",
            json!({ "path": "f", "old_string": "some", "new_string": "any", "replace_all": true }),
        )]
    }),
    ("edit_file, with no match", 5000, |world, size| {
        world.write("f", "same line\n".repeat(size));
        vec![call(
            "edit_file",
            json!({ "path": "f", "old_string": "same line\n".repeat(size / 10) + "other", "new_string": "x" }),
        )]
    }),
    ("grep", 50_000, |world, size| {
        world.write("f", lines(size));
        vec![call("grep", json!({ "pattern": "9 of", "context": 3 }))]
    }),
    ("glob and list_directory", 800, |world, size| {
        for number in 0..size {
            world.write(&format!("d/{number}"), "");
        }
        vec![
            call("glob", json!({ "pattern": "**" })),
            call("list_directory", json!({ "path": "d" })),
        ]
    }),
    ("masking", 10_000, |world, size| {
        world.write("f", "-----BEGIN PRIVATE KEY sk-a-$6$a$://a:\n".repeat(size));
        vec![model::exec("cat f")]
    }),
    ("web_fetch", 2000, |_, size| {
        let site = http::serve(move |_| {
            Reply::text(
                200,
                "<div><p>Some words, <a href='/a'>and a link</a>.</p></div>".repeat(size),
            )
            .header("content-type", "text/html")
        });
        vec![call("web_fetch", json!({ "url": site }))]
    }),
    ("a profile", 1000, |world, size| {
        world.profile("long", &format!("allowedTools: [{}]", "tool, ".repeat(size)));
        vec![model::delegate(&[("long", "job")])]
    }),
    ("a plan", 10, |_, size| vec![model::present(&vec!["step"; size])]),
    ("a decision", 50, |_, size| {
        vec![call("store_decision", json!({ "title": "t", "content": lines(size) }))]
    }),
];

fn milliseconds(case: Case, size: usize) -> f64 {
    let once = |_| {
        let world = World::new();
        let mut replies = case(&world, size).into_iter();
        let model = Model::with(move |_| replies.next().unwrap_or(say("ok")));
        let settings = json!({ "tools": { "undo": false, "webFetch": { "allowHosts": ["127.0.0.1"] } }, "memory": { "embeddingModel": "none" } });
        let world = world
            .provider(model.settings())
            .provider(json!({ "contextWindow": 100_000_000, "toolMode": "native" }))
            .config(settings);
        let mut run = world.program("sh");
        run.args([
            "-c",
            "ulimit -d 1048576; exec \"$0\" run --allow-destructive go",
            world::BINARY,
        ]);
        let started = Instant::now();
        Ran::from(run.output().unwrap()).ok();
        started.elapsed()
    };
    median_ms((0..3).map(once))
}

/// From the signal to the exit.
fn cancelling(commands: usize) -> f64 {
    let world = World::new().config(json!({ "tools": { "undo": false } }));
    let mut host = Host::start(&world, &[]);
    for _ in 0..commands {
        host.begin(
            "tools/call",
            json!({ "name": "exec", "arguments": { "command": "echo >> started; sleep 99" } }),
        );
    }
    eventually("the commands", || world.has("started") && world.read("started").len() == commands);
    let started = Instant::now();
    signal(host.child.id(), rustix::process::Signal::TERM);
    host.child.wait().unwrap();
    median_ms([started.elapsed()])
}

pub fn all() -> Vec<Ratio> {
    let ratio = |what, base, measured| Ratio { what, unit: "ms", base, measured, limit: 15.0 };
    let cases = CASES.iter().map(|&(what, size, case)| {
        ratio(what, milliseconds(case, size), milliseconds(case, 10 * size))
    });
    cases.chain([ratio("cancelling commands", cancelling(20), cancelling(200))]).collect()
}
