//! `stratum logs`.

use anyhow::Result;

use super::options::Listing;
use crate::{logging, term};
use stratum_hub::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the path of the log file
    Path,
    /// Print the last lines of the log, one JSON object each
    Tail {
        #[arg(default_value_t = 50)]
        lines: usize,
        #[command(flatten)]
        listing: Listing,
    },
}

pub fn run(command: Command, config: &Config) -> Result<()> {
    let path = logging::path(config);
    let Command::Tail { lines: wanted, listing } = command else {
        return term::line(path.display());
    };
    let mut lines = Vec::new();
    for file in logging::all_files(&path).into_iter().rev() {
        if lines.len() < wanted {
            let text = fs_err::read(file)?;
            lines.extend(
                String::from_utf8_lossy(&text)
                    .lines()
                    .rev()
                    .take(wanted - lines.len())
                    .map(String::from),
            );
        }
    }
    lines.reverse();
    if listing.json {
        return term::json(
            &lines
                .iter()
                .flat_map(|line| serde_json::from_str(line))
                .collect::<Vec<serde_json::Value>>(),
        );
    }
    lines.iter().try_for_each(term::line)
}
