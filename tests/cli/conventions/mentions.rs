//! `@path` in a request.

use super::*;

#[test]
fn a_mention_ends_where_the_sentence_goes_on() {
    let model = agreeable();
    let world = World::with(&model);
    world.write("a.txt", "AAA").write("说明.md", "BBB").write("src/c.txt", "CCC");
    for (request, wanted) in [
        ("请看@a.txt，好吗", "AAA"),
        ("看@a.txt和@说明.md的内容", "BBB"),
        ("(@src/c.txt).", "CCC"),
        ("@a.txt's size", "AAA"),
    ] {
        assert_lacks(world.run(request).ok().err, "no file matches");
        assert_has(model.said_by("user").concat(), wanted);
    }
}

#[test]
fn a_range_attaches_those_lines() {
    let model = agreeable();
    let world = World::with(&model);
    world.write("a b.txt", "one\ntwo\nthree\nfour\n").write("c", "one\ntwo\nthree\nfour\n");
    for request in ["@c:2-3?", "@c#L2-L3", "@\"a b.txt\":3-2"] {
        world.run(request).ok();
        let said = model.said_by("user").concat();
        assert!(said.contains(":2-3]\n2\ttwo\n3\tthree\n") && !said.contains("four"), "{said}");
    }
}

#[test]
fn a_mention_that_matches_nothing_says_so() {
    let model = agreeable();
    let world = World::with(&model);
    world.write("src/a.rs", "");
    let ran = world.run("fix @src.rs, mail a@b.c, keep `@property`").answers("ok");
    ran.tells("no file matches @src.rs, so");
    assert_eq!(model.said_by("user"), ["fix @src.rs, mail a@b.c, keep `@property`"]);
}
