use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::provider::ToolSpec;

const CAPTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/captures");

fn tools() -> Vec<ToolSpec> {
    let read =
        json!({ "properties": { "path": { "type": "string" }, "limit": { "type": "integer" } } });
    vec![ToolSpec::new("read", "", &read).unwrap(), ToolSpec::new("now", "", &json!({})).unwrap()]
}

/// The reply in one line, and the text that was shown while it streamed.
fn assemble<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> (String, String) {
    let (mut assembly, mut shown, tools) = (Assembly::default(), String::new(), tools());
    let mut on = |progress| {
        if let Progress::Text(text) = progress {
            shown += &text;
        }
    };
    let request = Request { tools: &tools, ..Request::default() };
    let pushed = pieces.into_iter().try_for_each(|piece| assembly.push(piece, &mut on));
    let reply = pushed.and_then(|()| assembly.finish(&request, "p", &mut on));
    (reply.map_or("failure".into(), describe), shown)
}

fn describe(reply: Reply) -> String {
    let mut parts: Vec<String> = Vec::new();
    parts.extend(reply.reasoning.map(|reasoning| format!("({})", reasoning.text)));
    parts.extend(Some(reply.text).filter(|text| !text.is_empty()));
    for proposal in reply.calls {
        let call = proposal.call;
        assert!(
            !call.id.is_empty()
                && serde_json::from_str::<Value>(&call.arguments).unwrap().is_object()
        );
        parts.push(format!(
            "{}{}{}",
            call.name,
            call.arguments,
            proposal.fault.map_or("", |_| " refused")
        ));
    }
    parts.extend(reply.flaw.map(|flaw| format!("{flaw:?}")));
    parts.extend(reply.cut.then(|| "cut".into()));
    parts.extend(reply.usage.map(|usage| format!("{}+{}", usage.prompt, usage.completion)));
    parts.join(" | ").replace('\n', "⏎")
}

/// Each body of `cases.txt`, with its right result.
fn cases() -> Vec<(String, &'static str)> {
    let frame = |line: &str| {
        let choice = match line.split_once(' ') {
            Some(("T", call)) => format!(r#""delta":{{"tool_calls":[{call}]}}"#),
            Some(("D", delta)) => format!(r#""delta":{delta}"#),
            Some(("C", text)) => {
                format!(r#""delta":{}"#, json!({ "content": text.replace('⏎', "\n") }))
            }
            Some(("F", reason)) => format!(r#""delta":{{}},"finish_reason":"{reason}""#),
            Some(("R", raw)) => return raw.replace('⏎', "\n").replace('␍', "\r"),
            _ => return String::new(),
        };
        format!("data: {{\"choices\":[{{\"index\":0,{choice}}}]}}\n\n")
    };
    let blocks =
        include_str!("cases.txt").split("\n\n").filter_map(|block| block.rsplit_once("\n= "));
    let ending = |lines: &str| if lines.contains("\nR ") { "" } else { "data: [DONE]\n\n" };
    blocks
        .map(|(lines, result)| {
            (lines.lines().map(frame).collect::<String>() + ending(lines), result.trim())
        })
        .collect()
}

fn recorded() -> Vec<Vec<u8>> {
    let mut files: Vec<_> =
        std::fs::read_dir(CAPTURES).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
        .iter()
        .filter(|file| file.extension().unwrap() == "sse")
        .map(|file| std::fs::read(file).unwrap())
        .collect()
}

fn bodies() -> impl Strategy<Value = Vec<u8>> {
    prop::sample::select(
        cases()
            .into_iter()
            .map(|(body, _)| body.into_bytes())
            .chain(recorded())
            .collect::<Vec<_>>(),
    )
}

#[test]
fn each_case_has_its_right_result() {
    let results =
        cases().into_iter().map(|(body, right)| (assemble([body.as_bytes()]).0, right, body));
    let wrong: Vec<_> = results.filter(|(found, right, _)| found != right).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_recorded_stream_has_its_right_result() {
    let found: Vec<_> = recorded().iter().map(|body| assemble([&body[..]]).0).collect();
    assert_eq!(
        found.join("\n") + "\n",
        std::fs::read_to_string(format!("{CAPTURES}/streams.txt")).unwrap()
    );
}

#[test]
fn markup_is_never_shown_while_it_streams() {
    for (content, shown) in [
        ("<think>hm</think>Yes", "Yes"),
        ("Looking.\n<function=now></function>", "Looking."),
        (r#"{"name":"now","arguments":{}}"#, ""),
    ] {
        let frames = content.chars().map(|char| {
            format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": char } }] }))
        });
        assert_eq!(assemble([frames.collect::<String>().as_bytes()]).1, shown);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1500, ..ProptestConfig::default() })]

    #[test]
    fn how_the_bytes_are_split_never_changes_the_result(body in bodies(), sizes in prop::collection::vec(1..40usize, 1..8)) {
        let (mut rest, mut sizes) = (&body[..], sizes.into_iter().cycle());
        let pieces = std::iter::from_fn(|| rest.split_off(..sizes.next()?.min(rest.len())).filter(|piece| !piece.is_empty()));
        prop_assert_eq!(assemble(pieces), assemble([&body[..]]));
    }

    #[test]
    fn damaged_streams_give_valid_calls_or_a_failure(
        mut body in bodies(),
        donor in bodies(),
        edits in prop::collection::vec((any::<[prop::sample::Index; 2]>(), 0..12usize, 0..12usize, prop::option::weighted(0.2, any::<u8>())), 1..4),
    ) {
        for ([to, from], removed, added, byte) in edits {
            let (to, from) = (to.index(body.len() + 1), from.index(donor.len()));
            body.splice(to..body.len().min(to + removed), donor[from..].iter().copied().take(added).chain(byte));
        }
        prop_assert_eq!(assemble(body.chunks(7)), assemble([&body[..]]));
    }

    #[test]
    fn how_the_content_is_split_never_changes_the_result(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "<think>", "</think>", "<tool_call>", "</tool_call>", "<function=read>", "<parameter=path>", "</parameter>", "</function>", "[TOOL_CALLS]",
            "now", "[ARGS]", "{", "}", r#"{"name":"now","arguments":{}}"#, "<|channel|>", "<|message|>", "<|call|>", "to=now", "```", "\n", " ", "界", "<", "\u{a0}",
        ]), 0..10),
    ) {
        let stream = |pieces: Vec<String>| {
            let frames = pieces.iter().map(|piece| format!("data: {}\n\n", json!({ "choices": [{ "delta": { "content": piece } }] })));
            assemble([(frames.collect::<String>() + "data: [DONE]").as_bytes()]).0
        };
        prop_assert_eq!(stream(pieces.concat().chars().map(String::from).collect()), stream(vec![pieces.concat()]));
    }
}
