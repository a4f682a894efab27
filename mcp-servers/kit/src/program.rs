//! From a program's name, or a command line, to a command that starts on every system.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::Command;

/// Finds `program` as a shell in `cwd` would. By itself Windows looks only for an `.exe`, and `npx` is a `.cmd`.
pub fn command(program: impl AsRef<OsStr>, cwd: &Path) -> Command {
    command_with_path(program, cwd, None)
}

/// For a child that is given a `PATH` of its own.
pub fn command_with_path(program: impl AsRef<OsStr>, cwd: &Path, path: Option<&str>) -> Command {
    let path = || path.map(OsString::from).or_else(|| std::env::var_os("PATH"));
    match cfg!(windows).then(|| which::which_in(&program, path(), cwd)) {
        Some(Ok(found)) => Command::new(found),
        _ => Command::new(program),
    }
}

pub fn is_installed(program: &str) -> bool {
    which::which_global(program).is_ok()
}

/// Runs `line` in `sh`, or in `cmd` on Windows.
pub fn in_system_shell(line: &str) -> Command {
    let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    #[cfg(unix)]
    shell.args(["-c", line]);
    // cmd does not know the `\"` of a quoted argument. With /S it removes just the outer quotes.
    #[cfg(windows)]
    shell.raw_arg(format!("/D /S /C \"{line}\""));
    shell
}

/// Starts a child that may prompt on the terminal. Dropping it kills it, and on Windows what it started.
pub fn spawn_on_terminal(command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::from(command);
    command.wrap(KillOnDrop);
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    command.spawn()
}

/// The words of a line such as `$EDITOR`. `None` if a quote is left open.
pub fn words(line: &str) -> Option<Vec<String>> {
    if cfg!(windows) { words_with_backslashes(line) } else { shlex::split(line) }
}

/// On Windows a backslash is part of a path, and escapes nothing.
fn words_with_backslashes(line: &str) -> Option<Vec<String>> {
    // No command line holds a NUL, so it can stand in for one.
    let words = shlex::split(&line.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words = words_with_backslashes(r#""C:\Program Files\" .\a.ps1 '\\host\b c'"#);
        assert_eq!(words.unwrap(), [r"C:\Program Files\", r".\a.ps1", r"\\host\b c"]);
    }

    #[tokio::test]
    async fn quotes_reach_the_system_shell_as_written() {
        let output = in_system_shell(r#"echo "a  b""#).output().await.unwrap();
        let expected = if cfg!(windows) { "\"a  b\"\r\n" } else { "a  b\n" };
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    }
}
