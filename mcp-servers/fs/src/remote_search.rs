//! `glob` and `grep` on a host. Its own `find` and `grep` do the work, so that no log has to cross the network.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use stratum_kit::host::{Command, Host, Kind, Running};
use stratum_kit::{Call, Exit};

use crate::pattern::Pattern;
use crate::place::wait;
use crate::search::Results;

const MAX_OUTPUT_BYTES: usize = 16 << 20;
const CUT: &str = "[stopped after 16 MiB of the host's output: narrow the search]";
const NAMED_FAULTS: usize = 3;
/// Perl's syntax is the nearest to that of the local search, and only GNU grep has it.
const CHOOSE_SYNTAX: &str = "syntax=-E; echo | grep -P '' >/dev/null 2>&1 && syntax=-P; ";

pub struct Grep<'a> {
    pub pattern: &'a str,
    pub include: Option<Pattern>,
    pub context: usize,
    pub ignores_case: bool,
    pub files_only: bool,
}

#[derive(Default)]
struct Output {
    lines: Vec<Vec<u8>>,
    /// What `find` or `grep` complained of, and whether the output is cut.
    faults: Vec<String>,
}

pub fn glob(
    host: &dyn Host,
    folder: &str,
    pattern: &Pattern,
    depth: Option<usize>,
    call: &Call,
    results: &mut Results,
) -> Result<()> {
    let root = wait(host.resolve(folder))?;
    let (files, faults) = find(host, &root, depth, "! -type d", call, results)?;
    let mut matching = files.iter().filter(|file| {
        Path::new(file).strip_prefix(&root).is_ok_and(|below| pattern.is_match(below))
    });
    matching.all(|file| results.add(file));
    report(&faults, results);
    Ok(())
}

impl Grep<'_> {
    /// `show` masks and shortens a line.
    pub fn run(
        &self,
        host: &dyn Host,
        place: &str,
        call: &Call,
        show: impl Fn(&[u8]) -> String,
    ) -> Result<String> {
        let root = wait(host.resolve(place))?;
        let kind = wait(host.stat(&root))?
            .with_context(|| format!("{place} does not exist. See what does with list_directory."))?
            .kind;
        let mut results = Results::new(call);
        let (mut files, mut faults) = find(host, &root, None, "-type f", call, &results)?;
        // A file that the call named has passed the gate.
        if kind == Kind::Folder {
            files.retain(|file| {
                self.include.as_ref().is_none_or(|glob| glob.is_match(Path::new(file)))
            });
            let (may_open, count) = (&call.caller.screen()?.may_open, files.len());
            files.retain(|file| may_open(Path::new(file)));
            results.count_left_out(count - files.len());
        }
        let search = format!(
            "$syntax{} -e {}",
            if self.ignores_case { " -i" } else { "" },
            shlex::try_quote(self.pattern)?
        );
        let mut grep = |options: &str, files: &[String]| {
            let script = format!("{CHOOSE_SYNTAX}xargs -0 grep -I {options} --");
            let output = if files.is_empty() {
                Output::default()
            } else {
                run(host, script, files.join("\0"), "grep: ", call)?
            };
            faults.extend(output.faults);
            anyhow::Ok(output.lines)
        };
        let mut found = texts(grep(&format!("-l {search}"), &files)?);
        // One line from the middle of a key looks like any other.
        let with_keys = texts(grep("-l -F -e 'PRIVATE KEY-----'", &found)?);
        found.retain(|file| !with_keys.contains(file));
        results.count_left_out(with_keys.len());
        if self.files_only {
            found.iter().all(|file| results.add(file));
        } else {
            let lines = grep(&format!("-H -n -C {} {search}", self.context), &found)?;
            let mut current = "";
            for line in &lines {
                if !is_of(line, current) {
                    current = found
                        .iter()
                        .filter(|file| is_of(line, file))
                        .max_by_key(|file| file.len())
                        .map_or("", String::as_str);
                }
                let digits = line
                    .iter()
                    .skip(current.len() + 1)
                    .take_while(|byte| byte.is_ascii_digit())
                    .count();
                let (place, text) = line.split_at(line.len().min(current.len() + digits + 2));
                let text = text.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(text);
                if !current.is_empty()
                    && !results.add(format_args!(
                        "{}{}",
                        String::from_utf8_lossy(place),
                        show(text)
                    ))
                {
                    break;
                }
            }
        }
        report(&faults, &mut results);
        Ok(results.finish("No matches."))
    }
}

/// Whether it starts as `<file>:<number>` or `<file>-<number>`.
fn is_of(line: &[u8], file: &str) -> bool {
    !file.is_empty()
        && matches!(line.strip_prefix(file.as_bytes()), Some([b':' | b'-', b'1'..=b'9', ..]))
}

/// Sorted, without `.git` and what a rule hides. Also returns the faults.
fn find(
    host: &dyn Host,
    root: &str,
    depth: Option<usize>,
    test: &str,
    call: &Call,
    results: &Results,
) -> Result<(Vec<String>, Vec<String>)> {
    let depth = depth.map(|depth| format!("-maxdepth {depth}")).unwrap_or_default();
    // The parts of a name with a line break would pass for other files.
    let script = format!(
        "find {} {depth} -name .git -prune -o -name '*\n*' -prune -o {test} -print",
        shlex::try_quote(root)?
    );
    let Output { lines, faults } = run(host, script, String::new(), "find: ", call)?;
    let (mut files, may_list) = (texts(lines), &call.caller.screen()?.may_list);
    let count = files.len();
    files.retain(|file| may_list(Path::new(file)));
    results.count_left_out(count - files.len());
    files.sort();
    Ok((files, faults))
}

/// Every line of the result starts with a path, and so with `/`. `complaint` is how one of the others starts.
fn run(
    host: &dyn Host,
    script: String,
    stdin: String,
    complaint: &str,
    call: &Call,
) -> Result<Output> {
    let command = Command { script, cwd: None, stdin: Some(stdin), env: &[], is_background: false };
    let limit = host.rules().timeout;
    let (bytes, is_cut) = wait(async {
        let Running { mut output, mut process } = host.start(&command).await?;
        let mut bytes = Vec::new();
        let read = async {
            while let Some(chunk) = output.recv().await {
                bytes.extend(chunk);
                if bytes.len() > MAX_OUTPUT_BYTES {
                    return Ok(true);
                }
            }
            let exit = process.exit().await;
            ensure!(matches!(exit, Exit::Code(_)), "the search ended early: {exit}");
            Ok(false)
        };
        let is_cut = tokio::time::timeout(limit, call.unless_cancelled(read)).await;
        process.end().await;
        let is_cut = is_cut.map_err(|_| {
            anyhow!("the search took over {} ms (commandTimeout). Narrow it.", limit.as_millis())
        })??;
        anyhow::Ok((bytes, is_cut))
    })?;
    let whole =
        bytes.split_inclusive(|byte| *byte == b'\n').filter_map(|line| line.strip_suffix(b"\n"));
    let mut output =
        Output { faults: Vec::from_iter(is_cut.then(|| CUT.into())), ..Output::default() };
    for line in whole.filter(|line| *line != b"--") {
        match line.first() {
            Some(b'/') => output.lines.push(line.into()),
            _ => output
                .faults
                .push(format!("[{}]", String::from_utf8_lossy(line).trim_start_matches(complaint))),
        }
    }
    Ok(output)
}

fn texts(lines: Vec<Vec<u8>>) -> Vec<String> {
    lines.iter().map(|line| String::from_utf8_lossy(line).into()).collect()
}

fn report(faults: &[String], results: &mut Results) {
    let more = (faults.len() > NAMED_FAULTS)
        .then(|| format!("[and {} more]", faults.len() - NAMED_FAULTS));
    faults.iter().take(NAMED_FAULTS).chain(&more).for_each(|fault| _ = results.add(fault));
}
