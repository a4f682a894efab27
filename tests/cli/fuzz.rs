//! Feeds each of our parsers mutations of real input. None may panic, hang, or break its promise.
//!
//! A run is short and seeded. `STRATUM_FUZZ_SECONDS` makes it longer, and `STRATUM_FUZZ_SEED` another.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use stratum_agent::provider::{Assembly, Request, ToolSpec};
use stratum_hub::config::profile::Profile;
use stratum_hub::config::{Places, settings};
use stratum_hub::policy::{self, Call, Command, Policy};
use stratum_sessions::Store;

use crate::support::*;

const QUICK_ROUNDS: usize = 400;
const MAX_INPUT_BYTES: usize = 16 << 10;
const ODD_PIECES: [&str; 24] = [
    "\"",
    "'",
    "\\",
    "\n",
    "\r",
    "\0",
    "{",
    "}",
    "[",
    "]",
    "<",
    ">",
    "(",
    ")",
    "$(",
    "`",
    ":",
    "é",
    "界",
    "\u{FEFF}",
    "\\ud83d",
    "-1",
    "4294967295",
    "1e999",
];

fn mutate(input: &mut Vec<u8>, seeds: &[String], random: &mut Rng) {
    let start = random.usize(..=input.len());
    let end = input.len().min(start + random.usize(..40));
    let other = seeds[random.usize(..seeds.len())].as_bytes();
    let from = random.usize(..=other.len());
    let piece = match random.u8(..6) {
        0 => Vec::new(),
        1 => vec![random.u8(..)],
        2 => input[start..end].repeat(random.usize(2..200)),
        3 => other[from..other.len().min(from + random.usize(..200))].into(),
        _ => ODD_PIECES[random.usize(..ODD_PIECES.len())].into(),
    };
    input.splice(start..if random.bool() { end } else { start }, piece);
    input.truncate(if random.u8(..20) == 0 { start } else { MAX_INPUT_BYTES });
}

fn fuzz(seeds: &[String], mut parse: impl FnMut(&[u8], &mut Rng)) {
    let number = |name| std::env::var(name).map_or(0, |number| number.parse().unwrap());
    let mut random = Rng::with_seed(number("STRATUM_FUZZ_SEED"));
    let end = Instant::now() + Duration::from_secs(number("STRATUM_FUZZ_SECONDS"));
    let mut rounds = 0;
    while rounds < QUICK_ROUNDS || Instant::now() < end {
        let mut input = seeds[random.usize(..seeds.len())].clone().into_bytes();
        for _ in 0..random.usize(1..8) {
            mutate(&mut input, seeds, &mut random);
        }
        let parsed = catch_unwind(AssertUnwindSafe(|| parse(&input, &mut random)));
        assert!(parsed.is_ok(), "on {:?}", String::from_utf8_lossy(&input));
        rounds += 1;
    }
    std::io::Write::write_all(&mut std::io::stderr(), format!("[{rounds} inputs] ").as_bytes())
        .unwrap();
}

fn files_in(folder: &str) -> Vec<String> {
    let mut paths: Vec<_> =
        std::fs::read_dir(checkout(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

/// Whatever calls come of it have an id, and an object for arguments.
fn assemble<'a>(pieces: impl Iterator<Item = &'a [u8]>, is_guided: bool) {
    let schema =
        json!({ "properties": { "path": { "type": "string" }, "limit": { "type": "integer" } } });
    let tools = [
        ToolSpec::new("read", "", &schema).unwrap(),
        ToolSpec::new("now", "", &json!({})).unwrap(),
    ];
    let request =
        Request { tools: &tools, form: is_guided.then_some(&schema), ..Request::default() };
    let mut assembly = Assembly::new(&request);
    let pushed = pieces.into_iter().try_for_each(|piece| assembly.push(piece, &mut |_| {}));
    let reply = pushed.and_then(|()| assembly.finish(&request, "p", &mut |_| {}));
    for proposal in reply.into_iter().flat_map(|reply| reply.calls) {
        assert!(
            !proposal.call.id.is_empty()
                && serde_json::from_str::<Value>(&proposal.call.arguments).unwrap().is_object()
        );
    }
}

#[test]
fn stream_frames() {
    fuzz(&files_in("tests/data/captures"), |body, random| {
        assemble(body.chunks(random.usize(1..500)), false)
    });
}

#[test]
fn printed_calls() {
    let cases = std::fs::read_to_string(checkout("src/agent/src/provider/wire/cases.txt")).unwrap();
    let mut seeds: Vec<_> = cases
        .lines()
        .filter_map(|line| Some(line.strip_prefix("C ")?.replace('⏎', "\n")))
        .collect();
    seeds.push(
        r#"{"thought": "So \u00e9.", "name": "answer", "arguments": {"text": "a\n\ud83d\ude00"}}"#
            .into(),
    );
    fuzz(&seeds, |text, random| {
        let text: Vec<_> = String::from_utf8_lossy(text).chars().collect();
        let frames = text
            .chunks(random.usize(1..60))
            .map(|piece| delta(json!({ "content": String::from_iter(piece) })));
        let frames: Vec<_> = frames.chain([finish("stop")]).collect();
        assemble(frames.iter().map(String::as_bytes), random.bool());
    });
}

#[test]
fn command_policy() {
    let world = World::new();
    let rules =
        json!({ "permissions": { "allow": ["exec(git diff *)"], "deny": ["exec(git push)"] } });
    let settings: settings::Tools = serde_json::from_value(rules).unwrap();
    let policy = Policy::new(&settings, &Places::new(&world.state(""), world.path("")));
    let cases = files_in("src/hub/src/policy/cases").concat();
    fuzz(&cases.lines().map(String::from).collect::<Vec<_>>(), |script, _| {
        let script = &String::from_utf8_lossy(script);
        let command = Command {
            script,
            stdin: "",
            is_in_project: true,
            cwd: None,
            named: Vec::new(),
            rewritten: Vec::new(),
        };
        policy.judge(&Call { tool: "exec", command: Some(command), ..Call::default() }, false);
        let written = policy::mentions(script).written;
        assert!(
            written.is_empty() || policy.may_change(script, false).is_some(),
            "it counts as read-only, and writes {written:?}"
        );
    });
}

#[test]
fn profiles() {
    let mut seeds = files_in("agents");
    seeds.push("---\nmode: subagent\nallowedTools: [grep, \"mcp__*\"]\ndestructivePolicy: deny\nbudget: {maxIterations: 3, timeoutMs: 9}\nx: &a [*a]\n---\nText".into());
    fuzz(&seeds, |text, _| {
        for is_claudes in [false, true] {
            if let Err(why) =
                Profile::parse(&String::from_utf8_lossy(text), Path::new("named.md"), is_claudes)
            {
                assert!(!why.is_empty());
            }
        }
    });
}

/// A session that opens is the same after it has been written out again.
#[test]
fn session_logs() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    world.run("one").ok();
    for input in ["two", "/rewind 2 conversation", "/redo", "three", "/compact"] {
        world.stratum(&["run", "--continue", input]).ok();
    }
    let file = world.session_file();
    let mut seeds = files_in("tests/data/version-1");
    seeds.extend([std::fs::read_to_string(&file).unwrap(), data("sess_20261226_020000_v1.jsonl")]);
    let store = Store::new(&world.state(""), Default::default());
    let id = file.file_stem().unwrap().to_str().unwrap();
    fuzz(&seeds, |log, _| {
        std::fs::write(&file, log).unwrap();
        if let Ok((session, writer)) = store.resume(id, false) {
            let copy = writer.reader().unwrap().read().unwrap();
            assert!(
                copy.history == session.history
                    && copy.json()["messages"] == session.json()["messages"]
            );
            assert_eq!(copy.markdown(), session.markdown());
        }
    });
}
