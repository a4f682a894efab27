//! What the `memory` keys mean: files, and a source of embeddings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use stratum_index::{Embedder, Source};
use stratum_kit::files;

use super::Config;

const INSTRUCTIONS: &str = "STRATUM.md";
const STAND_INS: [&str; 4] = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const GLOBAL_STAND_INS: [&str; 2] = [".codex/AGENTS.md", ".claude/CLAUDE.md"];

/// Those that exist. The first is the one that counts. `own` takes the place of STRATUM.md.
pub fn instructions_in(folder: &Path, own: Option<PathBuf>) -> Vec<PathBuf> {
    let own = own.unwrap_or_else(|| folder.join(INSTRUCTIONS));
    let all = [own].into_iter().chain(STAND_INS.map(|name| folder.join(name)));
    all.filter(|file| file.is_file()).collect()
}

impl Config {
    pub fn project_instructions(&self) -> PathBuf {
        self.in_project(
            self.settings.memory.project_file.as_deref().unwrap_or(INSTRUCTIONS.as_ref()),
        )
    }

    /// The user's own files that exist. The first is the one that counts.
    pub fn global_instructions(&self) -> Vec<PathBuf> {
        let mut files = match &self.settings.memory.global_file {
            Some(file) => vec![self.in_project(file)],
            None => {
                let others = GLOBAL_STAND_INS.map(|name| self.places.home().join(name));
                [self.places.state.join(INSTRUCTIONS)].into_iter().chain(others).collect()
            }
        };
        files.retain(|file| file.is_file());
        files
    }

    pub fn embedding_source(&self) -> Source {
        let (endpoint, model) =
            (&self.settings.memory.embedding_endpoint, self.settings.memory.embedding_model.trim());
        let folder = self.in_project(model.as_ref());
        let is_plain = |part: &str| {
            !part.starts_with('.')
                && part.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char))
        };
        let (owner, name) = match model.split_once('/') {
            _ if !endpoint.url.is_empty() => return Source::Endpoint(endpoint.clone()),
            _ if matches!(model, "none" | "") => return Source::Off,
            _ if folder.is_dir() => return Source::Folder(folder),
            // The TypeScript Stratum names ONNX copies of these.
            Some(("Xenova", name)) => ("sentence-transformers", name),
            None => ("sentence-transformers", model),
            Some(parts) => parts,
        };
        if owner.is_empty() || !is_plain(owner) || !is_plain(name) {
            return Source::Folder(folder);
        }
        Source::Hub {
            name: format!("{owner}/{name}"),
            dir: self.places.state.join("models").join(owner).join(name),
        }
    }

    pub fn memory(&self, embedder: Embedder) -> stratum_memory::Settings {
        let (settings, places) = (&self.settings.memory, &self.places);
        let [user_file, usual] = [&places.state, &places.project.join(".stratum")]
            .map(|dir| dir.join("memory").join("decisions.json"));
        let project_file =
            settings.decisions_file.as_deref().map_or(usual, |file| self.in_project(file));
        let mut hasher = DefaultHasher::new();
        project_file.hash(&mut hasher);
        stratum_memory::Settings {
            words_dir: places
                .state
                .join("cache")
                .join("memory")
                .join(format!("{:016x}", hasher.finish())),
            vector_file: settings.vector_db.as_deref().map(|file| self.in_project(file)),
            top_k: settings.retrieval_top_k.get(),
            threshold: settings.similarity_threshold.get(),
            redactor: self.redactor.clone(),
            project_file,
            user_file,
            embedder,
        }
    }

    /// Its links are not followed.
    fn in_project(&self, path: &Path) -> PathBuf {
        self.places.project.join(files::expand_tilde(path)).components().collect()
    }
}
