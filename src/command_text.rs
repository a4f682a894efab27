//! What a slash command says, for the front ends that show it as plain text.

use stratum_protocol::Event;

pub fn of(event: &Event) -> Option<String> {
    Some(match event {
        Event::Note { text } | Event::Patch { text } | Event::Preview { text } => text.clone(),
        Event::Listing { title, entries } => {
            listing(title, entries.iter().map(|(name, meaning)| (name, meaning.clone())))
        }
        Event::Pick { command, menu } => {
            let entries = menu.choices.iter().map(|choice| {
                let label = if choice.label == choice.value { "" } else { &choice.label };
                (&choice.value, format!("{label}  {}", choice.detail))
            });
            listing(&format!("{command} takes one of these:"), entries)
        }
        Event::Transcript(transcript) => transcript
            .messages
            .iter()
            .map(|message| message.content())
            .collect::<Vec<_>>()
            .join("\n\n"),
        _ => return None,
    })
}

fn listing<'a>(title: &str, entries: impl Iterator<Item = (&'a String, String)>) -> String {
    let line = |(name, meaning): (&String, String)| {
        format!("\n  {}  {}", name.trim(), meaning.trim().replace('\n', "\n    "))
            .trim_end()
            .to_owned()
    };
    entries.map(line).fold(title.into(), |all, line| all + &line)
}
