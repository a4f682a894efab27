//! Spots shell commands that destroy something. It is a net for slips, not a barrier.

use std::cell::{OnceCell, RefCell};

use super::bash::{self, MAX_SCRIPT_BYTES, Word};
use super::{pattern, reading, verbs};

/// Commands inside commands, as in `sudo sh -c "..."`.
const MAX_NESTING: usize = 8;

/// Looked for, as words of any case, in a script that runs one of [`DATABASE_CLIENTS`]. Two words must come in that order.
const DESTRUCTIVE_QUERIES: &str = "DROP, DELETE, TRUNCATE, REVOKE, SHUTDOWN, KILL, PURGE, UPDATE SET, STOP SLAVE, STOP REPLICA, RESET MASTER, \
    RESET SLAVE, RESET REPLICA, pg_terminate_backend, pg_drop_replication_slot, FLUSHALL, FLUSHDB, DEL, UNLINK, SLAVEOF, REPLICAOF, \
    dropDatabase, dropUser, dropIndex, dropIndexes, deleteMany, deleteOne, updateMany, shutdownServer, remove";
const DATABASE_CLIENTS: &str = "psql pgcli mysql mycli mariadb sqlite3 sqlcmd sqlplus duckdb clickhouse-client cqlsh influx cypher-shell \
    redis-cli valkey-cli mongo mongosh";

pub const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "csh"];
const INTERPRETERS: [&str; 6] = ["python", "python3", "perl", "ruby", "node", "php"];
/// On macOS `/etc` is a link to `/private/etc`.
const SYSTEM_PATHS: [&str; 12] = [
    "/etc/",
    "/boot/",
    "/usr/",
    "/bin/",
    "/sbin/",
    "/lib/",
    "/proc/",
    "/sys/",
    "/dev/",
    "~/.",
    "$HOME/.",
    "/private/etc/",
];
const HARMLESS_DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/std",
    "/dev/tty",
    "/dev/fd/",
    "/dev/shm/",
    "/dev/tcp/",
    "/dev/zero",
    "/proc/self/",
];

/// A program that runs the rest of its arguments as a command.
struct Wrapper {
    names: &'static [&'static str],
    /// Its options that take the next word as their value.
    valued: &'static str,
    /// Operands of its own, before the command.
    operands: usize,
    /// It joins the rest and hands it to a shell.
    joins: bool,
}

const fn wrapper(
    names: &'static [&'static str],
    valued: &'static str,
    operands: usize,
    joins: bool,
) -> Wrapper {
    Wrapper { names, valued, operands, joins }
}

const WRAPPERS: &[Wrapper] = &[
    wrapper(
        &["sudo", "doas", "pkexec", "run0", "runuser"],
        "-u -g -h -p -C -D -R -T -U --user --group --chdir",
        0,
        false,
    ),
    wrapper(&["env"], "-u -C --unset --chdir", 0, false),
    wrapper(
        &["command", "builtin", "exec", "nohup", "setsid", "busybox", "coproc"],
        "-a",
        0,
        false,
    ),
    wrapper(&["time", "strace"], "-f -o -e", 0, false),
    wrapper(&["nice", "ionice", "stdbuf"], "-n -c -i -o -e --adjustment", 0, false),
    wrapper(
        &["xargs"],
        "-I -n -P -L -d -E -s -a --max-args --max-procs --delimiter --arg-file",
        0,
        false,
    ),
    wrapper(&["timeout", "chroot", "flock", "taskset"], "-s -k -w --signal --kill-after", 1, false),
    wrapper(&["eval", "watch", "parallel"], "-n -j --interval --jobs", 0, true),
    wrapper(&["ssh"], "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w", 1, true),
];
const CONTAINER_EXEC: Wrapper =
    wrapper(&[], "-u -e -w -n -c --user --env --workdir --namespace --container", 1, false);

/// What a script would run, as far as that can be told.
#[derive(Default)]
pub struct Survey {
    /// Why it needs consent, if it does.
    pub concern: Option<String>,
    /// Those inside `sudo`, `sh -c` and the like too.
    pub commands: Vec<Vec<Word>>,
    pub outputs: Vec<Word>,
    pub inputs: Vec<Word>,
    /// Those of the outputs that lose what they held.
    pub emptied: Vec<Word>,
    /// It puts a command in the background, with `&`.
    pub detaches: bool,
    /// It may run more than `commands`.
    pub is_opaque: bool,
}

/// The user's, in the language of [`pattern`].
#[derive(Clone, Default)]
pub struct Patterns {
    pub destructive: Vec<String>,
    /// The built-in rules leave these alone.
    pub spared: Vec<String>,
}

impl Survey {
    pub fn programs(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.commands.iter().map(|words| {
            let program = words[0].text.rsplit('/').next().unwrap_or_default();
            (program, words[1..].iter().map(|word| word.text.as_str()).collect())
        })
    }

    pub fn uses_sudo(&self) -> bool {
        self.programs()
            .any(|(program, _)| ["sudo", "doas", "su", "pkexec", "run0"].contains(&program))
    }
}

pub fn survey(script: &str, stdin: &str, patterns: &Patterns) -> Survey {
    let judge = Judge {
        whole: [script, stdin],
        patterns,
        survey: RefCell::default(),
        query: OnceCell::new(),
    };
    let concern = if script.len() > MAX_SCRIPT_BYTES {
        judge.unknowable("the command is too long to check")
    } else {
        judge.script(script, 0)
    };
    Survey { concern, ..judge.survey.into_inner() }
}

struct Judge<'a> {
    /// A query can reach its client by argument, pipe, here-document or stdin.
    whole: [&'a str; 2],
    patterns: &'a Patterns,
    survey: RefCell<Survey>,
    query: OnceCell<Option<String>>,
}

/// Unlike `find_map`, it goes through all.
fn first(concerns: impl Iterator<Item = Option<String>>) -> Option<String> {
    concerns.fold(None, Option::or)
}

impl Judge<'_> {
    fn unknowable(&self, why: &str) -> Option<String> {
        self.survey.borrow_mut().is_opaque = true;
        Some(why.into())
    }

    fn script(&self, source: &str, depth: usize) -> Option<String> {
        let Some(script) = bash::parse(source) else {
            return self.unknowable("the command could not be parsed");
        };
        self.survey.borrow_mut().outputs.extend(script.outputs.iter().cloned());
        self.survey.borrow_mut().inputs.extend(script.inputs.iter().cloned());
        self.survey.borrow_mut().emptied.extend(script.emptied.iter().cloned());
        self.survey.borrow_mut().detaches |= script.detaches;
        first(
            script
                .commands
                .iter()
                .map(|command| self.command(&command.words, command.piped, depth)),
        )
        .or_else(|| writes_to_system(&script.outputs))
    }

    fn command(&self, words: &[Word], piped: bool, depth: usize) -> Option<String> {
        let (name, rest) = words.split_first()?;
        let program = name.text.rsplit('/').next().unwrap_or_default();
        // `$HOME/bin/tool` still names its program.
        let is_known = (name.literal || program != name.text)
            && !program.contains(['$', '`', ')', '*', '?', '{']);
        if !is_known || depth > MAX_NESTING {
            return self
                .unknowable(&format!("what `{}` runs cannot be known beforehand", name.text));
        }
        self.survey.borrow_mut().commands.push(words.into());
        let arguments: Vec<&str> = rest.iter().map(|word| word.text.as_str()).collect();
        let is_in = |patterns: &[String]| {
            patterns.iter().any(|pattern| pattern::matches(pattern, program, &arguments))
        };
        let runs_another = is_wrapper(program)
            || SHELLS.contains(&program)
            || is_database_client(program)
            || enters_container(program, &arguments).is_some();
        let is_destructive = is_in(&self.patterns.destructive)
            && !matches!(arguments[..], ["--help" | "--version"])
            || verbs::is_destructive(program, &arguments, !runs_another)
                && !is_in(&self.patterns.spared)
                && !reading::only_reads(words);
        let shown = || [&[program], &arguments[..]].concat().join(" ");
        let own = is_destructive
            .then(|| format!("`{}` is destructive", stratum_kit::text::ellipsis(&shown(), 60)));
        own.or(self.within(program, rest, piped, depth + 1))
    }

    /// What `program` would do with its arguments.
    fn within(&self, program: &str, rest: &[Word], piped: bool, depth: usize) -> Option<String> {
        let arguments: Vec<&str> = rest.iter().map(|word| word.text.as_str()).collect();
        match (program, &arguments[..]) {
            ("command", ["-v" | "-V", ..]) => None,
            ("find", _) => {
                let actions = rest
                    .split(|word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir"))
                    .skip(1);
                first(actions.map(|action| self.command(action, false, depth)))
            }
            _ if let Some(own) = enters_container(program, &arguments) => {
                self.wrapped(&CONTAINER_EXEC, &rest[own..], piped, depth)
            }
            ("curl" | "http" | "https" | "wget" | "gh" | "glab", _) => {
                sends_delete(&arguments).then(|| "it sends a DELETE request".into())
            }
            // Its modules take a command, or a state.
            ("ansible", _) => {
                let task = arguments
                    .iter()
                    .skip_while(|word| !matches!(**word, "-a" | "--args"))
                    .nth(1)?;
                let ends = ["state=absent", "state=stopped", "state=restarted"]
                    .iter()
                    .any(|state| task.contains(state));
                let concern = if ends {
                    Some(format!("`{task}` is destructive"))
                } else {
                    self.script(task, depth)
                };
                concern.filter(|_| !arguments.iter().any(|word| matches!(*word, "-C" | "--check")))
            }
            ("tee", _) => writes_to_system(rest),
            ("cp" | "mv" | "install", [.., _]) => writes_to_system(&rest[rest.len() - 1..]),
            ("trap", [action, ..]) => self.script(action, depth),
            ("alias", _) => {
                first(arguments.iter().map(|alias| self.script(alias.split_once('=')?.1, depth)))
            }
            ("su" | "source" | ".", _) => self.shell(rest, depth),
            ("pwsh" | "powershell", _) => self.unknowable("PowerShell cannot be checked"),
            ("env", _) if arguments.first().is_some_and(|flag| flag.starts_with("-S")) => {
                self.unknowable("`env -S` cannot be checked")
            }
            ("flock" | "runuser", _) if arguments.contains(&"-c") => self.shell(rest, depth),
            ("sudo", ["-s" | "-i"]) => self.shell(&[], depth),
            (_, [] | ["-", ..]) if piped && INTERPRETERS.contains(&program) => {
                Some(format!("it pipes code into {program}"))
            }
            _ if SHELLS.contains(&program) => self.shell(rest, depth),
            _ if is_database_client(program) => self
                .query
                .get_or_init(|| self.find_query())
                .as_ref()
                .map(|word| format!("it sends {word} to a database")),
            _ => self.wrapped(
                WRAPPERS.iter().find(|wrapper| wrapper.names.contains(&program))?,
                rest,
                piped,
                depth,
            ),
        }
    }

    fn wrapped(
        &self,
        wrapper: &Wrapper,
        mut words: &[Word],
        piped: bool,
        depth: usize,
    ) -> Option<String> {
        let mut operands = wrapper.operands;
        while let Some(Word { text, .. }) = words.first() {
            let is_assignment =
                text.split_once('=').is_some_and(|(name, _)| crate::config::is_variable_name(name));
            // The last letter of a cluster such as `-iu` may take a value too.
            let takes_value = |option: &str| {
                option == text
                    || option.len() == 2
                        && !text.starts_with("--")
                        && text.len() <= 4
                        && text.ends_with(option.trim_start_matches('-'))
            };
            let skip = if text.starts_with('-') {
                1 + usize::from(wrapper.valued.split(' ').any(takes_value))
            } else if is_assignment && !wrapper.joins {
                1
            } else if operands > 0 {
                operands -= 1;
                1
            } else {
                break;
            };
            words = words.get(skip..)?;
        }
        if wrapper.joins {
            let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
            return self.script(&texts.join(" "), depth);
        }
        self.command(words, piped, depth)
    }

    fn shell(&self, arguments: &[Word], depth: usize) -> Option<String> {
        let has =
            |letter| arguments.iter().position(|word| pattern::has_short_flag(&word.text, letter));
        let operand = |from: usize| {
            let is_option_value =
                |at: usize| at > 0 && pattern::has_short_flag(&arguments[at - 1].text, b'o');
            (from..arguments.len())
                .find(|&at| !arguments[at].text.starts_with('-') && !is_option_value(at))
        };
        if let Some(flag) = has(b'c') {
            return self.script(&arguments[operand(flag)?].text, depth);
        }
        if arguments.iter().any(|word| matches!(&*word.text, "--version" | "--help")) {
            return None;
        }
        let file = operand(0).filter(|&file| has(b's').is_none_or(|flag| file < flag));
        let reads_input = file.is_none_or(|file| {
            ["<(", "/dev/"].iter().any(|start| arguments[file].text.starts_with(start))
        });
        reads_input.then(|| self.unknowable("it feeds a shell commands that cannot be checked"))?
    }

    fn find_query(&self) -> Option<String> {
        let own = self
            .patterns
            .destructive
            .iter()
            .map(String::as_str)
            .filter(|pattern| pattern.bytes().all(|byte| byte.is_ascii_uppercase()));
        let found = DESTRUCTIVE_QUERIES.split(", ").chain(own).find(|query| {
            let mut words = self
                .whole
                .iter()
                .flat_map(|text| text.split(|char: char| !char.is_alphanumeric() && char != '_'));
            !query.is_empty()
                && query
                    .split(' ')
                    .all(|keyword| words.any(|word| word.eq_ignore_ascii_case(keyword)))
        });
        found.map(String::from)
    }
}

fn is_database_client(program: &str) -> bool {
    DATABASE_CLIENTS.split_whitespace().any(|client| client == program)
}

/// How many of the arguments are its own, if the rest names a container and a command to run in it.
fn enters_container(program: &str, arguments: &[&str]) -> Option<usize> {
    let is_runner =
        ["docker", "podman", "docker-compose", "nerdctl", "kubectl", "oc", "lxc", "incus"]
            .contains(&program);
    let position = arguments.iter().position(|word| *word == "exec").filter(|_| is_runner)?;
    (!arguments[..position].iter().any(|word| verbs::acts(word))).then_some(position + 1)
}

pub fn is_wrapper(program: &str) -> bool {
    WRAPPERS.iter().any(|wrapper| wrapper.names.contains(&program))
}

fn sends_delete(arguments: &[&str]) -> bool {
    let is_delete = |word: &str| {
        word.trim_start_matches("-X")
            .trim_start_matches("--request=")
            .trim_start_matches("--method=")
            .eq_ignore_ascii_case("delete")
    };
    arguments.iter().any(|word| is_delete(word) || word.contains("/_delete_by_query"))
}

fn writes_to_system(targets: &[Word]) -> Option<String> {
    let target = targets.iter().find(|target| is_system_path(&target.text))?;
    Some(format!("it writes to {}", target.text))
}

pub fn is_system_path(path: &str) -> bool {
    let is_under = |starts: &[&str]| starts.iter().any(|start| path.starts_with(start));
    is_under(&SYSTEM_PATHS) && !is_under(&HARMLESS_DEVICES)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn concern(script: &str, stdin: &str, patterns: &[String]) -> Option<String> {
        survey(script, stdin, &Patterns { destructive: patterns.into(), spared: Vec::new() })
            .concern
    }

    fn cases(table: &str) -> impl Iterator<Item = String> {
        table.lines().filter(|line| !line.is_empty()).map(|line| line.replace('⏎', "\n"))
    }

    #[test]
    fn destructive_commands_ask() {
        let missed: Vec<_> = cases(include_str!("cases/ask.txt"))
            .filter(|script| concern(script, "", &[]).is_none())
            .collect();
        assert_eq!(missed, [""; 0]);
    }

    #[test]
    fn ordinary_commands_do_not() {
        let asked: Vec<_> = cases(include_str!("cases/allow.txt"))
            .filter_map(|script| Some((concern(&script, "", &[])?, script)))
            .collect();
        assert_eq!(asked, []);
    }

    #[test]
    fn own_patterns_add_to_the_rules() {
        let patterns = ["deploy".into(), "make release".into(), "ALTER".into()];
        for script in
            ["./deploy.sh prod", "sudo make -j4 release", "psql -c 'alter table t'", "rm x"]
        {
            assert!(concern(script, "", &patterns).is_some(), "{script}");
        }
        for script in ["grep deploy notes", "make test", "echo ALTER"] {
            assert_eq!(concern(script, "", &patterns), None, "{script}");
        }
    }

    #[test]
    fn stdin_and_deep_nesting_are_not_ways_round() {
        assert!(concern("sqlite3 app.db", "drop table t;", &[]).is_some());
        assert!(concern(&format!("{}ls", "sudo ".repeat(5000)), "", &[]).is_some());
        assert!(
            concern(&format!("{}rm x{}", "echo $(".repeat(500), ")".repeat(500)), "", &[])
                .is_some()
        );
    }
}
