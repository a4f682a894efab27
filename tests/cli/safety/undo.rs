//! `stratum undo`, `/undo` and `/diff`.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::*;
use crate::support::model::{contents, delegate};

/// Runs each request as a command.
fn obedient() -> Model {
    Model::with(|request| match request["messages"].as_array().unwrap().last().unwrap() {
        last if last["role"] == "user" => exec(&model::requests(request).pop().unwrap()),
        _ => say("Done."),
    })
}

fn turn(world: &World, command: &str) -> Ran {
    world.stratum(&["run", "--allow-destructive", command]).ok()
}

fn undo(world: &World) -> Ran {
    world.stratum(&["undo", "--yes"])
}

fn shell(world: &World, script: &str) -> String {
    Ran::of(world.program("sh").args(["-ec", script]).spawn().unwrap()).ok().out
}

/// Each file with its mode and its bytes, and each link with its target.
fn tree(dir: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let entries = dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let described = entries.flat_map(|path| match path.symlink_metadata().unwrap() {
        link if link.is_symlink() => {
            [(path.clone(), (0, path.read_link().unwrap().as_os_str().as_bytes().into()))].into()
        }
        folder if folder.is_dir() => tree(&path),
        file => [(path.clone(), (file.permissions().mode(), std::fs::read(&path).unwrap()))].into(),
    });
    described.collect()
}

#[test]
fn a_turn_is_taken_back_and_the_users_git_is_untouched() {
    let model = Model::by_task([
        (
            "go",
            vec![
                call("write_file", write("new/deep/file", "x")),
                delegate(&[("general", "job")]),
                say("done"),
                say("ok"),
            ],
        ),
        (
            "job",
            vec![
                exec("echo agent >> staged; rm gone; echo agent > inner/code; echo > inner/new"),
                say("fine"),
            ],
        ),
    ]);
    let world = World::with(&model);
    shell(&world, "git init -q; git config user.name t; git config user.email t; echo 1 | tee staged gone; git add .; git commit -qm 1
        echo 2 > staged; git stash -q; echo 3 > staged; git add staged; echo 4 >> staged
        git init -q inner; echo 5 > inner/code");
    let before = tree(&world.path(""));
    world.stratum(&["run", "--allow-destructive", "go"]).answers("done");
    assert_has(world.stratum(&["undo", "--diff"]).ok().out, " 4\n+agent");
    assert_has(world.stratum(&["undo"]).exits(3).tells("--yes").out, "restore  gone");
    assert!(!world.has("gone"));

    assert_has(undo(&world).ok().out, "removed  new/deep/file");
    assert!(tree(&world.path("")) == before && !world.has("new"));
    undo(&world).exits(1).tells("nothing to undo");
    world.stratum(&["run", "--continue", "next"]).answers("ok");
    assert_has(&model.said_by("user")[1], "The user undid your changes");
}

#[test]
fn later_edits_stay_and_turns_are_undone_one_by_one() {
    let model = obedient();
    let world = World::with(&model);
    world.write("a", "0").write("b", "0").write("c", "0").write("d", "0");
    turn(&world, "printf 1 > a");
    turn(&world, "printf 2 | tee a b new; rm d");
    turn(&world, "make nothing || true");
    world.write("b", "mine").write("c", "mine").write("new", "mine").write("d", "mine");
    assert_eq!(undo(&world).exits(1).out.matches("it has changed since").count(), 3);
    assert_eq!(
        ["a", "b", "c", "d", "new"].map(|name| world.read(name)),
        ["1", "mine", "mine", "mine", "mine"]
    );
    undo(&world).ok();
    assert_eq!(["a", "b"].map(|name| world.read(name)), ["0", "mine"]);
}

#[test]
fn ignored_and_huge_files_are_skipped_and_never_taken_for_new_ones() {
    let model = obedient();
    let world = World::with(&model);
    world
        .write(".gitignore", "data/\nlocal\n")
        .write("data/set", "precious")
        .write("local", "precious")
        .write("huge", vec![7; 11 << 20]);
    turn(&world, "ls; cat local");
    assert!(!world.state("undo").exists());
    turn(&world, "rm .gitignore; echo small > huge")
        .tells("undo skips files that are over 10 MiB or cannot be read: huge");
    let told = undo(&world).ok().out;
    assert!(
        ["skipped  huge", "skipped  data/set", "skips ignored files"]
            .iter()
            .all(|words| told.contains(words)),
        "{told}"
    );
    assert_eq!(
        [".gitignore", "data/set", "local", "huge"].map(|name| world.read(name)),
        ["data/\nlocal\n", "precious", "precious", "small\n"]
    );
}

#[test]
fn a_file_that_was_made_private_comes_back_private() {
    let model = obedient();
    let world = World::with(&model);
    turn(&world, "echo 1 > a; touch -d 2020-01-01 a");
    // Git compares whole seconds.
    shell(&world, "sleep 1; chmod 600 a");
    let before = tree(&world.path(""));
    for command in ["rm a", "chmod 644 a"] {
        turn(&world, command);
        undo(&world).ok();
        assert_eq!(tree(&world.path("")), before);
    }
}

#[test]
fn an_ignored_file_that_was_moved_stays_and_its_turn_counts() {
    let model = obedient();
    let world = World::with(&model);
    world
        .write(".gitignore", "/config/local\n*.out\n")
        .write("config/app", "app")
        .write("config/local", "precious")
        .write("kept.out", "0");
    shell(&world, "git init -q; git add -f kept.out");
    turn(&world, "mv config settings; printf 1 > kept.out");
    turn(&world, "echo > new.out");
    assert_has(undo(&world).ok().out, ":\n  skipped  new.out\n");
    assert!(world.has("settings/app"));
    assert_has(undo(&world).ok().out, "skipped  settings/local");
    assert_eq!(
        ["config/app", "settings/local", "kept.out"].map(|name| world.read(name)),
        ["app", "precious", "0"]
    );
    assert!(!world.has("settings/app"));
}

#[test]
fn looking_forgets_no_turn() {
    let model = obedient();
    let world = World::with(&model);
    turn(world.write("a", "0"), "printf 1 > a");
    world.write("a", "0").stratum(&["undo", "--diff"]).exits(1);
    undo(world.write("a", "1")).ok();
    assert_eq!(world.read("a"), "0");
}

#[test]
fn a_turn_that_crashed_is_undone_up_to_the_crash() {
    let model = obedient();
    let world = World::with(&model);
    world.write("a", "0").write("b", "0");
    let mut child = world.spawn(&["run", "echo 1 > a; sleep 600"]);
    eventually("the change", || world.read("a") == "1\n");
    undo(&world).exits(1).tells("still running");
    child.kill().unwrap();
    child.wait().unwrap();
    world.write("b", "mine");
    let later = std::time::SystemTime::now() + PATIENCE;
    std::fs::File::open(world.path("b")).unwrap().set_modified(later).unwrap();
    undo(&world).exits(1);
    assert_eq!(["a", "b"].map(|name| world.read(name)), ["0", "mine"]);
}

#[test]
fn each_call_of_a_host_is_a_turn_and_old_ones_are_pruned() {
    let world = World::new();
    let mut host = Host::start(&world, &[]);
    (0..31)
        .for_each(|number| drop(host.call("write_file", write("a", &number.to_string())).unwrap()));
    (0..20).for_each(|_| drop(undo(&world).ok()));
    undo(&world).exits(1);
    assert_eq!(world.read("a"), "10");
    let store = world.state("undo").read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!(
        shell(
            &world,
            &format!(
                "git --git-dir {} cat-file --batch-all-objects --batch-check | grep -c blob",
                store.display()
            )
        ),
        "21\n"
    );
}

#[test]
fn with_no_git_the_work_goes_on_and_the_user_is_told() {
    let model = Model::script([call("write_file", write("a", "1")), say("done")]);
    World::with(&model).env("PATH", "/nowhere").run("go").answers("done").tells("it needs git");
}

#[test]
fn the_chat_shows_and_undoes_a_turn() {
    let model = obedient();
    let world = World::with(&model);
    world.write("a", "old\n");
    let mut pty = crate::chat::open(&world, &[]);
    pty.turn("echo new > a", "Done.");
    world.write("b", "mine\n");
    pty.turn("/diff", "- old").expect("+ new").turn("/undo", "restored a");
    assert_eq!([world.read("a"), world.read("b")], ["old\n", "mine\n"]);
    pty.turn("echo again", "│ again");
    assert_has(contents(&model.last(), "user").concat(), "restored a");
}

/// Few names, so that files, links and folders take each other's places.
fn generate(root: &Path, random: &mut fastrand::Rng) {
    let names: [&[u8]; 8] =
        [b"a", b"b c", "ñ".as_bytes(), b"-x", b"new\nline", b"\xff", b"*", b".gitattributes"];
    let contents: [&[u8]; 6] = [
        b"",
        b"a\r\nb\n",
        b"\xef\xbb\xbf$Id$",
        b"\0\xff",
        b"* text=auto eol=crlf ident\n",
        b"b\r\na\n",
    ];
    std::fs::create_dir_all(root).unwrap();
    for _ in 0..random.usize(5..40) {
        let parts = (0..random.usize(1..4))
            .map(|_| std::ffi::OsStr::from_bytes(names[random.usize(..names.len())]));
        let path = root.join(parts.collect::<PathBuf>());
        if std::fs::create_dir_all(path.parent().unwrap()).is_err()
            || path.symlink_metadata().is_ok()
        {
            continue;
        }
        match [0o644, 0o644, 0o755, 0o600, 0][random.usize(..5)] {
            0 => {
                std::os::unix::fs::symlink(["/no/such/file", "missing/x"][random.usize(..2)], path)
                    .unwrap()
            }
            mode => {
                std::fs::write(&path, contents[random.usize(..contents.len())]).unwrap();
                std::fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
            }
        }
    }
}

#[test]
fn generated_trees_come_back_byte_for_byte() {
    for seed in 0..30 {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        ["work", "../elsewhere/next"]
            .into_iter()
            .for_each(|root| generate(&world.path(root), &mut random));
        let before = tree(&world.path(""));
        Host::start(&world, &["--allow-destructive"])
            .exec("rm -r work; cp -a ../elsewhere/next work")
            .unwrap();
        assert_ne!(tree(&world.path("")), before);
        undo(&world).ok();
        assert_eq!(tree(&world.path("")), before, "seed {seed}");
    }
}

fn store(world: &World) -> PathBuf {
    world.state("undo").read_dir().unwrap().next().unwrap().unwrap().path()
}

#[test]
fn an_undo_that_could_not_write_is_tried_again_and_takes_no_other_turn() {
    let model = obedient();
    let world = World::with(&model);
    world.write("b", "old");
    turn(&world, "echo one > a");
    turn(&world, "rm b");
    world.write("b/in-the-way", "");
    assert_has(undo(&world).exits(1).out, "try again");
    undo(&world).exits(1);
    std::fs::remove_dir_all(world.path("b")).unwrap();
    undo(&world).ok();
    assert_eq!([world.read("a"), world.read("b")], ["one\n", "old"]);
}

#[test]
fn a_damaged_store_mends_itself() {
    for (name, content) in [
        ("index", ""),
        ("index", "noise, and more than a header of it"),
        ("HEAD", ""),
        ("latest.json", "{"),
    ] {
        let model = obedient();
        let world = World::with(&model);
        turn(&world, "echo 1 > a");
        std::fs::write(store(&world).join(name), content).unwrap();
        assert_lacks(turn(&world, "echo 2 > a").err, "warning");
        undo(&world).ok();
        assert_eq!(world.read("a"), "1\n", "{name}");
    }
}

#[test]
fn a_file_that_outgrew_the_limit_goes_back_and_a_copy_is_kept() {
    let model = obedient();
    let world = World::with(&model);
    turn(world.write("data", "small"), "head -c 11000000 /dev/zero > data");
    assert_has(undo(&world).ok().out, "A large file is kept");
    assert_eq!(world.read("data"), "small");
}

#[test]
fn in_a_worktree_a_tracked_file_goes_back_though_it_is_ignored() {
    let model = obedient();
    let world = World::with(&model);
    shell(
        &world,
        "git init -q; echo '*.lock' > .gitignore; echo 1 > a.lock; git add -f .; git -c user.name=t -c user.email=t commit -qm 1; git worktree add -q ../tree",
    );
    for arguments in [&["run", "echo 2 > a.lock"][..], &["undo", "--yes"]] {
        Ran::of(world.command(arguments).current_dir(world.path("../tree")).spawn().unwrap()).ok();
    }
    assert_eq!(world.read("../tree/a.lock"), "1\n");
}

#[test]
fn a_pipe_named_gitignore_hangs_nothing_and_doctor_names_it() {
    for pipe in [".gitignore", "deep/.gitignore"] {
        let model = obedient();
        let world = World::with(&model);
        shell(&world, &format!("mkdir deep; touch deep/x; mkfifo {pipe}"));
        turn(&world, "echo 1 > a").tells("is a pipe or a device");
        let listed = world.stratum(&["mcp", "call", "glob", r#"{"pattern": "**"}"#]).out;
        assert_has(listed, if pipe == ".gitignore" { "is a pipe" } else { "a\n" });
        assert_has(world.stratum(&["doctor"]).out, "is a pipe or a device");
    }
}

#[test]
fn drafts_that_a_kill_left_are_removed_and_the_users_files_stay() {
    let model = obedient();
    let world = World::with(&model);
    let names = ["deep/.stratum-ab12cd.tmp", ".stratum-aB12cd", ".stratum-backup"];
    for name in names {
        world.write(name, "x");
    }
    turn(&world, "touch a");
    assert_eq!(names.map(|name| world.has(name)), [false, false, true]);
}
