//! The paths that a command names, as far as its words tell.

use super::command;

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
}

pub fn mentions(script: &str) -> Mentions {
    let survey = command::survey(script, "", &[]);
    let mut found = Mentions::default();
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
    for list in [&mut found.read, &mut found.written] {
        list.retain(|word| !word.is_empty() && !word.contains('\n'));
        list.sort_unstable();
        list.dedup();
        list.truncate(MAX_WORDS);
    }
    found.folders.truncate(MAX_FOLDERS);
    found
}
