//! STRATUM.md, the files that stand in for it, and what they import.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use async_trait::async_trait;
use stratum_agent::{Agent, Finished, Halt, Hook, Phase, gauge};
use stratum_hub::config::{Config, instructions_in};
use stratum_kit::{files, lock, text};
use tokio_util::sync::CancellationToken;

use super::mention::{self, Mention};
use super::reader::Reader;

const MAX_IMPORT_DEPTH: usize = 5;
const MAX_FILES: usize = 100;
/// A person's own additions, which count beside whichever file a folder has.
const LOCAL_FILE: &str = "CLAUDE.local.md";
/// Other people's code is in these, and their instructions are not for us.
const DEPENDENCY_FOLDERS: [&str; 4] = ["node_modules", "site-packages", "vendor", ".git"];
/// Of the window: one in so many, for the system prompt and for a deeper folder.
const PROMPT_PART: usize = 4;
const FOLDER_PART: usize = 8;

pub struct Instructions {
    reader: Reader,
    /// Those of the system prompt.
    pub(super) gathered: Gathered,
    /// The deeper files that came with this step's results, which are not in the history yet.
    given: Mutex<HashSet<PathBuf>>,
}

#[derive(Default)]
pub(super) struct Gathered {
    pub files: Vec<(PathBuf, Result<String, String>)>,
    /// Each with why.
    pub refused_imports: Vec<(PathBuf, String)>,
    /// Each with the file that was taken in its place.
    pub hidden: Vec<(PathBuf, PathBuf)>,
    real_paths: HashSet<PathBuf>,
}

struct Fitted {
    text: String,
    warnings: Vec<String>,
}

impl Instructions {
    pub fn read(config: &Config) -> Self {
        let reader = Reader::new(config);
        let mut gathered = Gathered::default();
        gathered.add_first(config.global_instructions(), &reader);
        let places = &config.places;
        for folder in folders_down_to(&places.cwd, &places.project) {
            let own = (folder == places.project).then(|| config.project_instructions());
            gathered.add_folder(folder, own, &reader);
        }
        gathered.hidden.retain(|(path, _)| !gathered.real_paths.contains(&places.resolve(path)));
        Self { reader, gathered, given: Mutex::default() }
    }

    pub fn files(&self) -> impl Iterator<Item = Result<(&Path, &str), String>> {
        self.gathered.files.iter().map(|(path, text)| Ok((path.as_path(), text.as_deref()?)))
    }

    /// Those of the folders on the way to `path` that the system prompt does not have.
    fn deeper(&self, path: &Path) -> Gathered {
        let places = &self.reader.places;
        let is_ours = |folder: &&Path| {
            *folder == places.project
                || !DEPENDENCY_FOLDERS.iter().any(|name| folder.ends_with(name))
        };
        let folders = folders_down_to(path, &places.project).take_while(is_ours);
        let mut deeper =
            Gathered { real_paths: self.gathered.real_paths.clone(), ..Gathered::default() };
        for folder in folders.filter(|folder| !places.cwd.starts_with(folder) && folder.is_dir()) {
            deeper.add_folder(folder, None, &self.reader);
        }
        deeper
    }
}

impl Gathered {
    fn add_folder(&mut self, folder: &Path, own: Option<PathBuf>, reader: &Reader) {
        self.add_first(instructions_in(folder, own), reader);
        let local = folder.join(LOCAL_FILE);
        if local.is_file() {
            self.add(local, 0, reader);
        }
    }

    fn add_first(&mut self, candidates: Vec<PathBuf>, reader: &Reader) {
        if let Some((first, others)) = candidates.split_first() {
            self.hidden.extend(others.iter().map(|other| (other.clone(), first.clone())));
            self.add(first.clone(), 0, reader);
        }
    }

    fn add(&mut self, path: PathBuf, depth: usize, reader: &Reader) {
        if !self.real_paths.insert(reader.places.resolve(&path)) {
            return;
        }
        let text = reader.read(&path);
        let folder = path.parent().unwrap_or(&path).to_owned();
        let imports = mention::find(text.as_deref().unwrap_or_default(), &folder);
        if text.as_deref() != Ok("") {
            self.files.push((path.clone(), text));
        }
        for Mention { path: written, exists, .. } in imports {
            let import = files::resolve(&folder, Path::new(&written));
            let fault = if !import.is_file() {
                // Any other word after an `@` is a handle, a package or a folder.
                if exists || !written.ends_with(".md") {
                    continue;
                }
                "does not exist"
            } else if reader.is_projects(&path) && !reader.is_projects(&import) {
                "is outside the project"
            } else if depth >= MAX_IMPORT_DEPTH || self.files.len() >= MAX_FILES {
                "is past the limit of 100 files, five imports deep"
            } else {
                self.add(import, depth + 1, reader);
                continue;
            };
            let why = format!("{} names @{written}, which {fault}", reader.places.shown(&path));
            self.refused_imports.push((import, why));
        }
    }

    /// Together they get one `part` of the window. A short file leaves its share to a long one.
    fn fit(&self, window: usize, part: usize, cwd: &Path) -> Fitted {
        let mut lengths: Vec<_> =
            self.files.iter().flat_map(|(_, text)| text).map(String::len).collect();
        lengths.sort_unstable_by(|a, b| b.cmp(a));
        let mut room = gauge::bytes(window / part);
        while let Some(length) = lengths.last().filter(|length| **length <= room / lengths.len()) {
            room -= length;
            lengths.pop();
        }
        let share = room.checked_div(lengths.len()).unwrap_or(usize::MAX);
        let refused =
            self.refused_imports.iter().map(|(_, why)| format!("{why}. It is not imported."));
        let mut fitted = Fitted { text: String::new(), warnings: refused.collect() };
        for (path, text) in &self.files {
            let name = path.strip_prefix(cwd).unwrap_or(path).display();
            let heading = heading(path, cwd);
            match text {
                Err(why) => fitted.warnings.push(format!("{why}. Its instructions are left out.")),
                Ok(text) if text.len() <= share => fitted.text += &format!("\n\n{heading}\n{text}"),
                Ok(text) => {
                    let start = text::head(text, share);
                    let start = start
                        .rsplit_once('\n')
                        .map(|(lines, _)| lines)
                        .filter(|lines| lines.len() > share / 2)
                        .unwrap_or(start);
                    fitted.text +=
                        &format!("\n\n{heading}\n{start}\n[Cut here. The file has the rest.]");
                    fitted.warnings.push(format!(
                        "{name} is too large for a window of {window} tokens, and was cut to its first {} bytes. Shorten it, or put what matters first.",
                        start.len()
                    ));
                }
            }
        }
        fitted
    }
}

#[async_trait]
impl Hook for Instructions {
    fn prompt_section(&self, agent: &mut Agent) -> String {
        let Fitted { text, warnings } =
            self.gathered.fit(agent.window(), PROMPT_PART, &agent.setup().caller.cwd);
        warnings.into_iter().for_each(|warning| agent.warn_once(warning));
        text
    }

    /// The history tells what the model has had, so a file comes again after a compaction or a rewind.
    async fn amend_result(&self, agent: &Agent, call: &mut Finished) {
        let caller = &agent.setup().caller;
        let Some(touched) = call.entry.local_path(&call.arguments, caller) else { return };
        let mut deeper = self.deeper(&touched);
        deeper.files.retain(|(path, _)| {
            let heading = heading(path, &caller.cwd);
            *path != touched
                && !agent.history().iter().any(|message| message.content().contains(&heading))
                && lock(&self.given).insert(path.clone())
        });
        if deeper.files.is_empty() {
            return;
        }
        let Fitted { text, warnings } = deeper.fit(agent.window(), FOLDER_PART, &caller.cwd);
        warnings.into_iter().for_each(|warning| agent.setup().output.notice(warning));
        call.notes.extend((!text.is_empty()).then(|| text.trim_start().into()));
    }

    async fn before_step(
        &self,
        _: &mut Agent,
        _: &mut String,
        _: &CancellationToken,
    ) -> Result<Phase, Halt> {
        lock(&self.given).clear();
        Ok(Phase::Same)
    }
}

fn heading(path: &Path, cwd: &Path) -> String {
    format!("Instructions from {}:", path.strip_prefix(cwd).unwrap_or(path).display())
}

fn folders_down_to<'a>(path: &'a Path, project: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
    let folders: Vec<_> = path.ancestors().take_while(|dir| dir.starts_with(project)).collect();
    folders.into_iter().rev()
}
