//! The project's decisions and the user's, as one collection.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail, ensure};
use stratum_index::{Collection, Embedder, Meaning, Patience, words};
use stratum_kit::{Redactor, lock, text};

use crate::file::{self, Stamp};
use crate::kinship::{self, Wording};
use crate::{Decision, Draft};

const MAX_TITLE_CHARS: usize = 300;
const MAX_CONTENT_CHARS: usize = 20_000;
const MAX_TAGS: usize = 50;
const MAX_RESULTS: usize = 100;
/// Below it, a decision that shares no word with the query is noise.
const LEAST_COSINE: f32 = 0.1;
const OFFERED: usize = 3;
const OFFERED_CHARS: usize = 400;

pub struct Settings {
    /// Where new decisions go.
    pub project_file: PathBuf,
    pub user_file: PathBuf,
    /// Beside the decisions, if it is not set.
    pub vector_file: Option<PathBuf>,
    pub words_dir: PathBuf,
    pub top_k: usize,
    /// The cosine from which two decisions are one.
    pub threshold: f32,
    pub embedder: Embedder,
    pub redactor: Redactor,
}

/// Its methods block.
#[derive(Clone)]
pub struct Memory(Arc<Shared>);

struct Shared {
    settings: Settings,
    shelf: Mutex<Option<Arc<Shelf>>>,
}

/// The files as they were at one moment.
struct Shelf {
    stamps: [Stamp; 2],
    /// The user's, then the project's. Each oldest first.
    decisions: Vec<Decision>,
    faults: Vec<String>,
    collection: Collection,
    meaning: (PathBuf, Arc<Meaning>),
}

pub struct Found {
    pub decisions: Vec<Decision>,
    pub caveat: Option<String>,
    /// One for each file that cannot be read.
    pub faults: Vec<String>,
}

pub struct Stored {
    pub decision: Decision,
    pub replaced: Option<Decision>,
    /// Others that it may contradict. They stay.
    pub related: Vec<Decision>,
}

impl Memory {
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared { settings, shelf: Mutex::default() }))
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// It reads no file.
    pub fn is_empty(&self) -> bool {
        self.files().iter().all(|path| !path.exists())
    }

    /// Newest first.
    pub fn list(&self) -> Found {
        let shelf = self.shelf();
        let mut decisions: Vec<_> = shelf.decisions.iter().rev().cloned().collect();
        decisions.sort_by(|a, b| b.date().cmp(a.date()));
        Found { decisions, caveat: None, faults: shelf.faults.clone() }
    }

    /// Best first.
    pub fn search(
        &self,
        query: &str,
        limit: Option<usize>,
        patience: &dyn Patience,
    ) -> Result<Found> {
        ensure!(!query.trim().is_empty(), "the query is empty; say what to look for");
        let (shelf, limit) =
            (self.shelf(), limit.unwrap_or(self.settings().top_k).clamp(1, MAX_RESULTS));
        let ranking = shelf.collection.search(query, limit, patience)?;
        let near = ranking
            .matches
            .iter()
            .filter(|found| found.shares_words || found.cosine >= Some(LEAST_COSINE));
        let decisions = near.map(|found| shelf.decisions[found.position].clone()).collect();
        Ok(Found { decisions, caveat: ranking.caveat, faults: shelf.faults.clone() })
    }

    /// A line for each decision that clearly bears on `request`, and the faults. It waits for no model.
    pub fn offer(&self, request: &str) -> (Vec<String>, Vec<String>) {
        let (shelf, request) = (self.shelf(), text::head(request, 4000));
        let (matches, words) = (
            shelf.collection.glance(request, 2 * OFFERED).unwrap_or_default(),
            words::keywords(request),
        );
        let lines = matches.iter().filter_map(|found| {
            let decision = &shelf.decisions[found.position];
            kinship::bears_on(decision, &words, found.cosine).then(|| {
                self.settings()
                    .redactor
                    .mask_known(&text::ellipsis(&decision.to_string(), OFFERED_CHARS))
            })
        });
        (lines.take(OFFERED).collect(), shelf.faults.clone())
    }

    /// Lets later offers go by meaning too, if that takes no download and no server.
    pub fn warm(&self) {
        let source = self.settings().embedder.source();
        if !source.needs_download() && !matches!(source, stratum_index::Source::Endpoint(_)) {
            self.shelf().collection.search("warm", 1, &()).ok();
        }
    }

    pub fn store(&self, draft: Draft, source: &str, patience: &dyn Patience) -> Result<Stored> {
        let settings = self.settings();
        let named = draft
            .replaces
            .as_deref()
            .map(str::trim)
            .filter(|id| !id.is_empty())
            .map(|id| self.find(id))
            .transpose()?;
        let decision = Decision::new(&self.checked(draft)?, source);
        // Embedding is slow, so it is done before the file is locked.
        let (shelf, wording) = (self.shelf(), Wording::of(&decision));
        let cosines = shelf.collection.cosines(&decision.text(), patience).unwrap_or_default();
        let cosines: HashMap<String, f32> = shelf
            .decisions
            .iter()
            .zip(cosines)
            .filter_map(|(known, cosine)| Some((known.text(), cosine?)))
            .collect();
        let is_replaced = |older: &Decision| match &named {
            Some(named) => named.id() == older.id(),
            None => wording.repeats(older, cosines.get(&older.text()).copied(), settings.threshold),
        };
        let likeness = |older: &Decision| {
            (
                older.title() == decision.title(),
                cosines.get(&older.text()).map(|cosine| (cosine * 1e6) as i32),
            )
        };
        let closest = |entries: &[serde_json::Value]| {
            let known = entries
                .iter()
                .enumerate()
                .filter_map(|(position, entry)| Some((position, Decision::read(entry.clone())?)));
            known.filter(|(_, older)| is_replaced(older)).max_by_key(|(_, older)| likeness(older))
        };
        let of_user =
            closest(&file::read(&settings.user_file).unwrap_or_default()).map(|(_, older)| older);
        let mut stored = file::change(&settings.project_file, |entries| {
            // It is being saved again, now with the one that it overturns.
            if let Some(named) = &named {
                let is_first_try = |entry: &serde_json::Value| {
                    Decision::read(entry.clone()).is_some_and(|known| {
                        known.text() == decision.text() && known.id() != named.id()
                    })
                };
                entries.retain(|entry| !is_first_try(entry));
            }
            if let Some((position, older)) = closest(entries) {
                let mut merged = older.clone();
                merged.give_way_to(&decision);
                entries[position] = merged.0.clone();
                return Ok(Stored { decision: merged, replaced: Some(older), related: Vec::new() });
            }
            let mut decision = decision.clone();
            // One of the user's still holds in their other projects.
            of_user.iter().for_each(|older| decision.0["supersedes"] = older.id().into());
            entries.push(decision.0.clone());
            Ok(Stored { decision, replaced: of_user, related: Vec::new() })
        })?;
        file::ignore_derived(&settings.project_file);
        let subject = words::keywords(&decision.text());
        let is_gone = |known: &Decision| {
            stored.replaced.as_ref().is_some_and(|replaced| replaced.id() == known.id())
        };
        let near = shelf
            .collection
            .glance(text::head(&decision.text(), 4000), 2 * OFFERED)
            .unwrap_or_default();
        let near = near.iter().map(|found| &shelf.decisions[found.position]);
        let related = near.filter(|known| {
            !is_gone(known)
                && kinship::bears_on(known, &subject, cosines.get(&known.text()).copied())
        });
        stored.related = related.take(OFFERED).cloned().collect();
        Ok(stored)
    }

    /// The start of an id is enough.
    pub fn find(&self, id: &str) -> Result<Decision> {
        let shelf = self.shelf();
        let found: Vec<_> = shelf
            .decisions
            .iter()
            .filter(|known| !id.is_empty() && known.id().starts_with(id))
            .collect();
        match (found.iter().find(|known| known.id() == id), &found[..], shelf.faults.first()) {
            (Some(decision), ..) | (_, [decision], _) => Ok((*decision).clone()),
            (_, [], Some(fault)) => bail!("{fault}"),
            (_, [], None) => bail!("there is no decision {id}. `stratum memory list` shows them."),
            _ => bail!("{} decisions begin with {id}; give more of the id", found.len()),
        }
    }

    pub fn forget(&self, id: &str) -> Result<Decision> {
        let decision = self.find(id)?;
        let is_it = |entry: &serde_json::Value| entry["id"] == decision.id();
        for path in self
            .files()
            .into_iter()
            .filter(|path| file::read(path).is_ok_and(|entries| entries.iter().any(is_it)))
        {
            file::change(path, |entries| Ok(entries.extract_if(.., |entry| is_it(entry)).count()))?;
        }
        Ok(decision)
    }

    fn checked(&self, draft: Draft) -> Result<Draft> {
        let mask = |text: &String| self.settings().redactor.mask(text.trim());
        let (title, content) = (mask(&draft.title), mask(&draft.content));
        ensure!(!title.is_empty() && !content.is_empty(), "a decision needs a title and a content");
        ensure!(
            title.chars().count() <= MAX_TITLE_CHARS
                && content.chars().count() <= MAX_CONTENT_CHARS
                && draft.tags.len() <= MAX_TAGS,
            "a decision holds up to {MAX_TITLE_CHARS} characters of title, {MAX_CONTENT_CHARS} of content and {MAX_TAGS} tags; shorten it"
        );
        Ok(Draft { title, content, tags: draft.tags.iter().map(mask).collect(), ..draft })
    }

    fn files(&self) -> Vec<&PathBuf> {
        let mut files = vec![&self.settings().user_file, &self.settings().project_file];
        files.dedup();
        files
    }

    fn shelf(&self) -> Arc<Shelf> {
        let (settings, mut shelf) = (self.settings(), lock(&self.0.shelf));
        let stamps = [&settings.user_file, &settings.project_file].map(|path| file::stamp(path));
        if let Some(fresh) = shelf.as_ref().filter(|shelf| shelf.stamps == stamps) {
            return Arc::clone(fresh);
        }
        let (mut decisions, mut faults) = (Vec::new(), Vec::new());
        for path in self.files() {
            match file::read(path) {
                Ok(entries) => decisions.extend(entries.into_iter().filter_map(Decision::read)),
                Err(error) => faults.push(format!("{error:#}.")),
            }
        }
        // Going back from the newest, the project's copy of an id is met before the user's.
        let mut hidden = HashSet::new();
        decisions.reverse();
        decisions.retain(|decision| {
            let is_first = hidden.insert(decision.id().to_owned());
            hidden.insert(decision.field("supersedes").to_owned());
            is_first
        });
        decisions.reverse();
        let beside = if stamps[1].is_some() { &settings.project_file } else { &settings.user_file };
        let vector_file =
            settings.vector_file.clone().unwrap_or(beside.with_file_name("vectors.db"));
        let known = shelf
            .as_ref()
            .map(|shelf| shelf.meaning.clone())
            .filter(|(path, _)| *path == vector_file);
        let meaning = known.unwrap_or_else(|| {
            (vector_file.clone(), Meaning::new(settings.embedder.clone(), vector_file, 0))
        });
        let documents = decisions.iter().map(Decision::document).collect();
        let collection = Collection::new(documents, Some(settings.words_dir.clone()), &meaning.1);
        Arc::clone(shelf.insert(Arc::new(Shelf { stamps, decisions, faults, collection, meaning })))
    }
}

impl fmt::Display for Stored {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let id = self.decision.id();
        match &self.replaced {
            None => write!(out, "Saved as {id}."),
            Some(older) if older.text() == self.decision.text() => {
                write!(out, "Already saved, as {id}.")
            }
            Some(older) => write!(
                out,
                "Saved as {id}, in place of \"{}: {}\".",
                older.title(),
                text::ellipsis(older.content(), 200)
            ),
        }?;
        if !self.related.is_empty() {
            write!(
                out,
                "\nThese stay. If this one overturns one of them, save it again with that id in replaces:"
            )?;
        }
        self.related.iter().try_for_each(|known| {
            write!(
                out,
                "\n- {}: {} ({})",
                known.title(),
                text::ellipsis(known.content(), 200),
                known.id()
            )
        })
    }
}
