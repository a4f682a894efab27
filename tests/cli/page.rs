//! Who gets in at `stratum web`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use crate::support::*;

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

    fn host(&self) -> &str {
        self.link.split('/').nth(2).unwrap()
    }

    fn send(&self, start: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.host()).unwrap();
        write!(stream, "{start} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        stream
    }

    fn ask(&self, start: &str, headers: &str, body: &str) -> String {
        let mut reply = String::new();
        self.send(start, &format!("{headers}Connection: close\r\n"), body)
            .read_to_string(&mut reply)
            .unwrap();
        reply
    }

    fn own_headers(&self) -> String {
        format!("Host: {0}\r\nOrigin: http://{0}\r\n", self.host())
    }

    fn trade(&self, link: &str) -> Option<String> {
        let reply = self.ask("POST /token", &self.own_headers(), link.split_once('#').unwrap().1);
        reply.starts_with("HTTP/1.1 200").then(|| reply.lines().last().unwrap().into())
    }

    fn upgrade(&self, headers: &str, token: &str) -> (String, TcpStream) {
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

#[test]
fn a_link_works_once_and_the_browser_gets_no_token() {
    let world = World::new().env("BROWSER", "sh -c 'echo $0 > opened'");
    let web = Web::start(&world, &[]);
    assert!(web.link.starts_with("http://127.0.0.1:"));
    let opened = world.await_line("opened");
    let token = web.trade(opened.trim()).unwrap();
    assert_eq!((web.trade(opened.trim()), web.trade(&web.link)), (None, Some(token.clone())));
    assert_lacks(opened + &web.link, &token);
    let other = Web::start(&world, &["--no-open"]);
    assert_eq!(other.upgrade(&other.own_headers(), &token).0, "401");
    world
        .stratum(&["web", "--no-open", "--port", web.host().split_once(':').unwrap().1])
        .exits(1)
        .tells("Choose another");
}

#[test]
fn the_socket_needs_the_token_and_the_very_origin() {
    let world = World::new();
    let web = Web::start(&world, &["--no-open"]);
    let token = web.trade(&web.link).unwrap();
    for (host, origin, token, status) in [
        ("localhost:9", "Origin: http://localhost:9\r\n", &*token, "101"),
        ("localhost:9", "Origin: http://localhost:9\r\n", "", "401"),
        ("localhost:9", "Origin: http://localhost:8\r\n", &token, "403"),
        ("localhost:9", "Origin: null\r\n", &token, "403"),
        ("localhost:9", "", &token, "403"),
        ("example.com:9", "Origin: http://example.com:9\r\n", &token, "403"),
    ] {
        assert_eq!(
            web.upgrade(&format!("Host: {host}\r\n{origin}"), token).0,
            status,
            "{host} {origin}"
        );
    }
}

#[test]
fn tabs_are_limited_and_one_that_leaves_makes_room() {
    let world = World::new();
    let web = Web::start(&world, &["--no-open"]);
    let token = web.trade(&web.link).unwrap();
    let connect = || web.upgrade(&web.own_headers(), &token);
    let tabs: Vec<_> = (0..33).map(|_| connect()).collect();
    assert_eq!([&tabs[31].0, &tabs[32].0], ["101", "503"]);
    drop(tabs);
    eventually("room", || connect().0 == "101");
}

#[test]
fn only_its_own_files_are_served_and_under_a_strict_policy() {
    let world = World::new();
    let web = Web::start(world.write("a.html", "x"), &["--no-open"]);
    let page = web.ask("GET /", &web.own_headers(), "");
    for header in [
        "default-src 'none'; script-src 'self';",
        "frame-ancestors 'none'",
        "nosniff",
        "no-referrer",
    ] {
        assert_has(&page, header);
    }
    assert_lacks(page, "access-control");
    assert_has(web.ask("GET /a.html", &web.own_headers(), ""), " 404 ");
    assert_has(web.ask("GET /", "Host: example.com\r\n", ""), " 403 ");
}
