//! The commands and keys that only the chat has.

use stratum_protocol::CommandInfo;

use super::Chat;

const COMMANDS: [(&str, &str); 2] = [("/copy", "Copy the last answer"), ("/quit", "Leave")];
const KEYS: [(&str, &str); 14] = [
    ("Enter", "Send. During a turn, it steers"),
    ("Ctrl-J, Alt-Enter", "New line, as is \\ then Enter"),
    ("Esc, Ctrl-C", "Stop the turn"),
    ("Esc Esc", "Go back to an earlier message"),
    ("Shift-Tab", "Change the permissions"),
    ("Ctrl-O", "Show folded output; again for earlier"),
    ("Up, Down, Ctrl-R", "Earlier messages"),
    ("Ctrl-G", "Write the message in $EDITOR"),
    ("Ctrl-_", "Undo typing"),
    ("@path", "Attach a file, or @path:80-90 its lines"),
    ("Ctrl-V", "Attach the clipboard's image"),
    ("!command", "Run it, and show the model"),
    ("Ctrl-Z", "Suspend"),
    ("Ctrl-D", "Leave"),
];

impl Chat {
    pub(super) fn set_commands(&mut self, commands: Vec<CommandInfo>) {
        self.commands = commands;
        self.commands.extend(COMMANDS.map(|(name, description)| CommandInfo {
            name: name.into(),
            hint: String::new(),
            description: description.into(),
        }));
    }

    pub(super) fn show_help(&mut self) {
        let entry = |command: &CommandInfo| {
            (format!("{} {}", command.name, command.hint), command.description.clone())
        };
        self.transcript.listing("Commands", &self.commands.iter().map(entry).collect::<Vec<_>>());
        self.transcript.listing("Keys", &KEYS.map(|(keys, meaning)| (keys.into(), meaning.into())));
    }
}
