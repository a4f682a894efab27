//! The hub's tokens: the owner's, which is stored as it is, and the named ones, of which only a hash is.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use stratum_hub::bus::{Grant, Servers};
use stratum_hub::config::Places;
use stratum_kit::files::{self, Access};
use stratum_kit::versioned;

/// What rules, the audit log and metrics call the token that reaches everything.
pub const OWNER: &str = "owner";
const OWNER_VARIABLE: &str = "STRATUM_MCP_TOKEN";
const VERSION: u32 = 1;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Token {
    pub name: String,
    pub sha256: String,
    /// `None` for every external server.
    pub only: Option<Vec<String>>,
    pub read_only: bool,
    /// It may see the metrics of every token.
    pub metrics: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

/// `mcp-tokens.json`.
pub struct Store(pub PathBuf);

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Book {
    schema_version: u32,
    tokens: Vec<Token>,
}

impl Token {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= Timestamp::now())
    }

    pub fn grant(&self) -> Grant {
        Grant {
            token: Some(self.name.clone()),
            servers: self.only.clone().map_or(Servers::External, Servers::Only),
            read_only: self.read_only,
        }
    }
}

impl Store {
    pub fn of(places: &Places) -> Self {
        Self(places.state.join("mcp-tokens.json"))
    }

    pub fn read(&self) -> Result<Vec<Token>> {
        let remedy = "mend it, or delete it and add the tokens again";
        let book: Option<Book> = versioned::read(&self.0, VERSION, remedy)?;
        Ok(book.map(|book| book.tokens).unwrap_or_default())
    }

    pub fn change(&self, change: impl FnOnce(&mut Vec<Token>) -> Result<()>) -> Result<()> {
        let _turn = files::lock_beside(&self.0)?;
        let mut tokens = self.read()?;
        change(&mut tokens)?;
        let book = serde_json::to_vec_pretty(&Book { schema_version: VERSION, tokens })?;
        Ok(files::write(&self.0, &book, Access::Private)?)
    }
}

pub fn new_secret() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

/// A secret is random and long, so a quick hash with no salt is enough.
pub fn hash(secret: &str) -> String {
    BASE64_STANDARD.encode(Sha256::digest(secret))
}

/// The variable's, or else the stored one, which is made if there is none.
pub fn of_owner(places: &Places) -> Result<String> {
    if let Some(token) = std::env::var(OWNER_VARIABLE).ok().filter(|token| !token.trim().is_empty())
    {
        return Ok(token.trim().into());
    }
    let state = &places.state;
    let file = places.hub_token();
    if !file.exists() {
        files::create_private_dir(state)?;
        let mut draft = tempfile::NamedTempFile::new_in(state)?;
        writeln!(draft, "{}", new_secret())?;
        match draft.persist_noclobber(&file) {
            // Another Stratum got there first.
            Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {}
            saved => drop(saved.with_context(|| format!("cannot write {}", file.display()))?),
        }
    }
    let token = fs_err::read_to_string(&file)?.trim_start_matches('\u{FEFF}').trim().to_owned();
    ensure!(!token.is_empty(), "{} is empty. Delete it, and a new token is made.", file.display());
    Ok(token)
}
