//! What takes the keyboard from the draft for a moment: a confirmation, a form, a plan or a picker.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Position;

use super::answering::Answering;
use super::editor::Editor;
use super::form::Filling;
use super::menu::Picker;
use super::plan::Reviewing;
use super::screen::Frame;
use super::style::{ACCENT, BOLD, CAUTION, DIM, PLAIN};
use super::text::{self, Row};
use super::{diff, tool};
use crate::term;
use stratum_protocol::{Answer, Confirmation, Detail, Menu, Reach, Reply};

pub enum Dialog {
    Confirm(Reach),
    /// A confirmation that takes this word.
    Typing(String, Editor),
    /// With what it is for.
    Password(String, Editor),
    /// The answer is no, and may have a word for the model.
    Comment(Editor),
    Form(Filling),
    Review(Reviewing),
    Answer(Answering),
    Pick {
        purpose: Purpose,
        title: String,
        takes_any: bool,
        menu: Picker,
        filter: Editor,
    },
}

/// What becomes of the value that is picked.
pub enum Purpose {
    ArgumentOf(String),
    Reply,
    History,
}

pub enum Decision {
    Reply(Reply),
    Submit(String),
    Draft(String),
    Close,
}

impl Dialog {
    pub fn pick(purpose: Purpose, Menu { title, choices, selected, takes_any }: Menu) -> Self {
        let mut menu = Picker::new(choices);
        menu.select(&selected.unwrap_or_default());
        Self::Pick { purpose, title, takes_any, menu, filter: Editor::default() }
    }

    /// Returns whether it had an earlier page.
    pub fn back(&mut self) -> bool {
        if let Self::Review(reviewing) = self { reviewing.back() } else { false }
    }

    /// The agent waits for it.
    pub fn is_question(&self) -> bool {
        !matches!(self, Self::Pick { purpose: Purpose::ArgumentOf(_) | Purpose::History, .. })
    }

    pub fn key(&mut self, key: KeyEvent, width: usize) -> Option<Decision> {
        match (&mut *self, key.code) {
            (Self::Confirm(reach), _) => match letter(key)? {
                'y' | 's' => return Some(Decision::Reply(Reply::Confirm(Answer::Yes))),
                'a' if *reach == Reach::Always => {
                    return Some(Decision::Reply(Reply::Confirm(Answer::Always)));
                }
                '!' if *reach == Reach::Once => {
                    return Some(Decision::Reply(Reply::Confirm(Answer::Yes)));
                }
                '!' => return Some(Decision::Reply(Reply::Confirm(Answer::YesToAll))),
                'n' => *self = Self::Comment(Editor::default()),
                _ => {}
            },
            (Self::Review(reviewing), _) => {
                return reviewing.key(key, width).map(Reply::Review).map(Decision::Reply);
            }
            (Self::Answer(answering), _) => return answering.key(key).map(Decision::Reply),
            (Self::Form(filling), _) => {
                return filling.key(key).map(Reply::Form).map(Decision::Reply);
            }
            (Self::Comment(editor), KeyCode::Enter) => {
                // The "o" of a typed "no" is no comment.
                let comment = Some(editor.take().trim().to_owned())
                    .filter(|words| !matches!(&**words, "" | "o"));
                return Some(Decision::Reply(Reply::Confirm(Answer::No { comment })));
            }
            (Self::Typing(_, editor), KeyCode::Enter) => {
                let answer = if editor.is_empty() {
                    Answer::No { comment: None }
                } else {
                    Answer::Typed(editor.take())
                };
                return Some(Decision::Reply(Reply::Confirm(answer)));
            }
            (Self::Password(_, editor), KeyCode::Enter) => {
                return Some(Decision::Reply(Reply::Password(
                    Some(editor.take()).filter(|typed| !typed.is_empty()),
                )));
            }
            (Self::Comment(editor) | Self::Typing(_, editor) | Self::Password(_, editor), _) => {
                editor.key(key)
            }
            (Self::Pick { purpose, takes_any, menu, filter, .. }, KeyCode::Enter) => {
                let unlisted = (*takes_any && !filter.is_empty()).then(|| filter.text());
                let value = menu.selected().map(|choice| choice.value.clone()).or(unlisted);
                return Some(match (purpose, value) {
                    (Purpose::Reply, value) => Decision::Reply(Reply::Choose(value)),
                    (_, None) => Decision::Close,
                    (Purpose::ArgumentOf(command), Some(value)) => {
                        Decision::Submit(format!("{command} {value}"))
                    }
                    (Purpose::History, Some(text)) => Decision::Draft(text),
                });
            }
            (Self::Pick { menu, filter, .. }, _) => {
                if !menu.key(key) {
                    filter.key(key);
                    menu.narrow(&filter.text());
                }
            }
        }
        None
    }

    /// Returns whether it has a place for text.
    pub fn paste(&mut self, text: &str) -> bool {
        match self {
            Self::Form(filling) if filling.takes_text() => filling.editor.insert(text),
            Self::Confirm(_) | Self::Form(_) => return false,
            Self::Review(reviewing) => {
                return reviewing.editor().map(|editor| editor.insert(text)).is_some();
            }
            Self::Password(_, editor) => editor.insert(text.trim_end_matches(['\r', '\n'])),
            Self::Comment(editor)
            | Self::Typing(_, editor)
            | Self::Answer(Answering { editor, .. }) => editor.insert(text),
            Self::Pick { menu, filter, .. } => {
                filter.insert(text.trim());
                menu.narrow(&filter.text());
            }
        }
        true
    }

    pub fn frame(&self, width: usize, height: usize) -> Frame {
        match self {
            Self::Confirm(Reach::Always) => choices(
                "Allow?",
                &[("y", "yes"), ("n", "no"), ("a", "always"), ("!", "yes for the session")],
            ),
            Self::Confirm(Reach::Once) => choices("Allow?", &[("y", "yes"), ("n", "no")]),
            Self::Confirm(Reach::Session) => {
                choices("Allow?", &[("y", "yes"), ("n", "no"), ("!", "yes for the session")])
            }
            Self::Review(reviewing) => reviewing.frame(width, height),
            Self::Answer(answering) => answering.frame(width, height),
            Self::Form(filling) => filling.frame(width, height),
            Self::Typing(word, editor) => {
                let prompt = text::row([
                    ("? ", CAUTION.bold()),
                    (&format!("Type {word} to allow it: "), BOLD),
                ]);
                field(prompt, editor, "or just Enter to refuse", width, height)
            }
            Self::Password(what, _) => {
                let heading = text::hanging(("? ", CAUTION.bold()), what, BOLD, width);
                field(
                    text::row([("  ", PLAIN)]),
                    &Editor::default(),
                    "It is not shown or saved. Enter sends it",
                    width,
                    1,
                )
                .below(heading)
            }
            Self::Comment(editor) => {
                let prompt = text::row([("? ", CAUTION.bold()), ("No. ", BOLD)]);
                field(prompt, editor, "Tell the model why, or just press Enter", width, height)
            }
            Self::Pick { title, menu, filter, .. } => {
                let title = &format!("{title}{} ", if title.ends_with('?') { "" } else { ":" });
                let prompt = text::row([("? ", ACCENT.bold()), (title, BOLD)]);
                let mut frame = field(
                    prompt,
                    filter,
                    "type to narrow, Enter to choose, Esc to leave",
                    width,
                    1,
                );
                frame.rows.extend(menu.rows(height));
                frame
            }
        }
    }
}

/// The plain character that was typed, in lower case.
pub fn letter(key: KeyEvent) -> Option<char> {
    let char = key.code.as_char().filter(|_| (key.modifiers - KeyModifiers::SHIFT).is_empty())?;
    Some(char.to_ascii_lowercase())
}

/// A question that one key answers.
pub fn choices(question: &str, keys: &[(&str, &str)]) -> Frame {
    let keys = keys.iter().flat_map(|(key, meaning)| {
        text::row([("   ", PLAIN), (key, ACCENT.bold()), (&format!(" {meaning}"), PLAIN)])
    });
    let row =
        text::row([("? ", CAUTION.bold()), (question, BOLD)]).into_iter().chain(keys).collect();
    Frame { rows: vec![row], caret: None }
}

/// An editor behind a prompt. `hint` fills it while it is empty.
pub fn field(prompt: Row, editor: &Editor, hint: &str, width: usize, height: usize) -> Frame {
    let (mut rows, caret) = editor.view(width.saturating_sub(prompt.width()), height);
    if editor.is_empty() {
        rows = vec![text::row([(hint, DIM)])];
    }
    let indent = Row::raw(" ".repeat(prompt.width()));
    let prefixes = [&prompt].into_iter().chain(std::iter::repeat(&indent));
    Frame {
        rows: prefixes.zip(rows).map(|(prefix, row)| text::prefixed(prefix, row)).collect(),
        caret: Some(Position::new(caret.x.saturating_add(prompt.width() as u16), caret.y)),
    }
}

pub fn question(question: &Confirmation, width: usize) -> Vec<Row> {
    let tool = &question.asker();
    let Confirmation { reason, detail, .. } = question;
    let reason = match detail {
        Detail::Command(command) => reason.replace(&format!("`{command}`"), "this"),
        _ => reason.clone(),
    };
    let head =
        text::row([(tool, BOLD), (&format!(" asks because {}", term::exact(&reason)), PLAIN)]);
    let mut rows = text::wrap(&head, &text::row([("? ", CAUTION.bold())]), &Row::raw("  "), width);
    match detail {
        Detail::Diff(diff) if diff.starts_with("--- ") => {
            rows.extend(
                diff.lines()
                    .nth(1)
                    .map(|line| text::row([("  ", PLAIN), (diff::file_of(line), BOLD)])),
            );
            rows.extend(diff::rows(diff, width));
        }
        Detail::Diff(exact) | Detail::Command(exact) | Detail::Arguments(exact) => {
            rows.extend(
                term::exact(exact)
                    .lines()
                    .flat_map(|line| tool::guttered(text::row([(line, ACCENT)]), width)),
            );
        }
    }
    rows
}
