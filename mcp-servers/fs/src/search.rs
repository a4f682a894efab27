//! `glob` and `list_directory`, and the walk that they share with `grep`. It respects `.gitignore`.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, bail, ensure};
use ignore::{DirEntry, WalkBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use stratum_kit::host::{Host, Kind};
use stratum_kit::{Call, Clip, files, lookalike, text};

use crate::pattern::Pattern;
use crate::place::{Remote, wait};
use crate::remote_search;

/// Nobody reads more, and a search that stops here ends quickly.
const MAX_RESULTS: usize = 10_000;

#[derive(Deserialize, JsonSchema)]
pub struct GlobArgs {
    pattern: String,
    cwd: Option<String>,
    #[schemars(skip)]
    pub target: Option<String>,
    #[schemars(skip)]
    pub sudo: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ListArgs {
    path: Option<String>,
    depth: Option<usize>,
    #[schemars(skip)]
    pub target: Option<String>,
    #[schemars(skip)]
    pub sudo: Option<bool>,
}

pub fn glob(args: &GlobArgs, host: Remote, call: &Call) -> Result<String> {
    // Start below the folders that the pattern spells out, which may be absolute.
    let whole =
        if host.is_some() { args.pattern.clone() } else { files::with_slashes(&args.pattern) };
    let wildcard = whole.find(['*', '?', '[', '{']).unwrap_or(whole.len());
    let split = text::head(&whole, wildcard).rfind('/').map_or(0, |slash| slash + 1);
    let (folders, pattern) = whole.split_at(split);
    let matcher = Pattern::new(pattern)?;
    let depth = (!pattern.contains("**")).then(|| pattern.split('/').count());
    let mut results = Results::new(call);
    if let Some(host) = host {
        let is_whole = folders.starts_with(['/', '~']);
        let root = format!(
            "{}{folders}",
            if is_whole { "".into() } else { format!("{}/", args.cwd.as_deref().unwrap_or(".")) }
        );
        remote_search::glob(&*host, &root, &matcher, depth, call, &mut results)?;
    } else {
        let cwd = existing(args.cwd.as_deref(), call)?;
        let respelt = lookalike::existing(&cwd, folders);
        let root = files::resolve(&cwd, Path::new(respelt.as_deref().unwrap_or(folders)));
        for entry in
            walk(&root, depth, call, &results)?.filter(|entry| entry.depth() > 0 && !is_dir(entry))
        {
            if matcher.is_match(below(&root, &entry))
                && !results.add(files::with_slashes(call.caller.shorten(entry.path())))
            {
                break;
            }
        }
    }
    let hint =
        if depth.is_some() { " Start the pattern with **/ to look in subfolders." } else { "" };
    Ok(results.finish(&format!("No files match.{hint}")))
}

pub fn list(args: &ListArgs, host: Remote, call: &Call) -> Result<String> {
    if let Some(host) = host {
        return list_remote(args, &*host, call);
    }
    let root = existing(args.path.as_deref(), call)?;
    ensure!(root.is_dir(), "{} is a file. Use read_file.", root.display());
    fs_err::read_dir(&root)?;
    let mut results = Results::new(call);
    for entry in walk(&root, Some(args.depth.unwrap_or(1).max(1)), call, &results)?
        .filter(|entry| entry.depth() > 0)
    {
        let kind = match entry.path().read_link() {
            Ok(target) => format!(" -> {}", target.display()),
            Err(_) => if is_dir(&entry) { "/" } else { "" }.into(),
        };
        if !results.add(format_args!("{}{kind}", files::with_slashes(below(&root, &entry)))) {
            break;
        }
    }
    Ok(results.finish("The folder is empty, or all of it is ignored."))
}

fn list_remote(args: &ListArgs, host: &dyn Host, call: &Call) -> Result<String> {
    let root = wait(host.resolve(args.path.as_deref().unwrap_or(".")))?;
    let may_list = &call.caller.screen()?.may_list;
    let children = |folder: &str, depth: usize| {
        let mut entries = wait(host.list(&format!("{root}/{folder}"), MAX_RESULTS))?;
        entries.retain(|(name, _)| {
            name != ".git" && may_list(&Path::new(&root).join(folder).join(name))
        });
        entries.sort_by(|a, b| b.0.cmp(&a.0));
        anyhow::Ok(Vec::from_iter(
            entries.into_iter().map(|(name, kind)| (format!("{folder}{name}"), kind, depth)),
        ))
    };
    let (mut pending, mut results) = (children("", 1)?, Results::new(call));
    while let Some((path, kind, depth)) =
        pending.pop().filter(|_| !call.is_cancelled() && !results.is_full())
    {
        results.add(match &kind {
            Kind::Folder => format!("{path}/"),
            Kind::Link(target) => format!("{path} -> {target}"),
            Kind::File | Kind::Other => path.clone(),
        });
        if kind == Kind::Folder && depth < args.depth.unwrap_or(1) {
            match children(&format!("{path}/"), depth + 1) {
                Ok(entries) => pending.extend(entries),
                Err(error) => drop(results.add(format_args!("[{error:#}]"))),
            }
        }
    }
    Ok(results.finish("The folder is empty."))
}

pub fn existing(path: Option<&str>, call: &Call) -> Result<PathBuf> {
    let path = path.unwrap_or(".");
    let resolved = call.caller.resolve(path);
    ensure!(resolved.exists(), "{path} does not exist. See what does with list_directory.");
    Ok(resolved)
}

/// Sorted, with dot files and without `.git`. It skips what cannot be read, and what a rule denies.
pub fn walk<'a>(
    root: &Path,
    depth: Option<usize>,
    call: &'a Call,
    results: &Results,
) -> Result<impl Iterator<Item = DirEntry> + use<'a>> {
    let left_out = Arc::clone(&results.left_out);
    if let Some(file) = root.ancestors().find_map(files::endless_ignore_file) {
        bail!(
            "{} is a pipe or a device, so no folder under it can be searched. Use exec.",
            file.display()
        );
    }
    let may_list = call.caller.screen()?.may_list.clone();
    let is_readable =
        |entry: &DirEntry| !is_dir(entry) || files::endless_ignore_file(entry.path()).is_none();
    Ok(WalkBuilder::new(root)
        .hidden(false)
        // Outside a repository a .gitignore still counts. Inside one, those above it do not.
        .require_git(root.ancestors().any(|dir| dir.join(".git").exists()))
        .max_depth(depth)
        .filter_entry(move |entry| {
            let is_open = is_readable(entry) && may_list(entry.path());
            left_out.fetch_add(usize::from(!is_open), Ordering::Relaxed);
            is_open && entry.file_name() != ".git"
        })
        .sort_by_file_name(Ord::cmp)
        .build()
        .take_while(|_| !call.is_cancelled())
        .flatten())
}

fn is_dir(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir())
}

fn below<'a>(root: &Path, entry: &'a DirEntry) -> &'a Path {
    entry.path().strip_prefix(root).unwrap_or(entry.path())
}

pub struct Results {
    clip: Clip,
    pub count: usize,
    /// Only counted, since a rule hides their names too.
    left_out: Arc<AtomicUsize>,
}

impl Results {
    pub fn new(call: &Call) -> Self {
        Self { clip: call.caller.clip(), count: 0, left_out: Arc::default() }
    }

    /// Returns whether there is room for more.
    pub fn add(&mut self, line: impl Display) -> bool {
        let separator = if self.count > 0 { "\n" } else { "" };
        self.clip.push(format!("{separator}{line}").as_bytes());
        self.count += 1;
        !self.is_full()
    }

    pub fn count_left_out(&self, count: usize) {
        self.left_out.fetch_add(count, Ordering::Relaxed);
    }

    pub fn is_full(&self) -> bool {
        self.count >= MAX_RESULTS
    }

    pub fn finish(mut self, if_none: &str) -> String {
        if self.is_full() {
            self.add(format_args!("[stopped at {MAX_RESULTS} results: narrow the search]"));
        }
        let found = if self.count == 0 { if_none.into() } else { self.clip.finish() };
        match self.left_out.load(Ordering::Relaxed) {
            0 => found,
            count => format!("{found}\n[protected or unreadable, and left out: {count}]"),
        }
    }
}
