//! Who gets in at `stratum web`.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::support::*;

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

#[test]
fn it_listens_on_one_loopback_address_only() {
    let world = World::new();
    let web = Web::start(&world, &["--no-open"]);
    let port: u16 = web.host().split_once(':').unwrap().1.parse().unwrap();
    let sockets = ["tcp", "tcp6"]
        .map(|table| std::fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default())
        .concat();
    let rows = sockets.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let listening: Vec<_> = rows
        .filter(|row| row[3] == "0A" && row[1].ends_with(&format!(":{port:04X}")))
        .map(|row| row[1])
        .collect();
    assert_eq!(listening, [format!("0100007F:{port:04X}")]);
}

#[test]
fn a_frame_past_the_limit_ends_its_connection_and_no_other() {
    let world = World::new();
    let web = Web::start(&world, &["--no-open"]);
    let token = web.trade(&web.link).unwrap();
    let (_, mut socket) = web.upgrade(&web.own_headers(), &token);
    let header = [&[0x81, 0xff][..], &((64u64 << 20) + 1).to_be_bytes(), &[0; 4]].concat();
    socket.write_all(&header).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(web.upgrade(&web.own_headers(), &token).0, "101");
}

#[test]
fn attached_it_stops_with_its_stdin() {
    let world = World::new();
    let mut web =
        world.command(&["web", "--no-open", "--attached"]).stdin(Stdio::piped()).spawn().unwrap();
    web.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    assert!(web.try_wait().unwrap().is_none());
    Ran::of(web).ok();
}
