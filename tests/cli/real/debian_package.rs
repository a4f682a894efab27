//! The desktop's .deb, installed in this very system and removed again.

use std::path::Path;

use super::desktop::screen::Screen;
use super::desktop::{finishes_a_turn, install, model_of_one_turn, release, run};
use crate::support::*;

const PROGRAM: &str = "/usr/bin/stratum-desktop";

#[test]
#[ignore = "changes the system, as root or with sudo"]
fn it_installs_finishes_a_turn_and_is_removed() {
    assert!(
        !Path::new(PROGRAM).exists(),
        "this would replace the Stratum Desktop that is installed"
    );
    let model = model_of_one_turn();
    let screen = Screen::start(World::with(&model));
    release(&screen.world);
    install(&screen.world).ok().tells(".deb");
    finishes_a_turn(&screen, PROGRAM);
    let sudo = if rustix::process::getuid().is_root() { "env" } else { "sudo" };
    run(&screen.world, sudo, &["apt-get", "remove", "--yes", "stratum-desktop"]).ok();
    assert!(!Path::new(PROGRAM).exists() && !Path::new("/usr/lib/stratum-desktop").exists());
}
