//! `stratum agents`.

use anyhow::Result;
use serde_json::json;

use super::options::Listing;
use crate::term;
use stratum_hub::config::Config;
use stratum_hub::config::profile::{Found, Profiles};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in profiles, yours and the project's
    List(Listing),
}

pub fn run(Command::List(listing): Command, config: &Config) -> Result<()> {
    let profiles = Profiles::load(&config.places);
    stratum_core::workspace::profile_warnings(&profiles, config).iter().for_each(term::warn);
    if listing.json {
        let entry = |(name, Found { path, profile }): (&String, &Found)| {
            let mut entry = profile
                .as_ref()
                .map_or_else(|error| json!({ "error": error }), |profile| json!(profile));
            (entry["name"], entry["path"]) =
                (json!(name), json!(path.as_ref().map(|path| path.to_string_lossy())));
            entry
        };
        return term::json(&profiles.by_name.iter().map(entry).collect::<Vec<_>>());
    }
    let rows = profiles.by_name.iter().map(|(name, found)| {
        let source = found.path.as_ref().map_or("built in".into(), |path| {
            path.strip_prefix(&config.places.cwd).unwrap_or(path).display().to_string()
        });
        [name.clone(), found.description().into(), source]
    });
    term::table(
        &[["PROFILE", "DESCRIPTION", "SOURCE"].map(String::from)]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
    )
}
