//! The `todo` and `question` tools.

use super::*;
use crate::support::model::{exec, tool_names};

fn todo(statuses: [&str; 2]) -> Reply {
    let items = ["Read it", "Mend it"]
        .iter()
        .zip(statuses)
        .map(|(content, status)| json!({ "content": content, "status": status }));
    call("todo", json!({ "todos": items.collect::<Vec<_>>() }))
}

#[test]
fn they_are_offered_where_there_is_room_and_someone_to_answer() {
    for (window, is_chat, offered) in [
        (8192, true, ""),
        (16_384, true, "question todo"),
        (32_768, false, ""),
        (131_072, false, "todo"),
    ] {
        let model = Model::script([say("Over.")]);
        let world = World::with(&model).provider(json!({ "contextWindow": window }));
        if is_chat {
            open(&world, &[]).turn("go", "Over.");
        } else {
            world.run("go").ok();
        }
        let request = model.last();
        let extra =
            tool_names(&request).into_iter().filter(|name| ["todo", "question"].contains(name));
        assert_eq!(extra.collect::<Vec<_>>().join(" "), offered, "{window}");
    }
}

#[test]
fn the_list_shows_while_the_turn_runs_and_follows_a_resume_and_a_rewind() {
    let wait = exec("until [ -e go ]; do sleep .01; done");
    let model = Model::script([
        todo(["in_progress", "pending"]),
        wait,
        say("One."),
        todo(["completed", "completed"]),
        say("Two."),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.keys("a\r").expect("To do · 0 of 2\n  ▸ Read it\n  ○ Mend it");
    world.write("go", "");
    pty.expect("One.").expect(IDLE).turn("b", "To do · 2 of 2").keys("\x04").exit_code();
    let listed = || world.stratum(&["run", "-c", "/todo"]).ok().out;
    assert_has(listed(), "done  Mend it");
    world.stratum(&["run", "-c", "/rewind 2 conversation"]).ok();
    assert_has(listed(), "pending  Mend it");
}

#[test]
fn a_question_takes_an_option_a_number_or_any_words() {
    let colours = |question: &str| json!({ "question": question, "options": ["red", "blue"] });
    let questions = json!({ "questions": [colours("First?"), colours("Second?"), colours("Third?"), { "question": "Why?" }] });
    let model = Model::script([
        call("question", questions.clone()),
        say("Over."),
        call("question", questions),
        say("ok"),
    ]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.keys("go\r");
    for (question, keys) in
        [("First?", "\x1b[B\r"), ("Second?", "1\r"), ("Third?", "red, I think\r")]
    {
        pty.expect(&format!("{question}\n\n▸ 1. red")).keys(keys);
    }
    pty.expect("leave it to the model").keys("\r").expect("Over.");
    assert_has(
        &model.said_by("tool")[0],
        "First? → blue\nSecond? → red\nThird? → red, I think\nWhy? → no answer",
    );
    world.run("alone").ok();
    assert_has(&model.said_by("tool")[0], "nobody is there to answer");
}
