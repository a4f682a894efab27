//! The terminal's modes, its size, and what is written to it.

use rustix::process::Signal;

use super::*;
use crate::support::model::exec;

#[test]
fn it_is_restored_after_an_exit_or_a_signal() {
    for (signal_sent, code) in
        [(None, 0), (Some(Signal::TERM), 130), (Some(Signal::HUP), 130), (Some(Signal::INT), 130)]
    {
        let model = Model::script([exec("echo $$ >pid; sleep 600")]);
        let world = World::with(&model);
        let mut pty = open(&world, &[]);
        assert!(!pty.is_restored());
        pty.keys("go\r");
        let pid = world.await_line("pid");
        match signal_sent {
            Some(sent) => signal(pty.pid(), sent),
            None => drop(pty.keys("/quit\r")),
        }
        assert_eq!(pty.exit_code(), code);
        pty.until("the usual modes", Pty::is_restored).expect("› go");
        assert!(!is_running(&pid));
    }
}

#[test]
fn ctrl_c_at_the_start_leaves_it_as_it_was() {
    let model = Model::script([]);
    let world = World::with(&model);
    for delay in 0..20 {
        let mut pty = Pty::start(&world, &[]);
        std::thread::sleep(std::time::Duration::from_millis(2 * delay));
        pty.keys("\x03").exit_code();
        pty.until("the usual modes", Pty::is_restored);
    }
}

#[test]
fn ctrl_z_gives_it_to_the_shell_and_fg_takes_it_back() {
    let model = Model::script([say("Back.")]);
    let world = World::with(&model).env("STRATUM", world::BINARY);
    // dash leaves the modes as it finds them.
    let mut pty = Pty::program(&world, &["sh", "-i"], 80, 24);
    pty.keys("$STRATUM\r")
        .expect("● main")
        .keys("draft\x1a")
        .expect("Stopped")
        .until("the usual modes", Pty::is_restored);
    pty.keys("fg\r").expect("› draft").turn("", "Back.");
}

#[test]
fn escape_sequences_are_shown_and_not_obeyed() {
    let hostile = "a\x1b]0;title\x07b\x1b[2Jc\u{9b}2J";
    let model = Model::script([
        exec(&format!("cat f # {hostile}")),
        say(&format!("{hostile}\n```\n{hostile}\n```\n&#27;[2J End.")),
    ]);
    let world = World::with(&model);
    world.write("f", hostile);
    let mut pty = open(&world, &[]);
    pty.turn(&format!("\x1b[200~{hostile}\x1b[201~"), "End.")
        .keys("\x0f")
        .expect("▾ exec")
        .expect("a␛]0;title␇b␛[2Jc");
    let own = Regex::new(r"\x1b\](11;\?|2;(… )?Stratum · project)\x1b\\").unwrap();
    for sequence in ["\x1b]", "\x1b[2J", "\u{9b}", "\x07"] {
        assert_lacks(own.replace_all(&pty.raw(), ""), sequence);
    }
}

#[test]
fn live_output_taller_than_the_screen_stays_out_of_the_scrollback() {
    let model = Model::script([
        exec("for n in $(seq 200); do echo out$n.; sleep .002; done"),
        say("Over."),
    ]);
    let world = World::with(&model);
    let mut pty = Pty::program(&world, &[world::BINARY], 80, 10);
    let transcript = pty.expect("● main").turn("go", "Over.").transcript();
    assert_eq!(
        ["│ out", "exec for", "● main"].map(|text| transcript.matches(text).count()),
        [4, 1, 1],
        "{transcript}"
    );
}

/// `real::tmux` has a terminal that wraps its rows again, and keeps a scrollback through a resize.
#[test]
fn a_terminal_that_cuts_its_rows_on_a_resize_loses_no_finished_one() {
    let model = Model::script([say("Finished."), say("Alive.")]);
    let world = World::with(&model);
    let mut pty = open(&world, &[]);
    pty.turn("go", "Finished.")
        .keys("a draft that is wider than the window will be")
        .expect("will be");
    let rule = "─".repeat(24);
    pty.resize(25, 40).expect(&format!("\n\n{rule}\n› a draft that is wider"));
    pty.expect("Finished.\n\n└ ").expect(&format!("\n  be\n{rule}\n● main"));
    let written = pty.raw().len();
    pty.resize(1, 1)
        .until("a frame", |pty| pty.raw().len() > written)
        .resize(100, 30)
        .turn("", "Alive.");
    assert_eq!(pty.raw().matches("≡").count(), 1);
}
