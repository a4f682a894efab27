//! The commands and keys that only the chat has.

use stratum_protocol::CommandInfo;

use super::Chat;

const KEYS: [(&str, &str); 12] = [
    ("Enter", "Send. During a turn, it steers"),
    ("Ctrl-J, Alt-Enter", "New line, as is \\ then Enter"),
    ("Esc, Ctrl-C", "Stop the turn"),
    ("Esc Esc", "Go back to an earlier message"),
    ("Shift-Tab", "Change the permissions"),
    ("Ctrl-O", "Show folded output; again for earlier"),
    ("Up, Down, Ctrl-R", "Earlier messages"),
    ("@path", "Attach a file"),
    ("Ctrl-V", "Attach the clipboard's image"),
    ("!command", "Run it, and show the model"),
    ("Ctrl-Z", "Suspend"),
    ("Ctrl-D", "Leave"),
];

impl Chat {
    pub(super) fn set_commands(&mut self, commands: Vec<CommandInfo>) {
        self.commands = commands;
        self.commands.push(CommandInfo {
            name: "/quit".into(),
            hint: String::new(),
            description: "Leave".into(),
        });
    }

    pub(super) fn show_help(&mut self) {
        let entry = |command: &CommandInfo| {
            (format!("{} {}", command.name, command.hint), command.description.clone())
        };
        self.transcript.listing("Commands", &self.commands.iter().map(entry).collect::<Vec<_>>());
        self.transcript.listing("Keys", &KEYS.map(|(keys, meaning)| (keys.into(), meaning.into())));
    }
}
