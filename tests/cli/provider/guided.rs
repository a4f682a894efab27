//! Guided mode, on a scripted model.

use crate::support::model::{contents, exec, recorded, refuse, stream};
use crate::support::*;

fn reply(name: &str, arguments: Value) -> Reply {
    say(&json!({ "thought": "So.", "name": name, "arguments": arguments }).to_string())
}

fn answer(text: &str) -> Reply {
    reply("answer", json!({ "text": text }))
}

fn change(path: &str) -> Reply {
    reply("edit_file", json!({ "path": path, "change": "as asked" }))
}

fn block(text: &str) -> Reply {
    say(&format!("Here:\n```text\n{text}\n```\nDone."))
}

fn sized(model: Model, parameters: u64) -> Model {
    let listing = json!({ "data": [{ "id": "tiny", "meta": { "n_params": parameters } }] });
    model.page("/v1/models", Reply::json(200, listing))
}

fn small(replies: impl IntoIterator<Item = Reply>) -> Model {
    sized(Model::script([say("change")].into_iter().chain(replies)), 3_000_000_000)
}

fn guided(model: &Model) -> World {
    World::with(model).provider(json!({ "toolMode": "guided" }))
}

fn choices(request: &Value) -> Vec<&str> {
    let all = request["response_format"]["json_schema"]["schema"]["anyOf"].as_array().unwrap();
    all.iter().map(|choice| choice["properties"]["name"]["const"].as_str().unwrap()).collect()
}

fn is_guided(request: &Value) -> bool {
    assert_ne!(request["tools"].is_array(), request["response_format"].is_object());
    request["response_format"].is_object()
}

#[test]
fn the_mode_follows_the_server_unless_the_config_sets_it() {
    let caps = |caps| Reply::json(200, json!({ "chat_template_caps": caps }));
    let tags = |size| {
        Reply::json(
            200,
            json!({ "models": [{ "name": "tiny:latest", "details": { "parameter_size": size } }] }),
        )
    };
    for (path, page, is_expected) in [
        ("/props", caps(json!({ "supports_tools": false })), true),
        ("/props", caps(json!({ "supports_tools": true, "supports_tool_calls": false })), true),
        ("/props", caps(json!({ "supports_tools": true, "supports_tool_calls": true })), false),
        ("/v1/models", recorded("llamacpp-models.200.json"), true),
        ("/api/tags", tags("3.1B"), true),
        ("/api/tags", tags("32.8B"), false),
    ] {
        let model = Model::with(|_| say("ok")).page(path, page);
        for (settings, is_expected) in [
            (json!({}), is_expected),
            (json!({ "toolMode": "native" }), false),
            (json!({ "toolMode": "native", "models": { "tiny": { "toolMode": "guided" } } }), true),
        ] {
            let before = model.count();
            World::with(&model).provider(settings).run("go?").answers("ok");
            assert_eq!(
                (model.count() - before, is_guided(&model.last())),
                (1, is_expected),
                "{path}"
            );
        }
    }
}

#[test]
fn a_larger_model_under_the_same_name_is_native_again() {
    let model = small([answer("one"), say("two")]);
    let world = World::with(&model);
    world.run("go").answers("one");
    let model = sized(model, 70_000_000_000);
    world.run("go").answers("two");
    assert!(!is_guided(&model.last()));
}

#[test]
fn an_unparsed_call_or_a_refusal_of_tools_starts_it_and_is_remembered() {
    for (first, reason) in [
        (say("Let me look.\nread_file(path='a')"), "a call that did not parse"),
        (recorded("ollama-error-model-without-tools.400.json"), "template has no tool calls"),
    ] {
        let model = Model::script([first, answer("one"), answer("two"), reply("ping", json!({}))]);
        let world = World::with(&model);
        world.run("go").answers("one");
        world.run("go").answers("two");
        assert_eq!(model.requests().iter().map(is_guided).collect::<Vec<_>>(), [false, true, true]);
        assert_has(world.stratum(&["doctor"]).out, reason);
    }
}

#[test]
fn history_is_plain_text_and_each_request_extends_the_last_across_a_resume() {
    let model = Model::script([
        reply("exec", json!({ "command": "echo R''AN" })),
        answer("one"),
        answer("two"),
    ]);
    let world = guided(&model);
    world.run("go").answers("one");
    world.stratum(&["run", "--continue", "more"]).answers("two");
    let requests = model.requests();
    assert_eq!(
        choices(&requests[0]),
        ["edit_file", "write_file", "exec", "read_file", "grep", "search_tools", "answer"]
    );
    for pair in requests.windows(2) {
        let [before, after] = [0, 1].map(|index| pair[index]["messages"].as_array().unwrap());
        assert!(after.starts_with(before));
    }
    assert_has(&model.said_by("user")[1], "exec result:\nRAN");
    assert_eq!(
        model.said_by("assistant")[1],
        r#"{"thought": "So.", "name": "answer", "arguments": {"text": "one"}}"#
    );
    assert_lacks(&model.bodies()[2], "tool_call");
}

#[test]
fn the_answer_streams_however_its_escapes_are_split() {
    let json = r#"{"thought": "a \"b\"", "name": "answer", "arguments": {"text": "x\n\"\u00e9\ud83d\ude00\\ {y}"}}"#;
    let pieces = json.chars().map(|char| delta(json!({ "content": char })));
    let model = Model::script([stream(pieces.chain([finish("stop")]))]);
    let ran = guided(&model).stratum(&["run", "--output-format", "stream-json", "go"]).ok();
    let pieces: Vec<_> =
        ran.events("text").iter().map(|event| event["text"].as_str().unwrap().to_owned()).collect();
    assert!(pieces.len() > 5 && ran.events("discard").is_empty());
    assert_eq!(pieces.concat(), "x\n\"é😀\\ {y}");
    assert_eq!(ran.events("result")[0]["text"], pieces.concat());
}

#[test]
fn a_server_that_refuses_schemas_gets_the_form_in_words() {
    let model = Model::with(|request| match request["response_format"].is_object() {
        true => refuse(400, "response_format is not supported"),
        false if contents(request, "user").len() == 1 => say(
            "Sure.\n```json\n{\"thought\": \"So.\", \"name\": \"exec\", \"arguments\": {\"command\": \"touch made\"}}\n```",
        ),
        false => answer("ok"),
    });
    let world = guided(&model);
    world.run("go").answers("ok");
    world.run("go").answers("ok");
    assert!(world.has("made") && model.count() == 5 && model.last()["tools"].is_null());
}

#[test]
fn other_tools_are_found_by_search_and_every_call_meets_the_gate() {
    let model = Model::script([
        reply("search_tools", json!({ "query": "list_directory", "limit": 1 })),
        reply("exec", json!({ "command": "rm kept" })),
        say(
            r#"{"thought": "So.", "name": "write_file", "arguments": {"path": "kept", "content": "hal"#,
        ),
        answer("ok"),
    ]);
    let world = guided(&model);
    world.write("kept", "whole").run("go").answers("ok");
    assert!(choices(&model.requests()[1]).contains(&"list_directory"));
    assert_has(&model.said_by("user")[2], "Denied");
    assert_has(&model.said_by("user")[3], "cut off");
    assert_eq!(world.read("kept"), "whole");
}

#[test]
fn the_briefing_lists_the_project_and_shows_named_files_that_need_no_consent() {
    let model = Model::script([answer("ok")]);
    let world = guided(&model);
    let log: String = (0..900).map(|number| format!("ok {number}\n")).collect();
    world
        .write("src/a.py", "\u{FEFF}SHOWN\r\n")
        .write("b.py", "UNNAMED")
        .write(".env", "PRIVATE=1");
    world.write("run.log", format!("{log}ERROR rare\n{log}"));
    world.run("See a.py, .env and run.log.").answers("ok");
    let said = &model.said_by("user")[0];
    for part in [
        "b.py, run.log, src/a.py",
        "src/a.py:\n```\nSHOWN\n```",
        "has 1801 lines",
        "ok 1\nERROR rare\n```",
    ] {
        assert_has(said, part);
    }
    assert!(!said.contains("UNNAMED") && !said.contains("PRIVATE") && said.ends_with("run.log."));
}

#[test]
fn a_small_model_drafts_a_passage_and_the_rest_of_the_file_stays() {
    let method =
        |name: &str, value| format!("    def {name}(self):\r\n        return {value}\r\n\r\n");
    let file = |value| {
        (0..60)
            .map(|number| method(&format!("get{number}"), if number == 31 { value } else { 1 }))
            .collect::<String>()
    };
    let model = small([change("a.py"), block("def get31(self):\n    return 2"), answer("ok")]);
    let world = World::with(&model);
    world
        .write("a.py", file(1))
        .run("Make get31 return 2")
        .answers("ok")
        .tells("Changed 1 file: a.py.");
    assert_eq!(world.read("a.py"), file(2));
    let draft = &model.requests()[2];
    assert!(draft["response_format"].is_null() && draft["temperature"] == 0.0);
    assert_lacks(&contents(draft, "user")[0], "get30");
    assert_has(&model.said_by("assistant")[0], r#""change": "as asked""#);
}

#[test]
fn a_draft_makes_a_new_file_and_a_doubtful_one_is_asked_for_again() {
    let (old, new) =
        ("{\n\"a\": 1,\n\"b\": 2,\n\"c\": 3\n}\n", "{\n\"a\": 9,\n\"b\": 2,\n\"c\": 3\n}");
    for (name, first, objection) in [
        ("a.json", block("{\n\"a\": 9\n\"b\": 2,\n\"c\": 3\n}"), "syntax error"),
        ("a.txt", block("{\n\"a\": 9,"), "left out `}`"),
        ("a.txt", say("```\n{\n\"a\": 9,"), "no whole code block"),
    ] {
        let model =
            small([change(name), first, block(new), change("new/b.txt"), block("b"), answer("ok")]);
        let world = World::with(&model);
        world.write(name, old).run("and make new/b.txt").answers("ok");
        assert_has(&contents(&model.requests()[3], "user")[1], objection);
        assert_eq!([world.read(name), world.read("new/b.txt")], [format!("{new}\n"), "b\n".into()]);
    }
}

#[test]
fn a_draft_that_twice_leaves_lines_out_is_taken_only_if_it_adds_none() {
    let old = "alpha\nbravo\ncharlie\ndelta\n";
    for (draft, after) in [("alpha\nbravo", "alpha\nbravo\n"), ("alpha\nbravo\nzulu", old)] {
        let model = small([change("a.txt"), block(draft), block(draft), answer("ok")]);
        let world = World::with(&model);
        world.write("a.txt", old).run("go").answers("ok");
        assert_eq!(world.read("a.txt"), after);
    }
}

#[test]
fn a_draft_that_damages_a_list_only_adds_to_it() {
    let old = ".idea/\n.vscode/\ndist/\nhtmlcov/\n.tox/\n";
    let drafts = [block(".idea/\n*.log"), block(".idea/\n*.log\n.htmlcov/\n.tox/")];
    let model = small([change("ignored")].into_iter().chain(drafts).chain([answer("ok")]));
    let world = World::with(&model);
    world.write("ignored", old).run("Ignore *.log files and the .idea folder").answers("ok");
    assert_eq!(world.read("ignored"), format!("{old}*.log\n"));
}

#[test]
fn an_edit_of_a_misspelt_name_leaves_no_stray_file() {
    let model = small([change("slugg.py"), answer("ok")]);
    let world = World::with(&model);
    world.write("slug.py", "x").run("Fix it").answers("ok").tells("No files changed.");
    assert!(!choices(&model.last()).contains(&"answer"));
    assert_has(&model.said_by("user")[1], "slugg.py does not exist");
}

#[test]
fn after_a_denial_a_small_model_is_not_pressed_to_act() {
    let model = small([exec("rm a"), answer("ok")]);
    World::with(&model).write("a", "x").run("Delete a").answers("ok");
    assert_eq!(choices(&model.last()), ["answer"]);
    assert_lacks(&model.said_by("user")[1], "The task is");
}

#[test]
fn a_drafted_edit_meets_the_gate_too() {
    let model = small([change("../elsewhere/a.txt"), block("new"), answer("ok")]);
    let world = World::with(&model);
    world.write("../elsewhere/a.txt", "old\n").run("go").answers("ok").tells("No files changed.");
    assert_eq!(world.read("../elsewhere/a.txt"), "old\n");
}

#[test]
fn a_small_model_is_kept_from_repeating_a_change_and_from_sed() {
    let append = || exec("echo x >> a.txt");
    let model = small([append(), append(), exec("sed -i s/x/y/ a.txt"), answer("ok")]);
    let world = World::with(&model);
    world.run("go").answers("ok");
    assert_eq!(world.read("a.txt"), "x\n");
    let offers_exec: Vec<_> =
        model.requests()[1..].iter().map(|request| choices(request).contains(&"exec")).collect();
    assert_eq!(offers_exec, [true, true, false, false]);
}

#[test]
fn after_a_rename_a_small_model_hears_where_the_old_name_remains() {
    let model = small([change("/path/to/a.py"), block("# a.py\ndef fresh(): pass"), answer("ok")]);
    let world = World::with(&model);
    world
        .write("a.py", "def stale(): pass\n")
        .write("b.py", "stale()\n")
        .write("c.py", "stale_too()\n");
    world.run("Rename stale to fresh").answers("ok");
    assert_has(&model.said_by("user")[1], "stale still appears in b.py.");
    assert_eq!(world.read("a.py"), "def fresh(): pass\n");
}

#[test]
fn a_small_model_cannot_start_with_an_edit_when_greeted_nor_with_the_answer_to_a_task() {
    for (verdict, offered) in
        [("talk", [false, true]), ("Change.", [true, false]), ("eh", [true, true])]
    {
        let model = sized(Model::script([say(verdict), answer("ok")]), 3_000_000_000);
        World::with(&model).run("hello").answers("ok");
        assert_eq!(
            ["edit_file", "answer"].map(|name| choices(&model.last()).contains(&name)),
            offered
        );
    }
}

#[test]
fn in_a_larger_project_the_briefing_has_the_files_that_a_task_hints_at() {
    for (task, shown) in [
        ("Make git ignore logs", "IGNORED"),
        ("Raise the page size", "PAGE_SIZE"),
        ("Mend it", "Files in"),
    ] {
        let model = small([answer("ok")]);
        let world = World::with(&model);
        for number in 0..7 {
            world.write(&format!("src/{number}.py"), "OTHER");
        }
        world
            .write(".gitignore", "IGNORED")
            .write("src/limits.py", "PAGE_SIZE = 1")
            .write("README.md", "ABOUT");
        world.run(task).answers("ok");
        let said = &model.said_by("user")[0];
        assert!(
            said.contains(shown) && !said.contains("OTHER") && !said.contains("ABOUT"),
            "{said}"
        );
    }
}

#[test]
fn a_question_gets_the_opening_of_a_long_readme_and_the_part_that_matches() {
    let model = sized(Model::script([answer("ok")]), 3_000_000_000);
    let world = World::with(&model);
    for number in 0..7 {
        world.write(&format!("src/{number}.py"), "OTHER");
    }
    let middle = "Another paragraph of many words.\n\n".repeat(60);
    let readme = format!(
        "# Kiln\n\n[![BADGE](b.svg)](b)\n\nIt fires pots.\n\n{middle}MIDDLE\n\nThis project is free.\n"
    );
    world.write("README.md", &readme).run("what does this project do?").answers("ok");
    let said = &model.said_by("user")[0];
    assert_has(said, "# Kiln\nIt fires pots.");
    assert_has(said, "This project is free.");
    assert!(!said.contains("BADGE") && !said.contains("MIDDLE"), "{said}");
}

#[test]
fn a_small_model_runs_a_failed_command_again_and_makes_no_file_of_a_folder() {
    let folder = reply("write_file", json!({ "path": "old/", "change": "make it" }));
    let model =
        small([exec("cp a old/"), folder, exec("mkdir old"), exec("cp a old/"), answer("ok")]);
    let world = World::with(&model);
    world.write("a", "x").run("Copy a to old").answers("ok");
    let requests = model.requests();
    assert!(choices(&requests[2]).contains(&"exec") && !choices(&requests[4]).contains(&"answer"));
    assert_has(&model.said_by("user")[3], "`cp a old/` failed earlier");
    assert_eq!(world.read("old/a"), "x");
}

#[test]
fn a_model_that_is_known_to_be_native_gets_its_request_before_any_question() {
    let (heard, paths) = std::sync::mpsc::channel();
    let origin = http::serve(move |request| {
        heard.send(request.path).unwrap();
        say("ok")
    });
    let world = World::new().provider(json!({ "baseUrl": format!("{origin}/v1"), "model": "m" }));
    for first in ["/v1/models", "/v1/chat/completions"] {
        world.run("go").answers("ok");
        assert_eq!(Vec::from_iter(paths.try_iter())[0], first);
    }
}

#[test]
fn a_small_model_chooses_among_the_hosts_that_the_request_names() {
    let model =
        small(std::iter::repeat_with(|| reply("read_file", json!({ "path": "a" }))).take(2));
    let world = crate::safety::commands::with_hosts(guided(&model))
        .config(json!({ "agent": { "maxIterations": 1 } }));
    world.run("Mend /etc/app.conf on db, and then on `live`.");
    let request = model
        .requests()
        .into_iter()
        .find(|request| request["response_format"]["json_schema"]["schema"]["anyOf"].is_array())
        .unwrap();
    let arguments = |tool| {
        let position = choices(&request).iter().position(|name| *name == tool).unwrap();
        request["response_format"]["json_schema"]["schema"]["anyOf"][position]["properties"]["arguments"].clone()
    };
    assert_eq!(
        arguments("exec")["properties"]["target"]["enum"],
        json!(["ssh:db", "ssh:web-2", "ssh:db,ssh:web-2", "local"])
    );
    assert_eq!(
        arguments("edit_file")["properties"]["target"]["enum"],
        json!(["ssh:db", "ssh:web-2", "local"])
    );
    assert_eq!(arguments("edit_file")["properties"]["path"]["enum"], json!(["/etc/app.conf"]));
    assert_has(arguments("exec")["required"].to_string(), "target");
}
