//! The manual's examples and links. `docs/contributing.md` says how a block is marked.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::support::world::BINARY;
use crate::support::*;

struct Example {
    /// The words after the opening fence.
    marks: Vec<String>,
    text: String,
}

fn pages() -> Vec<PathBuf> {
    let files = std::fs::read_dir(checkout("docs")).unwrap().map(|entry| entry.unwrap().path());
    files
        .filter(|file| file.extension().unwrap() == "md")
        .chain([checkout("README.md").into()])
        .collect()
}

fn examples(page: &Path) -> Vec<Example> {
    let markdown = std::fs::read_to_string(page).unwrap();
    let (mut events, mut found) = (Parser::new(&markdown), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(marks))) = event {
            let marks = marks.split_whitespace().map(String::from).collect();
            found.push(Example { marks, text: text_until_end(&mut events) });
        }
    }
    found
}

fn text_until_end<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> String {
    let text = events.map_while(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    text.collect()
}

/// A repository with one commit, and `stratum` on the PATH.
fn readers_project(model: &Model) -> World {
    let folder = Path::new(BINARY).parent().unwrap().display();
    let nowhere = format!("http://127.0.0.1:{}", http::closed_port());
    let world = World::with(model)
        .env("PATH", &format!("{folder}:{}", std::env::var("PATH").unwrap()))
        // An example that leaves this machine fails.
        .env("ALL_PROXY", &nowhere)
        .env("NO_PROXY", "127.0.0.1");
    world.write("README.md", "# A project\n");
    shell(&world, "git init -q; git add .; git -c user.name=a -c user.email=a commit -qm First")
        .ok();
    world
}

fn shell(world: &World, script: &str) -> Ran {
    let mut bash = assert_cmd::Command::from_std(world.program("bash"));
    bash.args(["-e", "-o", "pipefail", "-c", script]).timeout(PATIENCE).output().unwrap().into()
}

/// The arguments of each `stratum` command in a script, up to a `--`.
fn stratum_commands(script: &str) -> Vec<Vec<String>> {
    let lines = script.replace("\\\n", " ");
    let words = lines.lines().map(|line| shlex::split(line).unwrap());
    let is_separator = |word: &String| ["|", "&&", "&", "--", "<", ">"].contains(&word.as_str());
    words
        .flat_map(|words| words.split(is_separator).map(<[_]>::to_vec).collect::<Vec<_>>())
        .filter_map(|command| command.strip_prefix(&["stratum".to_owned()]).map(<[_]>::to_vec))
        .collect()
}

fn fault(world: &World, Example { marks, text }: &Example) -> Option<String> {
    let failure = |ran: Ran| (ran.code != Some(0)).then(|| ran.out + &ran.err);
    let mut marks: Vec<_> = marks.iter().map(String::as_str).collect();
    if let Some(file) = marks.pop_if(|mark| mark.starts_with("file=")) {
        world.write(file.trim_start_matches("file="), text);
    }
    match marks[..] {
        ["sh"] => failure(shell(world, text)),
        ["sh", "no-run"] => stratum_commands(text).iter().find_map(|arguments| {
            failure(world.command(&[]).args(arguments).arg("--help").output().unwrap().into())
        }),
        ["jsonc"] => {
            let alone = World::new();
            std::fs::write(alone.state(".stratumrc.json"), text).unwrap();
            let ran = alone.stratum(&["config", "get"]);
            (ran.code != Some(0) || !ran.err.is_empty()).then_some(ran.err)
        }
        ["json"] => serde_json::from_str::<serde_json::Value>(text).err().map(|e| e.to_string()),
        [] | ["ini" | "lua" | "markdown" | "powershell" | "python" | "text" | "yaml"] => None,
        _ => Some(format!("unknown marks: {marks:?}")),
    }
}

#[test]
fn every_example_works() {
    let mut faults = Vec::new();
    for page in pages() {
        let model = Model::with(|_| say("Done.")).allowing_new_prefix();
        let world = readers_project(&model);
        for example in examples(&page) {
            let report = |why| format!("{}:\n{}{why}", page.display(), example.text);
            faults.extend(fault(&world, &example).map(report));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

/// As GitHub names them.
fn anchors(markdown: &str) -> Vec<String> {
    let (mut events, mut found) = (Parser::new(markdown), Vec::new());
    while let Some(event) = events.next() {
        if let Event::Start(Tag::Heading { .. }) = event {
            let mut heading = text_until_end(&mut events).to_lowercase().replace(' ', "-");
            heading.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            found.push(heading);
        }
    }
    found
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for event in Parser::new(&std::fs::read_to_string(&page).unwrap()) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || {
                anchors(&std::fs::read_to_string(&target).unwrap()).iter().any(|it| it == anchor)
            };
            let works = target.exists() && (anchor.is_empty() || has_anchor());
            if !works && !file.contains("://") {
                broken.push(format!("{}: {dest_url}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
