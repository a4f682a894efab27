//! The draft.

use super::*;

fn chat() -> (Model, World, Pty) {
    let model = Model::with(|request| {
        say(&format!("Reply {}.", request["messages"].as_array().unwrap().len() / 2))
    });
    let world = World::with(&model);
    let pty = open(&world, &[]);
    (model, world, pty)
}

#[test]
fn a_paste_is_one_editable_draft_whether_or_not_it_is_bracketed() {
    for paste in ["\x1b[200~one\r\ntwo\x1b[201~", "one\rtwo"] {
        let (model, _world, mut pty) = chat();
        pty.keys(paste).expect("› one\n  two").keys("\x1b[A!").expect("› one!\n  two");
        assert_eq!(model.count(), 0);
        pty.turn("", "Reply 1.");
        assert_eq!(model.said_by("user"), ["one!\ntwo"]);
    }
}

#[test]
fn it_edits_by_grapheme_and_the_cursor_is_at_the_caret() {
    let (_model, _world, mut pty) = chat();
    let column = |pty: &Pty| {
        pty.inspect(|screen| (!screen.hide_cursor()).then(|| screen.cursor_position().1))
    };
    pty.keys("a界b\x1b[D\x1b[Dx")
        .expect("› ax界b")
        .until("the caret", |pty| column(pty) == Some(4));
    pty.keys("\x05e\u{301}\x7f!")
        .expect("› ax界b!")
        .until("the caret", |pty| column(pty) == Some(8));
}

#[test]
fn readline_keys() {
    let (_model, _world, mut pty) = chat();
    for (keys, draft) in [
        ("one two three\x17", "one two \n"),
        ("\x01\x19 ", "three one two"),
        ("\x1bf\x0b.", "three one.\n"),
        ("\x1bb\x15\x04", "ne.\n"),
        ("\x05\x1b\rnext\\\rlast", "ne.\n  next\n  last"),
    ] {
        pty.keys(keys).expect(&format!("› {draft}"));
    }
}

#[test]
fn history_outlives_the_chat_and_keeps_the_draft() {
    let (_model, world, mut pty) = chat();
    pty.turn("older", "Reply 1.").turn("newer", "Reply 2.").keys("\x04").exit_code();
    let mut pty = open(&world, &[]);
    pty.keys("mine\x1b[A")
        .expect("› newer")
        .keys("\x1b[A")
        .expect("› older")
        .keys("\x1b[B\x1b[B")
        .expect("› mine");
    pty.keys("\x03").expect(IDLE).keys("\x12old").expect("▸ older").keys("\r").expect("› older");
    assert_has(world.read_state("history.jsonl"), "{\"version\":1,\"text\":\"mine\"}\n");
}

#[test]
fn a_mention_completes_and_attaches_the_file() {
    let (model, world, mut pty) = chat();
    world.write("src/my notes.txt", "banana").write(".gitignore", "*.log").write("notes.log", "");
    pty.keys("mail me@notes.log about @notes").expect("▸ src/my notes.txt");
    assert_eq!(pty.screen().matches("notes.log").count(), 1);
    pty.keys("\t").expect("@\"src/my notes.txt\"").turn("", "Reply 1.");
    let request = "mail me@notes.log about @\"src/my notes.txt\"";
    assert_eq!(
        model.said_by("user"),
        [format!("[From the user: @src/my notes.txt]\n1\tbanana\n\n{request}")]
    );
}

#[test]
fn a_bang_runs_a_command_unasked_and_the_model_sees_it_later() {
    let (model, world, mut pty) = chat();
    world.write("a", "");
    pty.turn("!rm a; echo $((6 * 7))", "│ 42");
    assert!(!world.has("a") && model.count() == 0);
    pty.turn("and?", "Reply 1.");
    assert_eq!(model.said_by("user"), ["[From the user: !rm a; echo $((6 * 7))]\n42\n\nand?"]);
}

#[test]
fn a_path_is_a_message_and_a_slip_is_not_sent() {
    let (model, _world, mut pty) = chat();
    pty.keys("/hlep\r")
        .expect("Did you mean /help?")
        .keys("\x15")
        .turn("/etc/hosts", "Reply 1.")
        .turn("/tmp", "Reply 2.");
    assert_eq!(model.said_by("user"), ["/etc/hosts", "/tmp"]);
}

#[test]
fn typing_is_undone_by_the_word() {
    let (_model, _world, mut pty) = chat();
    pty.keys("one two three\x7f\x7f").expect("› one two thr\n");
    for draft in ["one two three\n", "one two \n", "one \n"] {
        pty.keys("\x1f").expect(&format!("› {draft}"));
    }
    pty.keys("\x15").expect(IDLE).keys("\x1f").expect("› one");
}

#[test]
fn a_long_paste_folds_into_one_piece_and_is_sent_whole() {
    let (model, _world, mut pty) = chat();
    let long: String = (0..40).map(|number| format!("line {number}\n")).collect();
    pty.keys(&format!("see \x1b[200~{long}\x1b[201~")).expect("› see [Paste 1: 40 lines]");
    pty.keys("\x17")
        .expect("› see \n")
        .keys("\x1f\x1b[D")
        .keys("this: \x05!")
        .expect("see this: [Paste 1: 40 lines]!");
    pty.turn("", "Reply 1.").expect("41 lines in all");
    assert_eq!(model.said_by("user"), [format!("see this: {long}!")]);
}

#[test]
fn ctrl_g_lends_the_keyboard_to_the_editor() {
    let model = Model::script([say("Over.")]);
    let world = World::with(&model).env("EDITOR", "sh 'my editor'");
    world.write(
        "my editor",
        "echo TYPE; read -r line; echo \" $line\" >>\"$1\"; [ \"$line\" != fail ]",
    );
    let mut pty = open(&world, &[]);
    pty.keys("mine")
        .expect("› mine")
        .keys("\x07")
        .expect("TYPE")
        .keys("fail\r")
        .expect("stays as it")
        .expect("› mine\n");
    pty.keys("\x07")
        .until("the editor", |pty| pty.screen().matches("TYPE").count() == 2)
        .keys("añadido\r");
    pty.expect("› mine añadido").turn("", "Over.");
    assert_eq!(model.said_by("user"), ["mine añadido"]);
}

#[test]
fn copy_gives_the_terminal_the_last_answer_also_after_a_resume() {
    let model = Model::script([say("**é**")]);
    let world = World::with(&model).env("SSH_CONNECTION", "far away");
    open(&world, &[])
        .turn("/copy", "no answer to copy")
        .turn("go", "No files changed")
        .keys("\x04")
        .exit_code();
    assert_has(
        open(&world, &["-c"]).turn("/copy", "Asked the terminal").raw(),
        "\x1b]52;c;KirDqSoq\x1b\\",
    );
}
