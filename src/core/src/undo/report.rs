//! Tells a person what an undo would do, or has done.

use std::fmt;
use std::path::PathBuf;

pub const WHY_SKIPPED: &str = "files that are over 10 MiB or cannot be read";
const LISTED: usize = 40;

#[derive(Default)]
pub struct Report {
    /// Which turns it is about.
    pub(super) heading: String,
    pub restored: Vec<String>,
    pub removed: Vec<String>,
    /// Each with its reason.
    pub conflicts: Vec<String>,
    pub skipped: Vec<String>,
    /// Those that ran on hosts, and that nothing takes back.
    pub commands: Vec<String>,
    /// It has been carried out.
    pub(super) is_done: bool,
    /// The user has committed some of the changes.
    pub is_committed: bool,
    /// Where the changes in the project were saved as a patch, once they are undone.
    pub patch: Option<PathBuf>,
    /// Of the files that were too large for that patch.
    pub(super) copies: Vec<PathBuf>,
    /// A file could not be written.
    pub(super) can_retry: bool,
    /// Why the store could not note that this was done.
    pub(super) unrecorded: Option<String>,
}

impl Report {
    pub fn is_empty(&self) -> bool {
        self.lines().is_empty()
    }

    /// Whether all that was asked for is back.
    pub fn is_whole(&self) -> bool {
        self.conflicts.is_empty()
            && (self.commands.is_empty() || !self.restored.is_empty() || !self.removed.is_empty())
    }

    /// That file did not go back after all.
    pub(super) fn withdraw(&mut self, name: &str) {
        self.restored.retain(|other| other != name);
        self.removed.retain(|other| other != name);
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let (restore, remove) =
            if self.is_done { ("restored", "removed") } else { ("restore", "remove") };
        let groups = [
            (restore, &self.restored),
            (remove, &self.removed),
            ("conflict", &self.conflicts),
            ("skipped", &self.skipped),
            ("command", &self.commands),
        ];
        let lines = groups.into_iter().flat_map(|(verb, names)| {
            let more =
                (names.len() > LISTED).then(|| format!("… and {} more", names.len() - LISTED));
            names
                .iter()
                .take(LISTED)
                .cloned()
                .chain(more)
                .map(move |name| format!("  {verb:<9}{}", name.replace('\n', "\\n")))
        });
        lines.collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{}:\n{}", self.heading, self.lines().join("\n"))?;
        if self.is_committed {
            writeln!(
                out,
                "This work has been committed since. Undo changes the files, and not the commits."
            )?;
        }
        if !self.commands.is_empty() {
            writeln!(
                out,
                "Undo cannot take back a command on a host. What those commands did is still in force."
            )?;
        }
        if !self.conflicts.is_empty() {
            writeln!(out, "A file in conflict is left as it is.")?;
        }
        if self.can_retry {
            writeln!(out, "Mend what kept a file from being written, and try again.")?;
        }
        if let Some(why) = &self.unrecorded {
            writeln!(
                out,
                "This could not be recorded, so it may not be possible to redo it: {why}."
            )?;
        }
        for copy in &self.copies {
            writeln!(out, "A large file is kept for a week, as {}.", copy.display())?;
        }
        write!(out, "Undo skips ignored files, files that were moved in, and {WHY_SKIPPED}.")?;
        self.patch.iter().try_for_each(|patch| {
            write!(out, "\nThe turn's changes are kept for a week, as {}.", patch.display())
        })
    }
}
