//! Searches one project's sessions. The index is brought up to date here and nowhere else.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use stratum_index::Corpus;
use stratum_kit::{files, text};
use stratum_protocol::message::Message;

use crate::{Store, Summary};

/// Of each tool result. Whole files would drown what was said about them.
const INDEXED_RESULT_BYTES: usize = 2000;

#[derive(Serialize)]
pub struct Found {
    #[serde(flatten)]
    pub summary: Summary,
    pub excerpt: String,
}

struct ProjectSessions<'a> {
    store: &'a Store,
    versions: BTreeMap<String, String>,
}

impl Store {
    /// Best first.
    pub fn search(&self, project: &Path, query: &str, limit: usize) -> Result<Vec<Found>> {
        let mut summaries: BTreeMap<_, _> =
            self.in_project(project).map(|summary| (summary.header.id.clone(), summary)).collect();
        let version = |id: &String| {
            let metadata = self.path(id).metadata().ok()?;
            Some((id.clone(), format!("{} {:?}", metadata.len(), metadata.modified().ok()?)))
        };
        let corpus = ProjectSessions {
            store: self,
            versions: summaries.keys().filter_map(version).collect(),
        };
        // If the folder cannot be made, the search runs in memory.
        files::create_private_dir(&self.indexes()).ok();
        let dir = self
            .indexes()
            .join(format!("{:08x}", crc32fast::hash(project.as_os_str().as_encoded_bytes())));
        let hits = stratum_index::search(&dir, &corpus, query, limit)?;
        Ok(hits
            .into_iter()
            .filter_map(|hit| {
                Some(Found { summary: summaries.remove(&hit.id)?, excerpt: hit.excerpt })
            })
            .collect())
    }
}

impl Corpus for ProjectSessions<'_> {
    fn versions(&self) -> &BTreeMap<String, String> {
        &self.versions
    }

    fn text(&self, id: &str) -> String {
        let mut words = String::new();
        for message in self.store.load(id).map(|session| session.transcript).unwrap_or_default() {
            let room = if matches!(message, Message::Tool { .. }) {
                INDEXED_RESULT_BYTES
            } else {
                usize::MAX
            };
            words.extend([text::head(&message.content(), room), "\n"]);
            words.extend(
                message
                    .calls()
                    .iter()
                    .flat_map(|call| [text::head(&call.arguments, INDEXED_RESULT_BYTES), "\n"]),
            );
        }
        words
    }
}
