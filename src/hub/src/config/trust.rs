//! What the user has granted to each project: its settings, and the calls that are always allowed.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use stratum_kit::files::{self, Access};
use stratum_kit::versioned;

use super::{Claim, Places, claims};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Trust {
    /// As far as the ledger says.
    #[default]
    Recorded,
    Granted,
    /// The project's config and profiles are not read.
    Withheld,
}

#[derive(Debug, thiserror::Error)]
pub struct Untrusted {
    file: PathBuf,
    pub settings: Vec<String>,
}

/// One project's page of `trust.json`.
#[derive(Clone)]
pub struct Ledger {
    file: PathBuf,
    project: String,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Book {
    schema_version: u32,
    projects: BTreeMap<String, Page>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Page {
    /// Fingerprints, by the config file that was in force.
    settings: BTreeMap<String, Vec<String>>,
    allowed: Vec<String>,
    /// Language servers may start here, which run the project's code.
    #[serde(rename = "runsCode", skip_serializing_if = "std::ops::Not::not")]
    runs_code: bool,
}

impl Ledger {
    pub fn of(places: &Places) -> Self {
        Self {
            file: places.state.join("trust.json"),
            project: places.project.to_string_lossy().into(),
        }
    }

    /// Trusts the project's settings as they are now, and returns them.
    pub fn trust(places: &Places) -> Result<Vec<Claim>> {
        let claims = claims::of_project(places)?;
        Self::record(places, claims.iter())?;
        Self::of(places).let_code_run()?;
        Ok(claims)
    }

    /// The file may have changed while the question was open.
    pub fn trust_if_still(places: &Places, shown: &Untrusted) -> Result<()> {
        if pending(places)?.iter().map(Claim::shown).eq(shown.settings.iter().cloned()) {
            Self::trust(places)?;
        }
        Ok(())
    }

    pub fn revoke(&self) -> Result<()> {
        self.change(|page| {
            *page = Page { allowed: std::mem::take(&mut page.allowed), ..Page::default() }
        })
    }

    pub fn lets_code_run(&self) -> bool {
        self.page().is_ok_and(|page| page.runs_code)
    }

    pub fn let_code_run(&self) -> Result<()> {
        self.change(|page| page.runs_code = true)
    }

    pub fn allowed(&self) -> Result<Vec<String>> {
        Ok(self.page()?.allowed)
    }

    pub fn change_allowed<T>(&self, work: impl FnOnce(&mut Vec<String>) -> T) -> Result<T> {
        self.change(|page| work(&mut page.allowed))
    }

    fn record<'a>(places: &Places, claims: impl Iterator<Item = &'a Claim>) -> Result<()> {
        let fingerprints = claims.map(Claim::fingerprint).collect();
        Self::of(places)
            .change(|page| drop(page.settings.insert(config_name(places), fingerprints)))
    }

    fn page(&self) -> Result<Page> {
        Ok(self.book()?.projects.remove(&self.project).unwrap_or_default())
    }

    fn book(&self) -> Result<Book> {
        let book = versioned::read(&self.file, VERSION, "mend it, or delete it to be asked again")?;
        Ok(book.unwrap_or(Book { schema_version: VERSION, projects: BTreeMap::new() }))
    }

    fn change<T>(&self, work: impl FnOnce(&mut Page) -> T) -> Result<T> {
        let _turn = files::lock_beside(&self.file)?;
        let mut book = self.book()?;
        let done = work(book.projects.entry(self.project.clone()).or_default());
        files::write(&self.file, &serde_json::to_vec_pretty(&book)?, Access::Private)?;
        Ok(done)
    }
}

fn config_name(places: &Places) -> String {
    places.project_config().to_string_lossy().into()
}

fn pending(places: &Places) -> Result<Vec<Claim>> {
    let mut claims = claims::of_project(places)?;
    if !claims.is_empty() {
        let trusted =
            Ledger::of(places).page()?.settings.remove(&config_name(places)).unwrap_or_default();
        claims.retain(|claim| !trusted.contains(&claim.fingerprint()));
    }
    Ok(claims)
}

pub fn check(places: &Places) -> Result<()> {
    let pending = if places.trust == Trust::Recorded { pending(places)? } else { Vec::new() };
    let file = Some(places.project_config())
        .filter(|file| file.exists())
        .unwrap_or(places.project.clone());
    ensure!(
        pending.is_empty(),
        Untrusted { file, settings: pending.iter().map(Claim::shown).collect() }
    );
    Ok(())
}

/// Trusts what `edit` changes, unless that part was waiting for trust already.
pub fn keep_through(places: &Places, file: &Path, edit: impl FnOnce() -> Result<()>) -> Result<()> {
    // A command that the agent runs is no person.
    let is_persons =
        file == places.project_config() && std::env::var_os(stratum_kit::MARK_VARIABLE).is_none();
    let waiting = is_persons.then(|| pending(places).ok()).flatten();
    edit()?;
    let Some((waiting, now)) =
        waiting.zip(claims::of_project(places).ok().filter(|now| !now.is_empty()))
    else {
        return Ok(());
    };
    Ledger::record(
        places,
        now.iter().filter(|claim| waiting.iter().all(|other| other.name != claim.name)),
    )
}

impl Untrusted {
    pub fn listing(&self) -> String {
        let lines: String = self
            .settings
            .iter()
            .map(|setting| format!("\n  {}", setting.replace('\n', " ")))
            .collect();
        format!("{} has settings that need your trust:{lines}", self.file.display())
    }
}

impl fmt::Display for Untrusted {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}\nIf you accept them, run `stratum trust`, or give --trust-project (STRATUM_TRUST_PROJECT=1 in CI).",
            self.listing()
        )
    }
}
