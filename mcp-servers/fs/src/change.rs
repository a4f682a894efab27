//! `write_file` and `edit_file`.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use similar::TextDiff;
use stratum_kit::{Caller, Clip, HIDDEN, Stamp, lookalike, text};

use crate::document::{DIFF_TIME, Document};
use crate::place::{Place, Remote};
use crate::seen::{self, Content, Extent, MAX_EDIT_BYTES, Seen};
use crate::{matching, placeholder};

/// Of the diff that an edit gives back.
const MAX_DIFF_BYTES: usize = 64 << 10;

#[derive(Deserialize, JsonSchema)]
pub struct WriteArgs {
    path: String,
    content: String,
    #[schemars(skip)]
    pub target: Option<String>,
    #[schemars(skip)]
    pub sudo: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
pub struct EditArgs {
    path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    #[schemars(skip)]
    pub target: Option<String>,
    #[schemars(skip)]
    pub sudo: Option<bool>,
}

pub fn write(args: &WriteArgs, host: Remote, caller: &Caller, seen: &Seen) -> Result<String> {
    ensure!(
        !args.path.ends_with(std::path::is_separator),
        "{} names a folder. Give a file name.",
        args.path
    );
    if let Some(twin) =
        host.is_none().then(|| lookalike::existing(&caller.cwd, &args.path)).flatten()
    {
        bail!(
            "Nothing was written: {twin} exists, and differs from this name only in look-alike characters. Use that name, or edit_file."
        );
    }
    let place = Place::find(host, &args.path, caller)?;
    let (before, _guard) = seen.open_for_change(caller, &place, Extent::Whole)?;
    let document = Document::new(match &before {
        Content::Bytes(bytes) => bytes,
        Content::Absent | Content::TooLarge { .. } => &[],
    });
    refuse_mask(&args.content, document.text())?;
    placeholder::refuse(&args.content, document.text())?;
    let after = document.rewrite(&args.content)?;
    let lines = text::count(args.content.lines().count(), "line");
    let report = match before {
        Content::TooLarge { len, .. } => {
            format!("Replaced all {len} bytes of {} with {lines}.", args.path)
        }
        _ if caller.preview => diff(&place, &document, &after),
        Content::Absent => format!("Created {} ({lines}).", args.path),
        Content::Bytes(_) if !seen.has_read(caller, &place) && !document.text().is_empty() => {
            format!(
                "Wrote {} ({lines}). It replaced {} that you had not read.",
                args.path,
                text::count(document.text().lines().count(), "line")
            )
        }
        Content::Bytes(_) => format!("Wrote {} ({lines}).", args.path),
    };
    commit(&place, before.stamp(), after, caller, seen)?;
    Ok(report)
}

pub fn edit(args: &EditArgs, host: Remote, caller: &Caller, seen: &Seen) -> Result<String> {
    let [old, new] = [&args.old_string, &args.new_string].map(|text| text.replace("\r\n", "\n"));
    ensure!(!old.is_empty(), "old_string is empty. Give the text to replace, or use write_file.");
    ensure!(old != new, "old_string and new_string are the same, so nothing would change.");
    let place = Place::find(host, &args.path, caller)?;
    let (before, _guard) = seen.open_for_change(caller, &place, Extent::Part)?;
    let document = Document::new(match &before {
        Content::Bytes(bytes) => bytes,
        Content::Absent => bail!("{} does not exist. Create it with write_file.", args.path),
        Content::TooLarge { .. } => {
            bail!(
                "{} is over the {} MiB that edit_file takes. Change it with exec.",
                args.path,
                MAX_EDIT_BYTES >> 20
            )
        }
    });
    refuse_mask(&old, document.text())?;
    refuse_mask(&new, &old)?;
    placeholder::refuse(&new, &old)?;
    let found = matching::find(document.text(), &old, &new, args.replace_all == Some(true))?;
    let after = document.replace(&found.replacements)?;
    let mut report = diff(&place, &document, &after);
    // A person who is asked must see all of it.
    if !caller.preview {
        report = Clip::new(caller.output_limit.min(MAX_DIFF_BYTES), &caller.spill_dir).fit(report);
    }
    if let Some(forgiven) = found.forgiven {
        report += &format!(
            "[loose match: the {forgiven} in old_string differed, and the file's own was kept]"
        );
    }
    commit(&place, before.stamp(), after, caller, seen)?;
    Ok(report)
}

/// `text` may hold only the masks that are really in `original`.
fn refuse_mask(text: &str, original: &str) -> Result<()> {
    ensure!(
        text.matches(HIDDEN).count() <= original.matches(HIDDEN).count(),
        "Nothing was written: {HIDDEN} is a mask for a secret that you cannot see, and the file would lose the secret. \
         Use edit_file on the text around it."
    );
    Ok(())
}

fn commit(
    place: &Place,
    before: Stamp,
    after: Vec<u8>,
    caller: &Caller,
    seen: &Seen,
) -> Result<()> {
    if caller.preview {
        // What the user approves is a change to this content and to no later one.
        seen.remember(caller, place, before);
        return place.check_writable();
    }
    let now = Content::load(place)?;
    seen::ensure_same(before, now.stamp(), place)?;
    place.write(&after, if let Content::Bytes(old) = &now { Some(old) } else { None }, caller)?;
    let written = if after.len() as u64 > MAX_EDIT_BYTES {
        Content::load(place)?
    } else {
        Content::Bytes(after)
    };
    seen.wrote(caller, place, written.stamp());
    Ok(())
}

fn diff(place: &Place, before: &Document, after: &[u8]) -> String {
    let (after, name) = (Document::new(after), &place.shown);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(before.text(), after.text());
    diff.unified_diff().context_radius(2).header(name, name).to_string()
}
