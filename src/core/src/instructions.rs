//! The STRATUM.md files, fitted to the window.

use std::cell::LazyCell;
use std::io::Read;
use std::path::{Path, PathBuf};

use stratum_kit::text;

use stratum_agent::{Agent, Hook, gauge};
use stratum_hub::config::Config;
use stratum_hub::policy::{File, Policy};

/// More than a quarter of any window.
const MAX_BYTES: u64 = 1 << 20;

pub struct Instructions(Vec<(PathBuf, Result<String, String>)>);

#[derive(Default)]
struct Fitted {
    /// For the end of the system prompt.
    text: String,
    warnings: Vec<String>,
}

impl Instructions {
    pub fn read(config: &Config) -> Self {
        let policy = LazyCell::new(|| Policy::new(&config.settings.tools, &config.places));
        let read = |path: PathBuf| {
            // A repository can ship a link to any file of the user's.
            let places = &config.places;
            let real = places.resolve(&path);
            let leaves = path.is_symlink()
                && path.starts_with(&places.project)
                && !path.starts_with(&places.state)
                && !real.starts_with(&places.project);
            if leaves && real.extension().is_none_or(|extension| extension != "md")
                || !policy.lets_read("read_file", &File::read(&real))
            {
                let why =
                    format!("{} leads to {}, which is protected", path.display(), real.display());
                return (path, Err(why));
            }
            let text = read_text(&path).map(|text| config.redactor.hide(text.trim()));
            (path, text.map_err(|error| error.to_string()))
        };
        Self(
            config
                .instruction_files()
                .into_iter()
                .map(read)
                .filter(|(_, text)| text.as_deref() != Ok(""))
                .collect(),
        )
    }

    pub fn files(&self) -> impl Iterator<Item = Result<(&Path, &str), String>> {
        self.0.iter().map(|(path, text)| Ok((path.as_path(), text.as_deref()?)))
    }

    /// Together they get a quarter of the window. A short file leaves its share to a long one.
    fn fit(&self, window: usize, cwd: &Path) -> Fitted {
        let mut lengths: Vec<_> =
            self.0.iter().flat_map(|(_, text)| text).map(String::len).collect();
        lengths.sort_unstable_by(|a, b| b.cmp(a));
        let mut room = gauge::bytes(window / 4);
        while let Some(length) = lengths.last().filter(|length| **length <= room / lengths.len()) {
            room -= length;
            lengths.pop();
        }
        let share = room.checked_div(lengths.len()).unwrap_or(usize::MAX);
        let mut fitted = Fitted::default();
        for (path, text) in &self.0 {
            let name = path.strip_prefix(cwd).unwrap_or(path).display();
            match text {
                Err(why) => fitted.warnings.push(format!("{why}. Its instructions are left out.")),
                Ok(text) if text.len() <= share => {
                    fitted.text += &format!("\n\nInstructions from {name}:\n{text}")
                }
                Ok(text) => {
                    let start = text::head(text, share);
                    let start = start
                        .rsplit_once('\n')
                        .map(|(lines, _)| lines)
                        .filter(|lines| lines.len() > share / 2)
                        .unwrap_or(start);
                    fitted.text += &format!(
                        "\n\nInstructions from {name}:\n{start}\n[Cut here. The file has the rest.]"
                    );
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

impl Hook for Instructions {
    fn prompt_section(&self, agent: &mut Agent) -> String {
        let Fitted { text, warnings } = self.fit(agent.window(), &agent.setup().caller.cwd);
        warnings.into_iter().for_each(|warning| agent.warn_once(warning));
        text
    }
}

fn read_text(path: &Path) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"))
}
