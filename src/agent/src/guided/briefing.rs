//! What a guided model is shown before a request: the project's files, and those that the request is about.

use indexmap::IndexSet;
use stratum_kit::{Caller, Excerpt};
use stratum_protocol::message::Message;

use super::Coach;
use super::{Intent, clues};
use crate::{UserCall, prompt};
use stratum_hub::bus::Approver;
use stratum_hub::policy::Verdict;

const MAX_LISTED: usize = 40;
/// A project with no more files is shown whole when the request names none of them.
const MAX_ATTACHED: usize = 6;
const MAX_ATTACHED_BYTES: usize = 4000;
/// Room for the longest list that a search gives.
const LISTING_BYTES: usize = 4 << 20;
/// Of the request. Piped input follows them.
const MAX_WORDS: usize = 500;

impl Coach<'_> {
    pub async fn briefing(&self, request: &str) -> Option<String> {
        let caller = Caller { output_limit: LISTING_BYTES, ..self.agent.setup.caller.clone() };
        let listing = self
            .look_unasked(self.agent.setup.file_calls.list_all.clone(), caller)
            .await
            .unwrap_or_default();
        let files: Vec<_> = listing
            .lines()
            .filter(|line| self.agent.setup.caller.cwd.join(line).is_file())
            .collect();
        let is_first =
            !self.agent.history.iter().any(|message| matches!(message, Message::Assistant { .. }));
        let mut parts = Vec::from_iter((is_first && !files.is_empty()).then(|| overview(&files)));

        let mut paths = named(request, &files, &self.agent.setup.caller);
        if paths.is_empty() && is_first && files.len() <= MAX_ATTACHED {
            paths.extend(&files);
        } else if paths.is_empty() {
            let mut likely = clues::named_alike(request, &files);
            likely.extend(self.with_identifiers(request, &files).await);
            // A model that is to change something edits whichever file it is shown.
            if likely.is_empty() && is_first && self.agent.tools.intent != Intent::Change {
                likely.extend(files.iter().filter(|file| is_readme(file)));
            }
            paths.extend(likely);
        }
        let mut room = MAX_ATTACHED_BYTES.min(self.agent.window());
        for path in paths.into_iter().take(MAX_ATTACHED) {
            let call = (self.agent.setup.file_calls.attach)(path, &self.agent.setup.caller.cwd);
            let introduces = is_readme(path) && self.agent.tools.intent != Intent::Change;
            let excerpt = if introduces { Excerpt::ToIntroduce } else { Excerpt::ToShow };
            let caller = self.agent.setup.caller.clone().with_handle(excerpt(request.into()));
            if let Some(shown) =
                self.look_unasked(call, caller).await.filter(|shown| shown.len() <= room)
            {
                room -= shown.len();
                parts.push(shown);
            }
        }
        if self.agent.tools.intent == Intent::Talk {
            parts.push(prompt::ONLY_TALK.into());
        }
        (!parts.is_empty()).then(|| parts.join("\n\n"))
    }

    /// The files that have a name of the request, such as `page_size` for "the page size", if they are few.
    async fn with_identifiers<'a>(&self, request: &str, files: &[&'a str]) -> Vec<&'a str> {
        let Some(pattern) = clues::identifier_pattern(request) else { return Vec::new() };
        let search = (self.agent.setup.file_calls.find)(&pattern);
        let found =
            self.look_unasked(search, self.agent.setup.caller.clone()).await.unwrap_or_default();
        let found: Vec<_> = found.lines().take(clues::MAX_FILES + 1).collect();
        let is_found = |file: &&str| found.len() <= clues::MAX_FILES && found.contains(file);
        files.iter().copied().filter(is_found).collect()
    }

    /// Nobody asked for this call, so it is left out if it needs consent.
    pub(super) async fn look_unasked(&self, call: UserCall, caller: Caller) -> Option<String> {
        let authority = self.agent.authority().asking(Approver::default());
        let verdict = self
            .agent
            .setup
            .bus
            .explain(call.tool, call.arguments.clone(), caller.clone(), &authority)
            .await;
        let Ok(Verdict::Allow(_)) = verdict else { return None };
        self.look(call, caller, &authority).await.ok()
    }
}

fn is_readme(path: &str) -> bool {
    path.to_lowercase().starts_with("readme")
}

/// Every file, or else what is at the top.
fn overview(files: &[&str]) -> String {
    let shown: IndexSet<_> = match files.len() {
        ..=MAX_LISTED => files.iter().copied().collect(),
        _ => files.iter().filter_map(|file| file.split_inclusive('/').next()).collect(),
    };
    let more = (shown.len() > MAX_LISTED).then_some("and more");
    let shown: Vec<_> = shown.into_iter().take(MAX_LISTED).chain(more).collect();
    format!("Files in the project: {}", shown.join(", "))
}

/// By its path, or by the end of it.
fn named<'a>(request: &'a str, files: &[&'a str], caller: &Caller) -> IndexSet<&'a str> {
    let words = request.split(|char: char| char.is_whitespace() || "\"'`,;:()?!@".contains(char));
    let words = words.map(|word| word.trim_end_matches('.')).filter(|word| !word.is_empty());
    let mut paths = IndexSet::new();
    for word in words.take(MAX_WORDS) {
        if caller.resolve(word).is_file() {
            paths.insert(word);
        } else if word.contains('.') {
            paths.extend(files.iter().filter(|file| {
                file.strip_suffix(word).is_some_and(|folder| folder.ends_with('/'))
            }));
        }
    }
    paths.extend(files.iter().filter(|file| file.contains(' ') && request.contains(**file)));
    paths
}
