//! What the remote shell is given.
//!
//! The login shell may be any, and each quotes in its own way. So it only ever sees [`BOOTSTRAP`],
//! and `sh` reads the rest from its input, as one line.

use stratum_kit::host::Command;

pub const PID_MARK: &str = "stratum-pid=";
pub const BOOTSTRAP: &str =
    r#"exec sh -c 'echo "stratum-pid=$$" >&2; IFS= read -r line && eval "$line"'"#;

pub const PASSWORD_MARK: &str = "stratum-password:";
pub const ROOT_MARK: &str = "stratum-is-root";
/// sshd's own subsystem cannot run as root, so this starts the same program from wherever systems keep it.
pub const SFTP_SERVER: &str = "for folder in lib/openssh libexec/openssh libexec lib/ssh libexec/ssh lib lib64/misc; do \
    test -x /usr/$folder/sftp-server && echo && exec /usr/$folder/sftp-server; done; exit 1\n";

/// When its input closes, because Stratum or the link has gone, this ends the whole process group.
const LIFELINE: &str = "exec 3<&0 </dev/null; (trap '' TERM; cat <&3; kill -s TERM 0; sleep 1; kill -s KILL 0) >/dev/null 2>&1 & exec 3<&-; ";

/// Root's shell reads one more line, as the bootstrap does. `-k` leaves no sudo ticket for later commands.
pub fn sudo() -> String {
    format!(
        "exec sudo -k -S -p {PASSWORD_MARK} -- sh -c 'echo {ROOT_MARK}; IFS= read -r line && eval \"$line\"'\n"
    )
}

pub fn command(command: &Command) -> String {
    let (lifeline, feed) = match (command.is_background, &command.stdin) {
        (false, _) => ("", String::new()),
        (true, None) => (LIFELINE, String::new()),
        (true, Some(input)) => (LIFELINE, format!("printf %s {} | ", quote(input))),
    };
    line(&format!(
        "exec 2>&1; {}{lifeline}shell=sh; command -v bash >/dev/null && shell='bash --norc'; {feed}exec $shell -c -- {}",
        setting(command.cwd.as_deref(), command.env),
        quote(&command.script)
    ))
}

pub fn program(words: &[&str], cwd: Option<&str>, env: &[(&str, &str)]) -> String {
    let words = words
        .iter()
        .enumerate()
        .map(|(index, word)| if index == 0 { path(word) } else { quote(word) });
    line(&format!("{}exec {}", setting(cwd, env), words.collect::<Vec<_>>().join(" ")))
}

/// The server gave the command a session of its own. `pkill` finds the groups inside it too.
pub fn signal(name: &str, pid: u32) -> String {
    format!("pkill -{name} -s {pid} || kill -s {name} -- -{pid}\n")
}

fn setting(cwd: Option<&str>, env: &[(&str, &str)]) -> String {
    let cd = cwd.filter(|cwd| !cwd.is_empty()).map(|cwd| format!("cd -- {} || exit; ", path(cwd)));
    let exports =
        env.iter().map(|(name, value)| format!("export {}; ", quote(&format!("{name}={value}"))));
    ["home=${SUDO_USER:+$PWD}; home=${home:-$HOME}; ".into()]
        .into_iter()
        .chain(cd)
        .chain(exports)
        .collect()
}

/// Only a leading `~` keeps its meaning. A session starts at home, and under sudo `$HOME` is another.
fn path(path: &str) -> String {
    match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            format!("\"$home\"{}", quote(rest))
        }
        _ => quote(path),
    }
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''").replace('\n', r#"'"$newline"'"#))
}

fn line(script: &str) -> String {
    let newline = if script.contains("$newline") {
        r"newline=$(printf '\n.'); newline=${newline%.}; "
    } else {
        ""
    };
    format!("{newline}{script}\n")
}
