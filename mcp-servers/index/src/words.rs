//! Turns text into the words that are compared.

use std::collections::HashSet;
use std::sync::LazyLock;

use heck::ToSnakeCase;
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language, LowerCaser, RemoveLongFilter, SimpleTokenizer, Stemmer,
    TextAnalyzer,
};

/// English and Spanish words that say nothing of a subject.
const COMMON: &str = "a about all also always an and any are as at be been but by can could did do does for from had \
has have how i if in into is it its just me must my need no not now of on or our please s should so some t that the their \
them then there these they this to us use want was we were what when where which who why will with would you your \
al como con cual de del el en es esta este hay la las lo los mi o para por que se siempre su un una usa usamos usar y";

static COMMON_STEMS: LazyLock<HashSet<String>> =
    LazyLock::new(|| stems(COMMON).into_iter().collect());

pub(crate) fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(RemoveLongFilter::limit(80))
        .filter(LowerCaser)
        .filter(AsciiFoldingFilter)
        .filter(Stemmer::new(Language::English))
        .build()
}

/// Every word in order: in lower case, with no accents and no ending.
pub fn stems(text: &str) -> Vec<String> {
    let mut stems = Vec::new();
    analyzer().token_stream(&spread(text)).process(&mut |word| stems.push(word.text.clone()));
    stems
}

pub fn is_common(stem: &str) -> bool {
    COMMON_STEMS.contains(stem)
}

/// The words that say what `text` is about.
pub fn keywords(text: &str) -> HashSet<String> {
    stems(text).into_iter().filter(|stem| !is_common(stem)).collect()
}

/// Adds the parts of each camelCase word, and parts the scripts that are written with no spaces.
pub(crate) fn spread(text: &str) -> String {
    let mut spread = String::with_capacity(text.len());
    // C, C# and C++ are three words.
    let text = text.replace("C#", "csharp").replace("c#", "csharp").replace("++", "pp");
    for word in text.split_inclusive(|char: char| !char.is_alphanumeric() && !is_accent(char)) {
        for char in word.chars().filter(|char| !is_accent(*char)) {
            match char {
                '\u{3040}'..='\u{9FFF}' => spread.extend([' ', char, ' ']),
                _ => spread.push(char),
            }
        }
        if word.chars().skip(1).any(char::is_uppercase) && word.contains(char::is_lowercase) {
            spread.extend([" ", &word.to_snake_case(), " "]);
        }
    }
    spread
}

/// One that is typed after its letter, as macOS stores it.
fn is_accent(char: char) -> bool {
    matches!(char, '\u{300}'..='\u{36F}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_does_not_part_a_word_from_itself() {
        assert_eq!(stems("Instalación"), stems("instalacio\u{301}n"));
        assert_eq!(stems("listPullRequests"), ["listpullrequest", "list", "pull", "request"]);
        assert_eq!(stems("搜索web"), ["搜", "索", "web"]);
        assert_eq!(keywords("How do we use the tests?"), ["test".to_owned()].into());
    }
}
