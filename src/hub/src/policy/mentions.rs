//! The paths that a command names, as far as its words tell.

use super::command::{self, Survey};
use super::pattern::has_short_flag;

/// They look at a name or a mode, or use a key without showing it.
const BLIND: &str = "[ basename cd chmod chown dirname du echo ls mkdir printf realpath ssh ssh-add ssh-keygen stat test touch which";
/// Their operands are all written.
const WRITERS: &str = "chmod chown mkdir rm rmdir tee touch truncate";
/// Their last operand is written.
const COPIERS: &str = "cp install ln mv rsync";
/// Each costs a look at the disk, for each folder.
const MAX_WORDS: usize = 2000;
const MAX_FOLDERS: usize = 8;

#[derive(Default)]
pub struct Mentions {
    /// Those that it enters with `cd`, in order.
    pub folders: Vec<String>,
    /// Each may be the name of a file that it shows, or a pattern, or no name at all.
    pub read: Vec<String>,
    pub written: Vec<String>,
    /// Those of them that are edited in place, emptied or moved away.
    pub rewritten: Vec<String>,
    /// Those of them that a copy lands on, which loses something only if there is a file.
    pub covered: Vec<String>,
}

pub fn mentions(script: &str) -> Mentions {
    let survey = command::survey(script, "", &Default::default());
    let mut found = Mentions::default();
    found.note_rewrites(&survey);
    found.read.extend(survey.inputs.into_iter().map(|word| word.text));
    found.written.extend(
        survey
            .outputs
            .into_iter()
            .map(|word| word.text)
            .filter(|target| !target.starts_with("/dev/")),
    );
    for words in &survey.commands {
        let program = words[0].text.rsplit('/').next().unwrap_or_default();
        let is_in = |programs: &str| programs.split(' ').any(|known| known == program);
        let operands = || {
            words[1..].iter().map(|word| word.text.clone()).filter(|text| !text.starts_with('-'))
        };
        if program == "cd" {
            found.folders.extend(operands().take(1));
        }
        if is_in(WRITERS) {
            found.written.extend(operands());
        } else if is_in(COPIERS) {
            found.written.extend(operands().next_back());
        }
        // A wrapper's own words come again as those of the command inside.
        if !is_in(BLIND) && !command::is_wrapper(program) {
            // As in `--env-file=.env` and `curl -d @.env`.
            found.read.extend(words[1..].iter().map(|word| {
                word.text.rsplit('=').next().unwrap_or_default().trim_start_matches('@').to_owned()
            }));
        }
    }
    found.written.extend(found.rewritten.iter().cloned());
    for list in [&mut found.read, &mut found.written, &mut found.rewritten, &mut found.covered] {
        list.retain(|word| !word.is_empty() && !word.contains('\n'));
        list.sort_unstable();
        list.dedup();
        list.truncate(MAX_WORDS);
    }
    found.folders.truncate(MAX_FOLDERS);
    found
}

impl Mentions {
    fn note_rewrites(&mut self, survey: &Survey) {
        let mut rewritten: Vec<&str> =
            survey.emptied.iter().map(|word| word.text.as_str()).collect();
        for (program, arguments) in survey.programs() {
            let operands: Vec<_> =
                arguments.iter().copied().filter(|word| !word.starts_with('-')).collect();
            let has = |letter, long| {
                arguments.iter().any(|word| has_short_flag(word, letter) || *word == long)
            };
            match (program, &operands[..]) {
                ("tee" | "sponge", _) if !has(b'a', "--append") => rewritten.extend(operands),
                ("cp", ["/dev/null" | "/dev/zero", target]) => rewritten.push(target),
                ("cp" | "mv" | "install" | "ln", [sources @ .., target]) => {
                    self.covered.push(target.to_string());
                    rewritten.extend(sources.iter().filter(|_| program == "mv"));
                }
                _ => match edited_in_place(program, &arguments).as_deref() {
                    // `find` or `xargs` supplies the files, from where the script searches.
                    Some([] | ["{}", ..]) => rewritten.extend(searched(survey)),
                    files => rewritten.extend(files.unwrap_or_default()),
                },
            }
        }
        self.rewritten = rewritten
            .into_iter()
            .filter(|path| !path.starts_with("/dev/"))
            .map(String::from)
            .collect();
    }
}

fn searched(survey: &Survey) -> Vec<&str> {
    let places = survey.programs().flat_map(|(program, arguments)| match program {
        "find" => arguments.into_iter().take_while(|word| !word.starts_with('-')).collect(),
        "grep" | "rg" => {
            arguments.into_iter().filter(|word| !word.starts_with('-')).skip(1).collect()
        }
        _ => Vec::new(),
    });
    places.chain(["."]).collect()
}

/// The files, if the program is told to edit in place.
fn edited_in_place<'a>(program: &str, arguments: &[&'a str]) -> Option<Vec<&'a str>> {
    // A suffix for a backup may follow the letter, as in `-pi.bak`.
    let has_i = |word: &&str| {
        let letters = word.strip_prefix('-').unwrap_or_default();
        letters
            .chars()
            .take_while(|letter| "nprEslauz0wi".contains(*letter))
            .any(|letter| letter == 'i')
            || word.starts_with("--in-place")
            || *word == "--inplace"
    };
    let mut has_script = match program {
        "sed" | "gsed" | "perl" | "ruby" | "yq" if arguments.iter().any(has_i) => false,
        "awk" | "gawk" if arguments.contains(&"inplace") => false,
        "ed" | "ex" | "dos2unix" | "unix2dos" => true,
        _ => return None,
    };
    let (mut words, mut files) = (arguments.iter().copied(), Vec::new());
    while let Some(word) = words.next() {
        let takes_script = !word.starts_with("--")
            && word.starts_with('-')
            && word.ends_with(['e', 'f', 'c'])
            && !word.contains('.')
            || ["--expression", "--file"].contains(&word);
        if takes_script || word.starts_with("--expression=") {
            words.by_ref().take(usize::from(takes_script)).for_each(drop);
            has_script = true;
        } else if !word.starts_with('-') && !["", "inplace", "eval", "e"].contains(&word) {
            files.push(word);
        }
    }
    Some(files.into_iter().skip(usize::from(!has_script)).collect())
}
