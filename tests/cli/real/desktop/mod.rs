//! Stratum Desktop on WebKitGTK, driven with keys.

pub mod screen;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::images::{png, seeing, widths};
use crate::support::model::exec;
use crate::support::*;
use screen::{App, Screen};

fn script(world: &World, name: &str, text: &str) {
    world.write(name, format!("#!/bin/sh\n{text}\n"));
    std::fs::set_permissions(world.path(name), PermissionsExt::from_mode(0o755)).unwrap();
}

fn built() -> String {
    format!("{}/stratum-desktop", part("DESKTOP"))
}

pub fn run(world: &World, program: &str, arguments: &[&str]) -> Ran {
    Ran::of(world.program(program).args(arguments).spawn().unwrap())
}

/// Returns the path of its packages, without their endings. Its `stratum` leads to the one under test, which is too large to pack quickly.
pub fn release(world: &World) -> String {
    script(world, "../cli", &format!("exec {} \"$@\"", world::BINARY));
    let made = run(
        world,
        &checkout("install/package.sh"),
        &["--desktop", "../release", "../cli", &built()],
    )
    .ok()
    .out;
    made.lines().find_map(|line| line.strip_suffix(".deb")).unwrap().into()
}

pub fn install(world: &World) -> Ran {
    run(
        world,
        &checkout("install/install.sh"),
        &["--from", "../release", "--desktop", "--no-cli", "--yes"],
    )
}

pub fn model_of_one_turn() -> Model {
    Model::script([
        call("write_file", json!({ "path": "hello.py", "content": "print(\"hello\")\n" })),
        say("I wrote `hello.py`, with [the usual greeting](https://example.com)."),
    ])
}

pub fn finishes_a_turn(screen: &Screen, program: &str) {
    let mut app = screen.launch(&mut screen.world.program(program));
    screen.await_composer();
    screen.say("write a greeting");
    eventually("the turn's end", || {
        screen.world.has("hello.py")
            && std::fs::read_to_string(screen.world.session_file()).unwrap().contains("checkpoint")
    });
    screen.xdotool(&["getactivewindow", "windowsize", "--sync", "1000", "700"]);
    screen.await_link();
    screen.save_picture("window");
    let server = app.server_pid();
    // It asks until the page has heard that the turn is over.
    eventually("it to close without a question", || {
        screen.keys(if screen.active_window() == "Stratum" { "alt+F4" } else { "Escape" });
        app.has_ended()
    });
    assert_eq!((app.exit_code(), is_running(&server)), (Some(0), false));
}

fn open(screen: &Screen) -> App {
    let app = screen.launch(&mut screen.world.program(&built()));
    screen.await_composer();
    app
}

#[test]
#[ignore = "needs WebKitGTK and Xvfb"]
fn the_archive_installs_finishes_a_turn_remembers_its_size_and_is_removed() {
    let model = model_of_one_turn();
    let world = World::with(&model);
    let data = world.path("../home/my $data 100%").display().to_string();
    let screen = Screen::start(world.env("XDG_DATA_HOME", &data));
    let world = &screen.world;
    let package = release(world);
    assert_has(
        run(world, "dpkg-deb", &["--field", &format!("{package}.deb"), "Depends"]).ok().out,
        "libwebkit2gtk-4.1-0",
    );
    // Without the .deb, the archive is taken.
    let sums = Path::new(&package).with_file_name("SHA256SUMS").display().to_string();
    let archive_sum =
        world.read(&sums).lines().find(|line| line.ends_with(".tar.gz")).unwrap().to_owned();
    install(world.write(&sums, format!("0{archive_sum}"))).exits(1).tells("checksum");
    install(world.write(&sums, archive_sum)).ok();
    install(world).ok();
    let entry = format!("{data}/applications/stratum-desktop.desktop");
    assert_eq!(run(world, "desktop-file-validate", &[&entry]).ok().out, "");
    assert_has(world.read(&entry), r#"/my \\$data 100%%/stratum-desktop/stratum-desktop""#);

    let program = world.path("../home/.local/bin/stratum-desktop").display().to_string();
    finishes_a_turn(&screen, &program);
    let app = screen.launch(&mut world.program(&program));
    screen.await_composer();
    assert_has(screen.xdotool(&["getactivewindow", "getwindowgeometry"]), "1000x700");
    let server = app.server_pid();
    drop(app);
    eventually("the server of a killed window to end", || !is_running(&server));

    let manual = std::fs::read_to_string(checkout("docs/installing.md")).unwrap();
    run(
        world,
        "sh",
        &["-c", manual.lines().find(|line| line.contains("rm -r stratum-desktop")).unwrap()],
    )
    .ok();
    assert_eq!(
        run(
            world,
            "find",
            &["../home", "-name", "stratum-desktop*", "-not", "-path", "*/.cache/*"]
        )
        .ok()
        .out,
        ""
    );
}

#[test]
#[ignore = "needs WebKitGTK and Xvfb"]
fn it_notifies_and_asks_before_it_stops_work() {
    let model = Model::script([exec("until [ -e go ]; do sleep .02; done"), exec("rm old")]);
    let screen = Screen::start(World::with(&model));
    let world = screen.world.write("old", "");
    let mut app = open(&screen);
    screen.say("tidy <b> & more");
    eventually("the request", || model.count() == 1);
    let window = screen.xdotool(&["getactivewindow"]);
    screen.xdotool(&["windowminimize", "--sync", &window]);
    world.write("go", "");
    eventually("a notification", || {
        world.read("../elsewhere/notifications").contains("tidy &lt;b> &amp; more")
    });
    screen.xdotool(&["windowactivate", "--sync", &window]);
    screen.keys("alt+F4");
    screen.await_window("Close Stratum?");
    screen.save_picture("closing");
    screen.keys("Escape");
    screen.await_window("Stratum");
    screen.keys("alt+F4");
    screen.await_window("Close Stratum?");
    screen.keys("Tab Return");
    assert_eq!((app.exit_code(), world.has("old")), (Some(0), true));
}

#[test]
#[ignore = "needs WebKitGTK and Xvfb"]
fn it_picks_a_folder_takes_a_paste_and_opens_links_outside() {
    let model = Model::script([say("See [the page about images](https://example.com/a?b=c).")]);
    let world = seeing(World::with(&model));
    script(
        &world,
        "../bin/xdg-open",
        &format!("echo \"$@\" > '{}'", world.path("opened").display()),
    );
    let path = format!("{}:{}", world.path("../bin").display(), std::env::var("PATH").unwrap());
    let screen = Screen::start(world.env("PATH", &path));
    let world = screen.world.write("a.png", png(3)).write("../it's \"mine\"/.git/HEAD", "");
    let _app = open(&screen);
    screen.keys("ctrl+k shift+Tab Return");
    screen.await_window("Open a project");
    // GTK loses keys while it opens the field or completes a path. With an x before it, there is nothing to complete.
    screen.keys("alt+Home Shift_L Shift_L Shift_L ctrl+l x x x x x x x x ctrl+a");
    screen.xdotool(&[
        "type",
        &format!("x{}", world.path("../it's \"mine\"").canonicalize().unwrap().display()),
    ]);
    screen.keys("Home Delete");
    // Open is disabled until GTK has looked the path up.
    eventually("the dialog to close", || {
        let window = screen.active_window();
        if window == "Open a project" {
            screen.keys("Return");
        }
        window == "Stratum"
    });
    let top = screen.await_composer();
    let _clipboard = Server::start(
        world.program("xclip").args("-quiet -selection clipboard -t image/png a.png".split(' ')),
    );
    eventually("the clipboard", || {
        run(world, "xclip", &["-o", "-selection", "clipboard", "-t", "TARGETS"])
            .out
            .contains("image/png")
    });
    screen.keys("ctrl+v");
    eventually("the image's thumbnail", || screen.await_composer() < top);
    screen.say("what is this?");
    screen.await_link();
    assert_has(&model.said_by("system")[0], "it's \"mine\"");
    assert_eq!(widths(&model.last()), [3]);
    screen.keys("shift+Tab shift+Tab Return");
    assert_eq!(world.await_line("opened"), "https://example.com/a?b=c\n");
}

#[test]
#[ignore = "needs WebKitGTK and Xvfb"]
fn it_says_why_it_cannot_go_on() {
    let model = Model::script([]);
    let world = World::with(&model);
    run(&world, &built(), &[]).exits(1).tells("there is no display");
    let screen = Screen::start(world);
    let mut app = screen.launch(screen.world.program(&built()).args(["-C", "nowhere"]));
    app.await_stderr("cannot enter nowhere");
    let fails = |mut app: App| {
        screen.await_window("Stratum cannot go on");
        screen.keys("Return");
        assert_eq!(app.exit_code(), Some(1));
    };
    fails(app);
    let app = open(&screen);
    signal(app.server_pid().parse().unwrap(), rustix::process::Signal::KILL);
    fails(app);
}

#[test]
fn the_cli_links_no_web_view() {
    let libraries = run(&World::new(), "ldd", &[world::BINARY]).ok().out;
    assert_has(&libraries, "libc.");
    assert!(!libraries.contains("webkit") && !libraries.contains("gtk"), "{libraries}");
}

#[test]
fn the_window_has_the_version_of_the_cli() {
    let manifest = std::fs::read_to_string(checkout("src/desktop/Cargo.toml")).unwrap();
    assert_has(manifest, &format!("\nversion = \"{}\"", env!("CARGO_PKG_VERSION")));
}
