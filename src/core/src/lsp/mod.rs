//! Asks language servers what an edit has broken.

mod client;
mod presets;
mod wire;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use stratum_hub::config::Config;
use stratum_hub::config::settings::Lsp;
use stratum_kit::{Confinement, ProcessTree, program, text};
use stratum_shell::sandbox;
use tokio::sync::Mutex;
use tokio::time::timeout;

use client::Client;
use presets::Spec;

const MAX_SOURCE_BYTES: u64 = 2 << 20;
const MESSAGE_CHARS: usize = 300;

pub struct LanguageServers {
    pub servers: Vec<Server>,
    pub warnings: Vec<String>,
    settings: Lsp,
    project: PathBuf,
    withheld: Vec<OsString>,
    /// A server runs the project's code, which the model can write.
    confinement: Option<Confinement>,
}

pub struct Server {
    pub spec: Spec,
    /// `None` until its first use. One that could not start is not tried again.
    client: Mutex<Option<Result<Client, String>>>,
}

/// A file's text before an edit, if it had one, and after.
pub struct Edit<'a> {
    pub path: &'a Path,
    pub old: Option<&'a str>,
    pub new: &'a str,
}

impl LanguageServers {
    pub fn new(config: &Config, confinement: Option<Confinement>) -> Self {
        let (specs, warnings) = presets::specs(&config.settings.lsp);
        Self {
            withheld: if specs.is_empty() { Vec::new() } else { config.secret_variables() },
            servers: specs
                .into_iter()
                .map(|spec| Server { spec, client: Mutex::default() })
                .collect(),
            settings: config.settings.lsp.clone(),
            project: config.places.project.clone(),
            warnings,
            confinement,
        }
    }

    pub fn of(&self, path: &Path) -> Vec<&Server> {
        self.servers
            .iter()
            .filter(|server| path.starts_with(&self.project) && server.spec.takes(path))
            .collect()
    }

    /// A line for each problem that the old text did not have. A timeout is a failure, and never an empty list.
    pub async fn new_problems(&self, server: &Server, edit: &Edit<'_>) -> Result<Vec<String>> {
        let mut slot = server.client.lock().await;
        slot.take_if(|client| client.as_ref().is_ok_and(Client::is_gone));
        let limit = if slot.is_none() {
            self.settings.startup_timeout_ms
        } else {
            self.settings.timeout_ms
        };
        let limit = Duration::from_millis(limit.get());
        let client = match &mut *slot {
            Some(client) => client,
            None => slot.insert(
                within(limit, self.start(&server.spec))
                    .await
                    .map_err(|error| format!("it did not start: {error:#}")),
            ),
        };
        let client = client.as_mut().map_err(|why| anyhow!(why.clone()))?;
        let mut earlier = match edit.old {
            Some(old) => within(limit, client.check(edit.path, old, false)).await?,
            None => Vec::new(),
        };
        let mut now = within(limit, client.check(edit.path, edit.new, true)).await?;
        now.retain(|problem| {
            problem["severity"].as_u64().unwrap_or(1) <= self.settings.severity as u64
        });
        // An edit moves lines, so a problem is known again by its words: first on a line of the same text, then anywhere.
        let old = edit.old.unwrap_or_default();
        for needs_same_line in [true, false] {
            now.retain(|problem| {
                let is_same = |other: &Value| {
                    other["message"] == problem["message"]
                        && (!needs_same_line || line_of(other, old) == line_of(problem, edit.new))
                };
                earlier.iter().position(is_same).map(|index| earlier.swap_remove(index)).is_none()
            });
        }
        let most = self.settings.max_diagnostics.get();
        let more = (now.len() > most).then(|| format!("and {} more", now.len() - most));
        Ok(now.iter().take(most).map(describe).chain(more).collect())
    }

    pub async fn stop(&self) {
        for server in &self.servers {
            server.client.lock().await.take();
        }
    }

    async fn start(&self, Spec { words, settings, .. }: &Spec) -> Result<Client> {
        let mut command = program::command(&words[0], &self.project);
        for name in &self.withheld {
            command.env_remove(name);
        }
        command.args(&words[1..]).envs(&settings.env).current_dir(&self.project);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let spawn =
            || ProcessTree::spawn(command).with_context(|| format!("cannot run {}", words[0]));
        let mut process = match &self.confinement {
            Some(confinement) => sandbox::within(confinement, spawn)?,
            None => spawn()?,
        };
        process.tether()?;
        Client::start(process, &self.project, &settings.initialization_options).await
    }
}

/// `None` for a file that is missing, or too large to be source code.
pub fn read_source(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES)?;
    Some(encoding_rs::UTF_8.decode(&std::fs::read(path).ok()?).0.into())
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(limit, work)
        .await
        .map_err(|_| anyhow!("it gave no answer within {} ms", limit.as_millis()))?
}

/// From 0.
fn start(problem: &Value, part: &str) -> usize {
    problem["range"]["start"][part]
        .as_u64()
        .map_or(0, |number| number.min(u32::MAX.into()) as usize)
}

fn line_of<'a>(problem: &Value, source: &'a str) -> Option<&'a str> {
    source.lines().nth(start(problem, "line"))
}

fn describe(problem: &Value) -> String {
    let message = text::one_line(problem["message"].as_str().unwrap_or_default(), MESSAGE_CHARS);
    let kind = if problem["severity"] == 2 { "warning" } else { "error" };
    format!("{}:{} {kind}: {message}", start(problem, "line") + 1, start(problem, "character") + 1)
}
