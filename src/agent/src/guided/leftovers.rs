//! After a rename, tells a small model which files still have the old name. It would stop at the first.

use serde_json::Value;

use super::Coach;

const MAX_NAMED_FILES: usize = 5;

impl Coach<'_> {
    pub(super) async fn leftovers(&self) -> Option<String> {
        let name = self.just_renamed()?;
        let search = (self.agent.setup.file_calls.find)(&format!(r"\b{name}\b"));
        let found =
            self.look_unasked(search, self.agent.setup.caller.clone()).await.unwrap_or_default();
        let files: Vec<_> = found
            .lines()
            .filter(|line| self.agent.setup.caller.cwd.join(line).is_file())
            .take(MAX_NAMED_FILES)
            .collect();
        (!files.is_empty()).then(|| format!("But {name} still appears in {}.", files.join(", ")))
    }

    fn just_renamed(&self) -> Option<String> {
        let step = self
            .steps_of_turn()
            .pop()
            .filter(|step| !step.failed && step.call.outline.is_some())?;
        let catalogue = self.agent.setup.bus.snapshot();
        let declared = &catalogue.get(&step.call.name)?.declaration;
        let arguments: Value = serde_json::from_str(&step.call.arguments).ok()?;
        let text = |name: &Option<String>| arguments[name.as_ref()?].as_str();
        renamed(&self.request_of_turn(), text(&declared.replaces)?, text(&declared.text)?)
            .map(String::from)
    }
}

/// The word of the request that an edit replaced with another word of the request.
pub fn renamed<'a>(request: &'a str, old: &str, new: &str) -> Option<&'a str> {
    let count = |text: &str, word: &str| identifiers(text).filter(|other| *other == word).count();
    let gain = |word: &str| count(new, word) as isize - count(old, word) as isize;
    let fresh = identifiers(request).find(|word| count(old, word) == 0 && gain(word) > 0)?;
    identifiers(request).find(|word| gain(word) == -gain(fresh))
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|char: char| !char.is_alphanumeric() && char != '_');
    words.filter(|word| word.starts_with(|char: char| !char.is_numeric()))
}
