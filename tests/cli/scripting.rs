//! The flags that scripts use: a typed answer, limits, and where to work.

use crate::support::model::{exec, refuse};
use crate::support::*;

const TYPED: [&str; 4] = ["run", "--output-schema", "schema.json", "count"];

fn with_schema(model: &Model) -> World {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let world = World::with(model);
    world.write("schema.json", format!("\u{FEFF}{schema:#}").replace('\n', "\r\n"));
    world
}

#[test]
fn the_task_is_done_as_usual_and_the_answer_is_asked_for_again_until_it_fits() {
    let model = Model::script([
        exec("echo 7"),
        say("Seven."),
        say(r#"{"n": "seven"}"#),
        say("Here:\n```json\n{\"n\": 7}\n```"),
    ]);
    with_schema(&model).stratum(&TYPED).answers(r#"{"n":7}"#);
    let requests = model.requests();
    assert!(requests[1]["response_format"].is_null() && requests[2]["tools"].is_null());
    assert_eq!(requests[2]["response_format"]["json_schema"]["schema"]["required"], json!(["n"]));
    assert_has(&model.said_by("user")[0], "Result: 7\nAssistant: Seven.");
    assert_has(&model.said_by("user")[1], "/n: value is not of type \"integer\"");
}

#[test]
fn what_does_not_fit_exits_3_and_prints_nothing() {
    let model = Model::with(|_| say("Seven."));
    let world = with_schema(&model);
    assert_eq!(world.stratum(&TYPED).exits(3).tells("did not fit the schema in 3 tries").out, "");
    assert_eq!(world.stratum(&["run", "--output-schema", "schema.json", "/jobs"]).exits(3).out, "");
    for (schema, why) in [("{", "is not JSON"), (r#"{"type": "strng"}"#, "no usable JSON schema")] {
        world.write("schema.json", schema).stratum(&TYPED).exits(1).tells(why);
    }
    assert_eq!(model.count(), 4);
}

#[test]
fn a_schema_that_the_server_refuses_goes_in_words_and_any_value_can_be_the_answer() {
    for value in [
        json!({ "name": "exec", "arguments": { "command": "ls" } }),
        json!([1]),
        json!("a"),
        json!(null),
    ] {
        let answer = value.to_string();
        let model = Model::with(move |request| match request["tools"].is_array() {
            true => say("Done."),
            false if request["response_format"].is_object() => refuse(400, "bad schema"),
            false => say(&answer),
        });
        let world = World::with(&model);
        let ran = world
            .write("schema.json", "{}")
            .stratum(&[&TYPED[..], &["--output-format", "json"]].concat());
        assert_eq!(ran.ok().json().get("output"), Some(&value));
        assert_lacks(world.read_state("cache/quirks.json"), "omit-schema");
    }
}

#[test]
fn a_run_takes_a_folder_a_step_limit_and_more_instructions() {
    let model = Model::with(|_| exec("echo >> steps"));
    let world = World::with(&model);
    world.write("sub/x", "");
    let flags = ["--max-steps", "2", "--append-system-prompt", "- Be terse.", "go"];
    world.stratum(&[&["-C", "sub", "run"], &flags[..]].concat()).exits(3).tells("2 steps");
    assert_eq!(world.read("sub/steps"), "\n\n");
    assert_has(&model.said_by("system")[0], "\n\n- Be terse.");
    world.stratum(&["run", "-C", "nowhere", "go"]).exits(1).tells("cannot enter nowhere");
}

#[test]
fn a_setting_can_come_from_stdin() {
    let model = Model::with(|_| say("ok"));
    let world = World::with(&model);
    let set = ["config", "set", "--global", "provider.providers.main.apiKey", "--stdin"];
    world.piped(&set, "\u{FEFF}1234567890\r\n").ok();
    world.piped(&set, "\n").exits(1).tells("stdin was empty");
    world.run("go").ok();
    assert_eq!(model.authorization().unwrap(), "Bearer 1234567890");
}
