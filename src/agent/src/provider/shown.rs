//! Remembers the text that has been shown, so that a second try does not repeat it.

use super::Progress;

#[derive(Default)]
pub struct Shown {
    text: String,
    /// How much of `text` the current try has said too.
    agreed: usize,
}

impl Shown {
    pub fn restart(&mut self) {
        self.agreed = 0;
    }

    pub fn push(&mut self, piece: &str, on: &mut impl FnMut(Progress)) {
        let (agreed, ahead) = self.text.split_at(self.agreed);
        if let Some(new) = piece.strip_prefix(ahead).filter(|new| !new.is_empty()) {
            on(Progress::Text(new.into()));
            self.text += new;
        } else if !ahead.starts_with(piece) {
            self.replace([agreed, piece].concat(), on);
        }
        self.agreed += piece.len();
    }

    /// Leaves exactly `whole` shown.
    pub fn finish(&mut self, whole: &str, on: &mut impl FnMut(Progress)) {
        self.restart();
        self.push(whole, on);
        if self.text != whole {
            self.replace(whole.into(), on);
        }
    }

    fn replace(&mut self, text: String, on: &mut impl FnMut(Progress)) {
        on(Progress::Discard);
        if !text.is_empty() {
            on(Progress::Text(text.clone()));
        }
        self.text = text;
    }
}
