//! The installers, in a scratch home. `real::powershell` runs the same cases with install.ps1.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const INSTALLED: &str = "../home/.local/bin/stratum";
const GLOBAL: &str = "../home/.stratum/.stratumrc.json";

/// Runs an installer with the options of install.sh.
pub type Installer = fn(&World, &[&str]) -> Ran;

fn sh(world: &World, options: &[&str]) -> Ran {
    Ran::of(world.program("sh").arg(checkout("install/install.sh")).args(options).spawn().unwrap())
}

/// Each binary has a version of its own, and is otherwise the one under test.
fn release(world: &World, versions: &[&str]) {
    for version in versions {
        world.write("binary", format!("#!/bin/sh\n[ \"$1\" = --version ] && exec echo stratum {version}\nexec {} \"$@\"\n", world::BINARY));
        std::fs::set_permissions(world.path("binary"), PermissionsExt::from_mode(0o755)).unwrap();
        Ran::of(
            world
                .program(&checkout("install/package.sh"))
                .args(["the release", "binary"])
                .spawn()
                .unwrap(),
        )
        .ok();
    }
}

fn installed(world: &World, arguments: &[&str]) -> String {
    Ran::of(world.program(world.path(INSTALLED).to_str().unwrap()).args(arguments).spawn().unwrap())
        .ok()
        .out
        .trim()
        .into()
}

fn from(install: Installer, world: &World, options: &[&str]) -> Ran {
    install(world, &[&["--from", "the release"], options].concat())
}

pub fn versions(install: Installer) {
    let world = World::new();
    release(&world, &["1.0.0", "1.1.0", "2.0.0-beta.1"]);
    from(install, &world, &["--dry-run"]).ok().tells("1.1.0");
    from(install, &world, &["--desktop"]).exits(1).tells("no Stratum Desktop package");
    assert!(!world.has("../home/.local/bin"));
    for (options, version) in [
        (&["--version", "1.0.0"][..], "1.0.0"),
        (&[], "1.1.0"),
        (&["--channel", "beta"], "2.0.0-beta.1"),
    ] {
        from(install, &world, options).ok();
        assert_eq!(installed(&world, &["--version"]), format!("stratum {version}"));
    }

    let archive = world
        .path("the release/cli/1.1.0")
        .read_dir()
        .unwrap()
        .flatten()
        .find(|file| file.file_name() != "SHA256SUMS");
    std::fs::write(archive.unwrap().path(), "tampered").unwrap();
    from(install, &world, &[]).exits(1).tells("checksum");
    from(install, &world, &["--version", "9"]).exits(1).tells("SHA256SUMS");
    from(install, &world, &["--version", "../1.0.0"]).exits(1).tells("no such version");
    // It runs where it is packed, and not where it is installed.
    release(
        &world,
        &["$(test -d ../home/.local/bin/ && case $0 in *.local*) kill $$;; esac)3.0.0"],
    );
    from(install, &world, &[]).exits(1).tells("does not run");
    assert_eq!(installed(&world, &["--version"]), "stratum 2.0.0-beta.1");
    assert!(
        world.path("../home/.local/bin").read_dir().unwrap().count() == 1 && !world.has(GLOBAL)
    );
}

pub fn configuration(install: Installer) {
    let (model, world) = (
        Model::script([say("Hello.")]),
        World::new().env("DESK_KEY", "the-key").env("STRATUM_INSTALL_YES", "1"),
    );
    release(&world, &["1.0.0"]);
    world.write(".stratumrc.json", "a broken config of the project");
    from(install, &world, &["--base-url", &model.url, "--api-key-env", "NO_SUCH"])
        .exits(1)
        .tells("not set");
    assert!(!world.has(INSTALLED));
    from(
        install,
        &world,
        &[
            "--base-url",
            &model.url,
            "--provider",
            "desk",
            "--model",
            "it's $(odd)",
            "--api-key-env",
            "DESK_KEY",
        ],
    )
    .ok();
    let first = world.read(GLOBAL);
    assert_has(&first, "${DESK_KEY}");

    from(install, &world, &[]).ok();
    from(install, world.write("bad.json", r#"{ "agent": 5 }"#), &["--config", "bad.json"])
        .exits(1)
        .tells("restored");
    assert_eq!(world.read(GLOBAL), first);
    std::fs::remove_file(world.path(".stratumrc.json")).unwrap();
    assert_eq!(installed(&world, &["run", "hi"]), "Hello.");
    assert_eq!(
        (&model.last()["model"], model.authorization()),
        (&json!("it's $(odd)"), Some("Bearer the-key".into()))
    );

    let url = http::serve(|_| Reply::text(200, r#"{ "agent": { "maxIterations": 7 } }"#));
    let told = install(&world, &["--no-cli", "--config", &url]).ok().err;
    let backup = told.split_once("The old one is now ").unwrap().1.trim().trim_end_matches('.');
    assert_eq!(
        (world.read(backup), installed(&world, &["config", "get", "agent.maxIterations"])),
        (first, "7".into())
    );
    from(install, &world, &["--model", "alone"]).tells("a provider needs");
}

#[test]
fn it_installs_and_upgrades_and_a_failure_leaves_the_old_binary() {
    versions(sh);
}

#[test]
#[ignore = "needs tests/run.sh"]
fn it_configures_only_when_asked() {
    configuration(sh);
}

#[test]
#[ignore = "needs tests/run.sh"]
fn piped_into_sh_it_takes_variables_and_a_url_and_checks_a_desktop_package() {
    let world = World::new();
    release(&world, &["1.0.0"]);
    let (root, package) =
        (world.path("the release"), "stratum-desktop-0.5.0-linux-x86_64.AppImage");
    world
        .write("the release/desktop/stable", "0.5.0\r\n")
        .write(&format!("the release/desktop/0.5.0/{package}"), "app");
    let world = world
        .env("STRATUM_INSTALL_FROM", &format!("file://{}/", root.display()).replace(' ', "%20"))
        .env("STRATUM_INSTALL_DESKTOP", "1");
    let piped = |sum: &str| {
        let script = format!(
            "(cd 'the release/desktop/0.5.0'; {sum} > SHA256SUMS); cat {} | sh",
            checkout("install/install.sh")
        );
        Ran::of(world.program("sh").args(["-c", &script]).spawn().unwrap())
    };
    piped(&format!("echo 00 {package}")).exits(1).tells("checksum");
    assert!(!world.has(INSTALLED));
    piped(&format!("sha256sum {package}")).ok();
    assert_eq!(
        (world.read("../home/.local/bin/stratum-desktop"), installed(&world, &["--version"])),
        ("app".into(), "stratum 1.0.0".into())
    );
}

#[test]
fn a_new_install_on_a_terminal_asks_for_a_provider() {
    let model = Model::script([]);
    let world = World::new().env("STRATUM_DISCOVER_URLS", &model.url);
    release(&world, &["1.0.0"]);
    let script = checkout("install/install.sh");
    Pty::program(&world, &["sh", &script, "--from", "the release"], 100, 30).expect(&model.url);
    assert_eq!(
        Pty::program(&world, &["sh", &script, "--from", "the release", "--no-config"], 100, 30)
            .exit_code(),
        0
    );
}

pub fn try_task(world: &World, task: &str) -> Ran {
    Ran::of(
        world
            .program(&checkout("install/try.sh"))
            .env("STRATUM_BIN", world::BINARY)
            .arg(task)
            .spawn()
            .unwrap(),
    )
}

#[test]
fn try_uses_the_provider_that_there_is() {
    let model = Model::with(|_| say("Hello."));
    for world in [World::with(&model), World::new().env("STRATUM_DISCOVER_URLS", &model.url)] {
        try_task(&world, "hi").answers("Hello.");
        assert!(!world.state("try").exists());
    }
}
