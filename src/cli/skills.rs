//! `stratum skills`.

use anyhow::Result;
use serde_json::json;
use stratum_core::conventions::Library;
use stratum_hub::config::Config;
use stratum_kit::text;

use super::options::Listing;
use crate::term;

const DESCRIPTION_CHARS: usize = 60;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the project's skills and yours
    List(Listing),
}

pub fn run(Command::List(listing): Command, config: &Config) -> Result<()> {
    let library = Library::load(config);
    library.warnings.iter().for_each(term::warn);
    if listing.json {
        let entries = library.skills().map(|skill| {
            json!({
                "name": skill.name,
                "description": skill.description,
                "path": skill.path.to_string_lossy(),
                "modelInvocable": skill.is_for_model,
                "userInvocable": skill.is_for_user,
            })
        });
        return term::json(&entries.collect::<Vec<_>>());
    }
    let mut rows = vec![["SKILL", "DESCRIPTION", "SOURCE"].map(String::from)];
    rows.extend(library.skills().map(|skill| {
        [
            skill.name.clone(),
            text::ellipsis(&skill.description, DESCRIPTION_CHARS).into(),
            config.places.shown(&skill.path),
        ]
    }));
    if rows.len() == 1 {
        term::note("There are no skills. Add one as .stratum/skills/<name>/SKILL.md.");
        return Ok(());
    }
    term::table(&rows)
}
