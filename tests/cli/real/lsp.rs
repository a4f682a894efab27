//! Diagnostics from real language servers.

use crate::support::*;

fn edit(old: &str, new: &str) -> Reply {
    call("edit_file", json!({ "path": "añadir b.py", "old_string": old, "new_string": new }))
}

fn checked(model: &Model, servers: Value) -> World {
    let (lsp, node) = (part("LSP"), part("MCP"));
    let path =
        format!("{lsp}/bin:{lsp}/node_modules/.bin:{node}/bin:{}", std::env::var("PATH").unwrap());
    let settings = json!({ "enabled": true, "timeoutMs": 60_000, "startupTimeoutMs": 60_000, "servers": servers });
    let world = World::with(model).env("PATH", &path).config(json!({ "lsp": settings }));
    world.write("añadir b.py", "\u{FEFF}a = 1\r\nb = older\r\nc = 3\r\n");
    world
}

#[test]
#[ignore = "needs language servers"]
fn only_new_errors_follow_an_edit() {
    for name in ["ruff", "ty", "pyright"] {
        let create = call("write_file", json!({ "path": "new.py", "content": "def f(:\n" }));
        let model = Model::script([
            edit("a = 1", "\na = newer"),
            edit("c = 3", "c = 4"),
            edit("newer", "1"),
            create,
            say("ok"),
        ]);
        let world = checked(&model, json!({ name: {} }));
        world.stratum(&["trust"]).ok();
        world.run("go").answers("ok");
        let results = model.said_by("tool");
        let problems = results[0]
            .split_once(&format!("\n\nNew in añadir b.py, says {name}:\n"))
            .expect(&results[0])
            .1;
        assert!(
            problems.starts_with("2:5 error: ")
                && problems.contains("newer")
                && !problems.contains("older"),
            "{problems}"
        );
        assert!(results[1..3].iter().all(|result| !result.contains(name)), "{results:?}");
        assert_has(&results[3], "New in new.py");
    }
}

#[test]
#[ignore = "needs language servers"]
fn a_type_error_is_found_by_whatever_is_installed_once_the_user_agrees() {
    let model = Model::script([edit("a = 1", "a: int = 'one'"), say("Over.")]);
    let world = checked(&model, json!({}));
    let mut pty = crate::chat::open(&world, &[]);
    pty.keys("go\r")
        .expect("Allow?")
        .expect("ty server")
        .keys("a")
        .expect("Over.")
        .expect("↳ New in");
    let result = &model.said_by("tool")[0];
    assert!(
        result.contains("says ty")
            && result.contains("says pyright")
            && !result.contains("says ruff"),
        "{result}"
    );
    assert_has(world.read_state("trust.json"), "runsCode");
}
