//! A desktop of its own: Xvfb, a window manager, and a session bus whose notifications are logged.

use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::{Child, Command, Stdio};

use image::{Rgb, RgbImage};

use crate::support::*;

const SIDES: (u32, u32) = (1280, 860);
const ACCENT: Rgb<u8> = Rgb([0x5b, 0x4b, 0xd6]);

pub struct Screen {
    pub world: World,
    _servers: Vec<Server>,
}

/// Killed when dropped, unless it has ended.
pub struct App(Child);

impl Screen {
    pub fn start(world: World) -> Self {
        let folder = world.path("../elsewhere").canonicalize().unwrap().display().to_string();
        let script = |script: &str| format!("cd '{folder}'; exec {script}");
        let serve = |world: &World, line: &str| {
            Server::start(world.program("sh").args(["-c", &script(line)]))
        };
        let screen = format!(
            "Xvfb -displayfd 1 -nolisten tcp -fbdir . -screen 0 {}x{}x24 >display",
            SIDES.0, SIDES.1
        );
        let bus = "dbus-daemon --session --address=unix:path=$PWD/bus --print-address >address";
        let mut servers = vec![serve(&world, &screen), serve(&world, bus)];
        let [display, address] =
            ["display", "address"].map(|name| world.await_line(&format!("../elsewhere/{name}")));
        let world = world
            .env("DISPLAY", &format!(":{}", display.trim()))
            .env("DBUS_SESSION_BUS_ADDRESS", address.trim())
            .env("NO_AT_BRIDGE", "1")
            // There is no GPU.
            .env("WEBKIT_DISABLE_COMPOSITING_MODE", "1")
            .env("WEBKIT_DISABLE_DMABUF_RENDERER", "1");
        servers.push(serve(&world, "dbus-monitor member=Notify >notifications"));
        servers.push(serve(&world, "openbox --startup 'sh -c \"echo >managed\"'"));
        world.await_line("../home/managed");
        Self { world, _servers: servers }
    }

    pub fn launch(&self, command: &mut Command) -> App {
        App(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap())
    }

    pub fn xdotool(&self, arguments: &[&str]) -> String {
        Ran::of(self.world.program("xdotool").args(arguments).spawn().unwrap()).out.trim().into()
    }

    pub fn keys(&self, keys: &str) {
        self.xdotool(
            &[&["key", "--delay", "60"], &keys.split(' ').collect::<Vec<_>>()[..]].concat(),
        );
    }

    pub fn say(&self, text: &str) {
        self.xdotool(&["type", text]);
        self.keys("Return");
    }

    pub fn active_window(&self) -> String {
        self.xdotool(&["getactivewindow", "getwindowname"])
    }

    pub fn await_window(&self, title: &str) {
        eventually(title, || self.active_window() == title);
    }

    /// Its frame has the accent's colour once it has the focus. Returns the row of its top.
    pub fn await_composer(&self) -> usize {
        self.await_line_of_accent("the composer", 300..SIDES.0 as usize)
    }

    /// By its underline, which is wider than the icon and narrower than the composer.
    pub fn await_link(&self) {
        self.await_line_of_accent("a link", 100..300);
    }

    fn await_line_of_accent(&self, what: &str, width: Range<usize>) -> usize {
        let mut found = None;
        eventually(what, || {
            found = self
                .picture()
                .rows()
                .position(|row| width.contains(&row.filter(|pixel| **pixel == ACCENT).count()));
            found.is_some()
        });
        found.unwrap()
    }

    pub fn save_picture(&self, name: &str) {
        let folder = std::env::var("STRATUM_TEST_PICTURES")
            .map_or(self.world.path("../elsewhere"), Into::into);
        self.picture().save(folder.join(format!("{name}.png"))).unwrap();
    }

    fn picture(&self) -> RgbImage {
        let dump = std::fs::read(self.world.path("../elsewhere/Xvfb_screen0")).unwrap();
        let pixels = &dump[dump.len() - (SIDES.0 * SIDES.1 * 4) as usize..];
        RgbImage::from_vec(
            SIDES.0,
            SIDES.1,
            pixels.chunks(4).flat_map(|pixel| [pixel[2], pixel[1], pixel[0]]).collect(),
        )
        .unwrap()
    }
}

impl App {
    /// That of its `stratum web`.
    pub fn server_pid(&self) -> String {
        let children =
            std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.0.id())).unwrap();
        let is_server = |pid: &&str| {
            std::fs::read_to_string(format!("/proc/{pid}/comm"))
                .is_ok_and(|name| name == "stratum\n")
        };
        children.split_whitespace().find(is_server).unwrap().into()
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the window to close", || self.has_ended());
        self.0.wait().unwrap().code()
    }

    pub fn await_stderr(&mut self, wanted: &str) {
        let mut lines = BufReader::new(self.0.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains(wanted)), "no {wanted}");
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}
