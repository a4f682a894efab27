//! Writes STRATUM.md. The agent only reads and answers, so it cannot harm what people wrote.

mod manifests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use stratum_kit::files::{self, Access};
use stratum_kit::text;

use stratum_agent::provider::Router;
use stratum_hub::config::{Config, ENVIRONMENT_ALIAS, Editor, Key, instructions_in};

const BEGIN: &str = "<!-- stratum init ";
const END: &str = "<!-- end of stratum init -->";
const SHOWN_BYTES: usize = 4000;

const TASK: &str = "Study this project, and write the notes that an agent needs to work in it. Read its README, its \
manifests, its CI files and a few sources. Then answer with markdown alone, in at most 60 lines, under the headings \
## Overview, ## Commands, ## Layout and ## Conventions. Give only commands and paths that you saw. Write no file: \
your answer is saved for you.";

#[derive(Clone, Copy, Default)]
pub struct Init {
    /// Replace all of the file, what people wrote too.
    pub force: bool,
    /// Write nothing.
    pub dry_run: bool,
}

pub struct Done {
    pub text: String,
    pub warning: Option<&'static str>,
    pub notes: Vec<String>,
}

/// What people wrote, before and after our part.
struct Kept {
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Init {
    pub fn task(self, config: &Config) -> Result<String> {
        let mut task = format!(
            "{TASK}\n\nFrom the manifests:\n{}",
            manifests::describe(&config.places.project)
        );
        let kept = self.kept(config)?.text();
        if !kept.trim().is_empty() {
            task += &format!(
                "\n\nThese notes stay, so do not repeat them:\n{}",
                text::head(&kept, SHOWN_BYTES)
            );
        }
        Ok(config.redactor.mask_known(&task))
    }

    /// `answer` is the agent's, if it gave one.
    pub fn finish(
        self,
        config: &Config,
        answer: Option<&str>,
        router: Option<&Router>,
    ) -> Result<Done> {
        let (notes, warning) = match answer.map(unwrapped) {
            Some(notes) if notes.starts_with('#') => (notes.into(), None),
            Some(_) => (
                manifests::describe(&config.places.project),
                Some("the model wrote no notes, so these are only what the manifests tell."),
            ),
            None => (
                manifests::describe(&config.places.project),
                Some("no model answered, so the notes are only what the manifests tell."),
            ),
        };
        let path = target(config);
        let _lock = config.places.locks().file(None, &path)?;
        let kept = self.kept(config)?;
        let bytes =
            kept.around(&config.redactor.mask(&notes).replace("\r\n", "\n").replace(END, ""));
        let mut done =
            Done { text: String::from_utf8_lossy(&bytes).into(), warning, notes: Vec::new() };
        if self.dry_run {
            return Ok(done);
        }
        let old = read(&path)?.unwrap_or_default();
        if warning.is_some()
            && !self.force
            && ours(&old).is_some_and(|part| {
                !old[part]
                    .windows(manifests::MARK.len())
                    .any(|bytes| bytes == manifests::MARK.as_bytes())
            })
        {
            done.notes
                .push(format!("{} has a model's notes, and is left as it is.", path.display()));
            return Ok(done);
        }
        if self.force && !old.is_empty() {
            let copy = config
                .places
                .state
                .join("output")
                .join(format!("STRATUM-{:08x}.md", crc32fast::hash(&old)));
            files::write(&copy, &old, Access::Private)?;
            done.notes.push(format!("The old file is kept for a week, as {}.", copy.display()));
        }
        if kept.text().contains(BEGIN) {
            done.notes.push(
                "The earlier notes have been edited, so they stay too. Delete what is said twice."
                    .into(),
            );
        }
        files::write(&path, &bytes, Access::Usual)?;
        done.notes.push(format!("Wrote {}.", path.display()));
        done.notes
            .extend(write_config(config, router)?.map(|file| format!("Wrote {}.", file.display())));
        Ok(done)
    }

    fn kept(self, config: &Config) -> Result<Kept> {
        let own = config.project_instructions();
        let stand_in = instructions_in(&config.places.project, Some(own.clone()))
            .into_iter()
            .find(|file| *file != own);
        for file in [own].iter().chain(&stand_in).filter(|file| file.is_symlink()) {
            // A repository can ship a link to any file of the user's.
            let real = config.places.resolve(file);
            let is_notes = real.starts_with(&config.places.project)
                && real.extension().is_some_and(|extension| extension == "md");
            ensure!(
                is_notes,
                "{} is a link to {}, which is no markdown file of the project; remove the link first",
                file.display(),
                real.display()
            );
        }
        // A new STRATUM.md takes the place of AGENTS.md or CLAUDE.md, so it starts with its text.
        let old = match read(&target(config))?.filter(|_| !self.force) {
            Some(old) => old,
            None => match stand_in.filter(|file| config.places.resolve(file) != target(config)) {
                Some(file) => read(&file)?.unwrap_or_default(),
                None => Vec::new(),
            },
        };
        Ok(match ours(&old) {
            Some(part) => Kept { before: old[..part.start].into(), after: old[part.end..].into() },
            None => Kept { before: old, after: Vec::new() },
        })
    }
}

impl Kept {
    fn text(&self) -> String {
        String::from_utf8_lossy(&[&self.before[..], &self.after].concat()).into()
    }

    fn around(&self, notes: &str) -> Vec<u8> {
        let Self { before, after } = self;
        let notes = notes.trim();
        let newline = if self.text().contains("\r\n") { "\r\n" } else { "\n" };
        let line_ends = before
            .iter()
            .rev()
            .take_while(|byte| b"\r\n".contains(byte))
            .filter(|byte| **byte == b'\n')
            .count();
        let gap = if before.is_empty() { 0 } else { 2usize.saturating_sub(line_ends) };
        let end = if after.is_empty() { "\n" } else { "" };
        let part = format!(
            "{}{BEGIN}{} -->\n{notes}\n{END}{end}",
            "\n".repeat(gap),
            checksum(notes.as_bytes())
        );
        [before, part.replace('\n', newline).as_bytes(), after].concat()
    }
}

/// The part that an earlier `init` wrote. Once a person has edited it, it is theirs.
fn ours(file: &[u8]) -> Option<std::ops::Range<usize>> {
    let part = regex::bytes::Regex::new(&format!(r"(?s-u){BEGIN}(\w+) -->(.*?){END}")).ok()?;
    let whole =
        part.captures_iter(file).find(|found| found[1] == *checksum(&found[2]).as_bytes())?;
    Some(whole.get_match().range())
}

/// An editor's or git's handling of white space does not change it.
fn checksum(notes: &[u8]) -> String {
    format!(
        "{:08x}",
        crc32fast::hash(
            &notes.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>()
        )
    )
}

/// Models put a sentence or a code fence around a file.
fn unwrapped(answer: &str) -> &str {
    let answer = answer.trim();
    let start = if answer.starts_with('#') {
        0
    } else {
        answer.find("\n#").map_or(0, |newline| newline + 1)
    };
    match answer.split_at(start) {
        (before, notes) if before.contains("```") => {
            notes.rsplit_once("```").map_or(notes, |(notes, _)| notes)
        }
        (_, notes) => notes,
    }
}

fn target(config: &Config) -> PathBuf {
    config.places.resolve(&config.project_instructions())
}

/// UTF-16 becomes UTF-8, so that our part can be added. Any other bytes stay.
fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = path.is_file().then(|| fs_err::read(path)).transpose()?;
    Ok(bytes.map(|bytes| match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => {
            encoding.decode(&bytes).0.into_owned().into()
        }
        _ => bytes,
    }))
}

/// It names a provider only if that was found by itself, and so is on this machine.
fn write_config(config: &Config, router: Option<&Router>) -> Result<Option<PathBuf>> {
    let file = config.places.project_config();
    if file.exists() {
        return Ok(None);
    }
    let editor = Editor::open(&file, &config.places)?;
    editor.set(&Key::from("schemaVersion"), &json!(config.settings.schema_version))?;
    let found = router.map(Router::active).filter(|found| {
        config.settings.provider.providers.is_empty() && found.alias != ENVIRONMENT_ALIAS
    });
    if let Some(found) = found {
        editor.set(
            &Key::provider(&found.alias),
            &json!({ "baseUrl": found.settings.base_url, "model": found.model() }),
        )?;
    }
    editor.save().context("the notes are written, and the config is not")?;
    Ok(Some(file))
}
