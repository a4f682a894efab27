//! Resizing, in a terminal that has a scrollback and wraps its rows again.

use super::part;
use crate::chat::{IDLE, gate, piece, streamed};
use crate::support::*;

struct Tmux<'a>(&'a World);

impl Tmux<'_> {
    fn run(&self, arguments: &[&str]) -> String {
        let mut tmux = self.0.program(&format!("{}/bin/tmux", part("TMUX")));
        Ran::from(tmux.args(["-S", "../tmux", "-f", "/dev/null"]).args(arguments).output().unwrap())
            .out
    }

    fn transcript(&self) -> String {
        self.run(&["capture-pane", "-p", "-J", "-S", "-"])
    }

    fn expect(&self, text: &str) {
        eventually(text, || self.transcript().contains(text));
    }

    fn resize(&self, cols: u16, rows: u16) {
        self.run(&["resize-window", "-x", &cols.to_string(), "-y", &rows.to_string()]);
        // tmux tells the program a moment later.
        let terminal = self.run(&["display", "-p", "#{pane_tty}"]);
        let terminal = std::fs::File::open(terminal.trim()).unwrap();
        eventually("the new size", || {
            rustix::termios::tcgetwinsize(&terminal).unwrap().ws_col == cols
        });
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        self.run(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn resizing_neither_repeats_nor_loses_a_word() {
    // One cell cannot hold an unfinished row, so that size comes before the first word.
    let sizes = [(1, 1), (100, 30), (40, 10), (100, 30), (61, 30)];
    let words = |part: usize| (0..150).map(move |word| format!("w{part}x{word}. "));
    let (gates, waits): (Vec<_>, Vec<_>) = sizes.iter().map(|_| gate()).unzip();
    let steps = waits
        .into_iter()
        .zip(0..)
        .flat_map(|(wait, part)| [wait, piece(&words(part).collect::<String>())]);
    let model = Model::script([streamed(steps)]);
    let world = World::with(&model);
    let tmux = Tmux(&world);
    tmux.run(&[
        "set",
        "-g",
        "history-limit",
        "50000",
        ";",
        "new",
        "-d",
        "-x",
        "100",
        "-y",
        "30",
        world::BINARY,
    ]);
    tmux.expect("● main");
    tmux.run(&["send", "go", "Enter"]);
    tmux.expect("Waiting for the model");
    for (((cols, rows), gate), part) in sizes.into_iter().zip(gates).zip(0..) {
        tmux.resize(cols, rows);
        drop(gate);
        tmux.expect(&format!("w{part}x140."));
    }
    tmux.expect(IDLE);
    let draft = "A draft that is wider than the window will be.";
    tmux.run(&["send", draft]);
    tmux.expect(draft);
    tmux.resize(30, 30);
    tmux.expect("\n  the window will be.");

    let transcript = tmux.transcript();
    let shown: Vec<_> = transcript
        .split_whitespace()
        .filter(|word| word.contains('x'))
        .map(|word| format!("{word} "))
        .collect();
    assert!(shown.ends_with(&(0..=4).flat_map(words).collect::<Vec<_>>()), "{transcript}");
    assert_eq!(
        ["w0x0.", "A draft", "main tiny"].map(|text| transcript.matches(text).count()),
        [1; 3],
        "{transcript}"
    );
}

#[test]
#[ignore = "needs tmux"]
fn the_band_of_a_diff_leaves_no_row_behind_in_a_narrower_window() {
    let edit = call("edit_file", json!({ "path": "a", "old_string": "old", "new_string": "new" }));
    let model = Model::script([edit, say("Over.")]);
    let world = World::with(&model);
    let tmux = Tmux(world.write("a", "old\n"));
    tmux.run(&["new", "-d", "-x", "100", "-y", "30", world::BINARY, "chat", "go"]);
    tmux.expect("Changed 1 file");
    tmux.resize(60, 30);
    let screen = tmux.run(&["capture-pane", "-p", "-S", "-"]);
    let row_of = |text| screen.lines().position(|row| row.contains(text)).unwrap();
    assert_eq!(row_of("+ new"), row_of("- old") + 1, "{screen}");
}
