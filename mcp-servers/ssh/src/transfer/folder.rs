//! What the copy of a folder holds, and what is said of it. It adds and replaces, and deletes nothing.

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use stratum_kit::{Call, text};

pub const MAX_ENTRIES: usize = 10_000;
const FILES_AT_ONCE: usize = 16;
const NAMED: usize = 20;

/// Names are relative to the folder, with `/`.
#[derive(Default)]
pub struct Contents {
    pub folders: Vec<String>,
    pub files: Vec<String>,
    /// Those of the files that are at the destination already.
    pub replaced: Vec<String>,
    /// Links, special files, and what the gate protects.
    pub left_out: Vec<String>,
}

impl Contents {
    pub fn check_size(&self, call: &Call) -> Result<()> {
        ensure!(!call.is_cancelled(), "interrupted");
        let count = self.folders.len() + self.files.len() + self.left_out.len();
        ensure!(count <= MAX_ENTRIES, "it has over {MAX_ENTRIES} entries; pack it with tar first");
        Ok(())
    }

    pub fn preview(&self, route: &str) -> String {
        let new: Vec<_> =
            self.files.iter().filter(|name| !self.replaced.contains(name)).cloned().collect();
        let lists =
            [("New", &new), ("Replaced", &self.replaced)].map(|(what, names)| named(what, names));
        format!(
            "Copy {route} ({}){}{}",
            text::count(self.files.len(), "file"),
            lists.concat(),
            self.omissions()
        )
    }

    /// After a failure no further file is begun, and those that have begun are finished.
    pub async fn copy<Copying: Future<Output = Result<()>>>(
        &self,
        route: &str,
        call: &Call,
        copy: impl Fn(String) -> Copying,
    ) -> Result<String> {
        let mut copied = 0;
        for names in self.files.chunks(FILES_AT_ONCE) {
            let results = join_all(names.iter().cloned().map(&copy)).await;
            copied += results.iter().filter(|result| result.is_ok()).count();
            for (name, result) in names.iter().zip(results) {
                result.with_context(|| {
                    format!(
                        "{copied} of its {} files were, and then {name} failed",
                        self.files.len()
                    )
                })?;
            }
            call.progress(copied as u64, format!("{copied} of {} files", self.files.len())).await;
        }
        Ok(format!("Copied {route} ({}).{}", text::count(copied, "file"), self.omissions()))
    }

    fn omissions(&self) -> String {
        named("Left out, as links, special or protected files", &self.left_out)
    }
}

fn named(what: &str, names: &[String]) -> String {
    let more = (names.len() > NAMED).then(|| format!("and {} more", names.len() - NAMED));
    let shown: Vec<_> = names.iter().take(NAMED).cloned().chain(more).collect();
    if shown.is_empty() { String::new() } else { format!("\n{what}: {}", shown.join(", ")) }
}
