//! Refuses text in which a remark such as "rest unchanged" stands for the lines that it would replace.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

/// A whole line: a comment or an ellipsis, and then nothing but such a remark.
const REMARK: &str = r"(?imx-u)
    ^[\ \t]* (?: \# | // | /\* | \{/\* | <!-- | -- | ; | \.\.\. | \[ | \( ) [\ \t.(\[]*
    (?: (?:the\ )? (?:rest|remainder) (?: \ of\ (?:the\ |your\ )? (?:\w+\ )? (?:file|code|class|function|module|content|config|methods|functions)s? )
        (?: \ (?:goes\ )?here )?
      | (?:keep\ |all\ )? (?:the\ )? (?:rest|remainder|remaining|everything|other|existing|previous|original) (?:\ \w+){0,5}
        \ \(? (?:unchanged|untouched|omitted|as\ before|as\ is|the\ same)
      | (?:existing|previous|original|unchanged|remaining)\ (?:code|content|lines) (?: \ (?:goes\ )?here | \ ?\.\.\. )
      | \.\.\.\ unchanged
    ) [\ \t.)\]*/}>-]* \r?$";

/// A remark that `replaced` holds already is part of the file.
pub fn refuse(new: &str, replaced: &str) -> Result<()> {
    static PATTERN: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| Regex::new(REMARK));
    if replaced.is_empty() {
        return Ok(());
    }
    let remarks = PATTERN.as_ref().map_err(Clone::clone)?.find_iter(new);
    let Some(remark) =
        remarks.map(|found| found.as_str().trim()).find(|line| !replaced.contains(line))
    else {
        return Ok(());
    };
    bail!(
        "Nothing was written: \"{remark}\" is a placeholder, and the lines that it stands for would be lost. \
         Give all of the text, or change just one part with edit_file."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_remark_that_stands_for_lines_is_refused() {
        for line in [
            "# rest unchanged",
            "    // ... rest of the code ...",
            "/* ... existing code ... */",
            "<!-- The rest of the file remains the same -->",
            "# (other functions unchanged)",
            "... everything else as before",
            "[rest of file omitted]",
        ] {
            assert!(refuse(&format!("a\n{line}\n"), "b").is_err(), "{line}");
            assert!(refuse(line, &format!("a\n{line}\n")).is_ok(), "{line}");
        }
        for line in [
            "# The rest of the file is parsed lazily",
            "# Other threads see the same value",
            "print('rest unchanged')",
            "# Existing code calls this",
            "...",
            "# REST client",
        ] {
            assert!(refuse(line, "b").is_ok(), "{line}");
        }
    }
}
