//! Finds the skills and the command files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use stratum_hub::config::{Config, Trust};

use super::reader::Reader;
use super::recipe::{Format, Recipe};

const SKILL_FILE: &str = "SKILL.md";
const MAX_DEPTH: usize = 3;
/// Of all the folders together.
const MAX_ENTRIES: usize = 5000;

const SKILL: Format = Format { is_skill: true, first_argument: 0 };
const FROM_0: Format = Format { is_skill: false, first_argument: 0 };
const FROM_1: Format = Format { is_skill: false, first_argument: 1 };
/// A folder of the project, the same for the user, and how they are read. Of two with one name, the earlier counts.
const FOLDERS: [(&str, &str, Format); 7] = [
    (".stratum/skills", ".stratum/skills", SKILL),
    (".agents/skills", ".agents/skills", SKILL),
    (".claude/skills", ".claude/skills", SKILL),
    (".stratum/commands", ".stratum/commands", FROM_1),
    (".claude/commands", ".claude/commands", FROM_0),
    (".opencode/commands", ".config/opencode/commands", FROM_1),
    (".opencode/command", ".config/opencode/command", FROM_1),
];

#[derive(Default)]
pub struct Library {
    /// By name, the project's before the user's.
    recipes: IndexMap<String, Arc<Recipe>>,
    /// Each with the file that has its name.
    pub(super) hidden: Vec<(Recipe, PathBuf)>,
    /// Of what could not be read.
    pub warnings: Vec<String>,
    entries: usize,
}

impl Library {
    pub fn load(config: &Config) -> Self {
        let (reader, places) = (Reader::new(config), &config.places);
        let mut roots = vec![&places.cwd, &places.project];
        roots.dedup();
        roots.retain(|_| places.has_project() && places.trust != Trust::Withheld);
        let of_project = roots
            .into_iter()
            .flat_map(|root| FOLDERS.map(|(folder, _, format)| (root.join(folder), format)));
        let home = places.home();
        let of_user = FOLDERS.map(|(_, folder, format)| match folder.strip_prefix(".stratum/") {
            Some(own) => (places.state.join(own), format),
            None => (home.join(folder), format),
        });
        let mut library = Self::default();
        for (folder, format) in of_project.chain(of_user) {
            if !format.is_skill || config.settings.skills.enabled {
                library.add_folder(&folder, &[], format, &reader);
            }
        }
        if library.entries > MAX_ENTRIES {
            library.warnings.push(format!("the folders of skills and commands hold over {MAX_ENTRIES} entries, and the rest are left out."));
        }
        library
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Recipe>> {
        self.recipes.values()
    }

    pub fn skills(&self) -> impl Iterator<Item = &Arc<Recipe>> {
        self.all().filter(|recipe| recipe.is_skill)
    }

    pub(crate) fn for_model(&self) -> impl Iterator<Item = &Arc<Recipe>> {
        self.all().filter(|recipe| recipe.is_for_model)
    }

    pub(crate) fn for_user(&self) -> impl Iterator<Item = &Arc<Recipe>> {
        self.all().filter(|recipe| recipe.is_for_user)
    }

    /// `above` are the folders between the top one and this.
    fn add_folder(&mut self, folder: &Path, above: &[&str], format: Format, reader: &Reader) {
        let paths = match stratum_kit::files::sorted_entries(folder) {
            Ok(paths) => paths,
            Err(error) => return self.warnings.push(error.to_string()),
        };
        for path in paths {
            self.entries += 1;
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if self.entries > MAX_ENTRIES || name.starts_with('.') || name == "README.md" {
                continue;
            }
            if format.is_skill && path.join(SKILL_FILE).is_file() {
                self.add(path.join(SKILL_FILE), &name, format, reader);
            } else if path.is_dir() && above.len() < MAX_DEPTH {
                self.add_folder(&path, &[above, &[&name]].concat(), format, reader);
            } else if let Some(stem) = name.strip_suffix(".md")
                && path.is_file()
                && (above.is_empty() || !format.is_skill)
            {
                self.add(path.clone(), &[above, &[stem]].concat().join(":"), format, reader);
            }
        }
    }

    fn add(&mut self, path: PathBuf, name: &str, format: Format, reader: &Reader) {
        let recipe =
            match reader.read(&path).and_then(|text| Recipe::parse(&text, path, name, format)) {
                Ok(recipe) => recipe,
                Err(why) => return self.warnings.push(format!("{why}, so {name} is left out.")),
            };
        match self.recipes.get(&recipe.name) {
            // One folder is often a link to another.
            Some(first)
                if reader.places.resolve(&first.path) == reader.places.resolve(&recipe.path) => {}
            Some(first) => self.hidden.push((recipe, first.path.clone())),
            None => drop(self.recipes.insert(recipe.name.clone(), Arc::new(recipe))),
        }
    }
}
