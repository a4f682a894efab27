//! What the `memory` keys mean: files, and a source of embeddings.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use stratum_index::{Embedder, Source};
use stratum_kit::files;

use super::Config;

const INSTRUCTIONS: &str = "STRATUM.md";
pub const AGENTS_FILE: &str = "AGENTS.md";

impl Config {
    pub fn project_instructions(&self) -> PathBuf {
        self.in_project(
            self.settings.memory.project_file.as_deref().unwrap_or(INSTRUCTIONS.as_ref()),
        )
    }

    /// Those that exist, from the widest scope to the working directory's.
    pub fn instruction_files(&self) -> Vec<PathBuf> {
        let (places, configured) = (&self.places, self.settings.memory.global_file.as_deref());
        let global =
            configured.map_or(places.state.join(INSTRUCTIONS), |file| self.in_project(file));
        let mut folders: Vec<_> =
            places.cwd.ancestors().take_while(|dir| dir.starts_with(&places.project)).collect();
        folders.reverse();
        let of_folders = folders.into_iter().filter_map(|dir| {
            let own = if dir == places.project {
                self.project_instructions()
            } else {
                dir.join(INSTRUCTIONS)
            };
            [own, dir.join(AGENTS_FILE)].into_iter().find(|file| file.is_file())
        });
        let mut files: Vec<_> =
            Some(global).filter(|file| file.is_file()).into_iter().chain(of_folders).collect();
        files.dedup();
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
