//! Whether a request wants something changed.
//!
//! In the conversation, a small model edits a file when it is greeted, and says "done" with no call.
//! Asked this one thing apart, it can tell.

use stratum_kit::text;
use stratum_protocol::message::Message;

use super::Coach;
use crate::provider::Request;
use crate::{gauge, prompt};

const REQUEST_CHARS: usize = 300;
const VERDICT_TOKENS: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Intent {
    #[default]
    Unknown,
    Change,
    /// It has a question mark, and may still be a polite order.
    Question,
    Talk,
}

impl Coach<'_> {
    pub async fn intent_of(&self, request: &str) -> Intent {
        if request.contains(['?', '？']) {
            return Intent::Question;
        }
        if !self.agent.setup.router.active().is_small() || self.agent.authority().is_read_only() {
            return Intent::Unknown;
        }
        let content = format!(
            "{}\n\n{}",
            text::fenced(&text::ellipsis(request, REQUEST_CHARS)),
            prompt::WHICH_INTENT
        );
        let request = Request {
            system: prompt::SORTER,
            tokens: gauge::tokens(content.len()),
            history: &[Message::user(content)],
            max_tokens: Some(VERDICT_TOKENS),
            ..Request::default()
        };
        let Ok(verdict) = self.agent.setup.router.complete_aside(&request, None).await else {
            return Intent::Unknown;
        };
        self.agent.account(verdict.usage.unwrap_or_default());
        match verdict.text.to_lowercase() {
            word if word.contains("change") => Intent::Change,
            word if word.contains("talk") => Intent::Talk,
            _ => Intent::Unknown,
        }
    }

    pub(super) fn wants_words(&self) -> bool {
        matches!(self.agent.tools.intent, Intent::Question | Intent::Talk)
    }
}
