//! The bell, notifications and the title.

use super::*;
use crate::support::model::exec;

#[test]
fn a_question_and_a_long_turn_ring_and_a_short_turn_does_not() {
    for (settings, rings) in [
        (json!({ "notifyAfterMs": 3_600_000 }), 1),
        (json!({ "notifyAfterMs": 0 }), 2),
        (json!({ "notifyAfterMs": 0, "notify": "off" }), 0),
    ] {
        let model = Model::script([exec("rm a"), say("Over.")]);
        let world =
            World::with(&model).config(json!({ "tui": settings })).env("TERM_PROGRAM", "ghostty");
        let mut pty = open(&world, &[]);
        pty.keys("go\r")
            .expect("Allow?")
            .keys("y")
            .expect("Over.")
            .expect(IDLE)
            .keys("\x04")
            .exit_code();
        pty.expect("To go on");
        assert_eq!(
            ["\x07", "\x1b]9;Stratum: "].map(|mark| pty.raw().matches(mark).count()),
            [rings; 2]
        );
    }
}

#[test]
fn the_title_tells_the_state_and_is_given_back() {
    let model = Model::script([exec("rm a"), say("Over.")]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    let title = |pty: &Pty| {
        pty.raw().rsplit("\x1b]2;").next().unwrap().split('\x1b').next().unwrap().to_owned()
    };
    assert_eq!(title(pty.keys("go\r").expect("Allow?")), "? Stratum · project");
    assert_eq!(title(pty.keys("y").expect("Over.").expect(IDLE)), "Stratum · project");
    pty.keys("\x04").expect("To go on");
    assert_eq!(["\x1b[22;2t", "\x1b[23;2t"].map(|mark| pty.raw().matches(mark).count()), [1, 1]);
}
