//! One entry of `tools.permissions`: `tool`, `tool(pattern)` or `tool(ssh:alias:pattern)`, perhaps after `token:name:`.

use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};
use stratum_kit::files::{expand_tilde, with_slashes};
use stratum_kit::host::PREFIX;

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema, Serialize)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Rule {
    pub text: String,
    pub(crate) token: Option<GlobMatcher>,
    pub(crate) tool: GlobMatcher,
    pub(crate) host: Option<GlobMatcher>,
    pub(crate) pattern: Option<String>,
    /// The same, for a tool that takes a path.
    pub(crate) path: Option<PathPattern>,
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = || {
            format!(
                "\"{text}\" is not a rule; write one like exec(git push *), read_file(secrets/**) or mcp__db__*"
            )
        };
        let (token, call) = match text.trim().strip_prefix("token:") {
            Some(rest) => {
                rest.split_once(':').map(|(token, call)| (Some(token), call)).ok_or_else(wrong)?
            }
            None => (None, text.trim()),
        };
        let (tool, inner) = match call.split_once('(') {
            Some((tool, rest)) => (
                tool.trim(),
                rest.strip_suffix(')')
                    .map(str::trim)
                    .filter(|inner| !inner.is_empty())
                    .ok_or_else(wrong)?,
            ),
            None => (call.trim(), ""),
        };
        let (host, pattern) = match inner.strip_prefix(PREFIX) {
            Some(rest) => rest
                .split_once([':', ' '])
                .map_or((Some(rest), ""), |(host, pattern)| (Some(host), pattern.trim())),
            None => (None, inner),
        };
        if tool.is_empty()
            || !tool.chars().all(|char| char.is_ascii_alphanumeric() || "_-*?".contains(char))
        {
            return Err(wrong());
        }
        let pattern = Some(pattern).filter(|pattern| !matches!(*pattern, "" | "*"));
        Ok(Self {
            token: token.map(|token| glob(token, false).ok_or_else(wrong)).transpose()?,
            tool: glob(tool, false).ok_or_else(wrong)?,
            host: host.map(|host| glob(host, false).ok_or_else(wrong)).transpose()?,
            pattern: pattern.map(String::from),
            path: pattern.map(PathPattern::new),
            text,
        })
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.text
    }
}

/// As in `.gitignore`: a bare name is found at any depth, and a folder holds all that is in it.
#[derive(Clone, Debug)]
pub struct PathPattern {
    glob: Option<GlobMatcher>,
    pub(crate) is_absolute: bool,
    is_anywhere: bool,
}

impl PathPattern {
    pub fn new(pattern: &str) -> Self {
        let whole = with_slashes(expand_tilde(Path::new(pattern)));
        let plain = whole.trim_start_matches("./").trim_end_matches("/**").trim_end_matches('/');
        let plain = if whole.trim_end_matches('/').contains('/') {
            plain.into()
        } else {
            format!("**/{plain}")
        };
        Self {
            glob: glob(&plain, true),
            is_absolute: Path::new(&plain).is_absolute(),
            is_anywhere: plain.starts_with("**"),
        }
    }

    /// A relative pattern starts at the project.
    pub fn holds(&self, path: &Path, project: &Path) -> bool {
        let path = match path.strip_prefix(project) {
            Ok(inside) if !self.is_absolute => inside,
            _ if self.is_absolute || self.is_anywhere || path.is_relative() => path,
            _ => return false,
        };
        self.glob.as_ref().is_some_and(|glob| path.ancestors().any(|path| glob.is_match(path)))
    }
}

fn glob(pattern: &str, is_path: bool) -> Option<GlobMatcher> {
    Some(GlobBuilder::new(pattern).literal_separator(is_path).build().ok()?.compile_matcher())
}
