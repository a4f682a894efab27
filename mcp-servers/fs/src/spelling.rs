//! Matches an edit whose text differs from the file's only in look-alike characters.

use similar::{Algorithm, DiffTag};
use stratum_kit::lookalike;

use crate::document::{DIFF_TIME, Replacement};

/// If one place matches. What the edit does not change keeps the file's own characters.
pub fn find(file: &str, old: &str, new: &str) -> Option<Replacement> {
    let (plain_file, plain_old) = (lookalike::plain(file), lookalike::plain(old));
    let start = plain_file.find(&plain_old).filter(|_| !plain_old.is_empty())?;
    if plain_file.rfind(&plain_old) != Some(start) {
        return None;
    }
    let end = start + plain_old.len();
    let places: Vec<_> =
        boundaries(file).filter(|(plain, _)| (start..=end).contains(plain)).collect();
    // `None` in the middle of one of the file's characters, such as an ellipsis.
    let in_file = |offset: usize| {
        let index = places.binary_search_by_key(&(start + offset), |(plain, _)| *plain).ok()?;
        Some(places[index].1)
    };
    let offsets: Vec<_> = boundaries(old).map(|(plain, _)| plain).collect();
    let [old, new] = [old, new].map(|text| text.chars().collect::<Vec<_>>());
    let deadline = std::time::Instant::now() + DIFF_TIME;
    let mut text = String::new();
    for step in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline))
    {
        let kept = step.old_range();
        let own = || file.get(in_file(offsets[kept.start])?..in_file(offsets[kept.end])?);
        match (step.tag() == DiffTag::Equal).then(own).flatten() {
            Some(own) => text += own,
            None => text.extend(&new[step.new_range()]),
        }
    }
    Some(Replacement { range: in_file(0)?..in_file(plain_old.len())?, text })
}

/// Where each character starts, and the text ends: in its plain spelling, and in `text`.
fn boundaries(text: &str) -> impl Iterator<Item = (usize, usize)> {
    let mut plain = String::new();
    text.char_indices().chain([(text.len(), ' ')]).map(move |(offset, char)| {
        let start = plain.len();
        lookalike::push_plain(char, &mut plain);
        (start, offset)
    })
}
