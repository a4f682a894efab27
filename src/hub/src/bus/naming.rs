//! Names for external tools that every provider accepts.

const MAX_LEN: usize = 64;

/// `mcp__<server>__<tool>`. One that had to be changed ends in a hash of the original, so that
/// it stays unique and does not depend on which other tools there are.
pub fn external(server: &str, tool: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let plain = format!("mcp__{server}__{tool}");
    let is_allowed = |char: char| char.is_ascii_alphanumeric() || matches!(char, '_' | '-');
    if plain.len() <= MAX_LEN && plain.chars().all(is_allowed) && !is_taken(&plain) {
        return plain;
    }
    let suffix = format!("_{:08x}", crc32fast::hash(format!("{server}\0{tool}").as_bytes()));
    let cleaned = plain.chars().map(|char| if is_allowed(char) { char } else { '_' });
    cleaned.take(MAX_LEN - suffix.len()).chain(suffix.chars()).collect()
}
