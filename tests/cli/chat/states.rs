//! A snapshot of each state, at 60 columns.

use insta::assert_snapshot;
use vt100::Color;

use super::*;
use crate::support::model::{exec, refuse, stream, usage};
use crate::support::upstream::tool;

const MARKDOWN: &str = "## Plan\n\nThe **parser** drops the last field when a line has no newline, see `split`.\n\n\
    1. Read the file\n   - all of it\n2. Fix it\n\n```rust\nlet text = \"a\";\n```\n\n\
    | File | Lines |\n|---|--:|\n| parse.rs | 120 |\n| 界.rs | 7 |\n\n> Mind the [docs](http://h/x).";

#[test]
fn welcome_and_palette() {
    let model = Model::script([]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    assert_snapshot!("welcome", pty.steady());
    assert_snapshot!("palette", pty.keys("/c").expect("▸ /context").steady());
}

#[test]
fn markdown_in_colour_and_without() {
    for no_color in ["", "1"] {
        let model = Model::script([say(MARKDOWN)]);
        let world = World::with(&model).env("NO_COLOR", no_color);
        let mut pty = open(&world, &[]);
        assert_snapshot!("markdown", pty.turn("plan it", "Mind").steady());
        let colours = ["let text", "\"a\"", "●"].map(|text| pty.colour_of(text));
        assert_eq!(
            colours,
            if no_color.is_empty() { [5, 2, 2].map(Color::Idx) } else { [Color::Default; 3] }
        );
    }
}

#[test]
fn waiting_thinking_and_writing() {
    let ((go, waiting), (think, thinking)) = (gate(), gate());
    let thought = Step::Send(delta(json!({ "reasoning_content": "First this.\nThen that." })));
    let model =
        Model::script([streamed([waiting, thought, thinking, piece("So far"), Step::Hang])]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    assert_snapshot!("waiting", pty.keys("why?\r").expect("Waiting for the model").steady());
    drop(go);
    assert_snapshot!("thinking", pty.expect("Then that.").steady());
    drop(think);
    pty.expect("So far").keys("and also\r").expect("↳ and also");
    assert_snapshot!("writing", pty.steady());
    pty.keys("\x0f").expect("│ First this.");
}

#[test]
fn tools_pending_running_completed_and_failed() {
    let model = Model::script([
        calls(&[
            ("exec", json!({ "command": "seq 9; until [ -e go ]; do sleep .01; done" })),
            ("read_file", json!({ "path": "a.py" })),
            ("edit_file", json!({ "path": "a.py", "old_string": "x = 1", "new_string": "x = 2" })),
            ("exec", json!({ "command": "echo no tests; exit 3" })),
            ("read_file", json!({ "path": "a.py", "limit": "many" })),
        ]),
        say("Done."),
    ]);
    let world = World::with(&model);
    world.write("a.py", "import os\nx = 1\nprint(x)\n");
    let mut pty = open(&world, &[]);
    assert_snapshot!("tools_live", pty.keys("go\r").expect("│ 9").steady());
    world.write("go", "");
    assert_snapshot!("tools_finished", pty.expect("Done.").expect(IDLE).steady());
    assert_eq!(
        ["- x = 1", "+ x = 2"].map(|line| pty.cell_of(line).bgcolor()),
        [52, 22].map(Color::Idx)
    );
    pty.keys(&"\x0f".repeat(5)).expect("▾ exec seq 9").expect("│ 1\n  │ 2");
}

#[test]
fn confirmation_of_a_command_and_of_a_diff() {
    let write = call("write_file", json!({ "path": "../elsewhere/a", "content": "new\n" }));
    let model = Model::script([exec("ls && rm -r build"), write]);
    let world = World::with(&model);
    world.write("../elsewhere/a", "old\n");
    let mut pty = open(&world, &[]);
    assert_snapshot!("confirm", pty.keys("clean up\r").expect("Allow?").steady());
    assert_snapshot!("confirm_comment", pty.keys("n").expect("Tell the model why").steady());
    pty.keys("\r")
        .expect("     1 - old ")
        .expect("\n     1 + new ")
        .expect("outside")
        .expect("Allow?");
}

#[test]
fn retry_fallback_and_failure() {
    let first = Model::script([
        refuse(429, "slow down").header("retry-after", 50),
        refuse(403, "no"),
        refuse(403, "no"),
    ]);
    let second = Model::script([say("From the spare."), refuse(400, "bad model")]);
    let world = World::with(&first)
        .config(json!({ "provider": { "providers": { "spare": second.settings() } } }));
    let mut pty = open(&world, &[]);
    assert_snapshot!("retry", pty.keys("hello\r").expect("Retrying").steady());
    pty.keys("\x1b")
        .expect("Stopped.")
        .expect(IDLE)
        .turn("again", "From the spare.")
        .expect("● spare");
    assert_snapshot!("fallback_and_failure", pty.turn("more", "✗ spare tiny").steady());
}

#[test]
fn compaction() {
    let (go, summarising) = gate();
    let long = |end| say(&("Words. ".repeat(300) + end));
    let model = Model::script([
        long("One."),
        long("Two."),
        streamed([summarising, piece("They said words.")]),
        say("Fine."),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.turn("one", "One.").turn("two", "Two.");
    pty.keys("/compact\r").expect("Summarising the earlier steps");
    drop(go);
    pty.expect("Compacted the context from").turn("three", "Fine.");
    assert_has(model.last().to_string(), "They said words.");
}

#[test]
fn the_status_bar_shows_servers_context_and_cost() {
    let reply = |tokens| {
        stream([
            delta(json!({ "content": format!("At {tokens}.") })),
            finish("stop"),
            usage(tokens, 10),
        ])
    };
    let (model, upstream) =
        (Model::script([reply(6500), reply(9000)]), Upstream::echoing(vec![tool("t")]));
    let servers = [upstream.entry("up"), json!({ "name": "down", "command": "false" })];
    let world = World::with(&model)
        .provider(json!({ "contextWindow": 10_000, "pricing": { "input": 2, "output": 10 } }))
        .config(json!({ "mcp": { "servers": servers } }));
    let mut pty = Pty::start(&world, &[]);
    pty.expect("● main")
        .turn("one", "At 6500.")
        .expect("● main tiny · MCP 1/2 · 65% of 10.0k · 6.5k tok $0.013 · ask");
    assert_eq!([pty.colour_of("65%"), pty.colour_of("MCP 1/2")], [3, 1].map(Color::Idx));
    pty.turn("two", "At 9000.").expect("90% of");
    assert_eq!(pty.colour_of("90%"), Color::Idx(1));
}
