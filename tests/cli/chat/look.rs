//! Colours, and what is left in the transcript.

use vt100::Color;

use super::*;
use crate::support::model::exec;

#[test]
fn a_diff_is_tinted_for_the_background_that_the_terminal_tells() {
    for (reply, line, word) in [
        ("", 22, 28),
        ("\x1b]11;rgb:ffff/fafa/f0f0\x07", 194, 157),
        ("\x1b]11;rgb:1e/1e/1e\x1b\\", 22, 28),
    ] {
        let model = Model::script([
            call(
                "edit_file",
                json!({ "path": "a.py", "old_string": "first", "new_string": "second" }),
            ),
            say("Over."),
        ]);
        let world = World::with(&model);
        world.write("a.py", "return the_total + first\n");
        let mut pty = open(&world, &[]);
        pty.keys(reply).turn("go", "Over.");
        assert_eq!(model.said_by("user"), ["go"]);
        let [keyword, changed] =
            ["return the_total + second", "second"].map(|text| pty.cell_of(text));
        assert_eq!([keyword.bgcolor(), changed.bgcolor()], [line, word].map(Color::Idx));
        assert_ne!(keyword.fgcolor(), changed.fgcolor());
    }
}

#[test]
fn an_approved_command_appears_once_however_long_it_is() {
    for lines in [0, 60] {
        let model =
            Model::script([exec(&format!("rm -f gone{}", "\ntrue".repeat(lines))), say("Over.")]);
        let world = World::with(&model);
        let mut pty = open(&world, &[]);
        pty.keys("go\r").expect("Allow?");
        assert_eq!(pty.transcript().matches("│ true").count(), lines);
        pty.keys("y").expect("Over.");
        assert_eq!(pty.transcript().replace("`rm -f gone`", "").matches("rm -f gone").count(), 1);
    }
}
