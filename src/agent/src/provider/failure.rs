//! Reads a server's refusal, whatever its envelope, and says what can be done about it.

use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;
use stratum_kit::text;

use super::wire::number;

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceed_context_size",
    "contextwindowexceeded",
    "context length",
    "context size",
    "context window",
    "context shift is disabled",
    "n_keep",
    "prompt is too long",
    "maximum model length",
    "exceeds the maximum number of tokens",
    // Ollama, once it has silently dropped the start of the conversation.
    "no user query found",
];
const OUT_OF_QUOTA: &[&str] =
    &["insufficient_quota", "insufficient credits", "insufficient balance"];
/// These come with a 500, and will come again.
const PERMANENT: &[&str] =
    &["system message", "template", "jinja", "grammar", "tool call arguments", "must alternate"];

/// Words in a refusal, and what the user can do.
const HINTS: &[(&str, &str)] = &[
    ("does not support tools", "Choose a model that supports tool calls, or set toolMode to auto."),
    ("--jinja", "Start llama-server with --jinja."),
    (
        "enable-auto-tool-choice",
        "Start vLLM with --enable-auto-tool-choice and a --tool-call-parser.",
    ),
    ("content_filter", "The provider's content filter refused the request."),
    ("no user query found", super::window::OLLAMA_FIX),
    ("model", "See the server's models with `stratum provider models`."),
];

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
    /// All that the server said, in lower case, for matching.
    pub body: String,
    /// It is in words that we do not know, so a smaller request may get through.
    pub is_unexplained: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Nothing listens there.
    Unreachable,
    /// Trying again may help.
    Transient {
        retry_after: Option<Duration>,
    },
    Loading,
    Overflow(Overflow),
    /// The server objects to something in the request.
    BadRequest,
    /// It objects to an image.
    Image,
    Unauthorised,
    Rejected,
}

/// The token counts that the server named.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overflow {
    pub window: Option<usize>,
    pub prompt: Option<usize>,
    /// The prompt may be longer than `prompt`.
    pub is_lower_bound: bool,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), body: String::new(), is_unexplained: false }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(Kind::Transient { retry_after: None }, message)
    }

    pub fn rejected(message: impl Into<String>) -> Self {
        Self::new(Kind::Rejected, message)
    }

    /// The model's template has no tool calls.
    pub fn refuses_tools(&self) -> bool {
        self.body.contains("does not support tools")
    }

    /// For a request that had some.
    pub fn refuses_images(&self) -> bool {
        let is_about_them = ["image", "multimodal", "multi-modal", "support vision"]
            .iter()
            .any(|word| self.body.contains(word));
        // A strict template's complaint quotes the message that it did not expect.
        let is_about_roles = self.body.contains("role") && self.body.contains("after");
        is_about_them && !is_about_roles && (self.is_unexplained || self.kind == Kind::Rejected)
    }

    /// An error inside a reply that began with 200.
    pub fn in_stream(error: &Value) -> Self {
        let status = [&error["error"]["code"], &error["code"], &error["error"]["status"]]
            .into_iter()
            .find_map(number);
        let status = status.filter(|status| (400..600).contains(status));
        let is_ours = error["error"]["type"] == "invalid_request_error";
        Self::from_http(
            status.unwrap_or(if is_ours { 400 } else { 500 }) as u16,
            &error.to_string(),
            None,
        )
    }

    pub fn from_http(status: u16, body: &str, retry_after: Option<Duration>) -> Self {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let lower =
            if json.is_null() { body.to_lowercase() } else { json.to_string().to_lowercase() };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let kind = match status {
            _ if says(OUT_OF_QUOTA) => Kind::Rejected,
            401 | 403 => Kind::Unauthorised,
            // It is over the limit for a whole minute, so no wait would help.
            429 if lower.contains("request too large") => Kind::Overflow(Overflow::default()),
            429 => Kind::Transient { retry_after: retry_after.or_else(|| named_wait(&lower)) },
            _ if status == 413 || says(OVERFLOW) => Kind::Overflow(Overflow::read(&lower)),
            503 if lower.contains("loading model") => Kind::Loading,
            400 | 422 => Kind::BadRequest,
            500.. if says(PERMANENT) => Kind::BadRequest,
            408 | 409 | 425 | 500 | 502.. => Kind::Transient { retry_after },
            _ => Kind::Rejected,
        };
        let hint = HINTS
            .iter()
            .find(|(words, _)| lower.contains(words) && (*words != "model" || status == 404));
        let hint = hint.map(|(_, hint)| *hint).or(match status {
            301 | 302 | 307 | 308 => Some("It redirects elsewhere, where the headers are not sent. Set baseUrl to the new address."),
            401 | 403 => Some("Check the provider's apiKey."),
            404 | 405 => Some("Check the provider's baseUrl: it usually ends in /v1."),
            _ => None,
        });
        let said = words(&json).map_or(body.trim().into(), String::from);
        let said = upstream_words(&json).map_or(said.clone(), |reason| format!("{said}: {reason}"));
        let said = text::ellipsis(&said.split_whitespace().collect::<Vec<_>>().join(" "), 400)
            .into_owned();
        let colon = if said.is_empty() { "" } else { ": " };
        let message = match hint {
            Some(hint) => format!("HTTP {status}{colon}{}. {hint}", said.trim_end_matches('.')),
            None => format!("HTTP {status}{colon}{said}"),
        };
        let is_unexplained = matches!(status, 400 | 422 | 500)
            && matches!(kind, Kind::BadRequest | Kind::Transient { .. })
            && hint.is_none();
        Self { kind, message, body: lower, is_unexplained }
    }
}

fn words(error: &Value) -> Option<&str> {
    let places = [
        &error["error"]["message"],
        &error["error"],
        &error["message"],
        &error["detail"],
        &error[0]["error"]["message"],
        error,
    ];
    places.into_iter().find_map(Value::as_str)
}

/// OpenRouter passes on the refusal of the provider behind it, mostly as JSON in a string.
fn upstream_words(error: &Value) -> Option<String> {
    let raw = Some(&error["error"]["metadata"]["raw"]).filter(|raw| !raw.is_null())?;
    let parsed = raw.as_str().and_then(|text| serde_json::from_str(text).ok());
    let raw = parsed.as_ref().unwrap_or(raw);
    Some(words(raw).map_or(raw.to_string(), String::from))
}

/// Gemini sends no `Retry-After`, and says how long in the body.
fn named_wait(body: &str) -> Option<Duration> {
    let pattern = ascii(r#"(?:retrydelay":"|(?:retry|try again) in )([\d.]+) ?(ms|s)"#)?;
    let (_, [amount, unit]) = pattern.captures(body.as_bytes())?.extract();
    let amount: f64 = str::from_utf8(amount).ok()?.parse().ok()?;
    Duration::try_from_secs_f64(if unit == b"ms" { amount / 1000.0 } else { amount }).ok()
}

impl Overflow {
    fn read(body: &str) -> Self {
        static WINDOW: LazyLock<Option<Regex>> = LazyLock::new(|| {
            ascii(
                r#"(?:n_ctx|(?:context|model) (?:length|size|window)(?: is| of)?(?: only)?|tokens >|tokens allowed)[":( ]+(\d+)"#,
            )
        });
        static PROMPT: LazyLock<Option<Regex>> = LazyLock::new(|| {
            ascii(
                r#"(?:n_prompt_tokens|n_keep|resulted in|too long|request)[":( ]+(\d+)|(\d+) (?:of text input|input tokens|in the messages)"#,
            )
        });
        let find = |pattern: &Option<Regex>| {
            let digits =
                pattern.as_ref()?.captures(body.as_bytes())?.iter().skip(1).flatten().next()?;
            str::from_utf8(digits.as_bytes())
                .ok()?
                .parse::<u32>()
                .ok()
                .filter(|&tokens| tokens > 0)
                .map(|tokens| tokens as usize)
        };
        Self {
            window: find(&WINDOW),
            prompt: find(&PROMPT),
            is_lower_bound: body.contains("at least"),
        }
    }
}

fn ascii(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

/// Seconds, or an HTTP date.
pub fn retry_after(header: &str) -> Option<Duration> {
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
        Some(jiff::Timestamp::now().duration_until(date).try_into().unwrap_or_default())
    };
    header
        .trim()
        .parse()
        .ok()
        .map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default())
        .or_else(until_date)
}
