//! `@path` in a message: the paths that it can name, and attaching what it names.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use stratum_agent::UserCall;
use stratum_kit::{files, text};

use crate::conventions::mention::{self, Mention};
use crate::workspace;

const MAX_LISTED: usize = 50_000;
const MAX_ATTACHED: usize = 20;
/// Of the words that end like an image. Each costs a look at the disk.
const MAX_TRIED: usize = 200;

/// Shallow paths first. It may block.
pub fn list(cwd: &Path, folder: &str) -> Vec<String> {
    let root = files::resolve(cwd, Path::new(folder));
    if root.ancestors().any(|dir| files::endless_ignore_file(dir).is_some()) {
        return Vec::new();
    }
    let mut walk = ignore::WalkBuilder::new(&root);
    walk.hidden(false).filter_entry(|entry| {
        entry.file_name() != ".git" && files::endless_ignore_file(entry.path()).is_none()
    });
    walk.max_depth((!folder.is_empty()).then_some(1));
    let paths = walk.build().flatten().skip(1).take(MAX_LISTED).filter_map(|entry| {
        let slash = if entry.path().is_dir() { "/" } else { "" };
        let below = entry.path().strip_prefix(&root).ok()?.to_str()?;
        let path = format!("{folder}{}{slash}", files::with_slashes(below));
        Some((entry.depth(), path))
    });
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths.into_iter().map(|(_, path)| path).collect()
}

/// The calls that show a model what a message names.
#[derive(Default)]
pub struct Attachments {
    pub calls: Vec<UserCall>,
    /// For the user, of what is not attached.
    pub warnings: Vec<String>,
}

impl Attachments {
    /// A terminal pastes the path of a dropped file, so in what a person typed an image needs no `@`.
    pub fn of_typed(text: &str, cwd: &Path) -> Self {
        let images = image_paths(text, cwd).map(Mention::of);
        Self::new(mention::find(text, cwd).into_iter().chain(images), cwd)
    }

    pub fn of_text(text: &str, cwd: &Path) -> Self {
        Self::new(mention::find(text, cwd), cwd)
    }

    pub fn new(mentions: impl IntoIterator<Item = Mention>, cwd: &Path) -> Self {
        let mut seen = HashSet::new();
        let new = mentions.into_iter().filter(|mention| {
            seen.insert((files::resolve(cwd, Path::new(&mention.path)), mention.lines.clone()))
        });
        let (found, missing): (Vec<_>, Vec<_>) = new.partition(|mention| mention.exists);
        let mut warnings = Vec::new();
        if !missing.is_empty() {
            let words: Vec<_> =
                missing.iter().map(|mention| format!("@{}", mention.path)).collect();
            let words = words.join(", ");
            warnings.push(format!(
                "no file matches {}, so the model gets only the words.",
                text::ellipsis(&words, 200)
            ));
        }
        if found.len() > MAX_ATTACHED {
            warnings.push(format!(
                "of these {} files, only the first {MAX_ATTACHED} are attached.",
                found.len()
            ));
        }
        let calls =
            found.into_iter().take(MAX_ATTACHED).map(|Mention { path, lines, .. }| match lines {
                Some(lines) => workspace::excerpt(&path, lines),
                None => workspace::attachment(&path, cwd),
            });
        Self { calls: calls.collect(), warnings }
    }
}

/// Each terminal has its way with spaces: quotes, backslashes, a URL, or nothing.
fn image_paths(text: &str, cwd: &Path) -> impl Iterator<Item = String> {
    static PATH: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let end = r"\.(?i:png|jpe?g|webp|gif)\b";
        Regex::new(&format!(r#"'([^'\n]+{end})'|"([^"\n]+{end})"|((?:\\.|[^\s'"(])+{end})"#)).ok()
    });
    let found = PATH.iter().flat_map(|pattern| pattern.captures_iter(text));
    let words = found.map(|captures| captures.extract::<1>().1[0]);
    let line = Some(text.trim()).filter(|line| PATH.iter().any(|pattern| pattern.is_match(line)));
    let spellings = |word: &str| {
        let of_url = url::Url::parse(word).ok().filter(|url| url.scheme() == "file");
        let of_url = of_url.and_then(|url| Some(url.to_file_path().ok()?.to_str()?.to_owned()));
        [Some(word.to_owned()), Some(word.replace('\\', "")), of_url].into_iter().flatten()
    };
    let is_file = move |path: &String| files::resolve(cwd, Path::new(path)).is_file();
    words.take(MAX_TRIED).chain(line).filter_map(move |word| spellings(word).find(is_file))
}
