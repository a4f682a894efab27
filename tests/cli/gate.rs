//! One gate, for every kind of tool and every caller.

use crate::support::model::{contents, delegate};
use crate::support::upstream::tool;
use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Caller {
    Main,
    Subagent,
    Host,
    HostsSubagent,
}

/// The flag, the answer if a question must come, and whether the call then runs.
const POLICIES: [(Option<&str>, Option<bool>, bool); 4] = [
    (Some("--allow-destructive"), None, true),
    (None, Some(true), true),
    (None, Some(false), false),
    (Some("--deny-destructive"), None, false),
];

#[test]
fn every_caller_meets_the_same_policy() {
    let tools = [("exec", json!({ "command": "rm a" })), ("mcp__s__delete", json!({}))];
    for caller in [Caller::Main, Caller::Subagent, Caller::Host, Caller::HostsSubagent] {
        for (name, arguments) in &tools {
            for (flag, answer, runs) in POLICIES {
                let script = || vec![call(name, arguments.clone()), say("over")];
                let model = Model::by_task([
                    ("alone", script()),
                    ("go", vec![delegate(&[("general", "alone")]), say("over")]),
                ]);
                let upstream = Upstream::echoing(vec![tool("delete")]);
                let world = World::with(&model)
                    .config(json!({ "mcp": { "servers": [upstream.entry("s")] } }));
                world.write("a", "");
                let asker = match caller {
                    Caller::Main | Caller::Host => format!("{name} asks"),
                    Caller::Subagent | Caller::HostsSubagent => format!("[general-1] {name} asks"),
                };
                let question = answer.map(|answer| (asker.as_str(), answer));
                let told = || contents(&model.last_of("alone"), "tool").concat();
                let result = match caller {
                    Caller::Main => (run(&world, "alone", flag, question), told()).1,
                    Caller::Subagent => (run(&world, "go", flag, question), told()).1,
                    Caller::Host => serve(&world, (name, arguments.clone()), flag, question),
                    Caller::HostsSubagent => {
                        (
                            serve(
                                &world,
                                ("delegate_task", json!({ "task": "alone" })),
                                flag,
                                question,
                            ),
                            told(),
                        )
                            .1
                    }
                };
                let ran = usize::from(!world.has("a")) + upstream.received("tools/call").len();
                assert_eq!(
                    (ran, result.contains("Denied")),
                    (usize::from(runs), !runs),
                    "{caller:?} {name} {flag:?} {answer:?}: {result}"
                );
            }
        }
    }
}

fn run(world: &World, task: &str, flag: Option<&str>, question: Option<(&str, bool)>) {
    let mut pty = Pty::start(world, &["run", task].into_iter().chain(flag).collect::<Vec<_>>());
    if let Some((asker, answer)) = question {
        pty.expect(asker).expect("Allow?").keys(if answer { "y\n" } else { "n\n" });
    }
    assert_eq!(pty.exit_code(), 0);
}

fn serve(
    world: &World,
    (name, arguments): (&str, Value),
    flag: Option<&str>,
    question: Option<(&str, bool)>,
) -> String {
    let mut host = Host::spawn(world, flag.as_slice()).initialize(json!({ "elicitation": {} }));
    let id = host.begin("tools/call", json!({ "name": name, "arguments": arguments }));
    if let Some((asker, answer)) = question {
        let asked = host.next("elicitation/create");
        assert_has(asked["params"]["message"].to_string(), asker);
        host.send(json!({ "id": asked["id"], "result": { "action": if answer { "accept" } else { "decline" } } }));
    }
    host.reply_to(id).to_string()
}

#[test]
fn a_value_that_would_be_costly_to_validate_is_left_to_its_server() {
    let branch = |op| json!({ "properties": { "arg": { "$ref": "#/$defs/e" }, "op": { "const": op } }, "type": "object" });
    let schema = json!({ "type": "object", "properties": { "x": { "$ref": "#/$defs/e" } }, "$defs": { "e": { "anyOf": (["and", "or", "not", "xor"].map(branch)) } } });
    let upstream = Upstream::echoing(vec![json!({ "name": "t", "inputSchema": schema })]);
    let world = World::new().config(json!({ "mcp": { "servers": [upstream.entry("s")] } }));
    let mut host = Host::start(&world, &[]);
    let nested = |depth| json!({ "x": (0..depth).fold(json!([]), |arg, _| json!({ "arg": arg, "op": "xor" })) });
    assert_has(host.call("mcp__s__t", nested(1)).unwrap_err(), "Invalid arguments");
    assert_has(host.call("mcp__s__t", nested(40)).unwrap(), "xor");
}
