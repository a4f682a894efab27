//! The vector index, and where embeddings come from.

use super::*;
use crate::support::embedder::Embedder;

const VECTORS: &str = ".stratum/memory/vectors.db";

#[test]
fn the_index_mends_itself() {
    let embedder = Embedder::start();
    let mut world = World::new().config(embedder.settings("one"));
    world.decisions(&[("Use Postgres", "For all state"), ("Use pnpm", "It is faster")]);
    let finds = |world: &World, title: &str, embedded: usize| {
        let ran = search(world, "database").ok();
        assert_eq!(
            (titles(&ran), ran.err.as_str(), embedder.take_count()),
            (vec![title.to_owned()], "", embedded)
        );
    };
    finds(&world, "Use Postgres", 3);
    finds(&world, "Use Postgres", 1);

    world.decisions(&[("Use files", "For all state"), ("Use Postgres 18", "It is faster")]);
    finds(&world, "Use Postgres 18", 3);
    world = world.config(embedder.settings("another"));
    finds(&world, "Use Postgres 18", 3);
    std::fs::remove_file(world.path(VECTORS)).unwrap();
    finds(&world, "Use Postgres 18", 3);
    world.write(VECTORS, "no database".repeat(999));
    finds(&world, "Use Postgres 18", 3);
    finds(&world, "Use Postgres 18", 1);

    // One that cannot be opened is done without.
    std::fs::remove_file(world.path(VECTORS)).unwrap();
    std::fs::create_dir(world.path(VECTORS)).unwrap();
    finds(&world, "Use Postgres 18", 3);
}

#[test]
fn a_large_memory_keeps_its_words_on_disk_and_follows_edits() {
    let world = World::new();
    let mut texts: Vec<_> =
        (0..600).map(|number| (format!("Rule {number}"), "Keep it".to_owned())).collect();
    assert_eq!(titles(&search(world.decisions(&texts), "417")), ["Rule 417"]);
    texts[417].0 = "Law 9000".into();
    assert_eq!(titles(&search(world.decisions(&texts), "417 9000")), ["Law 9000"]);
    let index = world.state("cache/memory").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(index.join("meta.json"), "{").unwrap();
    assert_eq!(titles(&search(&world, "9000").ok()), ["Law 9000"]);
}

#[test]
fn a_failing_source_leaves_the_search_lexical_and_says_why() {
    let wrong = http::serve(|_| Reply::text(200, "{}"));
    let endpoint = |url: &str| json!({ "embeddingEndpoint": { "url": url } });
    let cases = [
        (endpoint(&wrong), "the url must be the full one"),
        (endpoint("nonsense"), "is not a URL"),
        (json!({ "embeddingModel": "./no/such/folder" }), "holds no usable BERT model"),
        (
            json!({ "embeddingModel": "Xenova/all-MiniLM-L6-v2" }),
            "config.json of sentence-transformers/all-MiniLM-L6-v2",
        ),
        (json!({ "embeddingModel": "all-MiniLM-L6-v2" }), "checksum is wrong"),
    ];
    for (settings, why) in cases {
        let world = World::new().config(json!({ "memory": settings })).env("HF_ENDPOINT", &wrong);
        world.decisions(&[("Use pnpm", "It is faster")]);
        assert_eq!(titles(&search(&world, "pnpm").ok().tells("lexical").tells(why)), ["Use pnpm"]);
        assert!(!world.state("models/sentence-transformers/all-MiniLM-L6-v2/config.json").exists());
    }
}

#[test]
fn a_text_that_is_too_long_for_the_server_is_embedded_by_its_start() {
    let embedder = Embedder::start();
    let world = World::new().config(embedder.settings("one"));
    world.decisions(&[
        ("Use Postgres", &*"For all state. ".repeat(200)),
        ("Use pnpm", "It is faster"),
    ]);
    let ran = search(&world, "database").ok();
    assert_eq!((titles(&ran), &*ran.err), (vec!["Use Postgres".to_owned()], ""));
}
