//! Prompts, calls and questions.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::external::questions::new_asker;
use crate::external::with_servers;
use crate::images::{png, seeing, widths};
use crate::support::model::{delegate, mark, present, refuse};

fn edit(old: &str, new: &str) -> Reply {
    call("edit_file", json!({ "path": "añadir b.txt", "old_string": old, "new_string": new }))
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn an_edit_has_a_location_and_a_diff_and_can_be_rewound() {
    let create = call("write_file", json!({ "path": "new", "content": "x" }));
    let model = Model::script([edit("two", "-- 2"), create, exec("echo '```'"), say("Done.")]);
    let world = World::with(&model);
    let mut editor = Editor::in_session(world.write("añadir b.txt", "one\ntwo"));
    assert_eq!(editor.prompt("go"), "end_turn");

    let card = &editor.updates("tool_call")[0];
    let path = world.path("añadir b.txt").canonicalize().unwrap();
    assert_eq!((&card["kind"], &card["locations"]), (&json!("edit"), &json!([{ "path": path }])));
    let ends: Vec<_> = editor
        .updates("tool_call_update")
        .into_iter()
        .filter(|update| update["status"] == "completed")
        .collect();
    assert_eq!(
        ends[0]["content"],
        json!([{ "type": "diff", "path": path, "oldText": "one\ntwo", "newText": "one\n-- 2" }])
    );
    assert_eq!(ends[1]["content"][0]["newText"], "x");
    assert_eq!(ends[2]["content"][0]["content"]["text"], "````\n```\n````");
    assert_has(editor.text("agent_message_chunk"), "Done.\n\n```\nChanged 2 files");

    let undo = editor.begin_prompt("/rewind 1");
    editor.choose("");
    assert_eq!(editor.ending(undo), "end_turn");
    assert_eq!((world.read("añadir b.txt").as_str(), world.has("new")), ("one\ntwo", false));
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn only_a_clear_yes_runs_a_call() {
    let answers = [
        json!({ "result": { "outcome": { "outcome": "cancelled", "optionId": "0" } } }),
        json!({ "result": { "outcome": { "outcome": "selected", "optionId": "made up" } } }),
        json!({ "error": { "code": -32603, "message": "broken" } }),
    ];
    let tries = (0..4).flat_map(|_| [exec("rm a"), say("ok")]);
    let model = Model::script(tries);
    let world = World::with(&model);
    let mut editor = Editor::in_session(world.write("a", ""));
    for mut answer in answers {
        let prompt = editor.begin_prompt("go");
        answer["id"] = editor.await_request("session/request_permission")["id"].clone();
        editor.wire.send(answer);
        assert_eq!(editor.ending(prompt), "end_turn");
        assert!(world.has("a"));
    }
    let prompt = editor.begin_prompt("go");
    let card = editor.choose("Yes");
    assert_eq!(card["toolCallId"], editor.updates("tool_call")[3]["toolCallId"]);
    assert_eq!(card["content"][0]["content"]["text"], "```\nrm a\n```");
    editor.ending(prompt);
    assert!(!world.has("a"));
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_cancel_ends_a_command_a_question_and_what_waits() {
    let model = Model::script([exec("echo begun; sleep 600"), exec("rm a"), say("Back.")]);
    let world = World::with(&model);
    let mut editor = Editor::in_session(world.write("a", ""));
    let prompts = [editor.begin_prompt("first"), editor.begin_prompt("WAITING")];
    editor.until(|message| {
        message["params"]["update"]["content"][0]["content"]["text"] == "```\nbegun\n```"
    });
    editor.cancel();
    assert_eq!(prompts.map(|id| editor.ending(id)), ["cancelled"; 2]);

    let prompt = editor.begin_prompt("second");
    let question = editor.await_request("session/request_permission");
    editor.cancel();
    assert_eq!(editor.ending(prompt), "cancelled");
    editor.wire.send(json!({ "id": question["id"], "result": { "outcome": { "outcome": "selected", "optionId": "0" } } }));

    editor.cancel();
    assert_eq!(editor.prompt("third"), "end_turn");
    assert!(world.has("a"));
    assert_lacks(model.bodies().concat(), "WAITING");
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_cancel_right_after_its_prompt_is_not_lost() {
    let model = Model::with(|_| Reply::default().after(PATIENCE * 2));
    let world = World::with(&model);
    let mut editor = Editor::in_session(&world);
    for _ in 0..20 {
        let prompt = editor.begin_prompt("go");
        editor.cancel();
        assert_eq!(editor.ending(prompt), "cancelled");
    }
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_prompt_brings_images_links_and_buffers_and_a_buffer_attaches_nothing() {
    let model = Model::script([say("ok")]);
    let world = seeing(World::with(&model));
    let mut editor =
        Editor::in_session(world.write("a b.txt", "LINKED").write("secret", "PRIVATE"));
    let link = url::Url::from_file_path(world.path("a b.txt").canonicalize().unwrap()).unwrap();
    let image = |data: &str| json!({ "type": "image", "mimeType": "image/png", "data": data });
    for (block, why) in [
        (image("AAAA"), "no PNG"),
        (image("%"), "base64"),
        (json!({ "type": "text", "text": " " }), "empty"),
    ] {
        let error = &editor.request("session/prompt", json!({ "prompt": [block] }))["error"];
        assert_eq!(error["code"], -32602);
        assert_has(error["message"].as_str().unwrap(), why);
    }
    let blocks = json!([
        { "type": "text", "text": "compare" },
        { "type": "resource_link", "name": "a b.txt", "uri": link.as_str() },
        { "type": "resource", "resource": { "uri": "untitled:1", "text": "UNSAVED @secret" } },
        image(&BASE64_STANDARD.encode(png(3))),
    ]);
    assert_eq!(
        editor.request("session/prompt", json!({ "prompt": blocks }))["result"]["stopReason"],
        "end_turn"
    );
    assert_eq!(widths(&model.last()), [3]);
    let sent = model.bodies().concat();
    ["compare a b.txt untitled:1", "LINKED", "UNSAVED"]
        .into_iter()
        .for_each(|words| assert_has(&sent, words));
    assert_lacks(sent, "PRIVATE");
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_plan_waits_for_approval_and_its_steps_are_followed() {
    let model =
        Model::script([present(&["one", "two"]), mark(1, "done"), mark(2, "skipped"), say("ok")]);
    let world = World::with(&model);
    let mut editor = Editor::in_session(&world);
    let prompt = editor.begin_prompt("/plan tidy");
    assert_eq!(editor.choose("Not yet")["kind"], "switch_mode");
    assert_eq!((editor.ending(prompt).as_str(), model.count()), ("end_turn", 1));
    let prompt = editor.begin_prompt("/plan");
    editor.choose("Approve");
    assert_eq!(editor.ending(prompt), "end_turn");
    let entries = editor.updates("plan").pop().unwrap()["entries"].clone();
    assert_eq!([&entries[0]["status"], &entries[1]["content"]], ["completed", "two (skipped)"]);
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_servers_form_is_filled_or_else_declined() {
    for can_fill in [true, false] {
        let model = Model::script([call("mcp__shop__order", json!({})), say("ok")]);
        let server = new_asker();
        let world = with_servers(World::with(&model), &[server.entry("shop")]);
        let mut editor = Editor::start(
            &world,
            json!({ "elicitation": { "form": can_fill.then(|| json!({})) } }),
        );
        editor.open(&world, "session/new", json!([]));
        editor.request("session/set_mode", json!({ "modeId": "allow-all" }));
        let prompt = editor.begin_prompt("go");
        if can_fill {
            let form = editor.await_request("elicitation/create");
            assert_eq!(form["params"]["requestedSchema"]["required"], json!(["count", "size"]));
            editor.wire.send(json!({ "id": form["id"], "result": { "action": "accept", "content": { "count": 2, "size": "large" } } }));
        }
        assert_eq!(editor.ending(prompt), "end_turn");
        assert_has(&model.said_by("tool")[0], if can_fill { "large" } else { "decline" });
        assert_eq!(
            editor.text("agent_message_chunk").contains("cannot show the question"),
            !can_fill
        );
    }
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn the_models_question_is_a_form_or_else_a_choice() {
    for can_fill in [true, false] {
        let model = Model::script([
            call(
                "question",
                json!({ "questions": [{ "question": "Which?", "options": ["red", "blue"] }] }),
            ),
            say("ok"),
        ]);
        let world = World::with(&model);
        let mut editor = Editor::start(
            &world,
            json!({ "elicitation": { "form": can_fill.then(|| json!({})) } }),
        );
        editor.open(&world, "session/new", json!([]));
        let prompt = editor.begin_prompt("go");
        if can_fill {
            let id = editor.await_request("elicitation/create")["id"].clone();
            editor.wire.send(json!({ "id": id, "result": { "action": "accept", "content": { "answer": "blue" } } }));
        } else {
            editor.choose("blue");
        }
        editor.ending(prompt);
        assert_has(&model.said_by("tool")[0], "blue");
    }
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_subagent_shows_its_calls_and_asks_on_a_card_of_its_own() {
    let model = Model::by_task([
        ("go", vec![delegate(&[("shell", "job")]), say("over")]),
        ("job", vec![exec("rm a"), say("ok")]),
    ]);
    let world = World::with(&model);
    let mut editor = Editor::in_session(world.write("a", ""));
    let prompt = editor.begin_prompt("go");
    let card = editor.choose("Yes");
    editor.ending(prompt);
    assert_eq!((&card["title"], world.has("a")), (&json!("[shell-1] exec"), false));
    let updates = editor.updates("tool_call_update");
    assert!(updates.iter().any(
        |update| update["toolCallId"] == card["toolCallId"] && update["status"] == "completed"
    ));
    assert_has(json!(updates).to_string(), "[shell-1] exec rm a");
}

#[test]
#[ignore = "needs the protocol's schema and clients"]
fn a_failure_is_an_error_and_the_session_goes_on() {
    let model = Model::script([refuse(401, "bad key"), exec("ls"), say("ok")]);
    let world = World::with(&model).config(json!({ "agent": { "maxIterations": 1 } }));
    let mut editor = Editor::in_session(&world);
    assert_has(editor.prompt("go"), "bad key");
    assert_has(editor.prompt("/undo 3"), "Write it as: /undo");
    assert_eq!(editor.prompt("again"), "max_turn_requests");
}
