//! Questions to the person at the terminal, outside the chat.

use anstyle::Style;
use serde_json::Map;
use stratum_protocol::plan::Plan;

use crate::term::{self, BOLD, GREEN, RED, YELLOW};
use stratum_protocol::{
    Answer, Confirmation, Detail, Filled, Form, Menu, Question, Reach, Reply, Review,
};

const PLAIN: Style = Style::new();

/// `is_approved` is `--yes`. It does not cover a confirmation.
pub async fn reply(question: Question, is_approved: bool) -> Reply {
    match question {
        Question::Confirm(confirmation) => Reply::Confirm(confirm(confirmation).await),
        Question::Form(form) => Reply::Form(fill(form).await),
        Question::Review(plan) => Reply::Review(review(plan, is_approved).await),
        Question::Password(what) => Reply::Password(term::ask_password(&what).await),
        Question::Choose(menu) => Reply::Choose(choose(menu, is_approved).await),
        Question::Open { text, options } => {
            let numbered: String = options
                .iter()
                .zip(1..)
                .map(|(option, number)| format!("  {number}. {option}\n"))
                .collect();
            term::aside(&[(YELLOW, "? "), (BOLD, &text), (PLAIN, &format!("\n{numbered}"))]);
            Reply::to_open(&term::ask("Your answer:").await.unwrap_or_default(), &options)
        }
    }
}

async fn choose(Menu { title, choices, .. }: Menu, is_approved: bool) -> Option<String> {
    let values: Vec<_> = choices.into_iter().map(|choice| choice.value).collect();
    let question = format!("{title} ({})", values.join(", "));
    if is_approved {
        return values.into_iter().next();
    }
    if !term::can_ask() {
        term::note(format!(
            "{question}\nThere is no terminal to answer on; --yes takes the first."
        ));
        return None;
    }
    let word = term::ask(&format!("{question}:")).await?.to_lowercase();
    values.into_iter().find(|value| !word.is_empty() && value.starts_with(&word))
}

pub async fn confirm(question: Confirmation) -> Answer {
    let tool = question.asker();
    let Confirmation { reason, detail, reach, word, .. } = question;
    term::aside(&[
        (YELLOW, "? "),
        (BOLD, &tool),
        (PLAIN, &format!(" asks because {}:\n", term::exact(&reason))),
    ]);
    let (Detail::Command(text) | Detail::Diff(text) | Detail::Arguments(text)) = &detail;
    for line in term::exact(text).lines() {
        let style = match (&detail, line.chars().next()) {
            (Detail::Diff(_), Some('+')) => GREEN,
            (Detail::Diff(_), Some('-')) => RED,
            _ => PLAIN,
        };
        term::aside(&[(PLAIN, "    "), (style, line), (PLAIN, "\n")]);
    }
    if let Some(word) = word {
        let typed = term::ask(&format!(
            "Type {} to allow it, or just Enter to refuse:",
            term::exact(&word)
        ))
        .await;
        return typed
            .filter(|typed| !typed.is_empty())
            .map_or(Answer::No { comment: None }, Answer::Typed);
    }
    let prompt = match reach {
        Reach::Once => "Allow? [y]es, [N]o:",
        Reach::Session => "Allow? [y]es, [N]o, [!] yes to all:",
        Reach::Always => "Allow? [y]es, [N]o, [!] yes to all, [a]lways allow this:",
    };
    match term::ask(prompt).await.unwrap_or_default().as_str() {
        "!" => Answer::YesToAll,
        "a" | "always" if reach == Reach::Always => Answer::Always,
        word if term::is_yes(word) => Answer::Yes,
        _ => Answer::No { comment: None },
    }
}

async fn review(plan: Plan, is_approved: bool) -> Review {
    if !is_approved && !term::can_ask() {
        return Review::Defer;
    }
    term::aside(&[(BOLD, "Plan: "), (PLAIN, &format!("{plan}\n\n"))]);
    if is_approved {
        return Review::Approve;
    }
    loop {
        match term::ask("Carry it out? [y]es, [n]o, or say what to change:").await {
            None => return Review::Defer,
            Some(word) if term::is_yes(&word) => return Review::Approve,
            Some(word) if matches!(&*word.to_lowercase(), "n" | "no") => return Review::Reject,
            Some(comment) if comment.chars().count() > 1 => return Review::Revise(comment),
            Some(_) => {}
        }
    }
}

pub async fn fill(form: Form) -> Filled {
    if !term::can_ask() {
        term::warn(format!(
            "{}\nIt is declined, since there is no terminal to answer on.",
            form.heading()
        ));
        return None;
    }
    term::aside(&[(YELLOW, "? "), (PLAIN, &format!("{}\n", form.heading()))]);
    term::ask("Answer it? [y]es, [N]o:").await.filter(|word| term::is_yes(word))?;
    let mut content = Map::new();
    for field in &form.fields {
        let help =
            Some(field.help()).filter(|help| !help.is_empty()).map(|help| format!(" ({help})"));
        let prompt = format!("{}{}:", field.title(), help.unwrap_or_default());
        let value = loop {
            match field.parse(&term::ask(&prompt).await?) {
                Ok(value) => break value,
                Err(why) => term::warn(why),
            }
        };
        content.extend(value.map(|value| (field.name.clone(), value)));
    }
    Some(content)
}
