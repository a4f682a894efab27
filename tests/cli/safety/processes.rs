//! Several processes that change one file.

use super::*;

#[test]
fn two_hubs_keep_each_others_edits() {
    let world = World::new().config(json!({ "tools": { "undo": false } }));
    world.write("f", (0..120).map(|number| format!("<{number}>\n")).collect::<String>());
    let edit = |first: usize| {
        let mut host = Host::start(&world, &[]);
        let done = (first..120).step_by(2).filter(|number| {
            host.call("read_file", json!({ "path": "f" })).unwrap();
            host.call(
                "edit_file",
                json!({ "path": "f", "old_string": format!("<{number}>"), "new_string": "done" }),
            )
            .is_ok()
        });
        done.count()
    };
    let done = std::thread::scope(|scope| {
        [0, 1].map(|first| scope.spawn(move || edit(first))).map(|hub| hub.join().unwrap())
    });
    assert!(done[0] + done[1] > 0);
    assert_eq!(world.read("f").matches("done").count(), done[0] + done[1]);
}

#[test]
fn changes_to_the_config_at_one_time_are_all_kept() {
    let world = World::new();
    let adds: Vec<_> = (0..20)
        .map(|number| world.spawn(&["mcp", "add", "--global", &format!("s{number}"), "--", "true"]))
        .collect();
    adds.into_iter().for_each(|add| drop(Ran::of(add).ok()));
    assert_eq!(
        world.stratum(&["config", "get", "mcp.servers"]).ok().json().as_array().unwrap().len(),
        20
    );
}
