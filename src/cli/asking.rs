//! Questions to the person at the terminal, outside the chat.

use anstyle::Style;
use serde_json::Map;
use stratum_protocol::plan::Plan;

use crate::agent::Review;
use crate::term::{self, BOLD, GREEN, RED, YELLOW};
use stratum_hub::bus::{Answer, Detail, Filled, Form, Question};
use stratum_hub::policy::Reach;

const PLAIN: Style = Style::new();

pub async fn confirm(question: Question) -> Answer {
    let (tool, Question { reason, detail, reach, .. }) = (question.asker(), question);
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

pub async fn review(plan: Plan, is_approved: bool) -> Review {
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
