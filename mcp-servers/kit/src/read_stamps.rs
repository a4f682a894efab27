//! Each file as an agent last saw it, so that it cannot overwrite someone else's later change.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::{Caller, lock};

/// Tells one content of a file from another. Session files store it.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Stamp {
    pub bytes: u64,
    pub crc: u32,
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct FileKey {
    /// The alias of its SSH host. `None` for this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// As text, since JSON cannot hold a name that is not Unicode.
    pub path: String,
}

/// The `fs` server keeps it up to date, and a session saves and restores its own part.
#[derive(Clone, Default)]
pub struct ReadStamps(Arc<Mutex<HashMap<String, SessionStamps>>>);

#[derive(Default)]
struct SessionStamps {
    /// By the subagent that read the file, if one did.
    stamps: HashMap<(Option<String>, FileKey), Stamp>,
    /// The main agent's, since they were last taken.
    unsaved: HashMap<FileKey, Stamp>,
}

impl ReadStamps {
    pub fn get(&self, caller: &Caller, file: FileKey) -> Option<Stamp> {
        lock(&self.0).get(&caller.session)?.stamps.get(&(caller.subagent.clone(), file)).copied()
    }

    pub fn set(&self, caller: &Caller, file: FileKey, stamp: Stamp) {
        let mut sessions = lock(&self.0);
        let session = sessions.entry(caller.session.clone()).or_default();
        let old = session.stamps.insert((caller.subagent.clone(), file.clone()), stamp);
        if caller.subagent.is_none() && old != Some(stamp) {
            session.unsaved.insert(file, stamp);
        }
    }

    pub fn take_unsaved(&self, session: &str) -> HashMap<FileKey, Stamp> {
        let mut sessions = lock(&self.0);
        sessions
            .get_mut(session)
            .map(|session| std::mem::take(&mut session.unsaved))
            .unwrap_or_default()
    }

    /// Replaces all that is known of `session`.
    pub fn restore(&self, session: &str, saved: HashMap<FileKey, Stamp>) {
        let stamps = saved.into_iter().map(|(file, stamp)| ((None, file), stamp)).collect();
        lock(&self.0).insert(session.into(), SessionStamps { stamps, unsaved: HashMap::new() });
    }

    pub fn forget(&self, session: &str) {
        lock(&self.0).remove(session);
    }
}
