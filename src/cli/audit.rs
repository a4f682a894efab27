//! `stratum audit`.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};
use globset::{Glob, GlobMatcher};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;
use stratum_hub::config::Config;
use stratum_kit::text;

use super::options::{self, Listing};
use crate::serve::audit;
use crate::{logging, term};

const SHOWN_LINES: usize = 100;
const DETAIL_CHARS: usize = 80;

#[derive(clap::Args)]
pub struct Args {
    /// Only the calls of this token. * matches anything
    #[arg(long, value_name = "NAME", value_parser = glob)]
    token: Option<GlobMatcher>,
    /// Only the calls of this tool, or `login` for refused logins. * matches anything
    #[arg(long, value_name = "NAME", value_parser = glob)]
    tool: Option<GlobMatcher>,
    /// From this time on: an age such as 2h, a date, or a date and time
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
    /// Only so many of the latest. Without it, 100, or all with --json
    #[arg(long, value_name = "N")]
    last: Option<usize>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(args: &Args, config: &Config) -> Result<()> {
    let path =
        audit::path(config).context("there is no audit log, since tools.auditLog is false")?;
    let kept = args.last.unwrap_or(if args.listing.json { usize::MAX } else { SHOWN_LINES });
    let (mut lines, mut matching, mut damaged) = (VecDeque::new(), 0, 0);
    for file in logging::all_files(&path) {
        for line in BufReader::new(fs_err::File::open(file)?).split(b'\n') {
            match serde_json::from_slice(&line?) {
                Ok(line) if args.admits(&line) => {
                    matching += 1;
                    lines.push_back(line);
                    lines.drain(..lines.len().saturating_sub(kept));
                }
                Ok(_) => {}
                Err(_) => damaged += 1,
            }
        }
    }
    if damaged > 0 {
        term::warn(format!("{} could not be read.", text::count(damaged, "line")));
    }
    if args.listing.json {
        return term::json(&lines);
    }
    if matching > lines.len() || matching == 0 {
        term::note(format!(
            "{} of {} in {}.",
            lines.len(),
            text::count(matching, "matching line"),
            path.display()
        ));
    }
    let head = ["TIME", "TOKEN", "CLIENT", "TOOL", "DECISION", "OUTCOME", "MS", "DETAIL"]
        .map(String::from);
    term::table(&Vec::from_iter(
        [head].into_iter().filter(|_| matching > 0).chain(lines.iter().map(row)),
    ))
}

impl Args {
    fn admits(&self, line: &Value) -> bool {
        let fits = |glob: &Option<GlobMatcher>, key| {
            glob.as_ref()
                .is_none_or(|glob| line[key].as_str().is_some_and(|text| glob.is_match(text)))
        };
        let time = line["timestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        fits(&self.token, "token")
            && fits(&self.tool, if line["tool"].is_null() { "method" } else { "tool" })
            && time >= self.since
            && (self.until.is_none() || time < self.until)
    }
}

fn row(line: &Value) -> [String; 8] {
    let first = |keys: &[&str]| {
        let value = keys.iter().map(|key| &line[key]).find(|value| !value.is_null());
        value.map_or("-".into(), |value| {
            text::one_line(&value.as_str().map_or(value.to_string(), String::from), DETAIL_CHARS)
        })
    };
    [
        &["timestamp"][..],
        &["token"],
        &["client", "address"],
        &["tool", "method"],
        &["decision"],
        &["outcome"],
        &["durationMs"],
        &["reason", "arguments"],
    ]
    .map(first)
}

fn glob(text: &str) -> Result<GlobMatcher, globset::Error> {
    Glob::new(text).map(|glob| glob.compile_matcher())
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || Timestamp::now().checked_sub(options::age(text).ok()?).ok();
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    text.parse()
        .ok()
        .or_else(ago)
        .or_else(local)
        .ok_or("write an age such as 2h, or a time such as 2026-03-01 or 2026-03-01T14:30")
}
