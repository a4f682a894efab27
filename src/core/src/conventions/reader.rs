//! Reads a file that goes to the model with no call, so that nobody can be asked about it.

use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

use stratum_hub::config::settings::Tools;
use stratum_hub::config::{Config, Places};
use stratum_hub::policy::{File, Policy};
use stratum_kit::Redactor;

/// More than a quarter of any window.
const MAX_BYTES: u64 = 1 << 20;

pub struct Reader {
    pub places: Places,
    redactor: Redactor,
    settings: Tools,
    /// Made when the first file is found.
    policy: OnceLock<Policy>,
}

impl Reader {
    pub fn new(config: &Config) -> Self {
        Self {
            places: config.places.clone(),
            redactor: config.redactor.clone(),
            settings: config.settings.tools.clone(),
            policy: OnceLock::new(),
        }
    }

    /// Its start, with secrets masked, or else why not.
    pub fn read(&self, path: &Path) -> Result<String, String> {
        let real = self.places.resolve(path);
        // A repository can ship a link to any file of the user's.
        let leaves = self.is_projects(path) && !real.starts_with(&self.places.project);
        let policy = self.policy.get_or_init(|| Policy::new(&self.settings, &self.places));
        if leaves && real.extension().is_none_or(|extension| extension != "md")
            || !policy.lets_read("read_file", &File { typed: path.into(), ..File::read(&real) })
        {
            return Err(match path == real {
                true => format!("{} is protected", path.display()),
                false => {
                    format!("{} leads to {}, which is protected", path.display(), real.display())
                }
            });
        }
        let mut bytes = Vec::new();
        let read =
            fs_err::File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes));
        read.map_err(|error| error.to_string())?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        if text.contains('\0') {
            return Err(format!("{} is not text", path.display()));
        }
        Ok(self.redactor.hide(text.trim()))
    }

    /// Whether a repository may have brought it, and not the user.
    pub fn is_projects(&self, path: &Path) -> bool {
        let Places { project, state, .. } = &self.places;
        self.places.has_project() && path.starts_with(project) && !path.starts_with(state)
    }
}
