//! A running `stratum web`, and a browser on it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use super::{World, checkout, part, world};

pub struct Web {
    child: Child,
    pub link: String,
}

impl Web {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        let mut child = world.command(&["web"]).args(flags).stderr(Stdio::null()).spawn().unwrap();
        let link = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, link }
    }

    pub fn host(&self) -> &str {
        self.link.split('/').nth(2).unwrap()
    }

    fn send(&self, start: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.host()).unwrap();
        write!(stream, "{start} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream
    }

    pub fn ask(&self, start: &str, headers: &str, body: &str) -> String {
        let mut reply = String::new();
        self.send(start, &format!("{headers}Connection: close\r\n"), body)
            .read_to_string(&mut reply)
            .unwrap();
        reply
    }

    pub fn own_headers(&self) -> String {
        format!("Host: {0}\r\nOrigin: http://{0}\r\n", self.host())
    }

    pub fn trade(&self, link: &str) -> Option<String> {
        let reply = self.ask("POST /token", &self.own_headers(), link.split_once('#').unwrap().1);
        reply.starts_with("HTTP/1.1 200").then(|| reply.lines().last().unwrap().into())
    }

    pub fn upgrade(&self, headers: &str, token: &str) -> (String, TcpStream) {
        let socket = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        let mut stream = self.send(
            "GET /acp",
            &format!("{headers}{socket}\r\nSec-WebSocket-Protocol: acp, {token}\r\n"),
            "",
        );
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        (String::from_utf8_lossy(&start[9..]).into(), stream)
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let pid = rustix::process::Pid::from_child(&self.child);
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

/// Plays a scenario of a script that uses `tests/cli/real/page/browser.mjs`.
pub fn browser(world: &World, script: &str, scenario: &str, link: &str) -> Command {
    let mut node = world.program(&format!("{}/bin/node", part("MCP")));
    node.env("NODE_PATH", format!("{}/node_modules", part("BROWSER_TOOLS")))
        .env("CHROMIUM", format!("{}/chromium", part("CHROMIUM")))
        .env("STRATUM", world::BINARY)
        .envs(std::env::var("STRATUM_TEST_PICTURES").map(|folder| ("PICTURES", folder)))
        .args([&checkout(script), scenario, link]);
    node
}
