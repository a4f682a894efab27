//! What one process holds: its workspaces, and its open sessions.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use futures::future::join_all;
use stratum_hub::bus::Scope;
use stratum_hub::config::{Config, Places};
use stratum_kit::{Redactor, lock};
use stratum_protocol::Opening;
use stratum_sessions::Store;

use crate::session::{self, Handle, Options};
use crate::workspace::{self, Workspace, WorkspaceSlot};

pub struct Runtime {
    state: PathBuf,
    store: Store,
    /// It knows the secrets of every workspace.
    redactor: Redactor,
    scope: Scope,
    /// By working directory.
    workspaces: Mutex<HashMap<PathBuf, WorkspaceSlot>>,
    sessions: Mutex<Vec<Handle>>,
}

/// Where a session works.
pub struct Location {
    pub places: Places,
    /// The whole id of the session to resume.
    pub id: Option<String>,
    /// For the user, if the session began somewhere else.
    pub note: Option<String>,
}

/// It needs no config, so a front end can load that of the right project first.
pub fn locate(opening: &Opening, here: Places) -> Result<Location> {
    let store = Store::new(&here.state, Redactor::default());
    let header = match opening {
        Opening::New => return Ok(Location { places: here, id: None, note: None }),
        Opening::Resume(wanted) => match store.find(wanted) {
            Ok(id) => store.summary(&id)?.header,
            Err(error) => {
                let mut named = store
                    .in_project(&here.project)
                    .filter(|summary| !wanted.is_empty() && summary.title == *wanted);
                named.next().ok_or(error)?.header
            }
        },
        Opening::Latest => {
            let latest = store.in_project(&here.project).next();
            let project = here.project.display();
            latest.with_context(|| format!("{project} has no session to continue. See the others with `stratum sessions list`."))?.header
        }
    };
    let home = header.project.display();
    let (places, note) =
        if header.belongs_to(&here.project) || header.project.as_os_str().is_empty() {
            (here, None)
        } else if header.project.is_dir() {
            (
                Places::new(&here.state, here.resolve(&header.project)),
                Some(format!("This session belongs to the project {home}, and works there.")),
            )
        } else {
            let note = format!(
                "This session's project {home} no longer exists, so it works in {}.",
                here.cwd.display()
            );
            (here, Some(note))
        };
    Ok(Location { places, id: Some(header.id), note })
}

impl Runtime {
    /// Starts the first workspace. The others start when a session is opened in them, if they are trusted.
    pub fn start(config: Config, scope: Scope) -> Result<Self> {
        let runtime = Self {
            state: config.places.state.clone(),
            store: workspace::store(&config),
            redactor: config.redactor.clone(),
            scope,
            workspaces: Mutex::default(),
            sessions: Mutex::default(),
        };
        runtime.add_workspace(config)?;
        Ok(runtime)
    }

    /// A session that is already open gives its handle again, with the options that it was opened with.
    pub async fn open(&self, options: Options) -> Result<Handle> {
        let Location { places, id, note } =
            locate(&options.opening, Places::new(&self.state, options.cwd.clone()))?;
        let open = id
            .as_ref()
            .filter(|_| !options.fork)
            .and_then(|id| self.sessions().into_iter().find(|handle| handle.id() == id));
        if let Some(handle) = open {
            return Ok(handle);
        }
        let known = lock(&self.workspaces).get(&places.cwd).cloned();
        let mut notes = Vec::from_iter(note);
        let slot = match known {
            Some(slot) => slot,
            None => {
                let config = Config::load(places)?;
                notes.extend(config.warnings.iter().cloned());
                self.add_workspace(config)?
            }
        };
        let handle = session::open(slot, self.store.clone(), id, options, notes).await?;
        lock(&self.sessions).push(handle.clone());
        Ok(handle)
    }

    /// Of the workspaces' profiles, and of rules that would protect nothing.
    pub fn warnings(&self) -> Vec<String> {
        self.workspaces().iter().flat_map(|workspace| workspace.warnings()).collect()
    }

    /// Whether the session has a file.
    pub fn is_saved(&self, id: &str) -> bool {
        self.store.summary(id).is_ok()
    }

    /// Stops and saves every session, and ends all that the workspaces started.
    pub async fn close(&self) {
        join_all(self.sessions().iter().map(Handle::close)).await;
        join_all(self.workspaces().iter().map(|workspace| workspace.close())).await;
    }

    fn add_workspace(&self, mut config: Config) -> Result<WorkspaceSlot> {
        config.share_redactor(&self.redactor);
        let cwd = config.places.cwd.clone();
        let slot = WorkspaceSlot::new(Workspace::start(config, self.scope.clone())?);
        lock(&self.workspaces).insert(cwd, slot.clone());
        Ok(slot)
    }

    fn workspaces(&self) -> Vec<Arc<Workspace>> {
        lock(&self.workspaces).values().map(|slot| slot.borrow().clone()).collect()
    }

    fn sessions(&self) -> Vec<Handle> {
        let mut sessions = lock(&self.sessions);
        sessions.retain(Handle::is_open);
        sessions.clone()
    }
}
