//! With all-MiniLM-L6-v2.

use std::io::{BufRead, BufReader, Write};

use crate::memory::{search, titles};
use crate::support::*;

const DECISIONS: [(&str, &str); 4] = [
    ("Use PostgreSQL", "All records live in one relational store"),
    ("Indent with tabs", "The formatter enforces it"),
    ("Never deploy on Fridays", "Nobody is on call at the weekend"),
    ("Hash passwords with Argon2", "It resists cracking"),
];

fn world() -> World {
    World::new().config(json!({ "memory": { "embeddingModel": part("EMBEDDINGS") } }))
}

#[test]
#[ignore = "needs tests/run.sh"]
fn the_model_is_downloaded_once_and_finds_by_meaning() {
    let hub = http::listen(|mut stream| {
        let head: Vec<_> = BufReader::new(&stream)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let name = head[0]
            .split(' ')
            .nth(1)
            .unwrap()
            .strip_prefix("/sentence-transformers/all-MiniLM-L6-v2/resolve/main/");
        let file = std::fs::read(format!("{}/{}", part("EMBEDDINGS"), name.unwrap()))?;
        write!(
            stream,
            "HTTP/1.1 200 -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
            file.len()
        )?;
        stream.write_all(&file)
    });
    let world = World::new().env("HF_ENDPOINT", &format!("http://127.0.0.1:{hub}"));
    world.decisions(&DECISIONS);
    assert_eq!(
        titles(&search(&world, "which database engine?").ok().tells("Downloading"))[0],
        "Use PostgreSQL"
    );
    let ran = search(&world, "login credential security").ok();
    assert_eq!((titles(&ran)[0].as_str(), ran.err.as_str()), ("Hash passwords with Argon2", ""));
}

#[test]
#[ignore = "needs tests/run.sh"]
fn a_paraphrase_merges_and_a_reversal_and_siblings_stay() {
    let world = world();
    let mut host = Host::start(&world, &[]);
    let stored = [
        ("Use pnpm as the package manager", "It installs the monorepo faster", "Saved"),
        ("pnpm is our package manager", "It installs the monorepo more quickly", "in place of"),
        ("Use tabs for indentation", "All source files are indented with tabs", "Saved"),
        (
            "Use spaces for indentation",
            "All source files are indented with spaces",
            "Use tabs for indentation",
        ),
        ("Service 1 listens on port 8001", "The proxy expects it there", "Saved"),
        ("Service 2 listens on port 8002", "The proxy expects it there", "Saved"),
    ];
    for (title, content, result) in stored {
        assert_has(
            host.call("store_decision", json!({ "title": title, "content": content })).unwrap(),
            result,
        );
    }
    assert_eq!(
        titles(&world.stratum(&["memory", "list", "--json"])),
        [5, 4, 3, 2, 1].map(|index| stored[index].0)
    );
}

#[test]
#[ignore = "needs tests/run.sh"]
fn the_chat_offers_by_meaning_once_the_model_is_loaded() {
    let model =
        Model::with(|request| say(&format!("Reply {}.", model::contents(request, "user").len())));
    let world = world().provider(model.settings());
    world.decisions(&DECISIONS);
    let mut pty = crate::chat::open(&world, &[]);
    pty.keys("/memory search weekend\r").expect("Nobody is on call");
    pty.keys("which postgres database holds our data?\r").expect("Reply 1.");
    assert_has(&model.said_by("user")[0], "Use PostgreSQL");
    pty.keys("draw a cat\r").expect("Reply 2.");
    assert_eq!(model.said_by("user")[1], "draw a cat");
}
